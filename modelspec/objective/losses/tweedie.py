"""Counts and costs with a log link, whose variance is a power of their mean μ = exp(z)."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.losses.base import Loss, Subproblem, WorkingModel, standardised
from modelspec.objective.losses.linked import LinkLoss
from modelspec.objective.responses import Response

POWERS = (1.05, 1.95)  # nearer to 1 the density is a comb, which any rounded costs would fit
LIKELIHOOD_ROWS = 1_500  # with a cost; they fix the power to about 0.01
SERIES_TERMS = np.arange(-12.0, 13)  # around the largest, in strides of at most one deviation


class PowerVariance(LinkLoss):
    """The deviance 2 ∫ (y − t) / tᵖ dt from μ to y, for p from 1 to 2."""

    @property
    @abstractmethod
    def exponent(self) -> float: ...

    @property
    def variance(self) -> str:
        return f"y^{self.exponent!r}"

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        response, posed = super().pose(sample, target, intercept)
        if not intercept:
            return response, posed
        centre = response.constant[0]
        encode = partial(np.multiply, np.exp(-centre))
        return response, [Subproblem(self, encode, np.eye(1), np.zeros(1), centre, np.exp(centre))]

    def check_target(self, y: Floats, name: str) -> None:
        if y.min() < 0 or (y.min() == 0 and self.exponent == 2):
            way_out = "Use loss=tweedie." if y.min() == 0 else "Mend it, or use loss=l2."
            raise DataError(
                f'loss={self.kind} is undefined where "{name}" is {y.min():g}. {way_out}'
            )

    def working_targets(self, sample: Rows) -> Floats:
        # Nearly a logarithm, but zero is an ordinary value.
        return standardised(sample.y[:, None] ** 0.25)

    def unit(self, scale: float) -> float:
        return float(scale ** (2 - self.exponent))

    def information(self, y: Floats) -> float:
        return float(np.count_nonzero(y))

    @np.errstate(over="ignore", invalid="ignore")  # a line search may try any score
    def pointwise(self, z: Floats, y: Floats) -> Floats:
        p, is_zero = self.exponent, y == 0
        # In terms of log(μ / y), so that a row near its mean loses no digits.
        u = z - np.log(y + is_zero)
        losses = 2 * y ** (2 - p) * (_box_cox(u, 2 - p) - _box_cox(u, 1 - p))
        if is_zero.any():
            losses = np.where(is_zero, 2 * np.exp((2 - p) * z) / (2 - p or np.nan), losses)
        return np.asarray(losses)

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        def integral(power: float) -> Any:
            return (cp.exp(power * z) - 1) / power if power else z

        at_zero, p = w @ self.pointwise(np.zeros(len(y)), y), self.exponent
        return at_zero + 2 * (w @ integral(2 - p) + (w * y) @ -integral(1 - p))

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Floats]:
        p, (fitted, observed) = self.exponent, self._parts(z, y)
        return 2 * (fitted - observed), 2 * ((2 - p) * fitted + (p - 1) * observed)

    def working_model(self, z: Floats, rows: Any) -> WorkingModel:
        fitted, observed = self._parts(z, rows.y)
        squares = float(rows.w @ ((fitted - observed) ** 2 / (fitted + 1e-300)))
        return WorkingModel(2 * (fitted - observed), 2 * fitted, squares)

    def _parts(self, z: Floats, y: Floats) -> tuple[Floats, Floats]:
        """μ and y, each times μ to the power 1 − p."""
        if (p := self.exponent) == 1:
            return np.exp(z), y
        return np.exp((2 - p) * z), y * np.exp((1 - p) * z * (y > 0))


class Poisson(PowerVariance, kind="poisson"):
    """For counts, and any target that is never negative. Predictions add up to its total."""

    @property
    def exponent(self) -> float:
        return 1.0

    def least_dispersion(self, scale: float) -> float:
        return 1 / scale

    def likelihood(self, total: float, count: float) -> tuple[float, int]:
        return total, 0


class Gamma(PowerVariance, kind="gamma"):
    """For positive sizes, such as the cost of a claim, whose scatter is in proportion to them."""

    @property
    def exponent(self) -> float:
        return 2.0


class Tweedie(PowerVariance, kind="tweedie"):
    """For costs that are often exactly zero: a Poisson number of gamma sizes."""

    power: Annotated[float, Field(ge=1, le=2)] | Literal["auto"] = "auto"
    """Of the mean, in the variance: 1 is Poisson and 2 is gamma. `auto` is by likelihood."""

    @property
    def exponent(self) -> float:
        return 1.5 if self.power == "auto" else self.power

    @property
    def adapts(self) -> bool:
        return self.power == "auto"

    @property
    def title(self) -> str:
        return f"tweedie (power {self.exponent:.3g})"

    def adapted(self, z: Floats, rows: Any, freedom: float) -> Self:
        if not self.adapts:
            return self
        from scipy.optimize import minimize

        counts = np.ones(len(z)) if rows.counts is None else rows.counts
        y, w = rows.y, rows.w / counts / np.mean(rows.w / counts)
        paid, unpaid = np.flatnonzero(y), y == 0
        some = paid[:: 1 + len(paid) // LIKELIHOOD_ROWS]
        shares = counts[some] * counts[paid].sum() / counts[some].sum()

        def cost(point: Floats) -> float:
            power, dispersions = point[0], np.exp(point[1]) / w
            nothing = np.exp((2 - power) * z[unpaid]) / (2 - power) / dispersions[unpaid]
            densities = _log_density(y[some], z[some], power, dispersions[some])
            return float((counts[unpaid] @ nothing - shares @ densities) / counts.sum())

        start = [1.5, np.log(np.mean(w * self.pointwise(z, y)) + 1e-12)]
        best = minimize(cost, start, method="L-BFGS-B", bounds=[POWERS, (-30, 30)], tol=1e-7)
        return self.but(power=round(float(best.x[0]), 3))

    def settled(self, fitted: Loss, scale: float) -> Any:
        return fitted


def _box_cox(u: Floats, power: float) -> Floats:
    return np.expm1(power * u) / power if power else u


def _log_density(y: Floats, z: Floats, p: float, dispersion: Floats) -> Floats:
    """At y > 0: a sum over the number of gamma sizes, of which the terms near the largest count."""
    from scipy.special import gammaln, logsumexp

    shape = (2 - p) / (p - 1)
    rate = np.exp((2 - p) * z) / (dispersion * (2 - p))
    scale = dispersion * (p - 1) * np.exp((p - 1) * z)
    likeliest = y ** (2 - p) / (dispersion * (2 - p))
    stride = np.maximum(np.floor(np.sqrt(likeliest * (p - 1))), 1)
    middle = np.maximum(np.round(likeliest), 1 - SERIES_TERMS[0] * stride)
    k = middle[:, None] + stride[:, None] * SERIES_TERMS
    terms = (
        k * (np.log(rate) + shape * np.log(y / scale))[:, None]
        - gammaln(k + 1)
        - gammaln(k * shape)
    )
    return np.asarray(logsumexp(terms, axis=1) + np.log(stride / y) - rate - y / scale)
