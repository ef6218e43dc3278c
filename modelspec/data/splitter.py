"""Which rows are held out: by row, by group or by time, for tuning and evaluation alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.data.rows import Rows, lottery

SPLIT_STREAM = 7_919  # keeps the splits apart from the samples that the same seed draws


@dataclass(frozen=True)
class Fold:
    """Every row has a `place` in [0, 1), and those from `low` to `high` are tested.

    With both times and groups, only the rows of `groups` are tested, and they never train.
    """

    place: Callable[[Rows], Floats]
    low: float
    high: float
    groups: Floats | None = None

    def tests(self, rows: Rows) -> Mask:
        places = self.place(rows)
        is_within = (places >= self.low) & (places < self.high)
        return is_within if self.groups is None else is_within & np.isin(_units(rows), self.groups)

    def trains(self, rows: Rows) -> Mask:
        if rows.time is None:
            return ~self.tests(rows)
        is_before = self.place(rows) < self.low
        return is_before if self.groups is None else is_before & ~np.isin(_units(rows), self.groups)


@dataclass(frozen=True)
class Splitter:
    """Keeps a group together, and tests later rows on earlier ones.

    `sample` has all the rows if it `is_complete`. The folds apply to all of them either way.
    """

    sample: Rows
    seed: int
    is_stratified: bool = False
    is_complete: bool = True

    @property
    def is_independent(self) -> bool:
        """Whether any row may be held out alone."""
        return self.sample.group is None and self.sample.time is None

    def folds(self, count: int) -> list[Fold]:
        """Up to `count`. In time order they divide the later half."""
        return self._cut(np.linspace(0 if self.sample.time is None else 0.5, 1, count + 1), count)

    def holdout(self, share: float) -> list[Fold]:
        return self._cut(np.array([1 - share, 1]), max(2, round(1 / share)))

    def origins(self, count: int, horizon: float) -> list[Fold]:
        """In time order: forecasts from points in the later half, each for a share of the rows."""
        folds = [replace(fold, high=fold.low + horizon) for fold in self.folds(count)]
        return folds if self.sample.group is None else self.folds(count)

    def _cut(self, edges: Floats, parts: int) -> list[Fold]:
        sample, place = self.sample, self._place
        folds = [Fold(place, low, high) for low, high in pairwise(edges)]
        if sample.time is not None and sample.group is not None:
            folds = [self._by_group(fold, slice(k, None, parts)) for k, fold in enumerate(folds)]
        return [fold for fold in folds if fold.tests(sample).any() and fold.trains(sample).any()]

    def _by_group(self, fold: Fold, turn: slice) -> Fold:
        """Groups that are new in a period are all tested. The others take turns."""
        groups = _units(self.sample)
        present = np.unique(groups[fold.tests(self.sample)])
        is_new = ~np.isin(present, groups[fold.trains(self.sample)])
        older = present[~is_new][_draws(present[~is_new], self.seed).argsort()]
        return replace(fold, groups=np.append(present[is_new], older[turn]))

    @cached_property
    def _place(self) -> Callable[[Rows], Floats]:
        sample, seed = self.sample, self.seed + SPLIT_STREAM
        if sample.time is not None:
            return partial(_by_rank, np.sort(sample.time))
        if not self.is_complete:
            return partial(_by_chance, seed)
        # With all rows at hand the parts can be even, and so can each class's share of them.
        units, first = np.unique(_units(sample), return_index=True)
        draws, places = lottery(np.arange(len(units)), seed), np.empty(len(units))
        strata = sample.y[first] * (self.is_stratified and sample.group is None)
        for stratum in np.unique(strata):
            own = strata == stratum
            places[own] = (draws[own].argsort().argsort() + draws[own][0]) / own.sum()
        return partial(_looked_up, units, (places.argsort().argsort() + 0.5) / len(units))


def _units(rows: Rows) -> Floats:
    """What is held out whole: a row's group, or else the row."""
    return rows.index * 1.0 if rows.group is None else rows.group


def _draws(units: Floats, seed: int) -> Floats:
    return lottery((units + 0.0).view(np.int64), seed)


def _by_rank(times: Floats, rows: Rows) -> Floats:
    assert rows.time is not None
    return np.asarray(
        (np.minimum(times.searchsorted(rows.time), len(times) - 1) + 0.5) / len(times)
    )


def _by_chance(seed: int, rows: Rows) -> Floats:
    return _draws(_units(rows), seed)


def _looked_up(units: Floats, places: Floats, rows: Rows) -> Floats:
    return places[units.searchsorted(_units(rows))]
