"""Polynomials: Chebyshev's inside, plain powers for users."""

from typing import Literal

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from modelspec.arrays import Floats
from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Factor, Graded, distinct_values


class Powers(Factor, kind="powers"):
    """With t = (x − centre) / radius, the functions are, by `form`:

    chebyshev: T₁(t) … Tₖ(t);  origin: x T₀(t) … x Tₖ₋₁(t), over `reach`;  plain: (x / reach)ʲ.
    Those past `determined` are zero: the input has too few distinct values for them.
    """

    degree: int
    determined: int
    form: Literal["chebyshev", "origin", "plain"]
    centre: float
    radius: float
    operand: str

    @property
    def size(self) -> int:
        return self.degree

    @property
    def reach(self) -> float:
        return abs(self.centre) + self.radius

    def functions(self, x: Floats) -> Floats:
        if self.form == "plain":
            values = (x[:, None] / self.reach) ** self.degrees
        else:
            all_degrees = chebvander((x - self.centre) / self.radius, self.degree)
            origin = self.form == "origin"
            values = (
                all_degrees[:, :-1] * (x / self.reach)[:, None] if origin else all_degrees[:, 1:]
            )
        values[:, self.determined :] = 0
        return np.asarray(values)

    def readable(self) -> tuple[list[str], Floats]:
        powers = [f"{self.operand}^{power}" for power in range(2, self.degree + 1)]
        conversion = self.in_powers_of(0.0, 1.0)
        # A tiny entry keeps an undetermined power listed, with its coefficient of zero.
        undetermined = np.arange(self.determined, self.degree)
        conversion[undetermined + 1, undetermined] = np.finfo(float).tiny
        return ["", self.name, *powers], conversion

    def in_powers_of(self, centre: float, radius: float) -> Floats:
        """(degree + 1) × size: each function's coefficients in powers of (x − centre) / radius."""
        count = self.degree + 1
        one = np.eye(count, dtype=np.longdouble)
        times_x = centre * one + radius * np.eye(count, k=-1, dtype=np.longdouble)
        times_t = (times_x - self.centre * one) / self.radius
        if self.form == "plain":
            series = [one[0]]
            while len(series) < count:
                series.append(times_x @ series[-1] / self.reach)
        else:
            series = [one[0], times_t[:, 0]]
            while len(series) < count:
                series.append(2 * times_t @ series[-1] - series[-2])
        table = np.column_stack(series)
        table = times_x @ table[:, :-1] / self.reach if self.form == "origin" else table[:, 1:]
        table[:, self.determined :] = 0
        return np.asarray(table)

    def derivative_signs(self, order: int) -> Floats | None:
        return np.ones((2 - order, 1)) if self.degree == 1 else None


class Polynomials(Graded, kind="polynomial"):
    """x, x², …: the textbook estimator, with coefficients in the user's units."""

    def factor(self, axis: Axis, training: Training, room: int) -> Factor | None:
        degree = determined = self.degree_of(axis)
        if training.is_complete or axis.low == axis.high:
            distinct = distinct_values(axis)
            free = len(distinct) - 1 if training.intercept else int(np.count_nonzero(distinct))
            determined = min(determined, free)
        return Powers(
            name=axis.name,
            column=axis.column,
            degree=degree,
            determined=determined,
            form="plain" if training.plain else "chebyshev" if training.intercept else "origin",
            centre=axis.low / 2 + axis.high / 2,
            radius=axis.high / 2 - axis.low / 2 or 1.0,
            operand=axis.operand,
        )
