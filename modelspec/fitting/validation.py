"""Out-of-sample scores of one problem at fixed settings, for choosing among settings."""

import numpy as np

from modelspec.arrays import Floats, Integers
from modelspec.data.rows import lottery
from modelspec.machine.cores import blas_for
from modelspec.objective.losses import L2
from modelspec.solvers import Problem
from modelspec.solvers.design import Design
from modelspec.solvers.solver import solve_roughly

FOLDS = 5
NEARLY_INTERPOLATING = 1e-6


class Validation:
    """Exact leave-one-out under L2, and folds otherwise, on the rows of one design."""

    def __init__(self, design: Design, seed: int) -> None:
        self.design, self.rows = design, design.whole
        self.fold = folds_of(self.rows.index, seed)
        self._parts: dict[int, Design] = {}
        self.latest: Floats | None = None

    def scores(self, problem: Problem) -> Floats:
        """Each row's score from a fit without it, and NaN where there is none."""
        if isinstance(problem.loss, L2) and not len(problem.kinks):
            return self.rows.y - leave_one_out_residuals(problem)
        scores = np.full((len(self.rows), *problem.zeros.shape[1:]), np.nan)
        guess = problem.guess if self.latest is None else self.latest
        for fold in range(self.fold.max() + 1 if len(self.rows) > 1 else 0):
            is_out = self.fold == fold
            if fold not in self._parts:
                self._parts[fold] = Design(self.rows[~is_out], self.design.loss)
            alpha = solve_roughly(problem.but(design=self._parts[fold], guess=guess))
            if alpha is None:
                break
            guess = self.latest = alpha
            scores[is_out] = (self.rows.phi @ alpha)[is_out]
        return scores

    def losses(self, problem: Problem) -> Floats:
        with np.errstate(invalid="ignore"):
            return problem.loss.for_comparison(self.scores(problem), self.rows.y, self.rows.w)


def folds_of(index: Integers, seed: int) -> Integers:
    """Each row's fold, numbered from 0."""
    count = min(len(index), FOLDS if len(index) < 5_000 else 3)
    return lottery(index, seed + 1).argsort().argsort() % count


def leave_one_out_residuals(problem: Problem, retries: int = 2) -> Floats:
    """rᵢ / (1 − hᵢ) for least squares, with hᵢ the row's leverage. NaN where that is 1."""
    rows, whitening = problem.design.whole, problem.whitening
    with blas_for(problem.design.size):
        whitened = rows.phi @ whitening.matrix
    spare = 1 - rows.w * np.einsum("ij,ij->i", whitened, whitened)
    if retries and problem.ridge.any() and (typical := np.median(spare)) < NEARLY_INTERPOLATING:
        # The ratio has a limit as the penalty vanishes, but rounding hides it: step back a little.
        growth = 100 * NEARLY_INTERPOLATING / max(typical, 1e-12)
        return leave_one_out_residuals(problem.but(weights=problem.weights * growth), retries - 1)
    residuals = rows.y - rows.phi @ whitening.least_squares
    return residuals / np.where(spare > 1e-10, spare, np.nan)
