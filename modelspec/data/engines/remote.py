"""Passes on Dask workers. Each task covers many blocks, so that few summaries travel."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from modelspec.core.errors import ModelspecError
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for
from modelspec.data.shards import Runner

S = TypeVar("S")

BATCHES_PER_THREAD = 4  # more would even out slow workers, but each sends a summary
KEPT_SHARE = 0.5  # of the workers' memory; Dask starts to spill at 0.6
WATCH_SECONDS = 2


class ClusterError(ModelspecError):
    """A cluster that cannot be reached, or cannot finish a pass."""


class Batch:
    """Consecutive blocks of some sources. Each part is a source, a start and a stop."""

    def __init__(self) -> None:
        self.parts: list[tuple[Any, int, int | None]] = []

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(islice(*part) for part in self.parts)

    @classmethod
    def even(cls, sources: Sequence[Any], most: int) -> list["Batch"]:
        """Even shares. One that starts inside a large row group must read its way there."""
        owners = [(source, block) for source in sources for block in range(len(source))]
        batches = [cls() for _ in range(min(most, len(owners)))]
        for number, batch in enumerate(batches):
            start, stop = (len(owners) * k // len(batches) for k in (number, number + 1))
            for place, (source, block) in enumerate(owners[start:stop], start):
                if place == start or not block:
                    # A source's length may be an estimate, so its last part has no stop.
                    end = block + stop - place
                    batch.parts.append((source, block, end if end < len(source) else None))
        return batches


class Held:
    """Blocks that a worker keeps. Should Dask move or spill them, only their recipe goes."""

    def __init__(self, task: bytes, source: Iterable[Any]) -> None:
        self.task, self.source = task, source
        self.blocks: list[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        if self.blocks is None:
            self.blocks = _perform(self.task, self.source)
        return iter(self.blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self.task, self.source)

    def __sizeof__(self) -> int:
        """By this, Dask sends each task to the worker that has its blocks."""
        arrays = (array for block in self.blocks or () for array in vars(block).values())
        return sum(getattr(array, "nbytes", 0) for array in arrays)


class Remote(Runner):
    kind = "dask"

    def __init__(self, client: Any, patience: float) -> None:
        super().__init__()
        self.client, self.patience = client, patience
        self.traffic: list[int] = []
        self._threads, self._room = 1, 0.0
        self._kept: WeakKeyDictionary[Any, float] = WeakKeyDictionary()

    def usage(self) -> dict[str, Any]:
        """`bytes` has, for each pass, the size of all its tasks and their summaries."""
        return super().usage() | {"threads": self._threads, "bytes": self.traffic}

    def await_workers(self, count: int) -> None:
        try:
            self.client.wait_for_workers(count, timeout=self.patience)
        except TimeoutError:
            raise ClusterError(
                f"engine=dask: {len(self.client.nthreads())} of {count} workers joined "
                f"{self.client.scheduler.address} within {self.patience:g} s. "
                "Start them with `dask worker ADDRESS`, or raise engine.patience."
            ) from None
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        self._threads = max(1, sum(worker["nthreads"] for worker in workers))
        self._room = KEPT_SHARE * sum(worker["memory_limit"] or 0 for worker in workers)

    def run(self, task: Callable[[Any], S], sources: Sequence[Any]) -> Iterable[S]:
        with self._explained():
            futures, sent = self._submit(_summarise, task, sources)
            self.traffic.append(sent)
            for _ in progress(range(len(futures)), f"Pass {self.passes}"):
                summary = self._result(futures.pop(0))
                self.traffic[-1] += len(summary)
                yield pickle.loads(summary)

    def keep(
        self, task: Callable[[Any], Any], sources: Sequence[Any], nbytes: float
    ) -> Sequence[Any] | None:
        if nbytes + sum(self._kept.values()) > self._room:
            return None
        with self._explained():
            futures, _ = self._submit(_hold, task, sources)
        self._kept[futures[0]] = nbytes  # Dask frees the blocks when the futures go
        return futures

    def _submit(
        self, how: Callable[[bytes, Any], Any], task: Callable[[Any], Any], sources: Sequence[Any]
    ) -> tuple[list[Any], int]:
        """A future for each batch of sources, and the bytes that they were sent."""
        from distributed import Future
        from distributed.protocol.pickle import dumps

        packed, sent = dumps(task), 0
        if not isinstance(sources[0], Future):
            sources = Batch.even(sources, BATCHES_PER_THREAD * self._threads)
            sent = sum(len(dumps(batch)) for batch in sources)
        futures = self.client.map(partial(how, packed), sources, pure=False)
        return futures, sent + len(packed) * len(futures)

    def _result(self, future: Any) -> bytes:
        """Dask itself would wait for ever on a cluster that has lost all its workers."""
        while True:
            with suppress(TimeoutError):
                return bytes(future.result(timeout=WATCH_SECONDS))
            if future.status == "error":
                raise future.exception()
            self.await_workers(1)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except KilledWorker:
            raise ClusterError(
                "engine=dask: one task ended several workers. Give them more memory, and the "
                "same versions of modelspec and its plugins as here."
            ) from None
        except ImportError as error:
            raise ClusterError(f"engine=dask: a worker lacks a package: {error}.") from None
        except (CancelledError, ClosedClientError, OSError) as error:
            raise ClusterError(f"engine=dask: the cluster was lost in a pass. {error}") from None


def _perform(task: bytes, source: Iterable[Any]) -> Any:
    with blas_for():  # the worker's own threads have the cores
        return pickle.loads(task)(source)


def _summarise(task: bytes, source: Iterable[Any]) -> bytes:
    return pickle.dumps(_perform(task, source))


def _hold(task: bytes, source: Iterable[Any]) -> Held:
    held = Held(task, source)
    iter(held)
    return held
