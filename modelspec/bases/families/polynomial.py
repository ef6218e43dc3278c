"""Polynomials."""

from dataclasses import replace
from typing import Literal, Self, cast

import numpy as np

from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Family, Graded, distinct_values
from modelspec.bases.symmetry import PARITIES, Symmetry, symmetry_of
from modelspec.terms.factor import Factor
from modelspec.terms.powers import Powers


class Polynomials(Graded, kind="polynomial"):
    """x, x², …: the textbook estimator, with coefficients in the user's units."""

    symmetry: Symmetry | Literal["auto"] = "auto"
    """About zero. With a tolerance, `auto` takes any that the rows have exactly."""

    @property
    def title(self) -> str:
        return f"{self.symmetry} " * (self.symmetry in PARITIES) + super().title

    def options(self, training: Training) -> list[Family]:
        is_sought = self.symmetry == "auto" and self.tolerance
        symmetry = symmetry_of(training) if is_sought else self.symmetry
        parity, options = PARITIES.get(symmetry), cast(list[Self], super().options(training))
        if symmetry == "odd+constant" and not training.intercept:
            return [*options]
        return [o.but(symmetry=symmetry) for o in options if parity in (None, int(o.degree) % 2)]  # type: ignore[arg-type]

    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor | None:
        degree = determined = self.degree_of(axis)
        if training.is_complete or axis.low == axis.high:
            distinct = distinct_values(axis)
            free = len(distinct) - 1 if training.intercept else int(np.count_nonzero(distinct))
            determined = min(determined, free)
        parity = PARITIES.get(self.symmetry)
        if parity is not None:
            axis = replace(axis, low=-max(-axis.low, axis.high), high=max(-axis.low, axis.high))
            determined = min(degree, 2 * determined + 1)
        series: Literal["chebyshev", "origin"] = (
            "chebyshev" if training.intercept or parity else "origin"
        )
        return Powers(
            name=axis.name,
            column=axis.column,
            degree=degree,
            determined=determined,
            series="monomial" if training.is_sparse else series,
            centre=axis.low / 2 + axis.high / 2,
            radius=axis.high / 2 - axis.low / 2 or 1.0,
            operand=axis.operand,
            parity=parity,
        )
