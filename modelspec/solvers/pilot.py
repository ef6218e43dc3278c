"""A first fit for a loss with a kink, by Newton's method with the kink smoothed over a band."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.solvers.design import Block, Design, gram
from modelspec.solvers.problem import Problem
from modelspec.solvers.whitening import inverse_root

MAX_STEPS = 20
MAX_FULL_STEPS = 4
PROBE_ROWS = 3_000
SKETCH = 12  # random directions, which measure a row's reach well enough


@dataclass(frozen=True)
class Pilot:
    """Rows within `radius` of it may still change sides.

    A residual is measured against how far the fit can move at its row, |φ `doubt`|, which is large
    for rare categories and where the noise is wide.
    """

    alpha: Floats
    doubt: Floats
    radius: float = 0.0

    def distances(self, phi: Floats, r: Floats) -> Floats:
        moves = self.doubt.T @ phi.T
        return np.asarray(np.abs(r) / np.sqrt(np.einsum("ij,ij->j", moves, moves) + 1e-300))


def find_pilot(problem: Problem, near_count: int) -> Pilot:
    """A pilot that has about `near_count` rows within its radius."""
    design, sample = problem.design, problem.design.sample
    share = near_count / design.count
    stride = max(1, min(sample.count // PROBE_ROWS, int(sample.count * share / 200)))
    probe = sample.whole[np.arange(0, sample.count, stride)] if stride > 1 else sample.whole
    alpha, hessian, moved = _descend(problem, sample, probe, problem.start, np.inf, MAX_STEPS)
    if sample is not design:
        alpha, hessian, _ = _descend(problem, design, probe, alpha, moved, MAX_FULL_STEPS)
    root = inverse_root(hessian, np.sqrt(hessian.diagonal()))
    doubt = problem.directions if root is None else problem.directions @ root
    if doubt.shape[1] > 2 * SKETCH:
        doubt = doubt @ np.random.default_rng(0).standard_normal((doubt.shape[1], SKETCH))
    pilot = Pilot(alpha, doubt)
    distances = pilot.distances(probe.phi, probe.y - probe.phi @ alpha)
    return Pilot(alpha, pilot.doubt, _quantile(distances, share))


def _descend(
    problem: Problem, design: Design, probe: Block, alpha: Floats, moved: float, steps: int
) -> tuple[Floats, Floats, float]:
    """The band narrows as the steps shorten, until it holds about as many rows as will be kept."""
    directions, boost = problem.directions, problem.design.count / design.count
    narrowest = min(0.5, 2 * np.sqrt(design.size / design.count))
    best, lowest = alpha, np.inf
    hessian: Floats = np.eye(directions.shape[1])
    for count in range(steps):
        sizes = np.abs(probe.y - probe.phi @ alpha)
        final, widest = _quantile(sizes, narrowest), _quantile(sizes, max(0.4, narrowest))
        band = max(min(3 * moved, widest), final, 1e-9)
        value, pull, inner = design.reduce(partial(_smoothed, problem.loss, alpha, band))
        value = boost * value + problem.penalty.value(alpha, problem.weights)
        if value > lowest:
            alpha, moved, lowest = (alpha + 2 * best) / 3, moved / 3, value
            continue
        if count or not len(problem.inequalities):  # the start may break them
            best, lowest = alpha, value
        hessian = boost * directions.T @ inner @ directions
        # A direction with no row in the band would otherwise have no curvature at all.
        hessian += np.eye(len(hessian)) * (0.02 * hessian.diagonal().mean() + 1e-12)
        programme = problem.around(alpha).plus_parabola(hessian, -boost * pull @ directions, value)
        hessian = programme.quadratic
        step = programme.minimise(stake=1e-3 * value, reach=0.01)[0]
        alpha = problem.moved(alpha, step)
        moved = _quantile(np.abs(probe.phi @ (directions @ step)), 0.7)
        if moved < 0.4 * final:
            return alpha, hessian, max(moved, final / 3)
    return best, hessian, moved


def _smoothed(loss: Any, alpha: Floats, band: float, block: Block) -> tuple[float, Floats, Floats]:
    """The true loss, and the smoothed one's downhill gradient and Hessian."""
    low, high = loss.slopes(block.y)
    r = block.y - block.phi @ alpha
    slopes = low + (high - low) * np.clip(r / (2 * band) + 0.5, 0, 1)
    inside = np.flatnonzero(np.abs(r) <= band)
    inner = gram(block.phi.T.take(inside, axis=1).T, block.w[inside])
    value = block.w @ np.maximum(low * r, high * r)
    return float(value), (block.w * slopes) @ block.phi, inner * (np.mean(high - low) / (2 * band))


def _quantile(values: Floats, share: float) -> float:
    place = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, place)[place])
