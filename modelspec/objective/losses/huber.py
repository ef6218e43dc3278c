"""Huber's loss."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.objective.losses.base import Loss, Piecewise, Smooth
from modelspec.objective.losses.residual import ResidualLoss

EFFICIENT_THRESHOLD = 1.345  # in deviations: 95% as efficient as L2 under Gaussian noise
LEAST_NOISE = 1e-6  # of the target's scale: an exact fit still needs a threshold above zero


class Huber(ResidualLoss, Smooth, Piecewise, kind="huber"):
    """r² up to a threshold δ, and 2δ|r| − δ² beyond: efficient, and robust to outliers."""

    threshold: PositiveFloat | Literal["auto"] = "auto"
    """δ in the target's units. `auto` is 1.345 robust deviations of the residuals."""

    measure = "test_mae"
    softness: ClassVar[float] = 0.5

    @property
    def delta(self) -> float:
        return EFFICIENT_THRESHOLD if self.threshold == "auto" else self.threshold

    @property
    def degree(self) -> float:
        return 2.0

    @property
    def resists_outliers(self) -> bool:
        return True

    @property
    def adapts(self) -> bool:
        return self.threshold == "auto"

    def values(self, r: Floats) -> Floats:
        inner = np.clip(r, -self.delta, self.delta)
        return inner * (2 * r - inner)

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return w @ cp.huber(r, self.delta)

    def influence(self, r: Floats) -> Floats:
        return 2 * np.clip(r, -self.delta, self.delta)

    def slopes(self, y: Floats) -> tuple[float, float]:
        return -2 * self.delta, 2 * self.delta

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Floats]:
        # Rows beyond the threshold keep a little curvature while they may still come inside it.
        size = np.maximum(np.abs(y - z), self.delta)
        outer = self.delta / size * np.minimum(resolution / size, 1) ** 2
        return -self.influence(y - z), 2 * np.where(size > self.delta, outer, 1)

    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        touches = np.abs(slope) <= 2 * self.delta * (1 + 1e-12)
        return np.where(touches, slope * (z - y) - slope**2 / 4, -np.inf)

    def for_comparison(self, z: Floats, y: Floats, w: Floats) -> Floats:
        # Each model has a threshold of its own, so only their absolute errors compare.
        return np.asarray(w / w.mean() * np.abs(y - z))

    def rescaled(self, scale: float) -> Self:
        return self if self.threshold == "auto" else self.but(threshold=self.threshold / scale)

    def adapted(self, z: Floats, rows: Any, freedom: float) -> Self:
        if not self.adapts:
            return self
        count = len(z) if rows.counts is None else rows.counts.sum()
        inflation = np.sqrt(count / max(count - freedom, 1))
        noise = max(inflation * statistics.robust_deviation(rows.y - z, rows.w), LEAST_NOISE)
        return self.but(threshold=EFFICIENT_THRESHOLD * noise)

    def settled(self, fitted: Loss, scale: float) -> Self:
        assert isinstance(fitted, Huber)
        return self.but(threshold=fitted.delta * scale) if self.adapts else self
