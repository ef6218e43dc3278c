"""A term: fitted basis functions that belong together."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.registry import Component
from modelspec.data.rows import Parallel, spans
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Expression, call

INTERCEPT = "intercept"
MIXED_CELLS = 8_000_000  # 64 MB of rows that mix two sets of inputs, or of their functions


@dataclass(frozen=True)
class Roughness:
    """A penalty Σ diagonalⱼ αⱼ² with a strength of its own. Parts of one label share it.

    One that is `only_when_tuned` lets a term vanish altogether; a strength that the user gives
    for all terms leaves it out. `guess` is where tuning starts.
    """

    label: str
    diagonal: Floats
    alias: str = ""
    only_when_tuned: bool = False
    guess: float | None = None
    is_reported: bool = False
    """Whether users read the variance that it stands for, which then needs more digits."""


@dataclass(frozen=True)
class BasisFunction:
    """What a coefficient multiplies: the product of `factors`, as `coefficient_table` lists them.

    It has a `graph`, over the inputs' names, if its name is a formula that people can read.
    """

    factors: list[dict[str, Any]]
    graph: Expression | None = None


@dataclass(frozen=True)
class Table:
    """A term's functions of its one input, by case, such as a level or a piece.

    `locate` gives each value's case, and if the `width` is above 1, that many powers. The functions
    are the case's `width` rows of `rows`, weighed by those powers. With no `rows`, function j is 1
    in case j.
    """

    cases: int
    width: int
    rows: Floats | None
    locate: Callable[[Floats], tuple[Integers, Floats | None]]

    @property
    def slots(self) -> int:
        return self.cases * self.width


@dataclass(frozen=True)
class Combinations(Parallel):
    """Linear functions of a model: for each of m, the sum of its values at q points times factors.

    `x` is m × q × d, and `factors` m × q.
    """

    x: Floats
    factors: Floats

    @classmethod
    def at(cls, x: Floats) -> "Combinations":
        return cls(x[:, None], np.ones((len(x), 1)))

    def of(self, function: Callable[[Floats], Floats]) -> Floats:
        """m × k, for a function that gives k values for each row."""
        count, points, inputs = self.x.shape
        values = function(self.x.reshape(-1, inputs))
        if points == 1:
            return values * self.factors
        return np.asarray(np.einsum("mq,mqk->mk", self.factors, values.reshape(count, points, -1)))

    def variances(self, covariance: Callable[[Floats, Floats], Floats]) -> Floats:
        """Under a process with this covariance of two broadcast arrays of points."""
        pairs = covariance(self.x[:, :, None], self.x[:, None])
        return np.asarray(np.einsum("mp,mpq,mq->m", self.factors, pairs, self.factors))


class Term(Component, group="term"):
    """Plain data, saved with the model. Inputs `x` are n × d, and coefficients are size × k."""

    label: str
    columns: list[int]
    """The places of its inputs in x."""
    path: list[str] = []  # noqa: RUF012  (a record copies its defaults)
    """Its names in the sums that hold it, the outermost first. They start its label too."""

    is_process: ClassVar[bool] = False
    """Whether it is a kernel, which has `prior_variances` and `neighbourhoods`."""
    is_absence: ClassVar[bool] = False
    is_indicators: ClassVar[bool] = False
    """Whether a row has one of its functions at most, so that its Gram matrix is diagonal."""
    has_parameters: ClassVar[bool] = False
    """Whether it is a law, whose functions are its derivatives in its own parameters."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def write(self, x: Floats, out: Floats) -> None:
        """Write the n × size values of its functions, which should be of order 1, into `out`."""

    @abstractmethod
    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        """The coefficients that users read, by name: a linear map. Equal names add up."""

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        """What those coefficients multiply, by name. `inputs` are all of the model's."""
        return dict.fromkeys(self.names, BasisFunction([{"kind": self.kind}]))

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression | None:
        """Its value for a vector of coefficients, over the inputs' names, if it has a formula."""
        return None

    def design(self, x: Floats) -> Floats:
        out = np.empty((len(x), self.size), order="F")
        self.write(x, out)
        return out

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        return self.design(x) @ coefficients

    def combined(self, wanted: Combinations) -> Any:
        """m × size: those combinations of its functions, as an array or a sparse one."""
        return wanted.of(self.design)

    @property
    def table(self) -> Table | None:
        """A form of its functions that spares the solvers their columns."""
        return None

    @property
    def standardisation(self) -> tuple[Floats, Floats] | None:
        """Centres and scales, if its functions are its inputs less the one and over the other."""
        return None

    def offset(self, x: Floats) -> Floats | float:
        """What it adds to the scores with no coefficient, while it is being fitted."""
        return 0.0

    def for_output(self, output: int) -> "Term":
        """As it is fitted to one of several outputs that are solved apart."""
        return self

    @property
    def anchors(self) -> Floats | float:
        """Once it is `finished`, the coefficients that stand for its offset."""
        return 0.0

    @property
    def equation(self) -> str | None:
        """The formula that its parameters belong to, as users read it."""
        return None

    @property
    def is_mean(self) -> bool:
        """Whether that formula gives the mean itself, though the loss has a link."""
        return False

    def roughness(self) -> list[Roughness]:
        """What `penalty=auto` charges."""
        return []

    def addends(self, coefficients: Floats) -> list[tuple["Term", Floats]]:
        """The same function as a sum of terms with fewer inputs each, where it is one."""
        return [(self, coefficients)]

    def averaged(self, x: Floats, kept: list[int], others: Floats, coefficients: Floats) -> Floats:
        """Its mean value over the rows of `others`, with the `kept` inputs from each row of x."""
        means = []
        for span in spans(len(x), 1 + MIXED_CELLS // others.size):
            mixed = np.tile(others, (len(x[span]), 1))
            mixed[:, kept] = x[span][:, kept].repeat(len(others), axis=0)
            step = 1 + MIXED_CELLS // self.work
            values = [self.values(mixed[rows], coefficients) for rows in spans(len(mixed), step)]
            means.append(np.vstack(values).reshape(len(x[span]), len(others), -1).mean(axis=1))
        return np.vstack(means)

    @property
    def work(self) -> int:
        """How many functions its value at one row takes."""
        return self.size

    @property
    def is_local(self) -> bool:
        """Whether it is fitted in cells, so that its variances hold only for points of one cell."""
        return False

    def unexplained(self, wanted: Combinations) -> Floats | float:
        """The prior variance that its functions cannot express, at a strength and a noise of 1."""
        return 0.0

    @property
    def least_ridge(self) -> Floats | float:
        """For each coefficient that is penalised at all, what it is charged at least."""
        return 0.0

    def reaching(self, coefficients: Floats, root: Callable[[], Floats]) -> Self:
        """With well determined trends going further, given a root of a vector's covariance."""
        return self

    def forgone(self, x: Floats, coefficients: Floats) -> Floats | float:
        """What its value would gain for a vector of coefficients, if it did not level off."""
        return 0.0

    def finished(self, coefficients: Floats) -> tuple["Term", Floats]:
        """The same function without what only fitting needs: a linear map again."""
        return self, coefficients

    def derivative_signs(self, column: int, order: int) -> Floats | None:
        """A matrix A such that A α ≥ 0 keeps this derivative from being negative anywhere."""
        return None

    def centred(self) -> tuple[Self, dict[str, tuple[float, float]]]:
        """With polynomials read in powers of (x − centre) / radius, and those two by input."""
        return self, {}

    @property
    def sees_missing(self) -> bool:
        """Whether it gets NaN for a missing input, rather than the value that fills it."""
        return self.is_absence

    @property
    def varies_by(self) -> int | None:
        """The category whose levels it lets deviate, if that is what it is for."""
        return None

    @property
    def geometry(self) -> dict[str, Any]:
        """Its `knots`, `centres`, `widths` and `period`, as far as it has them."""
        return {}

    def warps(self, inputs: Sequence[Variable]) -> list[dict[str, Any]]:
        """A warped kernel's parts."""
        return []

    @property
    def names(self) -> list[str]:
        return self.readable(np.zeros((self.size, 1)))[0]

    @property
    def prefix(self) -> str:
        return "".join(f"{name}: " for name in self.path)

    @property
    def alias(self) -> str:
        """The name by which settings refer to it."""
        return self.path[0] if self.path else self.label

    def within(self, name: str) -> Self:
        """As a part of the sum's term of this name."""
        return self.but(label=f"{name}: {self.label}", path=[name, *self.path])


class Intercept(Term, kind="intercept"):
    label: str = INTERCEPT
    columns: list[int] = []  # noqa: RUF012

    @property
    def size(self) -> int:
        return 1

    def write(self, x: Floats, out: Floats) -> None:
        out[:] = 1

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [INTERCEPT], coefficients

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        return float(alpha[0])


class Absence(Term, kind="missing"):
    """An offset for the rows in which one input is missing."""

    is_shrunk: bool = True

    is_absence = True

    @property
    def size(self) -> int:
        return 1

    def write(self, x: Floats, out: Floats) -> None:
        out[:] = np.isnan(x[:, self.columns])

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [self.label], coefficients

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        factor = {"kind": "missing", "input": inputs[self.columns[0]].name}
        return {self.label: BasisFunction([factor], self.graph(inputs, np.ones(1)))}

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        return call("missing", inputs[self.columns[0]].name, float(alpha[0]), 0.0)

    def roughness(self) -> list[Roughness]:
        part = Roughness(self.label, np.ones(1), self.label, only_when_tuned=True)
        return [part] if self.is_shrunk else []

    def derivative_signs(self, column: int, order: int) -> Floats:
        return np.zeros((0, 1))
