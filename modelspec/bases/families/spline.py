"""B-splines, continued as straight lines outside the data, or periodic."""

from functools import cached_property
from math import factorial

import numpy as np
from pydantic import Field, PositiveFloat

from modelspec.arrays import Floats, Stored
from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import (
    Factor,
    Family,
    Size,
    automatic_size,
    distinct_values,
    spread_over,
)


class Spline(Factor, kind="spline"):
    """The B-splines on `knots`, times `mixing`.

    `knots` has each breakpoint once, the two ends included. The mixing leaves out the constant
    and makes the roughness a sum of squares, with the weights `bending`.
    """

    knots: Stored
    degree: int
    is_periodic: bool
    mixing: Stored
    bending: Stored
    prefix: str

    @property
    def size(self) -> int:
        return int(self.mixing.shape[1])

    @property
    def roughness(self) -> Floats:
        return self.bending

    @property
    def span(self) -> float:
        return float(self.knots[-1] - self.knots[0])

    @cached_property
    def pieces(self) -> Floats:
        """(knots + 1) × (degree + 1) × size: each piece in powers of (x − its start) / span.

        The first and the last piece are the straight continuations, from the two end knots.
        """
        from scipy.interpolate import BSpline

        breaks = (self.knots - self.knots[0]) / self.span
        wrapped = np.arange(len(breaks) + self.degree - 1) % len(self.mixing)
        spline = BSpline(
            _padded(breaks, self.degree, self.is_periodic), self.mixing[wrapped], self.degree
        )
        starts = np.append(0, breaks)
        table = np.stack([spline(starts, k) / factorial(k) for k in range(self.degree + 1)], axis=1)
        table[[0, -1], 2:] = 0
        return table

    def functions(self, x: Floats) -> Floats:
        return self._evaluate(x, self.pieces)

    def combined(self, x: Floats, coefficients: Floats) -> Floats:
        return self._evaluate(x, self.pieces @ coefficients)

    def _evaluate(self, x: Floats, pieces: Floats) -> Floats:
        from scipy.sparse import bsr_array

        if self.is_periodic:
            x = x % self.span
        piece = self.knots.searchsorted(x, side="right")
        offset = (x - np.append(self.knots[0], self.knots)[piece]) / self.span
        powers = np.ones((len(x), 1, self.degree + 1))
        for power in range(self.degree):
            np.multiply(powers[:, 0, power], offset, out=powers[:, 0, power + 1])
        table = pieces.reshape(-1, pieces.shape[2])
        selector = bsr_array((powers, piece, np.arange(len(x) + 1)), shape=(len(x), len(table)))
        return np.asarray(selector @ table)

    def readable(self) -> tuple[list[str], Floats]:
        count = len(self.mixing)
        return [f"{self.prefix}B{j + 1}/{count}({self.name})" for j in range(count)], self.mixing

    def derivative_signs(self, order: int) -> Floats | None:
        if self.is_periodic:
            return None
        return np.asarray(
            np.diff(_slopes(self.knots, self.degree), order - 1, axis=0) @ self.mixing
        )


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

    def factor(self, axis: Axis, training: Training, room: int) -> Factor | None:
        if axis.low == axis.high:
            return None
        size = automatic_size(training, room) if self.size == "auto" else self.size
        knots, degree = self._knots_and_degree(axis, size)
        mixing, bending = _periodic_modes(len(knots) - 1) if self.period else _modes(knots, degree)
        if training.plain:
            mixing, bending = np.eye(len(mixing)), np.ones(len(mixing))
        spline = Spline(
            name=axis.name,
            column=axis.column,
            knots=knots,
            degree=degree,
            is_periodic=self.period is not None,
            mixing=mixing,
            bending=bending,
            prefix=training.prefix,
        )
        if training.intercept:
            return spline
        # B-splines sum to 1, so this moves each function through the origin.
        return spline.but(mixing=mixing - spline.functions(np.zeros(1)))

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


def _padded(breaks: Floats, degree: int, periodic: bool = False) -> Floats:
    if periodic:
        return np.concatenate([breaks[-degree - 1 : -1] - 1, breaks, breaks[1 : degree + 1] + 1])
    return np.concatenate([[breaks[0]] * degree, breaks, [breaks[-1]] * degree])


def _sites(knots: Floats, degree: int) -> Floats:
    """Greville's abscissae on [0, 1]: the B-spline coefficients of the function x."""
    padded = _padded((knots - knots[0]) / (knots[-1] - knots[0]), degree)
    return np.convolve(padded[1:-1], np.ones(degree) / degree, mode="valid")


def _slopes(knots: Floats, degree: int) -> Floats:
    """From a spline's coefficients to those of its derivative."""
    sites = _sites(knots, degree)
    return np.asarray(np.diff(np.eye(len(sites)), axis=0) / np.diff(sites)[:, None])


def _modes(knots: Floats, degree: int) -> tuple[Floats, Floats]:
    """The straight line, then ever rougher shapes, and the roughness of each.

    Roughness is ∫ f″² over [0, 1] for even knots. For uneven ones each change of slope counts in
    proportion to the local spacing, so the curve may bend most where the data is dense.
    """
    sites = _sites(knots, degree)
    count = len(sites)
    bends = np.diff(_slopes(knots, degree), axis=0) * (sites[2:] - sites[:-2])[:, None] / 2
    line = sites - sites.mean()
    _, sizes, shapes = np.linalg.svd(bends, full_matrices=False)
    modes = np.column_stack([line / np.linalg.norm(line), shapes[::-1].T])
    return modes * np.sqrt(count), np.append(0, sizes[::-1] ** 2 * count**4)


def _periodic_modes(count: int) -> tuple[Floats, Floats]:
    one = np.eye(count)
    sizes, shapes = np.linalg.eigh(2 * one - np.roll(one, 1, axis=0) - np.roll(one, -1, axis=0))
    return shapes[:, 1:] * np.sqrt(count), sizes[1:] ** 2 * count**4
