"""The L2, L1, Lp and L∞ losses."""

from typing import Any

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.losses.base import Loss, Piecewise, Smooth, Subproblem
from modelspec.objective.losses.residual import ResidualLoss
from modelspec.objective.responses import Response

# One row decides a maximum. A high power ranks models alike, on the evidence of many.
STAND_IN_POWER = 6


class Power(ResidualLoss, Smooth):
    """|r|^degree, for a degree above 1."""

    def values(self, r: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.abs(r) ** self.degree

    def influence(self, r: Floats) -> Floats:
        return np.copysign(self.degree * np.abs(r) ** (self.degree - 1), r)

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Floats]:
        p, size = self.degree, np.abs(y - z)
        curvature = p * np.maximum(size, resolution) ** (p - 2)
        # Below p = 2, Newton's step overshoots a residual near zero; the secant's does not.
        return -self.influence(y - z), curvature * np.where(size > resolution, p - 1, max(p - 1, 1))

    def likelihood(self, total: float, count: float) -> tuple[float, int]:
        return _of_exponential_power(total, count, self.degree)

    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        p = self.degree
        with np.errstate(over="ignore"):
            return slope * (z - y) - (p - 1) * (np.abs(slope) / p) ** (p / (p - 1))


class Squared(Power):
    measure = "test_rmse"
    is_squared = True

    @property
    def degree(self) -> float:
        return 2.0

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(w), r))


class L2(Squared, kind="l2"):
    """Least squares: the cheapest, and the best under Gaussian noise."""

    floor: bool = False
    """Whether predictions below zero are raised to zero."""

    @property
    def title(self) -> str:
        return "l2, floored at zero" if self.floor else "l2"

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        response, posed = super().pose(sample, target, intercept)
        return response.but(floor=True) if self.floor else response, posed


class Suited(Squared, kind="auto"):
    """Logistic for classes, and else L2. Under a self-tuning basis, a target that is never negative
    is tried with a log link too."""

    classes: bool = True
    """Whether a target of nothing but 0 and 1 is taken for classes."""

    @property
    def is_open(self) -> bool:
        return True

    def simplest(self) -> Loss:
        return L2()


class L1(ResidualLoss, Piecewise, kind="l1"):
    """Least absolute deviations: the most robust to outliers."""

    measure = "test_mae"

    def values(self, r: Floats) -> Floats:
        return np.abs(r)

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return w @ cp.abs(r)

    def influence(self, r: Floats) -> Floats:
        return np.sign(r)

    def likelihood(self, total: float, count: float) -> tuple[float, int]:
        return _of_exponential_power(total, count, 1.0)

    def slopes(self, y: Floats) -> tuple[float, float]:
        return -1.0, 1.0


class Linf(ResidualLoss, kind="linf"):
    """The largest weighted error: the best worst case, and the best under bounded noise."""

    measure = "test_max"
    is_worst_case = True

    @property
    def resists_outliers(self) -> bool:
        return False

    def values(self, r: Floats) -> Floats:
        return np.abs(r)

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return cp.norm_inf(cp.multiply(w, r))

    def total(self, z: Floats, y: Floats, w: Floats) -> float:
        return float((w * np.abs(y - z)).max())

    def combine(self, left: Any, right: Any) -> Any:
        return np.maximum(left, right)

    def for_comparison(self, z: Floats, y: Floats, w: Floats) -> Floats:
        errors = (w / w.mean() * np.abs(y - z)) ** STAND_IN_POWER
        typical = np.mean(errors, where=np.isfinite(errors)) if np.isfinite(errors).any() else 0
        return np.asarray(errors / (typical ** (1 - 1 / STAND_IN_POWER) or 1))

    def squared_weights(self, w: Floats) -> Floats:
        return w**2

    def location(self, y: Floats, w: Floats) -> float:
        return float(y.min() / 2 + y.max() / 2)


class Lp(Power, kind="lp"):
    """|r|ᵖ: between L1 and L∞."""

    p: float = Field(default=1.5, ge=1)
    """The power. `.inf` is L∞."""

    model_config = Power.model_config | {"allow_inf_nan": True}

    @property
    def degree(self) -> float:
        return self.p

    @property
    def title(self) -> str:
        return f"lp (p = {self.p:g})"

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return w @ cp.power(cp.abs(r), self.p, approx=False)

    def simplest(self) -> Loss:
        return {1.0: L1(), 2.0: L2(), np.inf: Linf()}.get(self.p, self)


def _of_exponential_power(total: float, count: float, p: float) -> tuple[float, int]:
    """Noise of the density exp(−|r / s|ᵖ), at its best scale s."""
    return (2 * count / p * float(np.log(total / count)) if total > 0 else np.nan), 1
