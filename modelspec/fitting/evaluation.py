"""Which rows are held out, to measure the error of a fit that never saw them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from modelspec.core.errors import ConfigError
from modelspec.core.registry import Component
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples
from modelspec.data.splitter import Fold, Splitter

MANY_ROWS = 5_000  # a fifth of them measures an error to a few percent
FEW_ROWS = 100  # below this, a fit on four fifths of the rows is clearly worse than one on all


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

    @abstractmethod
    def plan(self, dataset: Dataset) -> Plan | None: ...

    def _plan(self, dataset: Dataset, title: str, cut: Callable[[Splitter], list[Fold]]) -> Plan:
        examples, has_classes = dataset.examples, bool(dataset.schema.target.levels)
        is_complete = len(examples.sample) == len(examples)
        folds = cut(Splitter(examples.sample, examples.seed, has_classes, is_complete))
        if not folds:
            unit = "groups" if self.groups else "times" if self.order else "rows"
            raise ConfigError(
                f"evaluation={self.kind}: too few distinct {unit} to hold any out. "
                "Use evaluation=none."
            )
        manner = f" by {self.groups}" * bool(self.groups) + " in time order" * bool(self.order)
        splits = [Split(examples.where(fold.trains), examples.where(fold.tests)) for fold in folds]
        return Plan(title.format(len(splits)) + manner, splits)


class Holdout(Evaluation, kind="holdout"):
    """Fit on most rows, and test on the rest."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """Of the rows that are held out."""

    def plan(self, dataset: Dataset) -> Plan:
        return self._plan(
            dataset, f"a holdout of {self.share:.0%}", lambda s: s.holdout(self.share)
        )


class KFold(Evaluation, kind="kfold"):
    """Test on each part in turn. In time order, the parts divide the later half."""

    folds: int = Field(default=5, ge=2, le=1_000)
    """The number of parts."""

    def plan(self, dataset: Dataset) -> Plan:
        return self._plan(dataset, "{} folds", lambda splitter: splitter.folds(self.folds))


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
        folds = 10 if rows < FEW_ROWS and not self.order else 5
        return KFold(groups=self.groups, order=self.order, folds=folds).plan(dataset)


class Skipped(Evaluation, kind="none"):
    """No held-out error."""

    def plan(self, dataset: Dataset) -> None:
        return None
