"""A kernel's widths and weights, by the gradient of the marginal likelihood.

The targets are taken as Gaussian with covariance a · (K + 1 + λ / w), and the amplitude a is
profiled out. With C that matrix, α = C⁻¹Y and q = tr(YᵀC⁻¹Y) for n × k targets,

    cost = (nk log q + k log|C|) / 2,    d cost = tr(M dC) / 2,    M = k C⁻¹ − (nk / q) α αᵀ.

Symmetric matrices are held as their pairs i < j, which halves the work.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack

from modelspec.core.arrays import Floats, Mask
from modelspec.core.lapack import solve_lower
from modelspec.core.linalg import cholesky
from modelspec.core.threads import blas_for
from modelspec.data.rows import spans
from modelspec.terms.radial import PROFILES, additive

# The prior on each logarithm steadies small samples, and larger ones overrule it.
NARROW_SPREAD, OTHER_SPREAD = 2.0, 5.0
LOG_NOISE = (np.log(1e-15), np.log(1e4))  # from what a factorisation resolves to no signal
LOG_OTHERS = (-20.0, 12.0)  # beyond these a width or a weight makes no difference
NEGLIGIBLE_GAIN = 0.03  # in log likelihood, for two steps and for every 200 rows
ROUNDING = 2e-15  # of a kernel's values


@dataclass(frozen=True)
class Hyperparameters:
    """Logarithms: of the widths in deviations, of the additive parts' weights, and of λ."""

    function: str
    logs: Floats
    is_free: Mask
    joint: float
    cost: float = np.inf

    @property
    def widths(self) -> Floats:
        return np.exp(self.logs[: len(self.logs) // 2])

    @property
    def amplitudes(self) -> Floats:
        return np.exp(self.logs[len(self.logs) // 2 : -1])

    @property
    def noise(self) -> float:
        return float(np.exp(self.logs[-1]))

    def with_groups(self) -> Self:
        """With the group as a last input, which has an additive part and no other effect."""
        places = [len(self.widths), len(self.logs) - 1]
        logs, is_free = (
            np.insert(self.logs, places, [50, 0]),
            np.insert(self.is_free, places, [0, 1]),
        )
        return replace(self, logs=logs, is_free=is_free)

    def without_groups(self) -> Self:
        places = [len(self.widths) - 1, len(self.logs) - 2]
        return replace(
            self, logs=np.delete(self.logs, places), is_free=np.delete(self.is_free, places)
        )


class Evidence:
    """The cost of settings on one sample. `points` are in deviations, or codes of categories."""

    def __init__(
        self,
        points: Floats,
        is_category: Mask,
        targets: Floats,
        weights: Floats,
        prior: Hyperparameters,
    ) -> None:
        from scipy.spatial.distance import pdist

        count, inputs = points.shape
        self.targets, self.weights, self.prior = targets, weights, prior
        self.squares = np.empty((inputs, count * (count - 1) // 2))
        for j, row in enumerate(self.squares):
            pdist(points[:, [j]], "hamming" if is_category[j] else "sqeuclidean", out=row)
        self.has_parts = bool(prior.amplitudes.any())
        self.parts = np.empty_like(self.squares[: inputs * self.has_parts])
        for part, squares in zip(self.parts, self.squares, strict=False):
            part[:] = additive(squares)

    def optimised(self, start: Hyperparameters, iterations: int) -> Hyperparameters:
        from scipy.optimize import minimize

        free = start.is_free
        unit = 2.0  # L-BFGS's first step has length 1, which is then half a unit of a logarithm
        costs = [np.inf]

        def moved(values: Floats) -> Hyperparameters:
            logs = start.logs.copy()
            logs[free] = values / unit
            return replace(start, logs=logs)

        def objective(values: Floats) -> tuple[float, Floats]:
            cost, gradient = self.cost(moved(values))
            return cost / len(self.targets), gradient[free] / unit / len(self.targets)

        def stop_when_flat(intermediate_result: Any) -> None:
            costs.append(intermediate_result.fun * len(self.targets))
            if len(costs) > 3 and costs[-3] - costs[-1] < NEGLIGIBLE_GAIN * (
                2 + len(self.targets) / 200
            ):
                raise StopIteration

        bounds = unit * np.array([LOG_OTHERS] * (int(free.sum()) - 1) + [LOG_NOISE])
        result = minimize(
            objective,
            unit * start.logs[free],
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=stop_when_flat,
            options={"maxiter": iterations, "maxfun": iterations + 10, "maxcor": 30},
        )
        return replace(moved(result.x), cost=result.fun * len(self.targets))

    def cost(self, setting: Hyperparameters) -> tuple[float, Floats]:
        """The cost, with the prior's, and its gradient in the logarithms."""
        from scipy.spatial.distance import squareform

        count, outputs = self.targets.shape
        inverse, log_determinant, fit, declines = self._inverse(setting)
        alpha = blas.dsymm(1, inverse, self.targets, lower=1)
        pull = blas.dsyrk(-count * outputs / fit, alpha, outputs, inverse, lower=1, overwrite_c=1)
        pairs, diagonal = squareform(pull.T, checks=False), pull.diagonal()
        on_parts = self.parts @ pairs + diagonal.sum() / 2 if self.has_parts else 0
        gradient = np.concatenate([
            setting.joint * (self.squares @ (pairs * declines)) / setting.widths**2,
            setting.amplitudes * on_parts,
            [setting.noise * (diagonal @ (1 / self.weights)) / 2],
        ])  # fmt: skip
        offsets = np.zeros_like(gradient)
        np.subtract(setting.logs, self.prior.logs, out=offsets, where=setting.is_free)
        offsets[-1] = 0
        # Too narrow a width fits noise. A wide one, or any weight of a part, does little harm.
        is_narrow = (np.arange(len(offsets)) < len(offsets) // 2) & (offsets < 0)
        spreads = np.where(is_narrow, NARROW_SPREAD, OTHER_SPREAD)
        cost = outputs * (count * np.log(fit) + log_determinant) + np.sum((offsets / spreads) ** 2)
        return float(cost / 2), gradient + offsets / spreads**2

    def left_out_residuals(self, setting: Hyperparameters) -> Floats:
        inverse = self._inverse(setting)[0]
        return np.asarray(blas.dsymv(1, inverse, self.targets[:, 0], lower=1) / inverse.diagonal())

    def _inverse(self, setting: Hyperparameters) -> tuple[Floats, float, float, Floats]:
        """The lower triangle of C⁻¹, log|C|, yᵀC⁻¹y, and the kernel's decline for each pair."""
        from scipy.spatial.distance import squareform

        values = setting.widths**-2 @ self.squares
        declines = np.empty_like(values)
        for span in spans(len(values), 30_000):
            values[span], declines[span] = PROFILES[setting.function].with_decline(values[span])
            values[span] = setting.joint * values[span] + 1
        if self.has_parts:
            values += setting.amplitudes @ self.parts
        own = (setting.joint + 1 + setting.amplitudes.sum()) * (1 + ROUNDING)
        with blas_for(len(self.targets)):
            root = cholesky(squareform(values, checks=False), own + setting.noise / self.weights)
            log_determinant = 2 * np.log(root.diagonal()).sum()
            # From the inverse itself, rounding could make this negative.
            fit = max(float(np.square(solve_lower(root, self.targets)).sum()), 1e-300)
            return lapack.dpotri(root, lower=1, overwrite_c=1)[0], log_determinant, fit, declines
