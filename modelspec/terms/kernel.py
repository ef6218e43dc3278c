"""A kernel term: one function K(x, cᵢ) for each of its centres."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field
from scipy.linalg import lapack

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.core.lapack import solve_lower
from modelspec.core.linalg import cholesky, squared_lengths
from modelspec.core.threads import blas_for, in_threads
from modelspec.data.rows import spans
from modelspec.data.schema import Variable
from modelspec.data.thinning import spread_out
from modelspec.formulas.graph import COUNTER, Expression, entry, looped, times
from modelspec.terms.term import BasisFunction, Combinations, Roughness, Term

NEGLIGIBLE = 1e-15  # of a centre's own variance, once the centres before it are known
CACHE_CELLS = 40_000  # a few tiles of this size stay in a core's cache
TOGETHER = 128  # points whose variances are read off one matrix

Tiles = Callable[[slice], Floats]


class Centres(Term):
    """`inputs` are the term's own columns of x.

    While fitting, the functions are K L⁻ᵀ for `root` L Lᵀ = K(c, c), which turns the kernel's norm
    into a ridge.
    """

    levels: list[int]
    """The number of levels of each input, and 0 for a number."""
    centres: Stored
    root: Stored | None = Field(default=None, exclude=True)
    guess: float | None = Field(default=None, exclude=True)

    is_process = True

    @abstractmethod
    def tiles(self, inputs: Floats, others: Floats) -> Tiles:
        """K between a span of the inputs and all the others."""

    @abstractmethod
    def coordinates(self, inputs: Floats) -> Floats:
        """Points that are close where the kernel takes the inputs for alike."""

    @abstractmethod
    def described(self, inputs: Sequence[Variable]) -> dict[str, Any]:
        """What `coefficient_table` says of the kernel, beside each centre."""

    @abstractmethod
    def graph_with(self, inputs: Sequence[Variable], centres: Floats) -> Expression:
        """K between the model's `inputs` and that one of the centres which `COUNTER` picks."""

    @abstractmethod
    def coordinate_graphs(self, inputs: Sequence[Variable]) -> list[Expression]:
        """Its `coordinates`."""

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        weight = entry(alpha, "weights", COUNTER)
        return looped(times(weight, self.graph_with(inputs, self.centres)), self.size)

    def covariance(self, inputs: Floats) -> Floats:
        """The prior's, among these points."""
        return self.matrix(inputs, inputs)

    @property
    def size(self) -> int:
        return len(self.centres)

    def matrix(self, inputs: Floats, others: Floats, out: Floats | None = None) -> Floats:
        result, tile = (
            np.empty((len(inputs), len(others))) if out is None else out,
            self.tiles(inputs, others),
        )
        _over_tiles(lambda span: np.copyto(result[span], tile(span)), *result.shape)
        return result

    def write(self, x: Floats, out: Floats) -> None:
        self.matrix(self.centres, x[:, self.columns], out.T)
        if self.root is not None:
            with blas_for(self.size):
                out.T[:] = solve_lower(self.root, out.T)

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        weights, tile = self.finished(coefficients)[1], self.tiles(x[:, self.columns], self.centres)
        result = np.empty((len(x), *weights.shape[1:]))
        _over_tiles(lambda span: np.copyto(result[span], tile(span) @ weights), len(x), self.size)
        return result

    def finished(self, coefficients: Floats) -> tuple[Term, Floats]:
        if self.root is None:
            return self, coefficients
        return self.but(root=None, guess=None), solve_lower(self.root, coefficients, True)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        names = [f"{self.label}[{number + 1}]" for number in range(self.size)]
        return names, self.finished(coefficients)[1]

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        own = [inputs[column] for column in self.columns]
        shared, names = self.described(own), [variable.name for variable in own]
        columns = [
            [v.levels[int(code)] for code in values] if v.levels else values.tolist()
            for v, values in zip(own, self.centres.T, strict=True)
        ]
        places = (dict(zip(names, centre, strict=True)) for centre in zip(*columns, strict=True))
        functions = (BasisFunction([shared | {"centre": place}]) for place in places)
        return dict(zip(self.names, functions, strict=True))

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), self.alias, guess=self.guess)]

    def prior_variances(self, wanted: Combinations) -> Floats:
        points, parts = wanted.factors.shape[1], [np.zeros(0)]
        for span in spans(len(wanted), 1 + TOGETHER // points):
            some = wanted[span]
            pairs = self.covariance(some.x[..., self.columns].reshape(-1, len(self.columns)))
            pairs = pairs.reshape(len(some), points, len(some), points)
            parts.append(np.einsum("mp,mpmq,mq->m", some.factors, pairs, some.factors))
        return np.concatenate(parts)

    def unexplained(self, wanted: Combinations) -> Floats | float:
        spanned = solve_lower(self._lower, wanted.of(self.design).T)
        return np.maximum(self.prior_variances(wanted) - squared_lengths(spanned.T), 0)

    def neighbourhoods(self, x: Floats) -> Integers:
        """For each row, the number of the `neighbourhood` that tells most about it."""
        return np.zeros(len(x), dtype=int)

    def neighbourhood(self, number: int) -> tuple["Centres", slice]:
        """The kernel on some of the training rows, and their places among all that it holds."""
        return self, slice(None)

    def nearest(self, x: Floats) -> Integers:
        """For each row, the place of the centre that is most like it."""
        own = self.matrix(self.centres, self.centres).diagonal() / 2
        tile, places = self.tiles(x[:, self.columns], self.centres), np.empty(len(x), dtype=int)
        _over_tiles(lambda span: np.argmax(tile(span) - own, 1, places[span]), len(x), self.size)
        return places

    @cached_property
    def _lower(self) -> Floats:
        return cholesky(self.matrix(self.centres, self.centres))

    def thinned(self, count: int, seed: int) -> Self:
        """With at most `count` of its centres, spread out as the kernel measures distance."""
        if self.size <= count:
            return self
        return self.but(
            centres=self.centres[spread_out(self.coordinates(self.centres), count, seed)]
        )

    def whitened(self) -> Self:
        """With its root, and without the centres that the others make redundant."""
        gram = self.matrix(self.centres, self.centres).T
        tolerance = NEGLIGIBLE * gram.diagonal().max()
        with blas_for(self.size):
            factor, order, rank, _ = lapack.dpstrf(gram, tol=tolerance, lower=1, overwrite_a=1)
        root = np.asfortranarray(factor[:rank, :rank])  # only its lower triangle is ever read
        return self.but(centres=self.centres[order[:rank] - 1], root=root)


def _over_tiles(work: Callable[[slice], Any], rows: int, columns: int) -> None:
    tiles = list(spans(rows, max(1, CACHE_CELLS // max(columns, 1))))
    list(in_threads(work, tiles, uses_blas=False) if len(tiles) > 8 else map(work, tiles))
