"""A kernel at every row, under a smooth loss: Newton's method with one unknown for each row.

The scores are z = Φγ + f. Φ has the intercept and a few whitened centres, which serve all the rows.
Within a cell f = Rβ, where R is what those centres leave of the kernel: the partially independent
conditional. With one cell that is the exact kernel. The penalty is λ (|γ|² + βᵀRβ).

For weights v and targets t, a cell's rows are those of least squares in γ with the covariance
C = R/λ + 1/v, and then λβ = C⁻¹(t − Φγ). The cost is linear in the number of cells.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar, cast

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.lapack import solve_lower
from modelspec.core.linalg import cholesky, cholesky_solve, inverse_root, squared_lengths
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for, in_threads
from modelspec.data.shards import add
from modelspec.objective.losses import Loss, Smooth
from modelspec.solvers.design import Block, Design
from modelspec.terms.expansion import Expansion
from modelspec.terms.kernel import Centres

S = TypeVar("S")

MOST_BYTES_KEPT = 1e9
LEAST_CURVATURE = 1e-12  # of the mean: a row that is fitted with certainty still needs a weight
STEP_LENGTHS = (1, 0.5, 0.2, 0.05, 1e-2, 1e-4)


@dataclass(frozen=True)
class Iterate:
    """`local` is f, and `rest` the loss and its gradient in γ on the rows outside all cells."""

    gamma: Floats
    beta: Floats
    local: Floats
    z: Floats
    rest: tuple[float, Floats]

    def toward(self, goal: "Iterate", length: float) -> list[Floats]:
        pairs = zip([*vars(self).values()][:-1], vars(goal).values(), strict=False)
        return [here + length * (there - here) for here, there in pairs]


@dataclass(frozen=True)
class Factors:
    """What one set of weights and a strength leave to be reused. `lower` is that of γ's Hessian."""

    weights: Floats
    strength: float
    rest: Floats
    lower: Floats
    cells: dict[int, tuple[Floats, Floats]]


