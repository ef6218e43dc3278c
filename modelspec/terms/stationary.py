"""The textbook kernels, which have one width for each input."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import Variable
from modelspec.terms.kernel import Centres, Tiles
from modelspec.terms.radial import PROFILES, additive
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
