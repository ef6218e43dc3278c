"""The fitted function itself: a basis, its coefficients, and how to read their sum."""

from typing import Self

import numpy as np
from pydantic import model_validator

from modelspec.core.arrays import Floats, Stored
from modelspec.core.registry import Record
from modelspec.objective.responses import Response
from modelspec.terms.expansion import Expansion


class Predictor(Record):
    """`coefficients` is p × k, with one column for each of the response's outputs."""

    expansion: Expansion
    coefficients: Stored
    response: Response

    @model_validator(mode="after")
    def _check(self) -> Self:
        shape = (self.expansion.size, len(self.response.outputs))
        if self.coefficients.shape != shape or not np.isfinite(self.coefficients).all():
            raise ValueError("the coefficients do not match the basis")
        return self

    def scores(self, x: Floats) -> Floats:
        """Φα, n × k."""
        return self.response.ordered(self.expansion.values(x, self.coefficients))

    def point(self, x: Floats) -> Floats:
        """One prediction for each row, encoded as the target is."""
        return self.response.point(self.response.means(self.scores(x)))

    def named(self) -> dict[str, float]:
        """The coefficients that users read. With several outputs, a name ends in `|` and one."""
        table = self.expansion.readable(self.coefficients)
        outputs = self.response.outputs
        return {
            name if len(outputs) == 1 else f"{name}|{output}": float(row[place]) + 0.0
            for place, output in enumerate(outputs)
            for name, row in table.items()
        }
