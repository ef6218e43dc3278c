"""Losses of the residual r = y − z, on a target that is centred and scaled."""

from abc import abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.formulas.graph import evaluate
from modelspec.objective.losses.base import Loss, Subproblem, WorkingModel
from modelspec.objective.responses import Real, Response

OUTLIER_DEVIATIONS = 2.0  # 95% of Gaussian noise lies within it, and keeps its full weight
ON_THE_FIT = 1e-9  # a smaller residual is a solver's zero
FEWEST_NEAR_ROWS = 5  # within the difference that estimates the curvature


class ResidualLoss(Loss):
    """Give `values` and `expression`, and every solver that can take it will."""

    is_residual = True

    @abstractmethod
    def values(self, r: Floats) -> Floats: ...

    @abstractmethod
    def expression(self, r: Any, w: Floats) -> Any:
        """`w @ values(r)` for cvxpy."""

    @property
    def degree(self) -> float:
        """With `rescaled`: ℓ(s·r) = s^degree · rescaled(s)(r)."""
        return 1.0

    @property
    def resists_outliers(self) -> bool:
        return self.degree < 2

    @property
    def has_working_model(self) -> bool:
        return self.influence(np.ones(1)) is not None

    def rescaled(self, scale: float) -> Self:
        """This loss for residuals that are measured in units of `scale`."""
        return self

    def influence(self, r: Floats) -> Any:
        """ψ = dℓ/dr, or None. With it strengths are tuned by REML, and else on held-out rows."""
        return None

    def location(self, y: Floats, w: Floats) -> float:
        """The constant model."""
        return statistics.quantile(y, w) if self.resists_outliers else statistics.mean(y, w)

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        constant = self.location(sample.y, sample.w)
        centre = constant if intercept else 0.0
        scale = self._spread(sample.y - centre, sample.w)
        encode, back = partial(_scaled, centre, scale), np.array([[scale]])
        posed = Subproblem(self.rescaled(scale), encode, back, np.zeros(1), centre, scale)
        if target.decoded_name != target.name:  # errors are judged in the column's own units
            best = self.location(target.decode(sample.y), sample.w)
            constant = float(evaluate(target.expression, {target.decoded_name: best}))
        return Real(outputs=[""], constant=[constant if np.isfinite(constant) else centre]), [posed]

    def unit(self, scale: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.float64(scale) ** self.degree)

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        return self.values(y - z)

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        return self.expression(y - z, w)

    def errors(self, means: Floats, y: Floats) -> Floats:
        return self.values(y - means[:, 0])

    def linearised(self, y: Floats, w: Floats) -> Floats:
        return y[:, None]

    def working_targets(self, sample: Rows) -> Floats:
        centred = sample.y - self.location(sample.y, sample.w)
        return centred[:, None] / self._spread(centred, sample.w)

    def outlier_factors(self, residuals: Floats, w: Floats) -> Floats | float:
        if not self.resists_outliers:
            return 1.0
        limit = OUTLIER_DEVIATIONS * statistics.robust_deviation(residuals, w) or 1.0
        return np.asarray((limit / np.maximum(np.abs(residuals), limit)) ** 2)

    def typical_total(self, residuals: Floats, w: Floats) -> float:
        return self.total(np.zeros_like(residuals), residuals, w)

    def working_model(self, z: Floats, rows: Any) -> WorkingModel | None:
        """Least squares on the targets z + ψ(r) / mean ψ′."""
        w, is_off = rows.w, np.abs(rows.y - z) >= ON_THE_FIT
        r = (rows.y - z) * is_off
        counts = np.ones(is_off.sum()) if rows.counts is None else rows.counts[is_off]
        if (count := counts.sum()) < 3:
            return None
        # ψ′ by a difference, wide enough to see a kink through the noise.
        rarer_side = min(counts @ (r[is_off] > 0), counts @ (r[is_off] < 0)) / count
        # Hall and Sheather's rate: a wider one would flatten the peak of the noise's density.
        share = min(max(rarer_side, FEWEST_NEAR_ROWS / count), 0.5, 2 * count ** (-1 / 3))
        step = statistics.quantile(np.abs(r[is_off]), counts, share)
        curvatures = (self.influence(r + step) - self.influence(r - step)) / (2 * step)
        if not (curvature := float(np.average(curvatures[is_off], weights=w[is_off]))):
            return None
        influence = self.influence(r)
        # Rows that the fit passes through would have pulled too, had they been left out.
        squares = w @ influence**2 + (w @ ~is_off) * (counts @ influence[is_off] ** 2) / count
        local = np.where(is_off, curvatures, curvature)
        return WorkingModel(-influence, curvature, float(squares / curvature / 2), local)

    def magnified(
        self, z: Floats, y: Floats, w: Floats, penalty: float | None
    ) -> tuple[Self, Floats, Floats, float]:
        """The unit is the size of residual at which the objective is as large as it is at z."""
        zeros, unit = np.zeros_like(z), 1.0
        if penalty is not None:
            share = (self.total(z, y, w) + penalty) / self.total(zeros, zeros + 1, w)
            unit = float(share ** (1 / self.degree)) or 1.0
        return self.rescaled(unit), zeros, (y - z) / unit, unit

    def _spread(self, centred: Floats, w: Floats) -> float:
        spread = statistics.robust_deviation if self.resists_outliers else statistics.deviation
        return spread(centred, w) or 1.0


def _scaled(centre: float, scale: float, y: Floats) -> Floats:
    return (y - centre) / scale
