"""A law's sum of squares with its linear parameters projected out, at many points at once.

With f = f₀(θ) + A(θ) c, the best c at each θ is that of linear least squares. Only θ is then left
to search for, and its valleys are far wider. This is Golub and Pereyra's variable projection.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import cholesky, gram, inverse_root
from modelspec.data.rows import Parallel, lottery
from modelspec.formulas.derivatives import derivative
from modelspec.formulas.graph import Expression
from modelspec.formulas.linearity import constant_part, linear_names
from modelspec.formulas.parsing import parse
from modelspec.formulas.tape import Tape

JITTER = 1e-14  # on a unit diagonal, so that parameters which act alike still have a solution
ROUNDING = 1e-26  # of Σy²: the sum of squares of an exact fit
RESTRAINT = 1e-3  # on that diagonal: it hardly moves addends that do not undo each other
STRIKING = 0.1  # the share of a subset that goes to the most unusual targets, such as a peak's


@dataclass(frozen=True)
class Observations(Parallel):
    """`x` has the law's own inputs, and `others` the columns of the terms beside it."""

    x: Floats
    y: Floats
    w: Floats
    others: Floats

    def some(self, count: int) -> "Observations":
        """With the ends of each input, so that a law which is defined on them holds throughout."""
        if len(self) <= count:
            return self
        is_kept = lottery(np.arange(len(self)), 0) < count / len(self)
        unusual = self.w * (self.y - np.median(self.y)) ** 2
        is_kept[np.argsort(-unusual)[: int(STRIKING * count)]] = True
        is_kept[[*self.x.argmin(axis=0), *self.x.argmax(axis=0)]] = True
        return self[is_kept]


@dataclass(frozen=True)
class Arrangement:
    """The tape gives f₀, and then the derivative in each of `names`: the linear ones first."""

    expression: Expression
    inputs: tuple[str, ...]
    linear: list[str]
    nonlinear: list[str]
    tape: Tape

    @property
    def names(self) -> list[str]:
        return self.linear + self.nonlinear


@lru_cache(maxsize=64)
def arrangement_of(
    formula: str, inputs: tuple[str, ...], free: tuple[str, ...], held: tuple[str, ...]
) -> Arrangement:
    law = parse(formula)
    linear = linear_names(law, free)
    nonlinear = [name for name in free if name not in linear]
    slopes = [derivative(law, name) for name in linear + nonlinear]
    tape = Tape.of([constant_part(law, linear), *slopes], [[*inputs, *held], nonlinear, linear])
    return Arrangement(law, inputs, linear, nonlinear, tape)


@dataclass(frozen=True)
class Fits(Parallel):
    """For each of several points: all its parameters, its sum of squares, and the Gram matrix of
    its derivatives J and then its residuals r, which holds JᵀJ and Jᵀr."""

    values: Floats
    cost: Floats
    gram: Floats


