"""Sines and cosines."""

from math import tau
from typing import Literal

from pydantic import PositiveFloat

from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Graded
from modelspec.terms.factor import Factor
from modelspec.terms.harmonics import Harmonics


class Trigonometric(Graded, kind="trigonometric"):
    """A Fourier series, for seasons and angles."""

    period: PositiveFloat | Literal["auto"] = tau
    """In the input's units; a date's unit is the year. `auto` finds the strongest season."""

    functions_a_degree = 2

    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor:
        return Harmonics(
            name=axis.name,
            column=axis.column,
            degree=self.degree_of(axis),
            period=float(self.period),
            operand=axis.operand,
        )
