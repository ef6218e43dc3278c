"""A first fit for a loss with a kink, by Newton's method with the kink smoothed over a band."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.linalg import cholesky, inverse_root
from modelspec.data.rows import lottery
from modelspec.solvers.design import Block, Design
from modelspec.solvers.operator import Operator
from modelspec.solvers.problem import Problem

MAX_STEPS = 20
MAX_FULL_STEPS = 4
LEAST_DAMPING = 0.02  # of the mean curvature
UPHILL = 1e-3  # a smaller rise comes from the smoothing, not from overshooting
PROBE_ROWS = 3_000  # enough for a quantile of the residuals
TIE_STREAM = 104_729  # apart from the draws that made the sample
MARGIN = 1.5  # on the probe's largest standard error. A row beyond is found once it changes sides
ROWS_A_TERM = 100
SKETCH = 12  # random directions, which measure a row's standard error well enough


@dataclass(frozen=True)
class Pilot:
    """Rows within `radius` of it may still change sides.

    A residual is measured against the fit's standard error at its row, |φ `root`|, which is large
    for rare categories and where the noise is wide.

    The optimum may pass through all the rows whose target is one of the `ties`. Those within the
    `band` then need slopes between the two sides', which the smoothed loss gives, and a random few
    of them are enough to hold the fit in place.
    """

    alpha: Floats
    root: Floats
    ties: Floats
    band: float
    radius: float = 0.0
    widest: float = np.inf
    """A standard error that hardly any row exceeds."""

    def near(self, block: Block, r: Floats) -> tuple[Integers, Block]:
        """The places of the rows within its radius, and those rows."""
        sizes = self.sizes(block, r)
        places = np.flatnonzero(sizes <= self.radius * self.widest)
        if 2 * len(places) > len(r):  # they are cheaper to measure than to pick out
            places = np.flatnonzero(sizes <= self.radius * self.errors(block.phi))
        else:
            places = places[sizes[places] <= self.radius * self.errors(block.phi[places])]
        return places, block[places]

    def sizes(self, block: Block, r: Floats) -> Floats:
        sizes, tied = np.abs(r), self._tied(block, r)
        sizes[tied] = lottery(block.index[tied], TIE_STREAM)
        return sizes

    def errors(self, phi: Operator) -> Floats:
        return np.asarray(np.sqrt(phi.variances(self.root) + 1e-300))

    def slopes(self, loss: Any, block: Block, r: Floats) -> Floats:
        """For each row, that of a line below its loss that is exact unless it changes sides."""
        low, high = loss.slopes(block.y)
        sides, tied = (r > 0) * 1.0, self._tied(block, r)
        sides[tied] = _smoothed_sides(r[tied], self.band)
        return np.asarray(low + (high - low) * sides)

    def _tied(self, block: Block, r: Floats) -> Integers:
        inside = np.flatnonzero(np.abs(r) <= self.band) if len(self.ties) else np.arange(0)
        return inside[np.isin(block.y[inside], self.ties)]


def find_pilot(problem: Problem, near_count: int) -> Pilot:
    """A pilot that has about `near_count` rows within its radius."""
    design, sample = problem.design, problem.design.sample
    share = near_count / design.count
    stride = max(1, min(sample.count // PROBE_ROWS, int(sample.count * share / 200)))
    probe = sample.whole[np.arange(0, sample.count, stride)] if stride > 1 else sample.whole
    values, counts = np.unique(probe.y, return_counts=True)
    ties = values[counts > share * len(probe)]
    # Tied rows would draw the band to nothing, so it stays as wide as for residuals of order 1.
    least = share / 2 if len(ties) else 0.0
    hessian: Floats
    if problem.is_near and problem.guess is not None and not least:
        alpha, hessian, band = problem.guess, np.eye(problem.directions.shape[1]), 0.0
    else:
        start = _levelled(problem, probe)
        alpha, hessian, moved, band = _descend(problem, sample, probe, start, np.inf, least)
        if sample is not design:
            alpha, hessian, _, band = _descend(problem, design, probe, alpha, moved, least)
    root = problem.directions @ inverse_root(cholesky(hessian))
    if root.shape[1] > 2 * SKETCH:
        root = root @ np.random.default_rng(0).standard_normal((root.shape[1], SKETCH))
    pilot = Pilot(alpha, root, ties, band)
    errors = pilot.errors(probe.phi)
    radius = _quantile(pilot.sizes(probe, probe.residuals(alpha)) / errors, share)
    return replace(pilot, radius=radius, widest=MARGIN * float(errors.max()))


def _levelled(problem: Problem, probe: Block) -> Floats:
    """The start. Least squares finds the mean, so its intercept moves to the loss's own level."""
    start, first = problem.start, probe.phi @ np.eye(1, problem.design.size)[0]
    if not (problem.loss.is_residual and problem.guess is None and np.allclose(first, 1)):
        return start
    level = cast(Any, problem.loss).location(probe.residuals(start), probe.w)
    return np.append(start[0] + level, start[1:])


