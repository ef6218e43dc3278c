"""Gram matrices and Cholesky factors."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy.linalg import lapack

from modelspec.core.arrays import Floats
from modelspec.core.lapack import in_place

# Shares of the diagonal, from the size of rounding upward, so that the least harm is done.
JITTERS = 1e-15 * 30.0 ** np.arange(12)
SMALLEST_PIVOT = 1e-10  # of the largest, so that a zero on the diagonal gets some jitter too
THREADED_SIDE = 100  # below it, a factorisation is over before another thread could gain


def gram(matrix: Floats, w: Floats) -> Floats:
    """Mᵀ diag(w) M. A product of equal factors takes BLAS half the time."""
    if (lightest := w.min(initial=1)) < 0:
        return np.asarray((matrix.T * w) @ matrix)
    rooted = matrix if lightest == 1 == w.max(initial=1) else matrix * np.sqrt(w)[:, None]
    return rooted.T @ rooted


@singledispatch
def squared_lengths(rows: Any) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def exact_cholesky(matrix: Floats, shift: Floats | None = None) -> Floats | None:
    """The lower L with L Lᵀ = matrix + diag(shift), or None if that is singular."""
    symmetric = matrix.T if matrix.flags.c_contiguous else matrix
    lower = np.array(symmetric, order="F")
    if shift is not None:
        np.fill_diagonal(lower, matrix.diagonal() + shift)
    if len(lower) < THREADED_SIDE:
        lower, failed = lapack.dpotrf(lower, lower=1, overwrite_a=1)
        return None if failed else lower
    if not in_place("potrf", lower):
        return None
    for column in range(1, len(lower)):
        lower[:column, column] = 0
    return lower


def cholesky(matrix: Floats, shift: Floats | None = None) -> Floats:
    """Likewise, with the least jitter that makes the matrix definite. NaN if none does."""
    if (lower := exact_cholesky(matrix, shift)) is not None:
        return lower
    shift = np.zeros(len(matrix)) if shift is None else shift
    diagonal = np.abs(matrix.diagonal() + shift)
    diagonal += SMALLEST_PIVOT * diagonal.max() + 1e-300
    attempts = (exact_cholesky(matrix, shift + jitter * diagonal) for jitter in JITTERS)
    return next((lower for lower in attempts if lower is not None), matrix * np.nan)


def cholesky_solve(lower: Floats, right: Floats) -> Floats:
    return np.asarray(lapack.dpotrs(lower, right, lower=1)[0])


def inverse_root(lower: Floats) -> Floats:
    """The upper triangular R with R Rᵀ = (L Lᵀ)⁻¹. It overwrites L."""
    if len(lower) < THREADED_SIDE:
        return np.asarray(lapack.dtrtri(lower, lower=1, overwrite_c=1)[0].T)
    in_place("trtri", lower := np.asfortranarray(lower), b"N")
    return lower.T


@singledispatch
def root_of_inverse(matrix: Any, shift: Floats) -> Any:
    """A triangular R with R Rᵀ = (matrix + diag(shift))⁻¹."""
    return inverse_root(cholesky(matrix, shift))


@singledispatch
def solve_shifted(matrix: Any, shift: Floats, right: Floats) -> Floats:
    """(matrix + diag(shift))⁻¹ `right`."""
    root = root_of_inverse(matrix, shift)
    return np.asarray(root @ (right @ root))
