"""Blocks of data, reached only through passes.

A pass maps a pure function over the blocks and merges the small summaries. Memory, a stream and a
cluster differ only in the `Runner`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from operator import iadd
from time import perf_counter
from typing import Any, Generic, TypeVar

from modelspec.core.limits import fits_in_memory
from modelspec.core.progress import progress
from modelspec.core.threads import in_threads

T = TypeVar("T", bound=Sized)
U = TypeVar("U", bound=Sized)
S = TypeVar("S")
Step = Callable[[Any], Iterable[Any]]


class Runner:
    """Runs passes in this process, and keeps blocks in its memory.

    A source is a sized iterable of blocks, so a runner may join or divide sources as suits it.
    """

    kind = "memory"

    def __init__(self) -> None:
        self.passes, self.seconds = 0, 0.0

    def usage(self) -> dict[str, Any]:
        """What the passes have cost so far."""
        return {"kind": self.kind, "passes": self.passes, "seconds": self.seconds}

    def run(self, task: Callable[[Any], S], sources: Sequence[Any]) -> Iterable[S]:
        """The task's results, which together cover the sources in their order."""
        if len(sources) == 1:
            return [task(sources[0])]
        return progress(in_threads(task, sources), "Passing over the rows", len(sources))

    def keep(
        self, task: Callable[[Any], Any], sources: Sequence[Any], nbytes: float
    ) -> Sequence[Any] | None:
        """The task's results as new sources, or None when they are not worth `nbytes`."""
        return list(self.run(task, sources)) if fits_in_memory(2 * nbytes) else None


@dataclass(frozen=True)
class Shards(Generic[T]):
    """Sources, and the steps that their blocks go through. Nothing runs until a pass asks."""

    runner: Runner
    sources: Sequence[Any]
    steps: tuple[Step, ...] = ()

    @property
    def is_kept(self) -> bool:
        return not self.steps

    def map(self, change: Callable[[T], U]) -> "Shards[U]":
        return self.flat_map(partial(_alone, change))

    def flat_map(self, split: Callable[[T], Iterable[U]]) -> "Shards[U]":
        return Shards(self.runner, self.sources, (*self.steps, split))

    def kept(self, nbytes: float) -> "Shards[T]":
        """The same blocks, computed once if the runner has room for them."""
        sources = self.runner.keep(partial(_block_list, self.steps), self.sources, nbytes)
        return self if sources is None else Shards(self.runner, sources)

    def reduce(self, summarise: Callable[[T], S], merge: Callable[[S, S], S] | None = None) -> S:
        """One pass. Summaries add up by default, tuples entry by entry. Raises `NoRows`."""
        merge = merge or add
        task = partial(_summary, self.steps, summarise, merge)
        self.runner.passes += 1
        started = perf_counter()
        summaries = _merged(merge, chain.from_iterable(self.runner.run(task, self.sources)))
        self.runner.seconds += perf_counter() - started
        if not summaries:
            raise NoRows
        return summaries[0]

    def collect(self, pick: Callable[[T], S]) -> list[S]:
        """One pass that returns what is picked from each block, in order."""
        return self.reduce(partial(_alone, pick), iadd)


class NoRows(Exception):
    """A pass found no block that has a row."""


def in_memory(*blocks: T) -> Shards[T]:
    return Shards(Runner(), [[block] for block in blocks])


def add(left: Any, right: Any) -> Any:
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


def _alone(change: Callable[[T], S], block: T) -> list[S]:
    return [change(block)]


def _blocks(steps: Sequence[Step], source: Any) -> Iterator[Any]:
    blocks: Iterator[Any] = filter(len, source)
    for step in steps:
        blocks = filter(len, chain.from_iterable(map(step, blocks)))
    return blocks


def _block_list(steps: Sequence[Step], source: Any) -> list[Any]:
    return list(_blocks(steps, source))


def _summary(
    steps: Sequence[Step], summarise: Callable[[Any], S], merge: Callable[[S, S], S], source: Any
) -> list[S]:
    return _merged(merge, map(summarise, _blocks(steps, source)))


def _merged(merge: Callable[[S, S], S], summaries: Iterator[S]) -> list[S]:
    """The merged summary in a list, which is empty when there was nothing to merge."""
    return reduce(lambda held, new: [merge(held[0], new)] if held else [new], summaries, list[S]())
