"""A factor: fitted functions of one input, from which products are made."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.registry import Component
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Expression
from modelspec.terms.term import BasisFunction, Table, Term


@dataclass(frozen=True)
class Form:
    """A factor as a graph computes it: `case` picks a level or a piece, within which the factor
    is a `series` in `base`, of its powers or of Chebyshev's polynomials, or else in `functions`.

    `conversion` is cases × series × the factor's size, and takes its coefficients there.
    """

    conversion: Floats
    case: Expression | None = None
    base: Expression | None = None
    functions: Sequence[Expression] = (1.0,)
    series: str = "series"
    factor: Expression = 1.0
    """What all of it is multiplied by."""


class Factor(Component, group="factor"):
    """Fitted functions of one input, without the constant."""

    name: str
    column: int

    is_numbered: ClassVar[bool] = False
    """Whether its functions' names mean something within their own term only."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def design(self, x: Floats) -> Floats:
        """n × size."""

    @abstractmethod
    def readable(self) -> tuple[list[str], Floats]:
        """The functions that users read, and ours in terms of them. "" names the constant."""

    def described(self, variable: Variable) -> list[BasisFunction]:
        """Each of those functions but the constant."""
        factor = {"kind": self.kind, "input": variable.name}
        return [BasisFunction([factor]) for name in self.readable()[0] if name]

    def form(self, variable: Variable) -> Form | None:
        return None

    def centred(self) -> tuple[Self, dict[str, tuple[float, float]]]:
        """See `Term.centred`."""
        return self, {}

    @property
    def geometry(self) -> dict[str, Any]:
        return {}

    def unexplained(self, x: Floats, other: Floats) -> Floats | None:
        """The covariance of that part of the prior, for `Term.unexplained`."""
        return None

    def reaching(self, coefficients: Floats, root: Callable[[], Floats]) -> Self:
        """See `Term.reaching`."""
        return self

    def forgone(self, x: Floats, coefficients: Floats) -> Floats | float:
        """See `Term.forgone`."""
        return 0.0

    def combined(self, x: Floats, coefficients: Floats) -> Floats:
        return self.design(x) @ coefficients

    @property
    def table(self) -> Table | None:
        """See `Term.table`."""
        return None

    def alone(self) -> Term | None:
        """A leaner term than its product, for when it is multiplied by nothing."""
        return None

    @property
    def degrees(self) -> Integers:
        """Each function's part in a product's total degree, in rising order."""
        return np.arange(1, self.size + 1)

    @property
    def roughness(self) -> Floats | None:
        """What `penalty=auto` charges for each squared coefficient, if anything."""
        return None

    @property
    def least_ridge(self) -> Floats | float:
        """See `Term.least_ridge`."""
        return 0.0

    def derivative_signs(self, order: int) -> Floats | None:
        """See `Term.derivative_signs`."""
        return None
