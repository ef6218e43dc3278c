"""The fitted function itself: a basis, its coefficients, and how to read their sum."""

import numpy as np
from pydantic import model_validator

from modelspec.arrays import Floats, Integers, Stored
from modelspec.bases.expansion import Expansion
from modelspec.objective.losses.base import Link
from modelspec.objective.losses.classes import softmax
from modelspec.registry import Record


class Predictor(Record):
    """`coefficients` is p × k in the target's units, with one column for each of `outputs`.

    `constant` is the best guess that ignores the inputs: a value, or a class's code.
    """

    expansion: Expansion
    coefficients: Stored
    outputs: list[str]
    link: Link
    constant: float

    @model_validator(mode="after")
    def _check(self) -> "Predictor":
        shape = (self.expansion.size, len(self.outputs))
        if self.coefficients.shape != shape or not np.isfinite(self.coefficients).all():
            raise ValueError("the coefficients do not match the basis")
        return self

    def scores(self, x: Floats) -> Floats:
        """n × k. Several quantiles are sorted, so that they never cross."""
        scores = self.expansion.values(x, self.coefficients)
        return np.sort(scores) if self.link == "identity" and len(self.outputs) > 1 else scores

    def centre(self, scores: Floats) -> Floats:
        """One value for each row: of several quantiles, the middle."""
        count = scores.shape[1]
        return np.asarray(scores[:, (count - 1) // 2] / 2 + scores[:, count // 2] / 2)

    def classes(self, scores: Floats) -> Integers:
        return np.asarray(self._logits(scores).argmax(axis=0))

    def probabilities(self, scores: Floats) -> Floats:
        return softmax(self._logits(scores)).T

    def _logits(self, scores: Floats) -> Floats:
        """Classes × rows. Where the first class has no column, the others are measured from it."""
        has_reference = self.link == "softmax" or len(self.outputs) == 1
        return np.vstack([np.zeros(len(scores)), scores.T]) if has_reference else scores.T
