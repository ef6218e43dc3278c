"""The textbook kernels, which have one width for each input."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import COUNTER, Expression, call, combination, entry, plus, times
from modelspec.terms.kernel import Centres, Tiles
from modelspec.terms.radial import ADDITIVE_WIDTH, PROFILES, additive
from modelspec.terms.term import Combinations

TextbookName = Literal["gaussian", "matern", "matern32", "exponential", "polynomial"]


class Textbook(Centres, kind="kernel"):
    """K(x, cᵢ) = joint · k(q) + Σⱼ amplitudesⱼ · exp(−|xⱼ − cᵢⱼ| / (2 spreadsⱼ)).

    Two levels of a category are 1 apart. The polynomial k is (1 + u·v / d)^degree, for the d inputs
    less `origin`, over `widths`.
    """

    function: TextbookName
    degree: int
    origin: Stored
    spreads: Stored
    widths: Stored
    joint: float
    amplitudes: Stored

    def tiles(self, inputs: Floats, others: Floats) -> Tiles:
        from scipy.spatial.distance import cdist

        points, far = self._embedded(inputs), self._embedded(others)
        stretched = far * self._stretch
        alone = [
            (amplitude, own := self._owners == j, np.ascontiguousarray(far[:, own]))
            for j, amplitude in enumerate(self.amplitudes)
            if amplitude
        ]

        def tile(span: slice) -> Floats:
            near = points[span] * self._stretch
            if self.function == "polynomial":
                return np.asarray((1 + near @ stretched.T / len(self.levels)) ** self.degree)
            values = self.joint * PROFILES[self.function](cdist(near, stretched, "sqeuclidean"))
            for amplitude, own, coordinates in alone:
                values += amplitude * additive(cdist(points[span, own], coordinates, "sqeuclidean"))
            return values

        return tile

    def coordinates(self, inputs: Floats) -> Floats:
        return self._embedded(inputs) * self._stretch

    def graph_with(self, inputs: Sequence[Variable], centres: Floats) -> Expression:
        """Input by input, in deviations: the product with a centre, and the squared distance."""
        products: list[Expression] = []
        squares: list[Expression] = []
        for place, (j, count) in enumerate(zip(self.columns, self.levels, strict=True)):
            name, own = inputs[j].name, centres[:, place]
            if count:
                is_same = call("equals", name, entry(own, f"c_{name}", COUNTER))
                apart = entry(
                    [*[1] * count, 0.5], "apart", name
                )  # an unseen level is at the origin
                products.append(times(0.5, is_same))
                squares.append(call("-", apart, is_same, hint="square"))
            else:
                far = entry((own - self.origin[place]) / self.spreads[place], f"c_{name}", COUNTER)
                products.append(times(near := self._standard(name, place), far))
                squares.append(call("^", call("-", near, far), 2.0, hint="square"))
        factors = (self.spreads / self.widths) ** 2
        if self.function == "polynomial":
            inner = combination((factors / len(self.levels)).tolist(), products)
            return call("^", plus(1.0, inner), float(self.degree))
        joint = PROFILES[self.function].graph(combination(factors.tolist(), squares))
        alone = [PROFILES["exponential"].graph(times(q, ADDITIVE_WIDTH**-2)) for q in squares]
        return combination([self.joint, *self.amplitudes.tolist()], [joint, *alone])

    def coordinate_graphs(self, inputs: Sequence[Variable]) -> list[Expression]:
        points: list[Expression] = []
        for place, (j, count) in enumerate(zip(self.columns, self.levels, strict=True)):
            name = inputs[j].name
            corners = [times(0.5**0.5, call("equals", name, float(k))) for k in range(count)]
            points += corners or [self._standard(name, place)]
        return [times(p, s) for p, s in zip(points, self._stretch.tolist(), strict=True)]

    def _standard(self, name: str, place: int) -> Expression:
        centred = plus(name, -float(self.origin[place]))
        return call("/", centred, float(self.spreads[place]), hint=f"u_{name}")

    def described(self, inputs: Sequence[Variable]) -> dict[str, Any]:
        def by_input(values: Floats) -> dict[str, Any]:
            return {v.name: value for v, value in zip(inputs, values.tolist(), strict=True)}

        shared: dict[str, Any] = {"kind": "kernel", "function": self.function}
        shared["width"] = by_input(self.widths)
        if self.function == "polynomial":
            shared |= {"degree": self.degree, "origin": by_input(self.origin)}
        if self.amplitudes.any():
            shared |= {"joint": self.joint, "amplitude": by_input(self.amplitudes)}
            shared["spread"] = by_input(self.spreads)
        return shared

    @property
    def geometry(self) -> dict[str, Any]:
        return {"centres": self.centres, "widths": self.widths}

    def unexplained(self, wanted: Combinations) -> Floats | float:
        # A polynomial's centres span all of it.
        return 0.0 if self.function == "polynomial" else super().unexplained(wanted)

    @cached_property
    def _owners(self) -> Integers:
        """For each embedded coordinate, the input that it belongs to."""
        return np.repeat(np.arange(len(self.levels)), np.maximum(self.levels, 1))

    @property
    def _stretch(self) -> Floats:
        return (self.spreads / self.widths)[self._owners]

    def _embedded(self, inputs: Floats) -> Floats:
        """Coordinates in deviations, with the levels of a category at the corners of a simplex."""
        points = (inputs - self.origin) / self.spreads
        if not any(self.levels):
            return np.ascontiguousarray(points)
        return np.column_stack([
            (inputs[:, [j]] == np.arange(count)) / np.sqrt(2) if count else points[:, j]
            for j, count in enumerate(self.levels)
        ])  # fmt: skip
