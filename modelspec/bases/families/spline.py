"""Splines: where their knots go, and the modes that make their roughness diagonal."""

import numpy as np
from pydantic import Field, PositiveFloat

from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import (
    Family,
    Size,
    automatic_size,
    distinct_values,
    spread_over,
)
from modelspec.core.arrays import Floats
from modelspec.terms.spline import Spline, differences, greville


class Splines(Family, kind="spline"):
    """Piecewise polynomials whose smoothness tunes itself."""

    size: Size = "auto"
    """The number of B-splines for each input."""
    degree: int = Field(default=3, ge=1, le=5)
    """Of each piece: 1 is a broken line, and 3 is cubic."""
    knots: list[float] | None = Field(default=None, max_length=2_000)
    """Inner knots in the input's units, in place of `size`. By default they follow the data."""
    period: PositiveFloat | None = None
    """In the input's units. If set, the curve repeats."""

    is_smoothed = True

    @property
    def title(self) -> str:
        return "periodic spline" if self.period else "spline"

    def factor(self, axis: Axis, training: Training, max_size: int) -> Spline | None:
        if axis.low == axis.high:
            return None
        size = automatic_size(training, max_size) if self.size == "auto" else self.size
        knots, degree = self._knots_and_degree(axis, size)
        mixing, bending = _periodic_modes(len(knots) - 1) if self.period else _modes(knots, degree)
        if training.is_sparse:
            mixing, bending = np.eye(len(mixing)), np.ones(len(mixing))
        spline = Spline(
            name=axis.name,
            column=axis.column,
            knots=knots,
            degree=degree,
            is_periodic=self.period is not None,
            mixing=mixing,
            bending=bending,
        )
        if training.intercept:
            return spline
        # B-splines sum to 1, so this moves each function through the origin.
        return spline.but(mixing=mixing - spline.design(np.zeros(1)))

    def _knots_and_degree(self, axis: Axis, size: int) -> tuple[Floats, int]:
        if self.period:
            inner = np.linspace(0, self.period, size + 1)[:-1] if self.knots is None else self.knots
            knots = np.unique([0, *np.mod(inner, self.period), self.period])
            if len(knots) < 3:
                knots = np.linspace(0, self.period, 3)
            return knots, min(self.degree, len(knots) - 2)
        if self.knots is not None:
            return np.unique(
                [axis.low, *np.clip(self.knots, axis.low, axis.high), axis.high]
            ), self.degree
        distinct = distinct_values(axis)
        degree = min(self.degree, size - 1, len(distinct) - 1)
        return spread_over(distinct, min(size, len(distinct)) - degree + 1), degree


def _modes(knots: Floats, degree: int) -> tuple[Floats, Floats]:
    """The straight line, then ever rougher shapes, and the roughness of each.

    Roughness is ∫ f″² over [0, 1] for even knots. For uneven ones each change of slope counts in
    proportion to the local spacing, so the curve may bend most where the data is dense.
    """
    sites = greville(knots, degree)
    count = len(sites)
    bends = np.diff(differences(knots, degree), axis=0) * (sites[2:] - sites[:-2])[:, None] / 2
    line = sites - sites.mean()
    _, sizes, shapes = np.linalg.svd(bends, full_matrices=False)
    modes = np.column_stack([line / np.linalg.norm(line), shapes[::-1].T])
    return modes * np.sqrt(count), np.append(0, sizes[::-1] ** 2 * count**4)


def _periodic_modes(count: int) -> tuple[Floats, Floats]:
    one = np.eye(count)
    sizes, shapes = np.linalg.eigh(2 * one - np.roll(one, 1, axis=0) - np.roll(one, -1, axis=0))
    return shapes[:, 1:] * np.sqrt(count), sizes[1:] ** 2 * count**4
