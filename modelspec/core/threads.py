"""Who gets the cores: our own threads, one for each block of rows, or BLAS.

NumPy and SciPy each bring a BLAS whose threads spin while they wait. On small matrices that costs
more than it gains, so a fit holds BLAS to one thread and lends the cores back for large ones.
The number of cores is the number of BLAS threads that we found, so an outer limit binds us too.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from threading import Lock, current_thread
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

LARGE_MATRIX = 700  # the side from which a factorisation gains from threads

_lock = Lock()
_requests: list[bool] = []
_threads_found: list[int] = []
_pools: list[ThreadPoolExecutor] = []
_WORKER = "modelspec-pass"


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def blas_for(side: int = 0) -> Iterator[None]:
    """Set BLAS's threads for matrices of this side, and put them back afterwards."""
    large = side >= LARGE_MATRIX
    with _lock:
        if not _requests:
            _threads_found[:] = [library.num_threads for library in _libraries()]
        before = _is_threaded()
        _requests.append(large)
        _apply_requests(before)
    try:
        yield
    finally:
        with _lock:
            before = _is_threaded()
            _requests.remove(large)
            _apply_requests(before)
            if _pools and not _requests:
                _pools.pop().shutdown(wait=False, cancel_futures=True)


@contextmanager
def share_cores(jobs: int) -> Iterator[None]:
    """Take no more than this job's share of the cores, when `jobs` of them run at once."""
    share = max(1, (os.cpu_count() or 1) // jobs)
    with ExitStack() as stack:
        for library in _libraries():
            stack.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(min(share, library.num_threads))
        yield


def own_cores() -> int:
    """The cores that this process may use, within any limit that it was started under."""
    with blas_for():
        return max(_threads_found, default=os.cpu_count() or 1)


def _is_threaded() -> bool:
    return any(_requests) or not _requests


def _apply_requests(was_threaded: bool) -> None:
    if (threaded := _is_threaded()) != was_threaded:
        for library, found in zip(_libraries(), _threads_found, strict=True):
            library.set_num_threads(found if threaded else 1)


def in_threads(work: Callable[[T], R], items: Iterable[T], uses_blas: bool = True) -> Iterator[R]:
    """`map`, in order and with few results waiting, on the cores unless BLAS has them."""
    is_taken = not _requests or (uses_blas and any(_requests))
    workers = 1 if is_taken else max(_threads_found, default=1)
    if workers == 1 or current_thread().name.startswith(_WORKER):
        yield from map(work, items)
        return
    with _lock:
        if not _pools:  # one pool serves all the passes of a fit
            _pools.append(ThreadPoolExecutor(workers, _WORKER))
        pool, remaining = _pools[0], iter(items)
    running = [pool.submit(work, item) for item in islice(remaining, 2 * workers)]
    while running:
        result = running.pop(0).result()
        running += [pool.submit(work, item) for item in islice(remaining, 1)]
        yield result
