"""Many classes, whose Hessian is too large to form: it has a block for every pair of them.

Each row's mean curvature gives one Gram matrix that all the classes share. That stands in for the
Hessian in tuning, and preconditions conjugate gradients on the true one.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import root_of_inverse, solve_shifted
from modelspec.data.shards import Shards
from modelspec.solvers.design import Block
from modelspec.solvers.problem import Problem

LARGE = 500  # coefficients in all: the whole Hessian of fewer is cheap
MAX_ITERATIONS = 1_000
LOOSEST, TIGHTEST = 0.3, 1e-3  # shares of the gradient that a step may leave


def shares_structure(problem: Problem) -> bool:
    """A penalty on every term keeps the iterations few."""
    is_large = problem.width > 1 and problem.null.size > LARGE and problem.design.blocks.is_kept
    return bool(is_large and problem.ridge[1:].all() and not problem.has_kinks)


@dataclass(frozen=True)
class _Curved:
    block: Block
    slope: Floats
    curvature: Any

    def __len__(self) -> int:
        return len(self.block)


@dataclass(frozen=True)
class ClassHessian:
    """`objective` tells how closely a step is worth solving."""

    rows: Shards[_Curved]
    shared: Floats
    objective: float


def shared_derivatives(
    problem: Problem, alpha: Floats, objective: float = 0.0
) -> tuple[Floats, ClassHessian]:
    """The loss's gradient, shaped like α, and its Hessian."""
    design = problem.design
    rows = design.blocks.map(partial(_curved, problem.loss, alpha))
    rows = rows.kept(24.0 * design.count * problem.width)
    gradient, shared = rows.reduce(_pulled_back)
    return gradient, ClassHessian(rows, shared, objective)


@solve_shifted.register
def _solve(hessian: ClassHessian, shift: Floats, right: Floats) -> Floats:
    """NaN if it does not settle."""
    shift = shift[:: len(shift) // len(hessian.shared)]
    root, wanted = root_of_inverse(hessian.shared, shift), right.reshape(len(shift), -1)
    inverse, step, left = root @ root.T, np.zeros_like(wanted), wanted.copy()
    direction = inverse @ left
    first = size = np.vdot(left, direction)
    for _ in range(MAX_ITERATIONS):
        gain = np.vdot(step, wanted) / (hessian.objective or 1)
        if size <= first * np.clip(gain, TIGHTEST**2, LOOSEST**2):
            return step.ravel()
        change = hessian.rows.reduce(partial(_times, direction)) + shift[:, None] * direction
        length = size / np.vdot(direction, change)
        step, left = step + length * direction, left - length * change
        before, size = size, np.vdot(left, downhill := inverse @ left)
        direction = downhill + size / before * direction
    return right * np.nan


def _curved(loss: Any, alpha: Floats, block: Block) -> _Curved:
    return _Curved(block, *loss.derivatives(block.scores(alpha), block.y, 0.0))


def _pulled_back(rows: _Curved) -> tuple[Floats, Floats]:
    phi, w = rows.block.phi, rows.block.w
    return ((rows.slope.T * w) @ phi).T, phi.gram(w * rows.curvature.mean)


def _times(v: Floats, rows: _Curved) -> Floats:
    phi, w = rows.block.phi, rows.block.w
    return np.asarray(((rows.curvature.times(phi @ v).T * w) @ phi).T)
