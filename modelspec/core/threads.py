"""Who gets the cores: our own threads, one for each block of rows, or BLAS.

NumPy and SciPy each bring a BLAS whose threads spin while they wait. On small matrices that costs
more than it gains, so a fit holds BLAS to one thread and lends the cores back for large ones.
The number of cores is the number of BLAS threads that we found, so an outer limit binds us too,
and at most what the process's cgroups allow.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from threading import Lock, current_thread, get_ident
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

LARGE_MATRIX = 700  # the side from which a factorisation gains from threads

_lock = Lock()
_requests: dict[int, list[bool]] = {}  # for each thread, whether its matrices are large
_threads_found: list[int] = []
_pools: list[ThreadPoolExecutor] = []
_WORKER = "modelspec-pass"


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _allowed_cores() -> int:
    import proclimits  # late, as a small fit never asks

    return math.ceil(proclimits.get_cpu_limit() or os.cpu_count() or 1)


@contextmanager
def blas_for(side: int = 0) -> Iterator[None]:
    """Set BLAS's threads for matrices of this side, and put them back afterwards."""
    large, thread = side >= LARGE_MATRIX, get_ident()
    with _lock:
        if not _requests:
            _threads_found[:] = [library.num_threads for library in _libraries()]
        before = _blas_limit()
        _requests.setdefault(thread, []).append(large)
        _apply_requests(before)
    try:
        yield
    finally:
        with _lock:
            before = _blas_limit()
            _requests[thread].remove(large)
            if not _requests[thread]:
                del _requests[thread]
            _apply_requests(before)
            if _pools and not _requests:
                _pools.pop().shutdown(wait=False, cancel_futures=True)


@contextmanager
def share_cores(jobs: int) -> Iterator[None]:
    """Take no more than this job's share of the cores, when `jobs` of them run at once."""
    share = max(1, _allowed_cores() // jobs)
    with ExitStack() as stack:
        for library in _libraries():
            stack.callback(_set_threads, library, library.num_threads)
            _set_threads(library, min(share, library.num_threads))
        yield


def own_cores() -> int:
    """The cores that this process may use, within any limit that it was started under."""
    with blas_for():
        return min(max(_threads_found, default=_allowed_cores()), _allowed_cores())


def _blas_limit() -> int | None:
    """BLAS's threads serve the whole process, so only a fit that runs alone may have them."""
    if not _requests:
        return None
    return _allowed_cores() if len(_requests) == 1 and any(*_requests.values()) else 1


def _apply_requests(old_limit: int | None) -> None:
    if (limit := _blas_limit()) != old_limit:
        for library, found in zip(_libraries(), _threads_found, strict=True):
            _set_threads(library, min(found, limit or found))


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Until the thread that set OpenBLAS lets go of it, threadpoolctl ignores all the others.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


def in_threads(work: Callable[[T], R], items: Iterable[T], uses_blas: bool = True) -> Iterator[R]:
    """`map`, in order and with few results waiting, on the cores unless BLAS has them."""
    with _lock:
        is_taken = get_ident() not in _requests or (uses_blas and _blas_limit() != 1)
    if is_taken or current_thread().name.startswith(_WORKER) or (workers := own_cores()) == 1:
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
