"""Examples as numbers: a block of rows, and a whole set of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.data.shards import Shards, in_memory

SAMPLE_ROWS = 20_000  # enough to place knots and tune strengths, and quick to pass over
BLOCK_ROWS = 25_000  # a block of this many rows and a hundred terms is worth a thread
NARROW = 24  # columns: a table with fewer comes in longer blocks, which each have their overhead
PROBED_ROWS, PROBE = 3_000, 256  # on fewer rows, a table of values saves nothing
FEW_VALUES = 3_000  # a table of more, by as many functions, would cost more than the rows


@dataclass(frozen=True)
class Parallel:
    """Fields that each have an entry for every row, or are None."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, chosen: Mask | Integers | slice) -> Self:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        return type(self)(*(_picked(part, chosen) for part in vars(self).values()))

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        return cls(*map(_joined, zip(*(vars(block).values() for block in blocks), strict=True)))


def _picked(part: Any, chosen: Any) -> Any:
    """A matrix stays stored by columns, where most work on it is fastest."""
    if isinstance(part, np.ndarray) and not isinstance(chosen, slice):
        return part.T.take(chosen, axis=-1).T
    return None if part is None else part[chosen]


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return None if parts[0] is None else parts[0].join(parts)


@dataclass(frozen=True)
class Rows(Parallel):
    """`x` is n × d in the user's units, with NaN where missing and a code for a category.

    `index` is each row's place in its table. A `group` and a `time` decide what is held out.
    The weight `w` includes the `counts` and the `exposure`, and `y` is per unit of exposure.
    """

    x: Floats
    y: Floats
    w: Floats
    index: Integers
    group: Floats | None = None
    time: Floats | None = None
    counts: Floats | None = None
    exposure: Floats | None = None

    @property
    def repeats(self) -> Floats:
        return np.ones(len(self)) if self.counts is None else self.counts

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self)) if self.exposure is None else self.exposure

    @property
    def relative_weights(self) -> Floats:
        """The part of `w` that comes from `weights` or `sigma`."""
        return self.w / (self.repeats * self.sizes)

    def some(self, count: int, seed: int) -> Self:
        """At most `count` rows, in their order. A smaller draw lies within a larger one."""
        if len(self) <= count:
            return self
        return self[np.sort(np.argpartition(lottery(self.index, seed), count)[:count])]


def spans(count: int, longest: int) -> Iterator[slice]:
    """Cut `count` rows into few equal slices that are no longer than `longest`."""
    pieces = -(-count // longest)
    pieces += pieces % 2 and 1 < pieces < count  # an even number shares out over the cores
    return (slice(count * k // pieces, count * (k + 1) // pieces) for k in range(pieces))


def blocks_of(count: int, columns: int) -> Iterator[slice]:
    """A table in memory, cut so that the cores can share it."""
    longest = BLOCK_ROWS * max(1, NARROW // max(columns, 4))
    return spans(count, min(longest, max(BLOCK_ROWS, (count + 1) // 2)))


def lottery(numbers: Integers, seed: int) -> Floats:
    """A seeded draw from [0, 1) for each number, the same on any machine and in any block."""
    mixed = numbers.astype(np.uint64)
    mixed += np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    mixed >>= np.uint64(11)
    return mixed.view(np.int64) * 2.0**-53


@dataclass(frozen=True)
class Extent:
    """What one pass tells about a set of rows.

    `observations` adds up their counts, and `exposure` those times their exposures. `low`, `high`
    and `missing` are the inputs', and one `is_whole` if it has whole numbers in a short range.
    """

    count: int
    weight: float
    observations: float
    exposure: float
    low: Floats
    high: Floats
    missing: Integers
    is_whole: Mask
    distinct: dict[int, Floats]
    """The values of the other inputs that have few, such as rounded readings."""
    lowest_target: float
    highest_target: float

    @classmethod
    def of(cls, rows: Rows) -> "Extent":
        low, high = rows.x.min(axis=0), rows.x.max(axis=0)
        missing = np.zeros(len(low), dtype=int)
        if np.isnan(low).any():
            missing = np.isnan(rows.x).sum(axis=0)
            low, high = np.fmin.reduce(rows.x), np.fmax.reduce(rows.x)
        is_whole = (high - low < FEW_VALUES) & (low == np.floor(low)) & (high == np.floor(high))
        for column in np.flatnonzero(is_whole):
            is_whole[column] = not (rows.x[:, column] > np.floor(rows.x[:, column])).any()
        is_whole |= np.isnan(low)
        distinct = _few_values(rows.x, ~is_whole) if len(rows) >= PROBED_ROWS else {}
        observations = len(rows) if rows.counts is None else rows.counts.sum()
        exposure = observations if rows.exposure is None else rows.repeats @ rows.exposure
        totals = len(rows), float(rows.w.sum()), float(observations), float(exposure)
        return cls(*totals, low, high, missing, is_whole, distinct, rows.y.min(), rows.y.max())

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(
            self.count + other.count,
            self.weight + other.weight,
            self.observations + other.observations,
            self.exposure + other.exposure,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.missing + other.missing,
            self.is_whole & other.is_whole,
            {
                column: np.union1d(values, other.distinct[column])
                for column, values in self.distinct.items()
                if column in other.distinct and len(values) <= FEW_VALUES
            },
            min(self.lowest_target, other.lowest_target),
            max(self.highest_target, other.highest_target),
        )

    @property
    def is_empty(self) -> Mask:
        """For each input, whether every row lacks it."""
        return np.isnan(self.low)

    @property
    def unit_weight(self) -> float:
        """The weight of an ordinary observation: relative weights only compare the rows."""
        return self.weight / self.exposure


def _few_values(x: Floats, is_asked: Mask) -> dict[int, Floats]:
    """Of those columns in which most values of a probe are repeats."""
    probe = np.sort(x[:: len(x) // PROBE], axis=0)
    has_few = np.mean(probe[1:] > probe[:-1], axis=0) < 0.4
    found = {int(j): np.unique(x[:, j]) for j in np.flatnonzero(is_asked & has_few)}
    return {j: values[~np.isnan(values)] for j, values in found.items()}


@dataclass(frozen=True)
class Examples:
    """A set of rows of any size."""

    blocks: Shards[Rows]
    seed: int

    @classmethod
    def of(cls, rows: Rows, seed: int) -> "Examples":
        return cls(in_memory(*(rows[span] for span in blocks_of(*rows.x.shape))), seed)

    def __len__(self) -> int:
        return self.extent.count

    @cached_property
    def extent(self) -> Extent:
        return self.blocks.reduce(Extent.of)

    @cached_property
    def sample(self) -> Rows:
        """All the rows when they are few, else a seeded sample of nearly `SAMPLE_ROWS`."""
        return self.some(SAMPLE_ROWS)

    def some(self, count: int) -> Rows:
        """A smaller draw lies within a larger one."""
        if len(self) <= count:
            return self.gathered()
        drawn = self.blocks.collect(partial(_drawn, 0.98 * count / len(self), self.seed))
        return Rows.join(drawn).some(count, self.seed)

    def gathered(self) -> Rows:
        return Rows.join(self.blocks.collect(_whole))

    def where(self, test: Callable[[Rows], Mask]) -> "Examples":
        return Examples(self.blocks.map(partial(_passing, test)), self.seed)


def _whole(rows: Rows) -> Rows:
    return rows


def _drawn(share: float, seed: int, rows: Rows) -> Rows:
    return rows[lottery(rows.index, seed) < share]


def _passing(test: Callable[[Rows], Mask], rows: Rows) -> Rows:
    return rows[test(rows)]
