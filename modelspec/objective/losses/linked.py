"""Losses whose score is a function of the target's mean, as in a generalised linear model."""

from typing import Any, ClassVar

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.formulas.graph import evaluate
from modelspec.formulas.inversion import invert
from modelspec.formulas.parsing import parse
from modelspec.objective.losses.base import Loss, Smooth, Subproblem, WorkingModel
from modelspec.objective.responses import Real, Response

DIFFERENCE = 1e-4  # of a score: it balances rounding against the error of a second difference
TOUCHING_STEPS = 4  # of Newton's method, which starts within the square root of rounding
TOUCHING = 1e-7  # a step this small leaves an error of its square


class LinkLoss(Loss, Smooth):
    """Give `pointwise`, the deviance of a row, and `formulate`. `derivatives` add speed."""

    link: ClassVar[str] = "log(y)"
    """The score as a formula of the mean `y`."""
    deviance_factor = 1.0

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        self.check_target(sample.y, target.name)
        null = self._score(np.array([statistics.mean(sample.y, sample.w)]))
        if not np.isfinite(null).all():
            raise DataError(f'loss={self.kind} is undefined at the mean of "{target.name}".')
        response = Real(outputs=[""], constant=null.tolist(), link=self.link)
        return response, [Subproblem(self, np.asarray, np.eye(1), null * intercept)]

    def check_target(self, y: Floats, name: str) -> None:
        with np.errstate(all="ignore"):
            is_valid = np.isfinite(self.pointwise(self._score(np.ones(len(y)) / 2), y))
        if not is_valid.all():
            raise DataError(f'loss={self.kind} is undefined where "{name}" is {y[~is_valid][0]:g}.')

    def errors(self, means: Floats, y: Floats) -> Floats:
        return self.pointwise(self._score(means[:, 0]), y)

    def linearised(self, y: Floats, w: Floats) -> Floats:
        # The link may be undefined at a target, such as log 0, so each moves halfway to the mean.
        return self._score((y + statistics.mean(y, w)) / 2)[:, None]

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Floats]:
        step = DIFFERENCE * (1.0 if self.link == "log(y)" else np.abs(z).mean() or 1.0)
        below, at, above = (self.pointwise(z + side * step, y) for side in (-1, 0, 1))
        return (above - below) / (2 * step), np.maximum(above - 2 * at + below, 1e-300) / step**2

    @np.errstate(all="ignore")  # where no line of this slope touches, the search runs away
    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        touch = z
        for _ in range(TOUCHING_STEPS):
            own, curvature = self.derivatives(touch, y, 0.0)
            # Far out a loss is straight to rounding, and is then its own tangent.
            is_straight = np.abs(slope - own) <= TOUCHING**2 * (1 + np.abs(own))
            step = np.where(is_straight, 0, (slope - own) / curvature)
            touch = touch + step
            is_found = np.abs(step * (slope - own)) <= TOUCHING**2 * (1 + np.abs(own))
            if is_found.all():
                break
        return np.where(is_found, self.pointwise(touch, y) + slope * (z - touch), -np.inf)

    def working_model(self, z: Floats, rows: Any) -> WorkingModel:
        """With Fisher's expected curvature, and Pearson's sum of squares."""
        means = invert(parse(self.link), z)
        assert means is not None
        slope, curvature = self.derivatives(z, rows.y, 0.0)[0], self.derivatives(z, means, 0.0)[1]
        return WorkingModel(slope, curvature, float(rows.w @ (slope**2 / (curvature + 1e-300))) / 2)

    def _score(self, mean: Floats) -> Floats:
        return evaluate(parse(self.link), {"y": mean})
