"""Splines: where their knots go, and the modes that make their roughness diagonal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from modelspec.bases.basis import Axis, Choice, Pulls, Training
from modelspec.bases.families.family import (
    Family,
    Size,
    automatic_size,
    distinct_values,
    spread_over,
)
from modelspec.bases.families.pieces import knots_within
from modelspec.bases.patterns import has_pattern, places_of_pattern
from modelspec.bases.symmetry import PARITIES, Symmetry, only_number, symmetry_of
from modelspec.core.arrays import Floats, Mask
from modelspec.tables.frames import match_name
from modelspec.terms.factor import Factor
from modelspec.terms.mirrored import Mirrored
from modelspec.terms.spline import Spline, differences, greville

MODEST = 0.1  # of an input's range: about as far as new rows of the same kind fall outside it
GROWTH = 4  # times the size, so that a few rounds reach any
STEEP, STEEP_GROWTH = 4, 6  # a penalty of this order smooths well however many functions it has
MOST_GROWN = 700  # functions in all, which REML tunes within a second or two
EXACT = 1e-8  # of the target's variance: where so little is left, more functions gain nothing
MISSED = 25  # times the usual squared residual, where far values lie on the trend after all
CROWDED = 0.7  # functions for each distinct value, from which even knots fall out of step with them
END = 0.25  # of the range, whose rows tell how a curve ends


class Splines(Family, Choice, kind="spline"):
    """Piecewise polynomials whose smoothness tunes itself."""

    size: Size | dict[str, Size] = "auto"
    """The number of B-splines for each input, or for some by name. With `auto` a spline grows when
    it runs out of functions."""
    degree: int = Field(default=3, ge=1, le=5)
    """Of each piece: 1 is a broken line, and 3 is cubic."""
    order: int = Field(default=2, ge=2, le=4)
    """Of the derivative that the penalty charges. A higher one suits waves, and has even knots."""
    knots: list[float] | None = Field(default=None, max_length=2_000)
    """Inner knots in the input's units, in place of `size`. By default they follow the data."""
    period: PositiveFloat | Literal["auto"] | None = None
    """In the input's units. If set, the curve repeats. `auto` finds the strongest season."""
    straight: bool | list[str] = False
    """With several numeric inputs, curves level off past the data. These inputs', or with `true`
    all, go on straight, as a single curve and a date always do."""
    tolerance: PositiveFloat | None = None
    """For one input: take the fewest pieces whose largest error is within this."""
    symmetry: Symmetry | Literal["auto"] = "auto"
    """About zero. With a tolerance, `auto` takes any that the rows have exactly."""

    is_smoothed = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tolerance and (self.period or not self.is_sized_by_data):
            raise ValueError("a tolerance places the knots, so drop size, knots and period.")
        return self

    @property
    def title(self) -> str:
        kind = "periodic spline" if self.period else "spline"
        return f"{self.symmetry} " * (self.symmetry in PARITIES) + kind

    @property
    def is_open(self) -> bool:
        return self.tolerance is not None

    def options(self, training: Training) -> list[Self]:
        x, rows = only_number(training, "basis.family.tolerance").values, training.sample
        symmetry = symmetry_of(training) if self.symmetry == "auto" else self.symmetry
        y, w = rows.y, (rows.w / rows.repeats) ** (1 / training.loss.degree)
        if symmetry in PARITIES:
            half = x >= 0 if x.max() >= -x.min() else x <= 0
            x, y, w = np.abs(x[half]), y[half], w[half]
        chosen = self.but(tolerance=None, symmetry=symmetry)
        found = knots_within(x, y, w, self.degree, self.tolerance or 0)
        return [chosen.but(knots=knots.tolist()) for knots in found]

    @property
    def is_sized_by_data(self) -> bool:
        return self.knots is None and (self.size == "auto" or isinstance(self.size, dict))

    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor | None:
        if (parity := PARITIES.get(self.symmetry)) is None:
            return self.spline(axis, training, max_size)
        reach, name = max(-axis.low, axis.high), f"|{axis.name}|"
        folded = replace(axis, values=np.abs(axis.values), low=0.0, high=reach)
        half = self.spline(folded, training.but(intercept=False) if parity else training, max_size)
        return half and Mirrored(
            name=axis.name, column=axis.column, half=half.but(name=name), is_odd=bool(parity)
        )

    def spline(self, axis: Axis, training: Training, max_size: int) -> Spline | None:
        if axis.low == axis.high:
            return None
        limits, support = None, np.zeros(2)
        if self._levels_off(axis, training):
            axis, is_wild = _tamed(axis) if self.knots is None else (axis, np.zeros(2, dtype=bool))
            limits = [axis.low, axis.high] + MODEST * (axis.high - axis.low) * np.array([-1, 1])
            support = _support(axis, training.sample.w) * ~is_wild
        knots, degree = self._knots_and_degree(axis, self._size(axis, training, max_size))
        mixing, bending = _periodic_modes(len(knots) - 1) if self.period else _modes(knots, degree)
        bending = bending * (bending / (np.median(bending) or 1)) ** (self.order / 2 - 1)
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
            limits=limits,
            support=support,
        )
        if training.intercept:
            return spline
        # B-splines sum to 1, so this moves each function through the origin.
        return spline.but(mixing=mixing - spline.design(np.zeros(1)))

    def revisions(self, training: Training, pulls: Pulls, max_size: int) -> Iterator[Self]:
        numbers = [axis for axis in training.axes if not axis.is_category and axis.low < axis.high]
        if not (training.may_grow and numbers):
            return
        levelled = [axis for axis in numbers if self._levels_off(axis, training)]
        if missed := [axis.variable.name for axis in levelled if _is_missed(axis, pulls())]:
            yield self.but(straight=[*(self.straight or []), *missed])  # type: ignore[misc]
        if not self.is_sized_by_data or np.mean(pulls() ** 2) < EXACT:
            return
        short = [axis for axis in numbers if has_pattern(axis, pulls())]
        sizes = [self._size(axis, training, max_size) for axis in short]
        grown = {
            axis.variable.name: larger
            for axis, size in zip(short, sizes, strict=True)
            if (larger := _grown(axis, size, len(short))) > size
        }
        if not grown:
            return
        yield self.but(size=(self.size if isinstance(self.size, dict) else {}) | grown)
        if len(numbers) == 1 and not self.period:
            # Waves are told from noise best by a steep penalty, and a peak by knots of its own.
            if self.order < STEEP:
                size = min(STEEP_GROWTH * sizes[0], MOST_GROWN, len(distinct_values(short[0])))
                yield self.but(size=dict.fromkeys(grown, size), order=STEEP)
            knots = self._knots_and_degree(short[0], sizes[0])[0]
            knots = np.union1d(knots, places_of_pattern(short[0], pulls(), len(knots)))
            yield self.but(knots=knots[1:-1].tolist(), size="auto", order=2)

    def _size(self, axis: Axis, training: Training, max_size: int) -> int:
        size = self.size
        if isinstance(size, dict):
            size = size.get(match_name(axis.variable.name, size) or "", "auto")
        return automatic_size(training, max_size) if size == "auto" else size

    def _levels_off(self, axis: Axis, training: Training) -> bool:
        is_named = self.straight is True or match_name(axis.variable.name, self.straight or [])
        is_alone = sum(not a.is_category and a.low < a.high for a in training.axes) < 2
        is_exempt = self.period or axis.variable.is_date or axis.column in training.curved
        return training.intercept and not (is_named or is_alone or is_exempt)

    def _knots_and_degree(self, axis: Axis, size: int) -> tuple[Floats, int]:
        if period := float(self.period or 0):
            inner = np.linspace(0, period, size + 1)[:-1] if self.knots is None else self.knots
            knots = np.unique([0, *np.mod(inner, period), period])
            if len(knots) < 3:
                knots = np.linspace(0, period, 3)
            return knots, min(self.degree, len(knots) - 2)
        if self.knots is not None:
            inner = np.clip(self.knots, axis.low, axis.high)
            return np.unique([axis.low, *inner, axis.high]), self.degree
        distinct = distinct_values(axis)
        distinct = distinct if self.order == 2 else np.linspace(axis.low, axis.high, len(distinct))
        degree = min(self.degree, size - 1, len(distinct) - 1)
        if size < CROWDED * len(distinct):
            return spread_over(distinct, size - degree + 1), degree
        # De Boor's averages keep such a spline from swinging between the values.
        sites = spread_over(distinct, size)
        inner = np.convolve(sites, np.ones(degree) / degree, mode="valid")[1:-1]
        return np.array([axis.low, *inner, axis.high]), degree


def _grown(axis: Axis, size: int, curves: int) -> int:
    return min(GROWTH * size, MOST_GROWN // curves, len(distinct_values(axis)))


def _tamed(axis: Axis) -> tuple[Axis, Mask]:
    """Without its wild values, and whether it had any at each end."""
    low, high = axis.ordinary_range
    is_wild = np.array([axis.low != low, axis.high != high])
    return replace(axis, values=axis.values.clip(low, high), low=low, high=high), is_wild


def _support(axis: Axis, w: Floats) -> Floats:
    """How dense the rows are at each end, as a share of an even spread."""
    places = (axis.values - axis.low) / (axis.high - axis.low)
    shares = np.array([w @ (places < END), w @ (places > 1 - END)]) / w.sum()
    return np.asarray(np.minimum(shares / END, 1))


def _is_missed(axis: Axis, pulls: Floats) -> bool:
    """Whether the rows with wild values have wild residuals."""
    low, high = axis.ordinary_range
    if not (is_wild := (axis.values < low) | (axis.values > high)).any():
        return False
    squares = np.square(pulls).sum(axis=1)
    return bool(np.median(squares[is_wild]) > MISSED * np.median(squares))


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
