"""A fitted network term."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import COUNTER, Expression, call, entry, looped, plus, times, total
from modelspec.terms.term import BasisFunction, Roughness, Term


class Units(Term, kind="network"):
    """tanh(uⱼ · p), for the rows uⱼ of `hidden` and the coordinates p of `points`."""

    levels: list[int]
    """The number of levels of each input, and 0 for a number."""
    origin: Stored
    spreads: Stored
    hidden: Stored
    guess: float | None = Field(default=None, exclude=True)

    @property
    def size(self) -> int:
        return len(self.hidden)

    def points(self, x: Floats) -> Floats:
        """Numbers in deviations, an indicator for each level of a category, and last a 1."""
        inputs = (x[:, self.columns] - self.origin) / self.spreads
        coordinates = [
            values[:, None] == np.arange(count) if count else values
            for values, count in zip(inputs.T, self.levels, strict=True)
        ]
        return np.column_stack([*coordinates, np.ones(len(x))])

    def write(self, x: Floats, out: Floats) -> None:
        np.tanh(self.points(x) @ self.hidden.T, out=out)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [f"{self.prefix}unit[{number + 1}]" for number in range(self.size)], coefficients

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        """tanh(bias + Σ weightⱼ xⱼ). A category has a weight for each level, as [level, weight]."""
        functions = {}
        for name, unit in zip(self.names, self.hidden, strict=True):
            *parts, (bias,) = np.split(unit, np.cumsum(np.maximum(self.levels, 1)))
            weights: dict[str, Any] = {}
            for j, part, origin, spread in zip(
                self.columns, parts, self.origin, self.spreads, strict=True
            ):
                if levels := inputs[j].levels:
                    weights[inputs[j].name] = list(zip(levels, part.tolist(), strict=True))
                else:
                    weights[inputs[j].name] = float(part[0] / spread)
                    bias -= part[0] / spread * origin
            functions[name] = BasisFunction(
                [{"kind": "tanh", "bias": float(bias), "weight": weights}]
            )
        return functions

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        *parts, bias = np.split(self.hidden, np.cumsum(np.maximum(self.levels, 1)), axis=1)
        addends: list[Expression] = [entry(bias[:, 0], "biases", COUNTER)]
        for j, part, origin, spread in zip(
            self.columns, parts, self.origin.tolist(), self.spreads.tolist(), strict=True
        ):
            name = inputs[j].name
            if inputs[j].levels:  # an unseen level has no weight
                addends.append(entry(np.pad(part, ((0, 0), (0, 1))), f"on_{name}", COUNTER, name))
            else:
                point = call("/", plus(name, -origin), spread, hint=f"u_{name}")
                addends.append(times(entry(part[:, 0], f"on_{name}", COUNTER), point))
        unit = call("tanh", total(addends))
        return looped(times(entry(alpha, "weights", COUNTER), unit), self.size)

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), self.alias, guess=self.guess)]
