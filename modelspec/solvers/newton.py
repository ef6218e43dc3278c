"""Smooth losses: Lp, Huber and logistic."""

from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import cholesky_solve, exact_cholesky, solve_shifted
from modelspec.objective.losses import Loss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.classes import shared_derivatives, shares_structure
from modelspec.solvers.design import Block
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import GAP_FLOOR, Answer, Solver

MAX_ITERATIONS = 200
PRECISION = 1e-10  # the relative gap: a sum of many rows has few more digits
SAMPLE_PRECISION = 1e-4  # a sample's optimum is further than this from that of all the rows
PROVABLE = 1e-5  # a step that gains more than this share is not worth a pass for the bound
NEAR = 1e-2  # how far the scores of a sample's optimum may still move
PLAIN = 1e-6  # of a column's curvature, which the columns before it must leave unexplained
FINEST = 1e-14  # the resolution of scores of order 1


class Newton(Solver, kind="newton"):
    """Smooth losses: Newton's method, which starts on a sample when the rows are many."""

    preference = 20

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return super().objection(loss, penalty) if loss.is_smooth else "it needs a smooth loss"

    def minimise(self, problem: Problem) -> Answer:
        alpha, design, resolution = problem.start, problem.design, 1.0
        is_rough = problem.precision > PROVABLE and not problem.loss.is_residual
        if problem.guess is not None:
            resolution = NEAR if design.sample is not design else resolution
        elif design.sample is not design:
            share = design.sample.count / design.count
            smaller = problem.but(design=design.sample, diagonal=problem.diagonal * share)
            alpha, resolution = _descend(smaller, alpha, resolution, SAMPLE_PRECISION).alpha, NEAR
        return _descend(problem, alpha, resolution, problem.precision if is_rough else PRECISION)


def _descend(problem: Problem, alpha: Floats, resolution: float, precision: float) -> Answer:
    design, loss = problem.design, problem.loss
    objective, constant = problem.objectives(alpha, problem.null)
    if (problem.inequalities @ alpha < -1e-9).any():
        objective = np.inf
    elif objective > constant:  # as from a sample that lacks a rare class
        alpha, objective, resolution = problem.null, constant, 1.0
    bound, was_proven = 0.0, False
    for _ in range(MAX_ITERATIONS):
        scale = min(max(objective, 1e-3 * GAP_FLOOR * constant), constant)
        goal, gain = _step(problem, alpha, resolution, scale)
        if not np.isfinite(goal).all():
            break
        if gain < max(PROVABLE, 10 * precision) * scale:
            tangents = design.reduce(partial(_tangents, loss, alpha, goal, resolution))
            bound = max(bound, tangents + problem.paid(goal))
        moved, lowered = _line_search(problem, alpha, goal, objective, gain)
        travel = _length(problem, goal - alpha)
        # A proven objective fixes only half of the coefficients' digits, so on few rows, where
        # it is cheap, one more step follows.
        is_sharp = was_proven or gain < 10 * precision * scale or design.sample is not design
        was_proven = lowered - bound <= precision * scale
        if (was_proven and is_sharp) or (moved is alpha and resolution == FINEST):
            return Answer(moved, bound)
        # Along a flat direction the scores may move on for ever, and gain nothing by it.
        is_stalled = moved is alpha or (gain < PRECISION * scale and not was_proven)
        resolution = max(
            FINEST, resolution / 100 if is_stalled else min(2 * resolution, travel / 3)
        )
        alpha, objective = moved, lowered
    return Answer(alpha, bound)


def _step(problem: Problem, alpha: Floats, resolution: float, scale: float) -> tuple[Floats, float]:
    """The optimum of the parabola at α, and what it gains: ∞ if that optimum is not proven."""
    is_shared = shares_structure(problem)
    gradient, hessian = (
        shared_derivatives(problem, alpha, scale)
        if is_shared
        else derivatives(problem, alpha, resolution)
    )
    shift = 2 * problem.ridge.repeat(problem.width)
    downhill = -gradient.ravel() - shift * alpha.ravel()
    if not problem.has_kinks and (step := _plain_step(hessian, shift, downhill)) is not None:
        return alpha + step.reshape(alpha.shape), float(downhill @ step) / 2
    programme = problem.around(alpha).plus_parabola(
        problem.whitened(hessian), gradient @ problem.directions, scale
    )
    step, predicted = programme.minimise(0.1 * scale, margin=0.1)
    return problem.moved(alpha, step), scale + problem.paid(alpha) - predicted


def _plain_step(hessian: Any, shift: Floats, downhill: Floats) -> Floats | None:
    """None if the Hessian is so nearly singular that the step needs whitened coordinates."""
    if not isinstance(hessian, np.ndarray):
        return solve_shifted(hessian, shift, downhill)
    lower = exact_cholesky(hessian, shift)
    if lower is None or (lower.diagonal() ** 2 < PLAIN * (hessian.diagonal() + shift)).any():
        return None
    return cholesky_solve(lower, downhill)


def _length(problem: Problem, step: Floats) -> float:
    """About how far it moves the scores."""
    design = problem.design
    gram, share = design.sample.moments.gram, design.sample.count / design.count
    squares = np.vdot(step, gram @ step) + share * np.sum(problem.ridge @ step**2)
    return float(np.sqrt(max(squares, 0) / (gram.diagonal().max() or 1)))


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is not taken
def _line_search(
    problem: Problem, alpha: Floats, goal: Floats, objective: float, gain: float
) -> tuple[Floats, float]:
    """The first length that yields half of what the parabola promised, or else the best."""
    # Next to the optimum a step gains less than rounding, yet it still sharpens the answer.
    best, lowest = alpha, objective * (1 + 1e-14)
    for length in (1, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-5, 1e-8, 1e-11):
        trial = alpha + length * (goal - alpha)
        value = problem.objectives(trial)[0]
        if value < lowest:
            best, lowest = trial, value
        elif best is not alpha:
            break
        if value <= objective * (1 + 1e-14) - length * gain / 2:
            break
    return best, min(lowest, objective)


def derivatives(problem: Problem, alpha: Floats, resolution: float) -> tuple[Floats, Any]:
    """The loss's gradient and Hessian, for the flattened α."""
    return problem.design.reduce(partial(_derivatives, problem.loss, alpha, resolution))


def _derivatives(
    loss: Any, alpha: Floats, resolution: float, block: Block
) -> tuple[Floats, Floats]:
    return block.pulled_back(*loss.derivatives(block.scores(alpha), block.y, resolution))


def _tangents(loss: Any, alpha: Floats, goal: Floats, resolution: float, block: Block) -> float:
    """The lower bound. Newton's goal minimises the sum of the tangents whose slopes it predicts."""
    z, reached = block.scores(alpha), block.scores(goal)
    slope, curvature = loss.derivatives(z, block.y, resolution)
    change = curvature * (reached - z) if z.ndim == 1 else curvature.times(reached - z)
    return float(block.w @ loss.tangent(slope + change, reached, block.y))
