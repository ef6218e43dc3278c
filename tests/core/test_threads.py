from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import proclimits
import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from threadpoolctl import threadpool_info, threadpool_limits

from modelspec.core import threads
from modelspec.core.threads import LARGE_MATRIX, blas_for, in_threads, own_cores


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def threads_for(side):
    with blas_for(side):
        return blas_threads()


def elsewhere(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


@pytest.fixture(autouse=True)
def _several_cores():
    if min(blas_threads()) < 2 or own_cores() < 2:
        pytest.skip("one core cannot be shared")


def test_any_thread_can_hold_blas_after_another_has():
    found = blas_threads()
    assert threads_for(0) == elsewhere(threads_for, 0) == {1}
    assert blas_threads() == found


def test_only_a_fit_that_runs_alone_lends_the_cores_to_blas():
    assert min(threads_for(LARGE_MATRIX)) > 1
    with blas_for():
        assert elsewhere(threads_for, LARGE_MATRIX) == {1}


def test_work_outside_a_fit_stays_off_the_pool_that_ends_with_it():
    def used():
        return set(in_threads(lambda _: get_ident(), range(9))) - {get_ident()}

    with blas_for():
        assert used()
        assert not elsewhere(used)


def test_an_outer_limit_binds():
    with threadpool_limits(1):
        assert (own_cores(), threads_for(LARGE_MATRIX)) == (1, {1})


def test_a_cgroups_quota_binds(monkeypatch):
    found = blas_threads()
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    monkeypatch.setattr(threads, "_allowed_cores", threads._allowed_cores.__wrapped__)
    assert (own_cores(), threads_for(LARGE_MATRIX)) == (1, {1})
    assert blas_threads() == found
