"""Coordinates in which a problem is perfectly conditioned, and has no redundant direction."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import exact_cholesky, inverse_root, root_of_inverse, squared_lengths
from modelspec.core.threads import blas_for
from modelspec.objective.losses import Loss
from modelspec.solvers.bordered import Bordered
from modelspec.solvers.design import Block, Design
from modelspec.solvers.wide import Rooted

REDUNDANT = 1e-11  # of the largest singular value: rounding in the columns makes those below it
UNPROVABLE = 1e-9  # except under L2, rounding along a weaker direction outweighs the largest gap
SMALLEST_COLUMN = 1e-8  # of the largest squares, so that a column of rounding is not scaled up
SAFE = 1e10  # the condition up to which Cholesky and refinement find every digit
SAFE_WITH_RIDGE = 1e13  # a penalty's weakest directions hardly move the fit


@dataclass(frozen=True)
class Whitening:
    """`matrix` is W, p × rank, with Wᵀ H W = I for H = Φᵀ diag(w) Φ + diag(ridge) + EᵀE.

    `least_squares` is the α that solves H α = Φᵀ diag(w) y.
    """

    matrix: Any
    condition: float
    least_squares: Floats

    @property
    def rank(self) -> int:
        return int(self.matrix.shape[1])


def whiten(design: Design, ridge: Floats, extra: Floats) -> Whitening:
    """By Cholesky from the Gram matrix where that is safe, and else by QR in one more pass."""
    moments = design.moments
    with blas_for(design.size):
        hessian = np.asarray(moments.gram) if isinstance(moments.gram, Rooted) else moments.gram
        hessian = hessian + extra.T @ extra if len(extra) else hessian
        floor = SMALLEST_COLUMN * moments.gram.diagonal().max()
        scale = np.sqrt(np.maximum(hessian.diagonal() + ridge, floor) + 1e-300)
        root, safe = None, SAFE_WITH_RIDGE if ridge.any() else SAFE
        if isinstance(hessian, Bordered):  # whose penalty leaves no direction open
            root, safe = root_of_inverse(hessian, ridge), np.inf
        elif (lower := exact_cholesky(hessian, ridge)) is not None:
            root = inverse_root(lower)
        if root is not None and (condition := float(squared_lengths(root) @ scale**2)) < safe:
            return Whitening(root, condition, root @ (moments.cross @ root))
        return _by_rotation(design, np.vstack([np.diag(np.sqrt(ridge))[ridge > 0], extra]), scale)


def _by_rotation(design: Design, extra: Floats, scale: Floats) -> Whitening:
    triangle = design.reduce(partial(_triangle, design.loss), _stacked)
    triangle = _stacked(triangle, np.column_stack([extra, np.zeros(len(extra))]))
    left, sizes, right = np.linalg.svd(triangle[:, :-1] / scale, full_matrices=False)
    kept = sizes > (REDUNDANT if design.loss.is_squared else UNPROVABLE) * sizes[0]
    matrix = right[kept].T / sizes[kept] / scale[:, None]
    return Whitening(matrix, np.inf, matrix @ (triangle[:, -1] @ left[:, kept]))


def _triangle(loss: Loss, block: Block) -> Floats:
    roots = np.sqrt(loss.squared_weights(block.w))[:, None]
    return _stacked(np.column_stack([block.phi.dense(), block.y]) * roots)


def _stacked(*matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(matrices), mode="r"))
