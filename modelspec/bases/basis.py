"""A basis as users declare it, and what it may see of the data while it learns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.notes import Note
from modelspec.core.registry import Component
from modelspec.data.rows import Extent, Rows
from modelspec.data.schema import Variable
from modelspec.formulas.parsing import spell_out
from modelspec.objective.losses import Loss
from modelspec.tables.frames import match_name
from modelspec.terms.formulas import Formulas
from modelspec.terms.term import INTERCEPT, Term

Pulls = Callable[[], Floats]
"""The sample's residuals, as `patterns.py` takes them."""


@dataclass(frozen=True)
class Axis:
    """One input: its values in the sample, and its range over all the rows.

    `given` has NaN where a missing value is filled in.
    """

    column: int
    variable: Variable
    values: Floats
    low: float
    high: float
    given: Floats

    @cached_property
    def ordinary_range(self) -> tuple[float, float]:
        """Without wild values, which the sample may have missed."""
        ends = np.array([self.low, self.high])
        is_missed = ends != [self.values.min(), self.values.max()]
        return statistics.ordinary_range(np.append(self.values, ends[is_missed]))

    @property
    def name(self) -> str:
        return f"`{INTERCEPT}`" if self.variable.name == INTERCEPT else self.variable.name

    @property
    def operand(self) -> str:
        """The name, safe to multiply or raise to a power."""
        is_compound = self.variable.formula and set(self.name) & set("+-*/^")
        return f"({self.name})" if is_compound else self.name

    @property
    def symbol(self) -> str:
        """How a formula refers to it, whatever its name looks like."""
        return f"`{self.variable.name}`"

    @property
    def levels(self) -> int:
        return len(self.variable.levels or [])

    @property
    def is_category(self) -> bool:
        return self.variable.levels is not None


@dataclass(frozen=True)
class Training:
    """A bounded sample of the training rows, with no input missing, and facts about them all.

    A penalty that `is_sparse` needs the scaled columns that users read, not well-conditioned ones.
    `earlier` is what the same basis learned from a sample, which it need not learn again.
    Runs that are only planned have no targets, and a setting then keeps its first guess.
    In a sum, `remainder` is what earlier terms leave unexplained, and a law is `beside` others.
    `curved` has the columns whose curves must be convex or concave. `may_grow` says that the rows
    are independent and REML tunes the smoothness, so that more functions do no harm.
    """

    sample: Rows
    extent: Extent
    axes: list[Axis]
    loss: Loss
    intercept: bool
    is_sparse: bool
    seed: int
    curved: tuple[int, ...] = ()
    allows_cells: bool = False
    earlier: "Learned | None" = None
    has_targets: bool = True
    remainder: Floats | None = None
    beside: list[Term] | None = None
    may_grow: bool = False

    @property
    def is_complete(self) -> bool:
        return len(self.sample) == self.extent.count

    @property
    def targets(self) -> Floats:
        """What there is to explain in the sample, n × k and of order 1."""
        return self.loss.working_targets(self.sample) if self.remainder is None else self.remainder

    @property
    def scaling(self) -> tuple[Floats, Floats]:
        """Each input's mean and deviation, but for wild values. A category's are 0 and 1."""
        w, centres, spreads = self.sample.w, [], []
        for axis in self.axes:
            values = axis.values.clip(*statistics.ordinary_range(axis.values))
            centres.append(0.0 if axis.is_category else statistics.mean(values, w))
            spreads.append(axis.is_category or statistics.deviation(values - centres[-1], w) or 1)
        return np.array(centres), np.array(spreads, dtype=float)

    def formulas(self, label: str, texts: list[str]) -> Term:
        """A term whose functions are these formulas of the inputs' symbols."""
        if names := [axis.name for axis in self.axes if axis.is_category]:
            raise ConfigError(f'basis.inputs: {label} takes numbers, and not "{names[0]}".')
        names, columns = [a.variable.name for a in self.axes], [a.column for a in self.axes]
        formulas, ones = [spell_out(text, names) for text in texts], np.ones(len(texts))
        term = Formulas(label=label, columns=columns, inputs=names, formulas=formulas, scale=ones)
        values = term.design(self.sample.x).T
        for text, column in zip(texts, values, strict=True):
            if not np.isfinite(column).all():
                raise ConfigError(f"basis: {text} is undefined for some of the rows.")
        sizes = [statistics.deviation(column, self.sample.w) or 1.0 for column in values]
        return term.but(scale=np.array(sizes))

    def but(self, **changes: Any) -> "Training":
        return replace(self, **changes)

    def place_of(self, name: str, setting: str) -> int:
        names = [axis.variable.name for axis in self.axes]
        if (found := match_name(name, names)) is None:
            raise ConfigError(f'{setting}: no input "{name}". {suggestion(name, names)}')
        return names.index(found)

    def on(self, inputs: list[str] | None) -> "Training":
        if inputs is None:
            return self
        places = dict.fromkeys(self.place_of(name, "basis.inputs") for name in inputs)
        return self.but(axes=[self.axes[place] for place in places])


