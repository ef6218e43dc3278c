"""Which rows are held out, to measure the error of a fit that never saw them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from modelspec.arrays import Floats, Mask
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Rows, lottery
from modelspec.errors import ConfigError
from modelspec.registry import Component

MANY_ROWS = 5_000
SPLIT_STREAM = 7_919  # keeps the splits apart from the samples that the same seed draws


@dataclass(frozen=True)
class Split:
    """`train` is None where it is all the rows, so that the final model is the one tested."""

    train: Examples | None
    test: Examples


@dataclass(frozen=True)
class Plan:
    title: str
    splits: list[Split]


class Evaluation(Component, group="evaluation"):
    groups: str | None = None
    """A column whose equal values stay together: a patient, a batch."""
    order: str | Literal[True] | None = None
    """A column of times, or `true` for the rows' own order: later rows test the earlier ones."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.groups and self.order:
            raise ValueError("give groups or order, not both.")
        return self

    @abstractmethod
    def plan(self, dataset: Dataset) -> Plan | None: ...

    @property
    def key(self) -> str | None:
        return self.groups or (self.order if isinstance(self.order, str) else None)

    def _cut(self, dataset: Dataset, edges: Floats, title: str) -> Plan:
        """Test on the rows between each two edges, where every row has a place in [0, 1)."""
        examples, place = dataset.examples, self._placing(dataset)
        places, splits = place(examples.sample), []
        for low, high in zip(edges[:-1], edges[1:], strict=True):  # noqa: RUF007
            tested = partial(_between, place, low, high)
            trained = partial(_outside, place, low, np.inf if self.order else high)
            if tested(examples.sample).any() and trained(examples.sample).any():
                splits.append(Split(examples.where(trained), examples.where(tested)))
        if not splits:
            unit = "groups" if self.groups else "times" if self.order else "rows"
            raise ConfigError(
                f"evaluation={self.kind}: too few distinct {unit} ({len(np.unique(places))}) to "
                "hold any out. Use evaluation=none."
            )
        manner = f" by {self.groups}" if self.groups else " in time order" if self.order else ""
        return Plan(title.format(len(splits)) + manner, splits)

    def _placing(self, dataset: Dataset) -> Callable[[Rows], Floats]:
        sample, seed = dataset.examples.sample, dataset.examples.seed + SPLIT_STREAM
        if self.order:
            return partial(_rank, np.sort(sample.key))
        if len(sample) < len(dataset.examples):
            return partial(_by_chance, seed)
        # With all rows at hand the parts can be even, and so can each class's share of them.
        keys, first = np.unique(sample.key, return_index=True)
        draws = lottery(np.arange(len(keys)), seed)
        is_stratified = dataset.schema.target.levels is not None and not self.groups
        strata = sample.y[first] if is_stratified else np.zeros(len(keys))
        places = np.empty(len(keys))
        for stratum in np.unique(strata):
            own = strata == stratum
            places[own] = (draws[own].argsort().argsort() + draws[own][0]) / own.sum()
        return partial(_looked_up, keys, (places.argsort().argsort() + 0.5) / len(keys))


class Holdout(Evaluation, kind="holdout"):
    """Fit on most rows, and test on the rest."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """Of the rows that are held out."""

    def plan(self, dataset: Dataset) -> Plan:
        return self._cut(dataset, np.array([1 - self.share, 1]), f"a holdout of {self.share:.0%}")


class Folds(Evaluation, kind="kfold"):
    """Test on each part in turn. In time order, the parts divide the later half."""

    folds: int = Field(default=5, ge=2, le=1_000)
    """The number of parts."""

    def plan(self, dataset: Dataset) -> Plan:
        edges = np.linspace(0.5 if self.order else 0, 1, self.folds + 1)
        return self._cut(dataset, edges, "{} folds")


class Suitable(Evaluation, kind="auto"):
    """The source's own test rows if it has any; else folds, or a holdout past 5,000 rows."""

    def plan(self, dataset: Dataset) -> Plan | None:
        if dataset.test:
            return Plan(dataset.test.name, [Split(None, dataset.test.examples)])
        rows = len(dataset.examples)
        if rows < 2:
            return None
        if rows > MANY_ROWS:
            return Holdout(groups=self.groups, order=self.order).plan(dataset)
        folds = 10 if rows < 100 and not self.order else 5
        return Folds(groups=self.groups, order=self.order, folds=folds).plan(dataset)


class Skipped(Evaluation, kind="none"):
    """No held-out error."""

    def plan(self, dataset: Dataset) -> None:
        return None


def _rank(ordered: Floats, rows: Rows) -> Floats:
    before = np.minimum(ordered.searchsorted(rows.key), len(ordered) - 1)
    return np.asarray((before + 0.5) / len(ordered))


def _by_chance(seed: int, rows: Rows) -> Floats:
    return lottery((rows.key + 0.0).view(np.int64), seed)


def _looked_up(keys: Floats, places: Floats, rows: Rows) -> Floats:
    return places[keys.searchsorted(rows.key)]


def _between(place: Callable[[Rows], Floats], low: float, high: float, rows: Rows) -> Mask:
    places = place(rows)
    return (places >= low) & (places < high)


def _outside(place: Callable[[Rows], Floats], low: float, high: float, rows: Rows) -> Mask:
    return ~_between(place, low, high, rows)
