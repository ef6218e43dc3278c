"""The least squares problem that a loss resembles near a fit, which REML can tune."""

import numpy as np

from modelspec.arrays import Floats
from modelspec.objective.losses import Loss, ResidualLoss, Smooth
from modelspec.solvers import Problem
from modelspec.solvers.design import Moments
from modelspec.solvers.newton import curvature

ON_THE_FIT = 1e-9
LIKELIHOOD_DISPERSION = 0.5  # −log L is a sum of squares over 2σ²


def has_quadratic_model(loss: Loss) -> bool:
    """Whether REML can tune it, which costs a few fits where folds cost dozens."""
    if isinstance(loss, ResidualLoss):
        return loss.influence(np.ones(1)) is not None
    return isinstance(loss, Smooth)


def quadratic_model(problem: Problem, alpha: Floats) -> tuple[Moments, float | None] | None:
    """Its moments, and σ² if the loss fixes it. None when too few residuals are left to tell."""
    if not isinstance(problem.loss, ResidualLoss):
        return _of_likelihood(problem, alpha), LIKELIHOOD_DISPERSION
    moments = _of_residuals(problem, problem.loss, alpha)
    return (moments, None) if moments else None


def _of_likelihood(problem: Problem, alpha: Floats) -> Moments:
    """Taylor's expansion, raised by a constant so that its minimum stays positive."""
    design, flat = problem.design, alpha.ravel()
    gradient, hessian = curvature(design, problem.loss, alpha, blur=0.0)
    level = design.totals(problem.loss, alpha)[0] + design.count
    square = level + flat @ (hessian @ flat / 2 - gradient)
    return Moments(hessian / 2, (hessian @ flat - gradient) / 2, float(square))


def _of_residuals(problem: Problem, loss: ResidualLoss, alpha: Floats) -> Moments | None:
    """Least squares on the targets f + ψ(r) / mean ψ′, where ψ = dℓ/dr."""
    rows = problem.design.whole
    fitted = rows.phi @ alpha
    is_off = np.abs(rows.y - fitted) >= ON_THE_FIT
    r = (rows.y - fitted) * is_off
    slope, influence = _mean_slope(loss, r[is_off], rows.w[is_off]), loss.influence(r)
    if not slope or influence is None:
        return None
    targets, w = fitted + influence / slope, rows.w * slope / 2
    # Rows that the fit passes through would have pulled too, had they been left out.
    hidden = (w @ ~is_off) * np.mean(influence[is_off] ** 2) / slope**2 / 2
    gram = problem.design.moments.gram * slope / 2
    return Moments(gram, (w * targets) @ rows.phi, float(w @ targets**2 + hidden))


def _mean_slope(loss: ResidualLoss, r: Floats, w: Floats) -> float:
    """The mean of ψ′, by a difference that is wide enough to see a kink through the noise."""
    if len(r) < 3:
        return 0.0
    rarer_side = float(np.minimum(np.mean(r > 0), np.mean(r < 0)))
    reach = np.quantile(np.abs(r), min(max(rarer_side, 5 / len(r)), 0.5))
    above, below = loss.influence(r + reach), loss.influence(r - reach)
    assert above is not None
    assert below is not None
    return float(w @ (above - below) / w.sum() / (2 * reach))