class Projection:
    """`bounds` has the lower ends for the arrangement's names, and then the upper ones. The other
    terms' columns are projected out as well, under a `ridge` for each row."""

    restraint = 0.0

    def __init__(
        self,
        arrangement: Arrangement,
        points: Observations,
        held: Mapping[str, float],
        bounds: Floats,
        ridge: Floats,
    ) -> None:
        self.arrangement, self.points, self.held, self.ridge = arrangement, points, held, ridge
        self.bounds = bounds
        self.is_bounded, self.split = bool(np.isfinite(bounds).any()), len(arrangement.linear)
        self.root = np.sqrt(points.w / points.w.mean())
        self.is_weighted = bool((self.root != 1).any())
        self.rounding = ROUNDING * float(np.sum((self.root * points.y) ** 2))
        self.registers = arrangement.tape.run(0, [*np.array(points.x.T, order="C"), *held.values()])
        if points.others.size:
            others = points.others * self.root[:, None]
            root = inverse_root(cholesky(gram(others, np.ones(len(others))), ridge * len(others)))
            self.axes, sizes, _ = np.linalg.svd(others @ root, full_matrices=False)
            self.shares = 1 - np.sqrt(np.maximum(1 - sizes**2, 0))

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.arrangement.inputs, self.points.x.T, strict=True))

    def on(self, points: Observations) -> "Projection":
        if points is self.points:
            return self
        return Projection(self.arrangement, points, self.held, self.bounds, self.ridge)

    def restrained(self) -> "Projection":
        """With a ridge on the linear parameters. Without one, two peaks tend to merge and take huge
        heights of opposite signs, and then neither can leave."""
        other = copy(self)
        other.restraint = RESTRAINT
        return other

    def residuals(self, theta: Floats) -> Floats:
        """At one θ, in the target's units."""
        return np.asarray(self._projected(theta[None], self.split)[1][0, -1] / self.root)

    def costs(self, theta: Floats) -> Floats:
        linear, rows, _ = self._projected(theta, self.split)
        squares = np.vecdot(rows, rows)
        cost = squares[:, -1] + self.restraint * np.vecdot(squares[:, :-1], linear**2)
        return np.asarray(np.fmin(cost, np.inf))

    def at(self, theta: Floats) -> Fits:
        tape, split = self.arrangement.tape, self.split
        linear, rows, registers = self._projected(theta, self.bounds.shape[1])
        registers = tape.run(2, linear.T[:, :, None], registers)
        for place, output in enumerate(tape.outputs[1 + split :], split):
            rows[:, place] = registers[output]
        slopes = rows[:, split:-1]
        if not np.isfinite(slopes.sum()):  # where a law has levelled off, they come out as 0 · ∞
            slopes[~np.isfinite(slopes)] = 0
        self._whiten(slopes)
        products = rows @ rows.mT
        if self.restraint:
            own = np.arange(split)
            ridge = self.restraint * products[:, own, own]
            products[:, own, own] += ridge
            products[:, -1, :split] -= ridge * linear
            products[:, -1, -1] += np.vecdot(ridge, linear**2)
        cost = np.fmin(products[:, -1, -1], np.inf)
        return Fits(np.concatenate([linear, theta], axis=1), cost, products)

    def _projected(self, theta: Floats, size: int) -> tuple[Floats, Floats, list[Floats]]:
        """The best c; A, room for further derivatives, and the residuals; and the registers."""
        tape, split = self.arrangement.tape, self.split
        registers = tape.run(1, theta.T[:, :, None], self.registers)
        rows = np.empty((len(theta), size + 1, len(self.root)))
        for place, output in enumerate(tape.outputs[1 : 1 + split]):
            rows[:, place] = registers[output]
        rows[:, -1] = self.points.y - registers[tape.outputs[0]]
        columns, residuals = rows[:, :split], rows[:, -1:]
        self._whiten(columns)
        self._whiten(residuals)
        if not split:
            return theta[:, :0], rows, registers
        limits = self.bounds[:, :split] if self.is_bounded else None
        linear = solved(
            columns @ columns.mT, np.vecdot(columns, residuals), JITTER + self.restraint, limits
        )
        residuals -= linear[:, None] @ columns
        return linear, rows, registers

    def _whiten(self, rows: Floats) -> None:
        """In place. With the others' smoother S, a residual r is left to cost rᵀ (I − S) r."""
        if self.is_weighted:
            rows *= self.root
        if self.points.others.size:
            rows -= (rows @ self.axes * self.shares) @ self.axes.T


def solved(
    matrix: Floats, right: Floats, damping: Floats | float, limits: Floats | None = None
) -> Floats:
    """For each system, with `damping` times its diagonal added. Unknowns that would pass their
    `limits` are held there, and the others are solved for again."""
    size = right.shape[1]
    scale = np.sqrt(matrix.diagonal(0, 1, 2)) + 1e-150
    scaled = matrix / scale[:, None] / scale[:, :, None]
    scaled.reshape(len(right), -1)[:, :: size + 1] += damping
    solution = _solve(scaled, right / scale) / scale
    if limits is None:
        return np.asarray(solution)
    is_held = np.zeros(solution.shape, dtype=bool)
    while (is_new := ~is_held & ((solution < limits[0]) | (solution > limits[1]))).any():
        is_held, clipped = is_held | is_new, np.clip(solution, *limits)
        system = np.where(is_held[..., None], np.eye(size), scaled)
        known = np.where(is_held, clipped * scale, right / scale)
        solution = _solve(system, known) / scale
    return np.asarray(np.clip(solution, *limits))


def _solve(matrices: Floats, right: Floats) -> Floats:
    try:
        return np.linalg.solve(matrices, right[..., None])[..., 0]
    except np.linalg.LinAlgError:  # one start that overflows must not stop the others
        inverses = np.linalg.pinv(np.nan_to_num(matrices, posinf=0, neginf=0))
        return np.asarray(np.vecdot(inverses, right[:, None]))
