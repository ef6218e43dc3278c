"""Polynomials."""

from typing import Literal

import numpy as np

from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Graded, distinct_values
from modelspec.terms.factor import Factor
from modelspec.terms.powers import Powers


class Polynomials(Graded, kind="polynomial"):
    """x, x², …: the textbook estimator, with coefficients in the user's units."""

    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor | None:
        degree = determined = self.degree_of(axis)
        if training.is_complete or axis.low == axis.high:
            distinct = distinct_values(axis)
            free = len(distinct) - 1 if training.intercept else int(np.count_nonzero(distinct))
            determined = min(determined, free)
        series: Literal["chebyshev", "origin"] = "chebyshev" if training.intercept else "origin"
        return Powers(
            name=axis.name,
            column=axis.column,
            degree=degree,
            determined=determined,
            series="monomial" if training.is_sparse else series,
            centre=axis.low / 2 + axis.high / 2,
            radius=axis.high / 2 - axis.low / 2 or 1.0,
            operand=axis.operand,
        )
