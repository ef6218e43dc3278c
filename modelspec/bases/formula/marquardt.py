"""Local descent of a projected sum of squares, from many starts at once."""

import numpy as np

from modelspec.bases.formula.projection import JITTER, Fits, Projection, solved
from modelspec.core.arrays import Floats, Mask

FIRST_DAMPING, SOFTER, STIFFER = 1e-3, 10.0, 8.0
UNDAMPED = 1e-12  # of the diagonal: the normal equations resolve nothing finer
STUCK = 1e8  # a damping that leaves no step
SETTLED = 1e-9  # of the sum of squares, that a step may still promise
SINGULAR = 1e-13  # an eigenvalue of the scaled JᵀJ, below which parameters act alike
DIFFERENCE = 1e-5  # of the residuals' length: the step that measures the curvature
NEWTON_STEPS = 2  # each gains about as many digits as that step has


def descended(projection: Projection, theta: Floats, steps: int) -> tuple[Fits, Mask]:
    """By Levenberg and Marquardt's method. Also, which of the starts have settled."""
    split, fits = projection.split, projection.at(theta)
    damping = np.full(len(theta), FIRST_DAMPING)
    has_failed = np.zeros(len(theta), dtype=bool)
    for _ in range(steps):
        step = _step(projection, fits, damping)
        promised = np.vecdot(step, fits.gram[:, -1, :-1]) * (damping < STUCK)
        is_flat = ~(promised > SETTLED * fits.cost + projection.rounding)
        if (is_settled := is_flat & (has_failed | (damping <= UNDAMPED))).all():
            break
        theta = (fits.values + step)[:, split:]
        if projection.is_bounded:
            theta = np.clip(theta, *projection.bounds[:, split:])
        trial = projection.at(theta)
        has_failed = ~(trial.cost < fits.cost)
        if has_failed.any():
            for new, old in zip(vars(trial).values(), vars(fits).values(), strict=True):
                new[has_failed] = old[has_failed]
        # Damping can hide a long, shallow valley, so a start that seems to be done drops it.
        softer = np.where(is_flat, UNDAMPED, damping / SOFTER)
        stiffer = np.maximum(damping * STIFFER, np.sqrt(damping * FIRST_DAMPING))
        fits, damping = trial, np.where(has_failed, stiffer, softer)
    return fits, is_settled


def sharpened(projection: Projection, fit: Fits) -> Fits:
    """One settled fit, to all its digits, by Newton's method on Gauss and Newton's step.

    Their own step leaves out the law's curvature, and so converges slowly on noisy data.
    """
    split, theta = projection.split, fit.values[0, projection.split :]
    if not len(theta) or not is_determined(fit):
        return fit
    scale = np.sqrt(fit.gram[0].diagonal()[:-1])
    covariance = np.linalg.inv(fit.gram[0, :-1, :-1] / scale / scale[:, None])[split:, split:]
    length = DIFFERENCE * np.sqrt(fit.cost[0] + projection.rounding / DIFFERENCE**3)
    sizes, axes = np.linalg.eigh(covariance)
    moves = (axes * np.sqrt(np.abs(sizes))).T * length / scale[split:]
    steps = _step(projection, projection.at(np.vstack([theta, theta + moves])))[:, split:]
    try:
        correction = np.linalg.solve(steps[0] - steps[1:], moves)
    except np.linalg.LinAlgError:  # a parameter is held by its bound
        return fit
    step, trial = steps[0], fit
    for _ in range(NEWTON_STEPS):
        theta = np.clip(theta + step @ correction, *projection.bounds[:, split:])
        trial = projection.at(theta[None])
        step = _step(projection, trial)[0, split:]
    return trial if trial.cost[0] <= fit.cost[0] * (1 + SETTLED) + projection.rounding else fit


def is_determined(fit: Fits) -> bool:
    """Whether each parameter of one fit has an effect of its own."""
    scale = np.sqrt(fit.gram[0].diagonal()[:-1])
    scaled = fit.gram[0, :-1, :-1] / scale / scale[:, None]
    return bool(np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] > SINGULAR)


def _step(projection: Projection, fits: Fits, damping: Floats | None = None) -> Floats:
    """The linear parameters are free to follow, which makes it Kaufman's step in the others."""
    added = np.full(fits.values.shape, JITTER)
    if damping is not None:
        added[:, projection.split :] += damping[:, None]
    limits = projection.bounds[:, None] - fits.values if projection.is_bounded else None
    return solved(fits.gram[:, :-1, :-1], fits.gram[:, -1, :-1], added, limits)