@dataclass(frozen=True)
class CellSizes:
    """How many rows serve a kernel as centres in `total`, and at most in `each` cell."""

    total: int
    each: int


@dataclass(frozen=True)
class Learned:
    """Terms, and the basis that gives them again with nothing left to choose.

    `tuned_settings` counts those that were fitted to the targets, which makes an error optimistic.
    """

    terms: list[Term]
    settled: "Basis"
    notes: list[Note] = field(default_factory=list)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    tuned_settings: float = 0.0
    cells: CellSizes | None = None
    """For a kernel that is to get a centre at each row, besides those that its term has."""


class Declaration(Component, group="basis"):
    """What `basis` is set to: a basis, or a choice among bases."""

    inputs: list[str] | None = Field(default=None, min_length=1)
    """The inputs that it uses, by name. By default, all."""

    reads_targets: ClassVar[bool] = False
    """Whether `learn` looks at the targets, as well as at the inputs."""
    blends: ClassVar[bool] = False
    """Whether several of its options may be blended."""
    is_screened: ClassVar[bool] = True
    """Whether a fit on few rows shows its worth on many, for much less work."""

    @property
    def title(self) -> str:
        return self.kind

    @property
    def is_smoothed(self) -> bool:
        """Whether its smoothness tunes itself, where a line or a polynomial is as declared."""
        return self.reads_targets and not self.is_law

    @property
    def categories(self) -> list[str]:
        """The inputs that it takes for labels, whatever they look like."""
        return []

    @property
    def selection(self) -> list[str] | None:
        """The inputs that it sees, or None for all."""
        return self.inputs

    @property
    def is_law(self) -> bool:
        """Whether it is made of laws alone, which bring their own inputs and constants."""
        return False

    @property
    def has_law(self) -> bool:
        return self.is_law

    @property
    def takes_intercept(self) -> bool:
        return not self.is_law

    @property
    def asked_tolerance(self) -> float | None:
        """The largest error that it is to be chosen by."""
        return None

    def named_among(self, columns: Sequence[str], target: str) -> list[str]:
        """The columns that its laws name."""
        return []

    def _within_inputs(self, named: Sequence[str]) -> list[str]:
        for name in named:
            if self.inputs and not match_name(name, self.inputs):
                raise ConfigError(f'basis.inputs: a formula names "{name}", so list it too.')
        return list(named)

    def starts_as(self, simpler: "Declaration") -> bool:
        """Whether its first fit may be that of a simpler basis, which its revisions extend."""
        return False

    def for_planning(self) -> "Declaration | None":
        """As it can be laid out before any target is measured, if it can."""
        return None if self.reads_targets else self


class Basis(Declaration):
    """The functions φ that a model adds up."""

    @abstractmethod
    def learn(self, training: Training) -> Learned:
        """Fit knots, widths and the like. `training` has this basis's inputs alone."""

    def revisions(self, settled: Self, training: Training, pulls: Pulls) -> Iterator[Self]:
        """Changes to what it `settled` on that a fit's residuals call for. The best is taken."""
        return iter(())

    def taking_over(self, simpler: "Basis", training: Training) -> Self | None:
        """Itself, settled so that it has the terms of one that it `starts_as`, if it can be."""
        return None

    def doubts(self, training: Callable[[], Training], pulls: Pulls) -> list[Note]:
        """What a fit's residuals show that it cannot express."""
        return []


class Choice(ABC):
    """A setting that can leave its value to a search."""

    @property
    def is_open(self) -> bool:
        return True

    @abstractmethod
    def options(self, training: Training) -> list[Any]:
        """The settings to try in its place, the simplest first."""

    def rescaled(self, training: Training) -> list[tuple[Any, float]]:
        """Further ones, each for a power of a target that is never negative. 0 is a log link."""
        return []
