"""L2, from one pass for the Gram matrix."""

from functools import partial

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import SAMPLE_ROWS
from modelspec.objective.losses import Loss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.active_set import lasso, lower_bound
from modelspec.solvers.design import Block
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import Answer, Solver

WELL_CONDITIONED = 1e8  # the normal equations then keep half of the digits
EXCELLENT = 1e5  # they keep more digits than many rows of noisy data determine
CANCELLED = 1e-7  # of Σy²: the moments give a smaller sum of squares too few digits for the gap
PROVEN = 1e-9  # the gap within which the active set's answer stands
REFINEMENTS = 3  # each gains several digits


class LeastSquares(Solver, kind="least_squares"):
    """L2: the normal equations where they are safe, else QR, and then refinement."""

    preference = 10

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return super().objection(loss, penalty) if loss.is_squared else "it solves L2 alone"

    def minimise(self, problem: Problem) -> Answer:
        if problem.penalty.is_sparse and problem.diagonal.any() and not len(problem.inequalities):
            start = problem.null if problem.guess is None else problem.guess
            start = start * (np.count_nonzero(start) < min(len(start), problem.design.count))
            alpha = lasso(problem.design.moments, problem.diagonal, start)
            answer = Answer(alpha, lower_bound(problem.design.moments, problem.diagonal, alpha))
            objective = problem.objectives(answer.alpha)[0]
            if abs(objective - answer.bound) <= PROVEN * objective:
                return answer
        if problem.has_kinks:
            return _with_kinks(problem)
        whitening, moments = problem.whitening, problem.design.moments
        alpha = whitening.least_squares
        error = moments.squared_error(alpha)
        is_accurate = whitening.condition < WELL_CONDITIONED and error > CANCELLED * moments.square
        is_large = problem.design.count > SAMPLE_ROWS and whitening.condition < EXCELLENT
        if is_accurate and (problem.ridge.any() or is_large):
            return _newton_step(problem, alpha, error, moments.cross - moments.gram @ alpha)
        # True residuals win back the digits that the Gram matrix lost.
        for _ in range(1 if whitening.condition < WELL_CONDITIONED / 10 else REFINEMENTS):
            answer = _newton_step(problem, alpha, *problem.design.reduce(partial(_misfit, alpha)))
            alpha = answer.alpha
        return answer


def _misfit(alpha: Floats, block: Block) -> tuple[float, Floats]:
    r = block.residuals(alpha)
    weighted = block.w * r
    return float(weighted @ r), weighted @ block.phi


def _newton_step(problem: Problem, alpha: Floats, error: float, pull: Floats) -> Answer:
    """A parabola's minimum lies |Wᵀg|² below its value at a point where the gradient is −2g."""
    step = (pull - problem.ridge * alpha) @ (root := problem.whitening.matrix)
    return Answer(alpha + root @ step, float(error + problem.ridge @ alpha**2 - step @ step))


def _with_kinks(problem: Problem) -> Answer:
    origin, directions = problem.whitening.least_squares, problem.directions
    moments, gram = problem.design.moments, np.asarray(problem.design.moments.gram)
    programme = problem.around(origin).plus_parabola(
        2 * directions.T @ gram @ directions,
        2 * (gram @ origin - moments.cross) @ directions,
        moments.squared_error(origin),
    )
    step, bound = programme.minimise(0.01 * moments.square, margin=0.1)
    return Answer(problem.moved(origin, step), bound)
