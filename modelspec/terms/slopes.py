"""A straight line in each of several inputs."""

from collections.abc import Sequence

import numpy as np

from modelspec.core.arrays import Floats, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Expression, combination, plus
from modelspec.terms.term import INTERCEPT, BasisFunction, Term


class Slopes(Term, kind="slopes"):
    """(xⱼ − centreⱼ) / scaleⱼ. With no intercept, nothing is centred."""

    inputs: list[str]
    centre: Stored
    scale: Stored

    @property
    def size(self) -> int:
        return len(self.columns)

    def write(self, x: Floats, out: Floats) -> None:
        takes_all = self.size == x.shape[1] and self.columns == list(range(self.size))
        np.subtract(x if takes_all else x[:, self.columns], self.centre, out=out)
        out *= 1 / self.scale

    @property
    def standardisation(self) -> tuple[Floats, Floats]:
        return self.centre, self.scale

    def addends(self, coefficients: Floats) -> list[tuple[Term, Floats]]:
        def line(own: slice) -> Term:
            fields = ("columns", "inputs", "centre", "scale")
            return self.but(**{name: getattr(self, name)[own] for name in fields})

        return [(line(slice(j, j + 1)), coefficients[j : j + 1]) for j in range(self.size)]

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        slopes = coefficients.astype(np.longdouble) * (1 / self.scale)[:, None]
        if not self.centre.any():
            return self.inputs, slopes
        return [INTERCEPT, *self.inputs], np.vstack([-self.centre @ slopes, slopes])

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        return {
            name: BasisFunction([{"kind": "power", "input": x, "power": 1}], x)
            for name, x in zip(self.inputs, (inputs[j].name for j in self.columns), strict=True)
        }

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        pairs = zip(self.columns, self.centre.tolist(), strict=True)
        return combination(
            (alpha / self.scale).tolist(), (plus(inputs[j].name, -c) for j, c in pairs)
        )

    def derivative_signs(self, column: int, order: int) -> Floats:
        return np.eye(self.size)[[self.columns.index(column)] if order == 1 else []]