class DualProblem:
    """The rows `x`, `y` and `w` are in the order of the `cells`. `rest` has any further rows."""

    def __init__(
        self,
        expansion: Expansion,
        cells: list[slice],
        rows: tuple[Floats, Floats, Floats],
        rest: Design | None,
        loss: Loss,
    ) -> None:
        self.expansion, self.cells, self.rest, self.loss = expansion, cells, rest, loss
        self.x, self.y, self.w = rows
        self.kernel = cast(Centres, expansion.terms[-1])
        self.is_penalised = np.arange(expansion.size) >= expansion.has_intercept
        side = cells[0].stop + expansion.size
        self.is_kept = len(cells) == 1 or 16.0 * len(self.y) * side <= MOST_BYTES_KEPT
        self._matrices: dict[int, tuple[Floats, Floats]] = {}

    def start(self, null: Floats) -> Iterate:
        zeros = np.zeros(len(self.y))
        return self._at(null, zeros, zeros, zeros + null[0])

    def objective(self, at: Iterate, strength: float) -> float:
        return self.loss.total(at.z, self.y, self.w) + at.rest[0] + strength * self.norm(at)

    def norm(self, at: Iterate) -> float:
        return float(at.gamma**2 @ self.is_penalised + at.beta @ at.local)

    def step(
        self, at: Iterate, strength: float, factors: Factors | None = None, z: Floats | None = None
    ) -> tuple[Iterate, float, Factors]:
        """A better iterate, a lower bound, and the factors, which later steps may use again.

        `z` is a guess of the scores, around which the loss is then approximated instead.
        """
        around = at.z if z is None else z
        slope, curvature = cast(Smooth, self.loss).derivatives(around, self.y, 0.0)
        weights = self.w * np.maximum(curvature, LEAST_CURVATURE * np.mean(curvature)) / 2
        factors = factors or Factors(weights, strength, self._rest_gram(at.gamma), np.zeros(0), {})
        targets = around - self.w * slope / 2 / factors.weights
        gram, cross = reduce(add, self._each(partial(self._moments, factors, targets)))
        if not factors.lower.size:
            lower = cholesky(gram + factors.rest, strength * self.is_penalised)
            factors = replace(factors, lower=lower)
        gamma = cholesky_solve(factors.lower, cross + factors.rest @ at.gamma - at.rest[1] / 2)
        parts = self._each(partial(self._solved, factors, targets, gamma))
        *pieces, pulls = zip(*parts, strict=True)
        goal = self._at(gamma, *(np.concatenate(piece) for piece in pieces))
        bound = self._bound(goal, np.sum(pulls, axis=0), factors)
        return self._searched(at, goal, strength), bound, factors

    def leverages(self, factors: Factors) -> Floats:
        """Each row's. Kept factors are spent on it."""
        return np.concatenate(list(self._each(partial(self._leverages, factors))))

    def _bound(self, goal: Iterate, pull: Floats, factors: Factors) -> float:
        """Tangents with the slopes −2λβ/w add up to a function that is stationary in f. What is
        left of its gradient in γ lowers the bound by that of a parabola."""
        strength = factors.strength
        tangents = cast(Smooth, self.loss).tangent(
            -2 * strength * goal.beta / self.w, goal.z, self.y
        )
        left = strength * (goal.gamma * self.is_penalised - pull) + goal.rest[1] / 2
        slack = left**2 @ np.where(self.is_penalised, 1 / strength, factors.lower[0, 0] ** -2)
        return float(self.w @ tangents + goal.rest[0] + strength * self.norm(goal) - slack)

    @np.errstate(over="ignore", invalid="ignore")  # a step that overflows is not taken
    def _searched(self, at: Iterate, goal: Iterate, strength: float) -> Iterate:
        objective = self.objective(at, strength)
        trials = (goal if t == 1 else self._at(*at.toward(goal, t)) for t in STEP_LENGTHS)
        return next((t for t in trials if self.objective(t, strength) <= objective), at)

    def _at(self, gamma: Floats, beta: Floats, local: Floats, z: Floats) -> Iterate:
        rest: tuple[float, Floats] = 0.0, np.zeros(len(gamma))
        if self.rest and self.loss.is_squared:  # one pass serves all the steps
            moments = self.rest.moments
            rest = moments.squared_error(gamma), 2 * (moments.gram @ gamma - moments.cross)
        elif self.rest:
            rest = self.rest.reduce(partial(_value_and_gradient, self.loss, gamma))
        return Iterate(gamma, beta, local, z, rest)

    def _rest_gram(self, gamma: Floats) -> Floats:
        if not self.rest:
            return np.zeros((len(gamma),) * 2)
        is_known = self.loss.is_squared
        return (
            self.rest.moments.gram
            if is_known
            else self.rest.reduce(partial(_gram, self.loss, gamma))
        )

    def _each(self, work: Callable[[int], S]) -> Iterator[S]:
        cells = range(len(self.cells))
        with blas_for(len(self.y) if len(cells) == 1 else 0):
            yield from progress(
                in_threads(work, cells) if cells[1:] else map(work, cells),
                "Solving the cells",
                len(cells),
            )

    def _kernel(self, cell: int) -> tuple[Floats, Floats]:
        """Φ and R."""
        if cell not in self._matrices:
            x = self.x[self.cells[cell]]
            phi, inputs = self.expansion.design(x), x[:, self.kernel.columns]
            remainder, shared = self.kernel.matrix(inputs, inputs), phi[:, self.is_penalised]
            remainder -= shared @ shared.T
            if not self.is_kept:
                return phi, remainder
            self._matrices[cell] = phi, remainder
        return self._matrices[cell]

    def _factorised(
        self, factors: Factors, cell: int, matrices: tuple[Floats, Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """L with L Lᵀ = λC, and L⁻¹Φ."""
        if cell not in factors.cells:
            phi, remainder = matrices or self._kernel(cell)
            lower = cholesky(remainder, factors.strength / factors.weights[self.cells[cell]])
            if not self.is_kept:
                return lower, solve_lower(lower, phi)
            factors.cells[cell] = lower, solve_lower(lower, phi)
        return factors.cells[cell]

    def _moments(self, factors: Factors, targets: Floats, cell: int) -> tuple[Any, Floats]:
        lower, phi = self._factorised(factors, cell)
        gram = 0.0 if factors.lower.size else factors.strength * (phi.T @ phi)
        return gram, factors.strength * solve_lower(lower, targets[self.cells[cell]]) @ phi

    def _solved(self, factors: Factors, targets: Floats, gamma: Floats, cell: int) -> list[Floats]:
        """β, f, z and Φᵀβ."""
        phi, remainder = self._kernel(cell)
        lower = self._factorised(factors, cell, (phi, remainder))[0]
        beta = solve_lower(lower, solve_lower(lower, targets[self.cells[cell]] - phi @ gamma), True)
        local = remainder @ beta
        return [beta, local, phi @ gamma + local, beta @ phi]

    def _leverages(self, factors: Factors, cell: int) -> Floats:
        lower, phi = self._factorised(factors, cell)
        factors.cells.pop(cell, None)
        shared = solve_lower(factors.lower, solve_lower(lower, phi, True).T)
        precisions = squared_lengths(inverse_root(lower)) - factors.strength * squared_lengths(
            shared.T
        )
        return 1 - factors.strength * precisions / factors.weights[self.cells[cell]]


def _value_and_gradient(loss: Any, gamma: Floats, block: Block) -> tuple[float, Floats]:
    z = block.phi @ gamma
    return loss.total(z, block.y, block.w), (
        block.w * loss.derivatives(z, block.y, 0.0)[0]
    ) @ block.phi


def _gram(loss: Any, gamma: Floats, block: Block) -> Floats:
    curvature = loss.derivatives(block.phi @ gamma, block.y, 0.0)[1]
    return np.asarray(block.phi.gram(block.w * curvature / 2))
