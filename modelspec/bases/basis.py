"""A basis as users declare it, and what it may see of the data while it learns."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from pydantic import Field

from modelspec.arrays import Floats
from modelspec.bases.term import INTERCEPT, Term
from modelspec.data.frames import match_name
from modelspec.data.rows import Extent, Rows
from modelspec.data.schema import Variable
from modelspec.errors import ConfigError, suggestion
from modelspec.objective.losses import Loss
from modelspec.registry import Component


@dataclass(frozen=True)
class Axis:
    """One input: its values in the sample, and its range over all the rows."""

    column: int
    variable: Variable
    values: Floats
    low: float
    high: float

    @property
    def name(self) -> str:
        return f"`{INTERCEPT}`" if self.variable.name == INTERCEPT else self.variable.name

    @property
    def operand(self) -> str:
        """The name, safe to multiply or raise to a power."""
        is_compound = self.variable.formula and set(self.name) & set("+-*/^")
        return f"({self.name})" if is_compound else self.name

    @property
    def is_category(self) -> bool:
        return self.variable.levels is not None


@dataclass(frozen=True)
class Training:
    """A bounded sample of the training rows, with no input missing, and facts about them all.

    `plain` asks for the scaled columns that users read in place of well-conditioned ones.
    `is_trial` allows a cheaper basis, because it is only to be compared with others.
    Runs that are only planned have no targets, and a setting then keeps its first guess.
    In a sum, `prefix` starts each label, and `remainder` is what earlier terms leave unexplained.
    """

    sample: Rows
    extent: Extent
    axes: list[Axis]
    loss: Loss
    intercept: bool
    plain: bool
    seed: int
    is_trial: bool = False
    has_targets: bool = True
    prefix: str = ""
    remainder: Floats | None = None

    @property
    def is_complete(self) -> bool:
        return len(self.sample) == self.extent.count

    @property
    def targets(self) -> Floats:
        """What there is to explain in the sample, n × k and of order 1."""
        return self.loss.working_targets(self.sample) if self.remainder is None else self.remainder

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
class Learned:
    """Terms, and the basis that gives them again with nothing left to choose.

    `freedom` counts the settings that were fitted to the targets, which flatters a score.
    """

    terms: list[Term]
    settled: "Basis"
    notes: list[str] = field(default_factory=list)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    freedom: float = 0.0


class Basis(Component, group="basis"):
    """The functions φ that a model adds up."""

    inputs: list[str] | None = Field(default=None, min_length=1)
    """The inputs that it uses, by name. By default, all."""

    reads_targets: ClassVar[bool] = False
    """Whether `learn` looks at the targets, as well as at the inputs."""

    @abstractmethod
    def learn(self, training: Training) -> Learned:
        """Fit knots, widths and the like. `training` has this basis's inputs alone."""

    def candidates(self, training: Training) -> list["Basis"]:
        """The bases to choose among, the simplest first."""
        return [self]

    def extended(self, settled: "Basis") -> "Basis":
        """The candidate to fit on more rows, given how it `settled` on fewer."""
        return self

    @property
    def has_choices(self) -> bool:
        """Whether `candidates` has more to offer than this basis itself."""
        return type(self).candidates is not Basis.candidates

    @property
    def tolerance(self) -> float | None:
        """If set, the first candidate whose largest error is within it wins."""
        return None

    @property
    def title(self) -> str:
        return self.kind
