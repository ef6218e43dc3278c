"""Losses whose score is a function of the target's mean, as in a generalised linear model."""

from typing import Any, ClassVar

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.formulas.graph import evaluate
from modelspec.formulas.parsing import parse
from modelspec.objective.losses.base import Loss, Subproblem, WorkingModel
from modelspec.objective.responses import Real, Response


class LinkLoss(Loss):
    """Give `pointwise`, the deviance of a row, and `formulate`. The target is not scaled."""

    link: ClassVar[str] = "log(y)"
    """The score as a formula of the mean `y`."""

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        null = self._score(np.array([statistics.mean(sample.y, sample.w)]))
        with np.errstate(all="ignore"):
            is_valid = np.isfinite(self.pointwise(null.repeat(len(sample)), sample.y))
        if not is_valid.all():
            value = sample.y[is_valid.argmin()]
            raise DataError(f'loss={self.kind} is undefined where "{target.name}" is {value:g}.')
        response = Real(outputs=[""], constant=null.tolist(), link=self.link)
        return response, [Subproblem(self, np.asarray, np.eye(1), null * intercept)]

    def errors(self, means: Floats, y: Floats) -> Floats:
        return self.pointwise(self._score(means[:, 0]), y)

    def linearised(self, y: Floats, w: Floats) -> Floats:
        # Halfway to the mean, a target of zero has a logarithm.
        return self._score((y + statistics.mean(y, w)) / 2)[:, None]

    def working_model(self: Any, z: Floats, y: Floats, w: Floats) -> WorkingModel:
        slope, curvature = self.derivatives(z, y, 0.0)
        return WorkingModel(slope, curvature, float(w @ (slope**2 / curvature)) / 2)

    def _score(self, mean: Floats) -> Floats:
        return evaluate(parse(self.link), {"y": mean})
