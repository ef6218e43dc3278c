"""Held-out losses of one problem at fixed settings, for choosing among settings."""

from collections.abc import Callable
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.core.linalg import root_of_inverse
from modelspec.core.threads import blas_for
from modelspec.data.splitter import Splitter
from modelspec.objective.losses import Smooth
from modelspec.solvers import Problem
from modelspec.solvers.design import Design
from modelspec.solvers.solver import solve_roughly

FEWEST_FOLDS, MANY_ROWS = 3, 5_000  # from here three folds tell as much as five do on fewer
NEARLY_INTERPOLATING = 1e-6  # 1 − leverage, below which rounding spoils a leave-one-out residual

Retuned = Callable[[Design], Problem]
"""The problem as it is tuned on a fold's training rows alone."""


class Validation:
    """Leave-one-out where a formula gives it, and else folds, on the splitter's sample."""

    def __init__(self, design: Design, splitter: Splitter, count: int | None = None) -> None:
        self.design, self.rows, self.splitter, self.count = design, design.whole, splitter, count
        self._folds: list[tuple[Design, Mask]] = []
        self._answers: dict[int, Floats] = {}
        self.latest: Floats | None = None

    def error(self, problem: Problem, scores: Floats) -> float:
        with np.errstate(invalid="ignore"):
            losses = problem.loss.for_comparison(scores, self.rows.y, self.rows.w)
        return np.inf if np.isnan(losses).all() else float(np.nanmean(losses))

    def scores(self, problem: Problem, retuned: Retuned | None = None) -> Floats:
        """Each row's, and NaN for a row that is not tested or cannot be predicted."""
        loss = problem.loss
        if self.splitter.is_independent and not problem.has_kinks:
            if loss.is_squared:
                return self.rows.y - leave_one_out_residuals(problem)
            if loss.is_smooth and not loss.is_residual and problem.width == 1:
                return _nearly_left_out(problem)
        return self._in_folds(problem, retuned)

    def _in_folds(self, problem: Problem, retuned: Retuned | None) -> Floats:
        self._folds = self._folds or [
            (Design(self.rows[trains], self.design.loss, self.design.unit_weight), tests)
            for trains, tests in tuning_folds(self.splitter, self.count)
        ]
        scores = np.full((len(self.rows), *problem.null.shape[1:]), np.nan)
        for place, (design, tests) in enumerate(self._folds):
            guess = self._answers.get(place, problem.guess if self.latest is None else self.latest)
            own = retuned(design) if retuned else problem.but(design=design, guess=guess)
            if (alpha := solve_roughly(own)) is None:
                return np.full_like(scores, np.nan)
            self._answers[place] = self.latest = alpha
            scores[tests] = self.rows.scores(alpha)[tests]
        return scores


def tuning_folds(splitter: Splitter, count: int | None = None) -> list[tuple[Mask, Mask]]:
    """For each fold, the sample's rows that train and those that test."""
    folds = splitter.folds(count or (5 if len(splitter.sample) < MANY_ROWS else FEWEST_FOLDS))
    return [(fold.trains(splitter.sample), fold.tests(splitter.sample)) for fold in folds]


def leave_one_out_residuals(problem: Problem, retries: int = 2) -> Floats:
    """rᵢ / (1 − hᵢ) for least squares, with hᵢ the row's leverage. NaN where that is 1."""
    rows, whitening = problem.design.whole, problem.whitening
    with blas_for(problem.design.size):
        spare = 1 - rows.w * rows.phi.variances(whitening.matrix)
    if retries and problem.ridge.any() and (typical := np.median(spare)) < NEARLY_INTERPOLATING:
        # The ratio has a limit as the penalty vanishes, so a slightly stronger one stands in.
        growth = 100 * NEARLY_INTERPOLATING / max(typical, 1e-12)
        return leave_one_out_residuals(problem.but(diagonal=problem.diagonal * growth), retries - 1)
    return rows.residuals(whitening.least_squares) / np.where(spare > 1e-10, spare, np.nan)


def _nearly_left_out(problem: Problem) -> Floats:
    """Each row's score after one Newton step away from the fit, on the other rows."""
    rows, loss = problem.design.whole, cast(Smooth, problem.loss)
    if (alpha := solve_roughly(problem)) is None:
        return np.full(len(rows), np.nan)
    z = rows.scores(alpha)
    slope, curvature = loss.derivatives(z, rows.y, 0.0)
    with blas_for(problem.design.size):
        root = root_of_inverse(rows.phi.gram(rows.w * curvature), 2 * problem.ridge)
        variances = rows.w * rows.phi.variances(root)
    spare = np.maximum(1 - curvature * variances, NEARLY_INTERPOLATING)
    return np.asarray(z + slope * variances / spare)
