"""Sines and cosines."""

from math import tau

import numpy as np
from pydantic import PositiveFloat

from modelspec.arrays import Floats, Integers
from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Factor, Graded


class Harmonics(Factor, kind="harmonics"):
    """sin θ, cos θ, …, sin kθ, cos kθ, with θ = 2π x / period."""

    degree: int
    period: float
    operand: str

    @property
    def size(self) -> int:
        return 2 * self.degree

    @property
    def degrees(self) -> Integers:
        return np.arange(self.size) // 2 + 1

    def functions(self, x: Floats) -> Floats:
        angles = np.outer(np.arange(1, self.degree + 1), x % self.period * (tau / self.period))
        return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(self.size, len(x)).T

    def readable(self) -> tuple[list[str], Floats]:
        angles = map(self._angle, range(1, self.degree + 1))
        return [f"{f}({angle})" for angle in angles for f in ("sin", "cos")], np.eye(self.size)

    def _angle(self, multiple: int) -> str:
        if self.period == tau:
            return f"{multiple}*{self.operand}" if multiple > 1 else self.name
        return f"{2 * multiple}*pi*{self.operand}/{self.period:.15g}".removesuffix("/1")


class Trigonometric(Graded, kind="trigonometric"):
    """A Fourier series, for seasons and angles."""

    period: PositiveFloat = tau
    """In the input's units; a date's unit is the year."""

    functions_a_degree = 2

    def factor(self, axis: Axis, training: Training, room: int) -> Factor:
        return Harmonics(
            name=axis.name,
            column=axis.column,
            degree=self.degree_of(axis),
            period=self.period,
            operand=axis.operand,
        )
