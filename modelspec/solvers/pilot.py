"""A first fit for a loss with a kink, by Newton's method with the kink smoothed over a band."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import cholesky, inverse_root, squared_lengths
from modelspec.solvers.design import Block, Design
from modelspec.solvers.operator import Operator
from modelspec.solvers.problem import Problem

MAX_STEPS = 20
MAX_FULL_STEPS = 4
LEAST_DAMPING = 0.02  # of the mean curvature
UPHILL = 1e-3  # a smaller rise comes from the smoothing, not from overshooting
PROBE_ROWS = 3_000  # enough for a quantile of the residuals
SKETCH = 12  # random directions, which measure a row's standard error well enough


@dataclass(frozen=True)
class Pilot:
    """Rows within `radius` of it may still change sides.

    A residual is measured against the fit's standard error at its row, |φ `root`|, which is large
    for rare categories and where the noise is wide.
    """

    alpha: Floats
    root: Floats
    radius: float = 0.0

    def distances(self, phi: Operator, r: Floats) -> Floats:
        return np.asarray(np.abs(r) / np.sqrt(squared_lengths(phi @ self.root) + 1e-300))


def find_pilot(problem: Problem, near_count: int) -> Pilot:
    """A pilot that has about `near_count` rows within its radius."""
    design, sample = problem.design, problem.design.sample
    share = near_count / design.count
    stride = max(1, min(sample.count // PROBE_ROWS, int(sample.count * share / 200)))
    probe = sample.whole[np.arange(0, sample.count, stride)] if stride > 1 else sample.whole
    alpha, hessian, moved = _descend(problem, sample, probe, problem.start, np.inf, MAX_STEPS)
    if sample is not design:
        alpha, hessian, _ = _descend(problem, design, probe, alpha, moved, MAX_FULL_STEPS)
    root = problem.directions @ inverse_root(cholesky(hessian))
    if root.shape[1] > 2 * SKETCH:
        root = root @ np.random.default_rng(0).standard_normal((root.shape[1], SKETCH))
    pilot = Pilot(alpha, root)
    distances = pilot.distances(probe.phi, probe.residuals(alpha))
    return Pilot(alpha, pilot.root, _quantile(distances, share))


def _descend(
    problem: Problem, design: Design, probe: Block, alpha: Floats, moved: float, steps: int
) -> tuple[Floats, Floats, float]:
    """The band narrows as the steps shorten, until it holds about as many rows as will be kept.

    A direction with few rows in the band has too little curvature. Levenberg's damping adds some,
    and more whenever a step has gone uphill.
    """
    directions, boost = problem.directions, problem.design.count / design.count
    narrowest = min(0.5, 2 * np.sqrt(design.size / design.count))
    best, lowest, damping = alpha, np.inf, LEAST_DAMPING
    for count in range(steps):
        sizes = np.abs(probe.residuals(alpha))
        final, widest = _quantile(sizes, narrowest), _quantile(sizes, max(0.4, narrowest))
        band = max(min(3 * moved, widest), final, 1e-9)
        value, pull, inner = design.reduce(partial(_smoothed, problem.loss, alpha, band))
        value = boost * value + problem.paid(alpha)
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
        if moved < 0.4 * final:
            return alpha, model.quadratic + extra, max(moved, final / 3)
    return best, model.quadratic + extra, moved


def _smoothed(loss: Any, alpha: Floats, band: float, block: Block) -> tuple[float, Floats, Floats]:
    """The true loss, and the smoothed one's downhill gradient and Hessian."""
    low, high = loss.slopes(block.y)
    r = block.residuals(alpha)
    slopes = low + (high - low) * np.clip(r / (2 * band) + 0.5, 0, 1)
    inside = np.flatnonzero(np.abs(r) <= band)
    inner = block.phi[inside].gram(block.w[inside])
    value = block.w @ np.maximum(low * r, high * r)
    return float(value), (block.w * slopes) @ block.phi, inner * (np.mean(high - low) / (2 * band))


def _quantile(values: Floats, share: float) -> float:
    place = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, place)[place])
