"""Polynomials: Chebyshev's inside, and powers of x for users."""

from math import floor, log10
from typing import Literal, Self

import numpy as np
from numpy.polynomial.chebyshev import chebmul, chebvander
from pydantic import Field

from modelspec.core.arrays import Floats, Integers
from modelspec.data.schema import Variable
from modelspec.formulas.graph import call, kept, plus, times
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import BasisFunction


class Powers(Factor, kind="powers"):
    """With t = (x − centre) / radius, the functions are, by `series`:

    chebyshev: T₁(t) … Tₖ(t);  origin: u T₀(t) … u Tₖ₋₁(t);  monomial: uʲ, for u = x / `largest`.
    Those past `determined` are zero: the input has too few distinct values for them.
    """

    degree: int
    determined: int
    series: Literal["chebyshev", "origin", "monomial"]
    centre: float
    radius: float
    operand: str
    parity: Literal[0, 1] | None = None
    """If set, it has only the functions of even degree, or those of odd degree."""
    read_about: tuple[float, float] = Field(default=(0.0, 1.0), exclude=True)
    """The centre and the radius of the powers that users read."""

    @property
    def size(self) -> int:
        return len(self.degrees)

    @property
    def degrees(self) -> Integers:
        return np.arange(1, self.degree + 1)[self._kept]

    @property
    def _kept(self) -> slice:
        return slice(None) if self.parity is None else slice(1 - self.parity, None, 2)

    @property
    def largest(self) -> float:
        return abs(self.centre) + self.radius

    def design(self, x: Floats) -> Floats:
        if self.series == "monomial":
            values = (x[:, None] / self.largest) ** np.arange(1, self.degree + 1)
        else:
            all_degrees = chebvander((x - self.centre) / self.radius, self.degree)
            origin = self.series == "origin"
            values = (
                all_degrees[:, :-1] * (x / self.largest)[:, None] if origin else all_degrees[:, 1:]
            )
        values[:, self.determined :] = 0
        return np.asarray(values[:, self._kept])

    def readable(self) -> tuple[list[str], Floats]:
        powers = [f"{self.operand}^{power}" for power in range(2, self.degree + 1)]
        conversion = self.in_powers_of(*self.read_about)
        # A tiny entry keeps an undetermined power listed, with its coefficient of zero.
        undetermined = np.arange(self.determined, self.degree)
        conversion[undetermined + 1, undetermined] = np.finfo(float).tiny
        return ["", self.name, *powers], conversion[:, self._kept]

    def described(self, variable: Variable) -> list[BasisFunction]:
        x = variable.name
        return [
            BasisFunction([{"kind": "power", "input": x, "power": k}], call("^", x, k))
            for k in range(1, self.degree + 1)
        ]

    def form(self, variable: Variable) -> Form:
        name, shifted = variable.name, np.eye(self.degree + 1, self.degree, -1)
        shifted[:, self.determined :] = 0
        if self.series == "monomial":
            return Form(
                shifted[None, :, self._kept], base=kept(times(name, 1 / self.largest), f"t_{name}")
            )
        if self.series == "origin":
            u = np.array([self.centre, self.radius]) / self.largest
            for k in range(self.determined):
                shifted[: k + 2, k] = chebmul(u, np.eye(k + 1)[k])
        t = kept(times(plus(name, -self.centre), 1 / self.radius), f"t_{name}")
        return Form(shifted[None, :, self._kept], base=t, series="chebyshev")

    def centred(self) -> tuple[Self, dict[str, tuple[float, float]]]:
        # Rounded to three digits of the radius, so that they are short and yet copy exactly.
        places, name = 2 - floor(log10(self.radius)), f"t({self.name})"
        about = round(self.centre, places) + 0.0, round(self.radius, places)
        return self.but(name=name, operand=name, read_about=about), {self.name: about}

    def in_powers_of(self, centre: float, radius: float) -> Floats:
        """(degree + 1) × degree: each function in powers of (x − centre) / radius."""
        count = self.degree + 1
        one = np.eye(count, dtype=np.longdouble)
        times_x = centre * one + radius * np.eye(count, k=-1, dtype=np.longdouble)
        times_t = (times_x - self.centre * one) / self.radius
        if self.series == "monomial":
            series = [one[0]]
            while len(series) < count:
                series.append(times_x @ series[-1] / self.largest)
        else:
            series = [one[0], times_t[:, 0]]
            while len(series) < count:
                series.append(2 * times_t @ series[-1] - series[-2])
        table = np.column_stack(series)
        table = times_x @ table[:, :-1] / self.largest if self.series == "origin" else table[:, 1:]
        table[:, self.determined :] = 0
        return np.asarray(table)

    def derivative_signs(self, order: int) -> Floats | None:
        return np.ones((2 - order, 1)) if self.degree == self.size == 1 else None
