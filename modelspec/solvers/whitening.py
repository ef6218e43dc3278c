"""Coordinates in which a problem is perfectly conditioned, and has no redundant direction."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from modelspec.arrays import Floats
from modelspec.machine.cores import blas_for
from modelspec.objective.losses import Loss
from modelspec.solvers.design import Block, Design

REDUNDANT = 1e-11  # a singular value, relative to the largest


@dataclass(frozen=True)
class Whitening:
    """`matrix` is W, p × rank, with Wᵀ H W = I for H = Φᵀ diag(w) Φ + diag(ridge) + EᵀE.

    `least_squares` is the α that solves H α = Φᵀ diag(w) y.
    """

    matrix: Floats
    condition: float
    least_squares: Floats

    @property
    def rank(self) -> int:
        return int(self.matrix.shape[1])


def whiten(design: Design, ridge: Floats, extra: Floats) -> Whitening:
    """By Cholesky from the Gram matrix where that is safe, and else by QR in one more pass."""
    moments = design.moments
    with blas_for(design.size):
        hessian = moments.gram + extra.T @ extra if len(extra) else moments.gram.copy()
        diagonal = hessian.diagonal() + ridge
        # The floor keeps a column that is zero but for rounding from being scaled up into noise.
        scale = np.sqrt(np.maximum(diagonal, 1e-8 * moments.gram.diagonal().max()) + 1e-300)
        np.fill_diagonal(hessian, diagonal)
        inverse = inverse_root(hessian, scale)
        if inverse is not None:
            condition = float(np.einsum("ij,ij->i", inverse, inverse) @ scale**2)
            if condition < (1e13 if ridge.any() else 1e10):
                return Whitening(inverse, condition, inverse @ (moments.cross @ inverse))
        return _by_rotation(design, np.vstack([np.diag(np.sqrt(ridge))[ridge > 0], extra]), scale)


def inverse_root(hessian: Floats, scale: Floats) -> Floats | None:
    """The upper triangular W with W Wᵀ = H⁻¹, or None if H is singular. It overwrites H."""
    hessian /= scale
    hessian /= scale[:, None]
    root, failed = lapack.dpotrf(hessian.T, lower=1, overwrite_a=1)
    if failed:
        return None
    inverse: Floats = lapack.dtrtri(root, lower=1, overwrite_c=1)[0].T
    inverse /= scale[:, None]
    return inverse


def _by_rotation(design: Design, extra: Floats, scale: Floats) -> Whitening:
    triangle = design.reduce(partial(_triangle, design.loss), _stacked)
    triangle = _stacked(triangle, np.column_stack([extra, np.zeros(len(extra))]))
    left, sizes, right = np.linalg.svd(triangle[:, :-1] / scale, full_matrices=False)
    kept = sizes > REDUNDANT * sizes[0]
    matrix = right[kept].T / sizes[kept] / scale[:, None]
    return Whitening(matrix, np.inf, matrix @ (triangle[:, -1] @ left[:, kept]))


def _triangle(loss: Loss, block: Block) -> Floats:
    roots = np.sqrt(loss.squared_weights(block.w))[:, None]
    return _stacked(np.column_stack([block.phi, block.y]) * roots)


def _stacked(*matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(matrices), mode="r"))