def _descend(
    problem: Problem, design: Design, probe: Block, alpha: Floats, moved: float, least: float
) -> tuple[Floats, Floats, float, float]:
    """The band narrows as the steps shorten, until it holds about as many rows as will be kept.

    A direction with few rows in the band has too little curvature. Levenberg's damping adds some,
    and more whenever a step has gone uphill.
    """
    directions, boost = problem.directions, problem.design.count / design.count
    narrowest = min(0.5, 2 * np.sqrt(design.size / design.count))
    best, lowest, damping, previous = alpha, np.inf, LEAST_DAMPING, np.inf
    # A band that is wide beside the rows on the rarer side would move the smoothed optimum.
    low, high = cast(Any, problem.loss).slopes(probe.y)
    broadest = min(0.4, 1.5 * min(-np.mean(low), np.mean(high)) / np.mean(high - low))
    is_refining = moved < np.inf
    for count in range(MAX_FULL_STEPS if is_refining and not least else MAX_STEPS):
        sizes = np.abs(probe.residuals(alpha))
        final = max(_quantile(sizes, narrowest), least, 1e-9)
        widest = max(_quantile(sizes, max(broadest, narrowest)), 10 * least)
        band = max(min(3 * moved, widest), final)
        band = previous = min(band, previous) if least or is_refining else band
        value, lift, pull, inner = design.reduce(partial(_smoothed, problem.loss, alpha, band))
        # Many rows in the band part the smoothed optimum from the true one, so it alone can judge.
        value = boost * (value + lift * bool(least)) + problem.paid(alpha)
        is_uphill = value > lowest * (1 + UPHILL)
        if not is_uphill:
            # The start may break the inequalities, and so be lower than any point that meets them.
            best, lowest = alpha, value if count or not len(problem.inequalities) else np.inf
            curving = boost * directions.T @ inner @ directions
            model = problem.around(best).plus_parabola(curving, -boost * pull @ directions, value)
        damping = 10 * damping if is_uphill else max(damping / 2, LEAST_DAMPING)
        extra = np.eye(len(curving)) * (damping * curving.diagonal().mean() + 1e-12)
        step = model.plus_parabola(extra, 0 * model.linear, 0).minimise(1e-3 * value, 0.01)[0]
        alpha = problem.moved(best, step)
        moved = _quantile(np.abs(probe.phi @ (directions @ step)), 0.7)
        # The few tied rows that are kept must make up for any error in the others' slopes.
        if moved < (least**2 / 4 if least else 0.4 * final):
            return alpha, model.quadratic + extra, max(moved, final / 3), band
    return best, model.quadratic + extra, moved, band


def _smoothed(
    loss: Any, alpha: Floats, band: float, block: Block
) -> tuple[float, float, Floats, Floats]:
    """The true loss, what smoothing adds to it, and the smoothed downhill gradient and Hessian."""
    low, high = loss.slopes(block.y)
    r, curvature = block.residuals(alpha), np.mean(high - low) / (2 * band)
    slopes, inside = (
        low + (high - low) * _smoothed_sides(r, band),
        np.flatnonzero(np.abs(r) <= band),
    )
    # The Hessian only guides the steps, so a few of its rows will do.
    stride = 1 + len(inside) // (ROWS_A_TERM * block.phi.size)
    return (
        float(block.w @ np.maximum(low * r, high * r)),
        float(block.w[inside] @ (band - np.abs(r[inside])) ** 2) * curvature / 2,
        (block.w * slopes) @ block.phi,
        block.phi[inside[::stride]].gram(block.w[inside[::stride]]) * curvature * stride,
    )


def _smoothed_sides(r: Floats, band: float) -> Floats:
    return np.clip(r / (2 * band) + 0.5, 0, 1)


def _quantile(values: Floats, share: float) -> float:
    place = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, place)[place])
