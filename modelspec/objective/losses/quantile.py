"""The pinball loss, for one quantile or several."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.losses.base import Piecewise, Subproblem
from modelspec.objective.losses.residual import ResidualLoss
from modelspec.objective.responses import Quantiles, Real, Response

NEAR = 0.03  # between two shares, so that few rows lie between their curves

Share = Annotated[float, Field(gt=0, lt=1)]


class Quantile(ResidualLoss, Piecewise, kind="quantile"):
    """The curve that has a share τ of the observations below it."""

    tau: Share | Annotated[list[Share], Field(min_length=1, max_length=100)] = 0.5
    """One share, or a list. Predictions come in rising order of τ, and never cross."""

    @property
    def taus(self) -> list[float]:
        return sorted(set(self.tau)) if isinstance(self.tau, list) else [self.tau]

    @property
    def title(self) -> str:
        return f"quantile (τ = {', '.join(f'{tau:g}' for tau in self.taus)})"

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        if len(self.taus) == 1:
            # A falling formula, such as 1/y, turns the target's upper quantiles into lower ones.
            rise, _ = (
                Real(outputs=[], constant=[]).decoding_signs(target, sample.y)
                if target.formula
                else (1, 0)
            )
            mirrored = self.but(tau=1 - self.taus[0]) if rise < 0 else self
            return ResidualLoss.pose(mirrored, sample, target, intercept)
        each = [self.but(tau=tau).pose(sample, target, intercept) for tau in self.taus]
        names, constant = [f"q{tau:g}" for tau in self.taus], [one.constant[0] for one, _ in each]
        posed = [
            replace(one, follows=k > 1 and self.taus[k] - self.taus[k - 2] <= 2 * NEAR)
            for k, (_, (one,)) in enumerate(each)
        ]
        return Quantiles(outputs=names, constant=constant), posed

    def location(self, y: Floats, w: Floats) -> float:
        return statistics.quantile(y, w, self.taus[len(self.taus) // 2])

    def slopes(self, y: Floats) -> tuple[float, float]:
        return self.taus[0] - 1, self.taus[0]

    def values(self, r: Floats) -> Floats:
        return r * (self.taus[0] - (r < 0))

    def expression(self, r: Any, w: Floats) -> Any:
        import cvxpy as cp

        return w @ (cp.abs(r) / 2 + (self.taus[0] - 0.5) * r)

    def influence(self, r: Floats) -> Floats:
        return np.where(r == 0, 0, self.taus[0] - (r < 0))

    def errors(self, means: Floats, y: Floats) -> Floats:
        r = y[:, None] - np.sort(means)
        return np.asarray(np.mean(r * (np.array(self.taus) - (r < 0)), axis=1))
