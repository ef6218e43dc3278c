"""The pinball loss, for one quantile or several."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from modelspec import statistics
from modelspec.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.losses.base import Output, Piecewise, ResidualLoss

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

    def outputs(self, sample: Rows, target: Variable, intercept: bool) -> list[Output]:
        if len(self.taus) == 1:
            return super().outputs(sample, target, intercept)
        return [
            replace(self.but(tau=tau).outputs(sample, target, intercept)[0], names=[f"q{tau:g}"])
            for tau in self.taus
        ]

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

    def errors(self, scores: Floats, y: Floats) -> Floats:
        each = [self.but(tau=tau).values(y - z) for tau, z in zip(self.taus, scores.T, strict=True)]
        return np.asarray(np.mean(each, axis=0))
