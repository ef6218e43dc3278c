"""Least squares that resists outliers as far as a loss does."""

from collections.abc import Callable

from modelspec.core.arrays import Floats
from modelspec.objective.losses import Loss


def robust_weights(
    loss: Loss, targets: Floats, w: Floats, refit: Callable[[Floats], Floats], rounds: int
) -> Floats:
    """By iterated reweighting. `refit` takes weights, and returns the residuals under them."""
    residuals = targets
    for _ in range(rounds * loss.resists_outliers):
        residuals = refit(loss.squared_weights(w) * loss.outlier_factors(residuals, w))
    return loss.squared_weights(w) * loss.outlier_factors(residuals, w)
