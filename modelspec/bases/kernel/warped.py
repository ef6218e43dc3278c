"""Learning a warped kernel: where its knots go, and which parts it has."""

from typing import Any

import numpy as np

from modelspec.bases.basis import Axis, Learned, Training
from modelspec.core import statistics
from modelspec.core.arrays import Floats, Integers
from modelspec.data.thinning import without_copies
from modelspec.terms.warped import Grid, KernelPart, Warped
from modelspec.tuning.warps import WarpTuner

STRETCHES = 8  # between an input's knots: enough for a skew and a step or two
MOST_VALUES = 2_000_000  # in the rows that the batches are drawn from


class Warps:
    """By default a rough part that follows steps along the axes, and a smooth one with mixtures."""

    def __init__(self, basis: Any, training: Training) -> None:
        axes, sample = training.axes, training.sample
        some = without_copies(sample).some(max(MOST_VALUES // len(axes), 1_000), training.seed)
        chosen, self.basis = np.isin(sample.index, some.index), basis
        inputs = np.column_stack([axis.given for axis in axes])
        grid = Grid(
            knots=[_knots(axis) for axis in axes],
            levels=[axis.levels for axis in axes],
            flagged=np.flatnonzero(np.isnan(inputs).any(axis=0)).tolist(),
            fill=np.array([_fill(axis) for axis in axes]),
        )
        standard = [_standard(axes[j], grid.knots[j]) for j in grid.lines]
        standard += [np.array([0.0, 1.0])] * len(grid.flagged)
        levels = grid.starts[-1] - grid.starts[grid.line_count]
        functions: list[Any] = (
            ["product", "matern32"] if basis.function == "auto" else [basis.function]
        )
        mixtures = [0] * len(functions[1:]) + [basis.mixtures * (len(grid.starts) > 2)]
        none = np.zeros(0)
        kernel = Warped(
            label="kernel",
            columns=[axis.column for axis in axes],
            levels=grid.levels,
            centres=none,
            grid=grid,
            standard=np.concatenate([none, *standard, np.zeros(levels)]),
            parts=[
                KernelPart(
                    function=f,
                    amplitude=1,
                    table=none,
                    mixing=np.zeros((count, grid.line_count + levels)),
                )
                for f, count in zip(functions, mixtures, strict=True)
            ],
            trend=1,
        )
        self.index, self.unit = some.index, float(some.w.mean())
        rows = inputs[chosen], training.targets[chosen], some.w, some.group
        self.tuner = WarpTuner(kernel, *rows, training.loss, training.seed)
        self.tuned = self.tuner.tuned()

    def cost(self, index: Integers) -> float:
        """On these rows of the table, with what tuning has gained on them added back."""
        rows = np.flatnonzero(np.isin(self.index, index))
        return self.tuner.cost(rows) + self.tuned.freedom * len(rows) / len(self.index)

    def learned(self) -> Learned:
        term = self.tuned.kernel.but(guess=self.tuned.noise * self.unit)
        return Learned([term], self.basis.but(warp=True), tuned_settings=self.tuned.freedom)


def _knots(axis: Axis) -> Floats:
    """At quantiles, and also among the distinct values where most rows share a few."""
    if axis.is_category:
        return np.arange(2.0 * (axis.levels == 2))
    known = axis.given[~np.isnan(axis.given)]
    if not len(known) or known.min() == known.max():
        return np.zeros(0)
    distinct = np.unique(known := known.clip(*statistics.ordinary_range(known)))
    if len(distinct) <= STRETCHES + 1:
        return distinct
    knots = np.unique(np.quantile(known, np.linspace(0, 1, STRETCHES + 1), method="nearest"))
    if len(knots) < STRETCHES // 2 + 2:
        shares = np.linspace(0, 1, STRETCHES + 2 - len(knots))
        knots = np.union1d(knots, np.quantile(distinct, shares, method="nearest"))
    return knots


def _fill(axis: Axis) -> float:
    """What stands for a missing number or an unseen level."""
    if axis.is_category:
        return 0.5 if axis.levels == 2 else axis.levels
    return float(np.median(axis.values))


def _standard(axis: Axis, knots: Floats) -> Floats:
    """Positions halfway between the ranks and the values, with a mean of 0 and a deviation of 1."""
    ordered = np.sort(axis.values)

    def standardised(positions: Floats) -> Floats:
        values = np.interp(ordered, knots, positions)
        return np.asarray((positions - values.mean()) / (values.std() or np.ptp(positions)))

    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2
    return standardised(standardised(ranks) + standardised((knots - knots[0]) / np.ptp(knots)))
