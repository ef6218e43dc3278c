"""What an engine is, and those that need one process only."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from modelspec.core.progress import progress
from modelspec.core.registry import Component
from modelspec.core.threads import in_threads
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.shards import Runner
from modelspec.data.sources import Source

S = TypeVar("S")


class Engine(Component, group="engine"):
    @abstractmethod
    def open(self, source: Source, needs: Needs) -> AbstractContextManager[Dataset]:
        """The source's rows. Passes over them can run until the context ends."""


class Memory(Engine, kind="memory"):
    """Read the rows once, and keep them."""

    def open(self, source: Source, needs: Needs) -> AbstractContextManager[Dataset]:
        return nullcontext(source.load(needs))


class Stream(Engine, kind="stream"):
    """Read Parquet anew in each pass, so that memory does not grow with the rows."""

    def open(self, source: Source, needs: Needs) -> AbstractContextManager[Dataset]:
        return nullcontext(source.stream(needs, Streaming()))


class Adaptive(Engine, kind="auto"):
    """Memory, or a stream for Parquet that would not fit with room to spare."""

    def open(self, source: Source, needs: Needs) -> AbstractContextManager[Dataset]:
        return (Stream() if source.is_better_streamed() else Memory()).open(source, needs)


class Streaming(Runner):
    """Reads blocks in turn and hands each to a thread, however the file is divided."""

    kind = "stream"

    def run(self, task: Callable[[Any], S], sources: Sequence[Any]) -> Iterable[S]:
        blocks = ([block] for source in sources for block in source)
        return progress(in_threads(task, blocks), f"Pass {self.passes}", sum(map(len, sources)))

    def keep(self, task: Callable[[Any], Any], sources: Sequence[Any], nbytes: float) -> None:
        return None
