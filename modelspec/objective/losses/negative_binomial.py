"""Counts that vary more than Poisson's do, with a log link."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from modelspec.core.arrays import Floats
from modelspec.objective.losses.base import Loss, WorkingModel
from modelspec.objective.losses.linked import LinkLoss

SMALLEST_SHAPE = 1e-4
LEAST_EXCESS = 2e-3  # of Poisson's variance: a quarter of a million rows could not show less
FAR = 5.0  # in the logarithm of a mean
STRAIGHT = 300.0  # past this score the loss is a line, and the mean would soon overflow


class NegativeBinomial(LinkLoss, kind="negative_binomial"):
    """For counts whose variance is μ + μ² / θ."""

    theta: PositiveFloat | Literal["auto"] = "auto"
    """The shape θ, for an exposure of 1. `auto` is by likelihood."""

    dispersion = 1.0

    @property
    def shape(self) -> float:
        return 1.0 if self.theta == "auto" else self.theta

    @property
    def variance(self) -> str:
        return f"y + y^2 / {self.shape!r}"

    @property
    def adapts(self) -> bool:
        return self.theta == "auto"

    @property
    def title(self) -> str:
        return f"negative_binomial (θ = {self.shape:.4g})"

    def information(self, y: Floats) -> float:
        return float(np.count_nonzero(y))

    @np.errstate(over="ignore", invalid="ignore")  # a line search may try any score
    def pointwise(self, z: Floats, y: Floats) -> Floats:
        own = y * (np.log(y + (y == 0)) - z)
        shifted = y + self.shape
        held, beyond = np.minimum(z, STRAIGHT), np.maximum(z - STRAIGHT, 0)
        return np.asarray(2 * (own + shifted * (np.log1p((np.exp(held) - y) / shifted) + beyond)))

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        theta = self.shape
        rising = cp.logistic(z - np.log(theta)) - np.log1p(1 / theta)
        at_zero = w @ self.pointwise(np.zeros(len(y)), y)
        return at_zero + 2 * ((w * (y + theta)) @ rising - (w * y) @ z)

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Floats]:
        from scipy.special import expit

        theta, odds = self.shape, z - np.log(self.shape)
        share, rest = expit(odds), expit(-odds)
        # Far above its target a row's loss is nearly a line, along which a step would never end.
        excess = z - np.log(y + theta)
        least = (excess > FAR) * 2 * theta * min(resolution, 1) / np.maximum(excess, FAR)
        return 2 * (theta * share - y * rest), np.maximum(2 * (y + theta) * share * rest, least)

    def working_model(self, z: Floats, rows: Any) -> WorkingModel:
        return super().working_model(np.minimum(z, STRAIGHT), rows)

    def adapted(self, z: Floats, rows: Any, freedom: float) -> Self:
        if not self.adapts:
            return self
        from scipy.optimize import brentq
        from scipy.special import digamma

        sizes = 1.0 if rows.exposure is None else rows.exposure
        mean, y = np.exp(np.minimum(z, STRAIGHT)), rows.y

        def slope(log_shape: float) -> float:
            """Of the log likelihood in θ. A total over an exposure e has the shape e θ."""
            theta = np.exp(log_shape)
            gammas = digamma(sizes * (y + theta)) - digamma(sizes * theta)
            return float(rows.w @ (gammas - np.log1p(mean / theta) + (mean - y) / (mean + theta)))

        low, high = np.log(
            [SMALLEST_SHAPE, max(np.average(mean, weights=rows.w), 1) / LEAST_EXCESS]
        )
        best = high if slope(high) >= 0 else low if slope(low) <= 0 else brentq(slope, low, high)
        return self.but(theta=float(np.exp(best)))

    def settled(self, fitted: Loss, scale: float) -> Any:
        return fitted
