"""A fitted kernel term."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.linalg import blas, lapack, solve_triangular

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.core.linalg import cholesky, squared_lengths
from modelspec.core.threads import blas_for, in_threads
from modelspec.data.rows import spans
from modelspec.data.schema import Variable
from modelspec.data.thinning import spread_out
from modelspec.terms.radial import RADIAL, additive
from modelspec.terms.term import BasisFunction, Combinations, Roughness, Term

KernelName = Literal["gaussian", "matern", "matern32", "exponential", "polynomial"]

NEGLIGIBLE = 1e-12  # of a centre's own variance, once the centres before it are known
CACHE_CELLS = 60_000  # a tile of this size stays in a core's cache


class Centres(Term, kind="kernel"):
    """K(x, cᵢ) = joint · k(q) + Σⱼ amplitudesⱼ · exp(−|xⱼ − cᵢⱼ| / (2 spreadsⱼ)).

    Two levels of a category are 1 apart. The polynomial k is (1 + u·v / d)^degree, for the d inputs
    less `origin`, over `widths`. While fitting, the functions are K L⁻ᵀ for `root` L Lᵀ = K(c, c),
    which turns the kernel's norm into a ridge.
    """

    function: KernelName
    degree: int
    levels: list[int]
    """The number of levels of each input, and 0 for a number."""
    origin: Stored
    spreads: Stored
    widths: Stored
    joint: float
    amplitudes: Stored
    centres: Stored
    root: Stored | None = Field(default=None, exclude=True)
    guess: float | None = Field(default=None, exclude=True)

    is_process = True

    @property
    def size(self) -> int:
        return len(self.centres)

    def write(self, x: Floats, out: Floats) -> None:
        self._kernel(x[:, self.columns], out)
        if self.root is not None:
            with blas_for(self.size):
                out[:] = blas.dtrsm(1, self.root, out, side=1, lower=1, trans_a=1, overwrite_b=1)

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        term, weights = self.finished(coefficients)
        return term.design(x) @ weights

    def finished(self, coefficients: Floats) -> tuple[Term, Floats]:
        if self.root is None:
            return self, coefficients
        weights = solve_triangular(self.root, coefficients, "T", lower=True, check_finite=False)
        return self.but(root=None, guess=None), weights

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        names = [f"{self.label}[{number + 1}]" for number in range(self.size)]
        return names, self.finished(coefficients)[1]

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        own = [inputs[column] for column in self.columns]

        def by_input(values: Floats) -> dict[str, Any]:
            return {v.name: value for v, value in zip(own, values.tolist(), strict=True)}

        def located(centre: Floats) -> dict[str, Any]:
            point = by_input(centre)
            return point | {v.name: v.levels[int(point[v.name])] for v in own if v.levels}

        shared: dict[str, Any] = {"kind": "kernel", "function": self.function}
        shared["width"] = by_input(self.widths)
        if self.function == "polynomial":
            shared |= {"degree": self.degree, "origin": by_input(self.origin)}
        if self.amplitudes.any():
            shared |= {"joint": self.joint, "amplitude": by_input(self.amplitudes)}
            shared["spread"] = by_input(self.spreads)
        functions = (BasisFunction([shared | {"centre": located(c)}]) for c in self.centres)
        return dict(zip(self.names, functions, strict=True))

    @property
    def geometry(self) -> dict[str, Any]:
        return {"centres": self.centres, "widths": self.widths}

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), self.alias, guess=self.guess)]

    def unexplained(self, wanted: Combinations) -> Floats | float:
        if self.function == "polynomial":  # its centres span all of it
            return 0.0
        spanned = solve_triangular(
            self._lower, wanted.of(self.design).T, lower=True, check_finite=False
        )
        return np.maximum(wanted.variances(self.covariance) - squared_lengths(spanned.T), 0)

    def covariance(self, x: Floats, other: Floats) -> Floats:
        """K for two broadcast arrays of points."""
        apart = x[..., self.columns] - other[..., self.columns]
        squares = np.where(np.array(self.levels) > 0, apart != 0, apart / self.spreads) ** 2
        joint = RADIAL[self.function](squares @ (self.spreads / self.widths) ** 2)
        return np.asarray(self.joint * joint + additive(squares) @ self.amplitudes)

    def nearest(self, x: Floats) -> Integers:
        """For each row, the place of the centre that is most like it."""
        blocks = spans(len(x), 1 + 100 * CACHE_CELLS // self.size)
        term = self.but(root=None)
        return np.concatenate([term.design(x[rows]).argmax(axis=1) for rows in blocks])

    @cached_property
    def _lower(self) -> Floats:
        gram = np.empty((self.size, self.size), order="F")
        self._kernel(self.centres, gram)
        return cholesky(gram)

    def thinned(self, count: int, seed: int) -> "Centres":
        """With at most `count` of its centres, spread out as the widths measure distance."""
        if self.size <= count:
            return self
        points = self._embedded(self.centres) * (self.spreads / self.widths)[self._owners]
        return self.but(centres=self.centres[spread_out(points, count, seed)])

    def whitened(self) -> "Centres":
        """With its root, and without the centres that the others make redundant."""
        gram = np.empty((self.size, self.size), order="F")
        self._kernel(self.centres, gram)
        tolerance = NEGLIGIBLE * gram.diagonal().max()
        with blas_for(self.size):
            factor, order, rank, _ = lapack.dpstrf(gram, tol=tolerance, lower=1, overwrite_a=1)
        root = np.asfortranarray(factor[:rank, :rank])  # only its lower triangle is ever read
        return self.but(centres=self.centres[order[:rank] - 1], root=root)

    @cached_property
    def _owners(self) -> Integers:
        """For each embedded coordinate, the input that it belongs to."""
        return np.repeat(np.arange(len(self.levels)), np.maximum(self.levels, 1))

    def _embedded(self, inputs: Floats) -> Floats:
        """Coordinates in deviations, with the levels of a category at the corners of a simplex."""
        points = (inputs - self.origin) / self.spreads
        if not any(self.levels):
            return np.ascontiguousarray(points)
        return np.column_stack([
            (inputs[:, [j]] == np.arange(count)) / np.sqrt(2) if count else points[:, j]
            for j, count in enumerate(self.levels)
        ])  # fmt: skip

    def _kernel(self, inputs: Floats, out: Floats) -> None:
        from scipy.spatial.distance import cdist

        points, centres = self._embedded(inputs), self._embedded(self.centres)
        stretch = (self.spreads / self.widths)[self._owners]
        stretched = points * stretch
        alone = [
            (amplitude, own := self._owners == j, np.ascontiguousarray(points[:, own]))
            for j, amplitude in enumerate(self.amplitudes)
            if amplitude
        ]

        def tile(span: slice) -> None:
            values: Floats
            if self.function == "polynomial":
                inner = centres[span] * stretch @ stretched.T
                values = (1 + inner / len(self.levels)) ** self.degree
            else:
                values = RADIAL[self.function](
                    cdist(centres[span] * stretch, stretched, "sqeuclidean")
                )
            values *= self.joint
            for amplitude, own, coordinates in alone:
                values += amplitude * additive(
                    cdist(centres[span, own], coordinates, "sqeuclidean")
                )
            out[:, span] = values.T

        tiles = list(spans(self.size, max(1, CACHE_CELLS // max(len(points), 1))))
        list(in_threads(tile, tiles, uses_blas=False) if len(tiles) > 8 else map(tile, tiles))
