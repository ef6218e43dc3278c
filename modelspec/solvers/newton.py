"""Smooth losses: Lp, Huber and logistic."""

from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.objective.losses import Loss, Smooth
from modelspec.objective.penalties import Penalty
from modelspec.solvers.design import Block, Design, gram
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import GAP_FLOOR, Answer, Solver

MAX_ITERATIONS = 200
PRECISION = 1e-10
FINEST_BLUR = 1e-14


class Newton(Solver, kind="newton"):
    """Smooth losses: Newton's method, which starts on a sample when the rows are many."""

    preference = 20

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        is_smooth = isinstance(loss, Smooth)
        return super().objection(loss, penalty) if is_smooth else "it needs a smooth loss"

    def minimise(self, problem: Problem) -> Answer:
        alpha, design, blur = problem.start, problem.design, 1.0
        if design.sample is not design:
            share = design.sample.count / design.count
            smaller = problem.but(design=design.sample, weights=problem.weights * share)
            alpha, blur = _descend(smaller, alpha, blur, 1e-4).alpha, 1e-2
        return _descend(problem, alpha, blur, PRECISION)


def _descend(problem: Problem, alpha: Floats, blur: float, precision: float) -> Answer:
    design, loss, directions = problem.design, problem.loss, problem.directions
    objective, constant = problem.objectives(alpha, problem.zeros)
    if (problem.inequalities @ alpha < -1e-9).any():
        objective = np.inf
    bound, total_weight = 0.0, design.moments.gram.diagonal().max()
    was_proven = False
    for _ in range(MAX_ITERATIONS):
        gradient, hessian = curvature(design, loss, alpha, blur)
        scale = min(max(objective, 1e-3 * GAP_FLOOR * constant), constant)
        programme = problem.around(alpha).plus_parabola(
            directions.T @ hessian @ directions, gradient @ directions, scale
        )
        step, predicted = programme.minimise(stake=0.1 * scale, reach=0.1)
        goal = problem.moved(alpha, step)
        if not np.isfinite(goal).all():
            break
        gain = scale + problem.penalty.value(alpha, problem.weights) - predicted
        if predicted > -np.inf and gain < 1e-5 * scale:
            tangents = design.reduce(partial(_tangents, loss, alpha, goal, blur))
            bound = max(bound, tangents + problem.penalty.value(goal, problem.weights))
        moved, lowered = _line_search(problem, alpha, goal, objective, gain)
        travel = np.sqrt(step @ step / total_weight)
        # A proven objective leaves the coefficients half the digits. On few rows more are cheap.
        is_sharp = was_proven or gain < 10 * precision * scale or design.sample is not design
        was_proven = lowered - bound <= precision * scale
        if (was_proven and is_sharp) or (moved is alpha and blur == FINEST_BLUR):
            return Answer(moved, bound)
        blur = max(FINEST_BLUR, blur / 100 if moved is alpha else min(blur, travel / 3))
        alpha, objective = moved, lowered
    return Answer(alpha, bound)


def _line_search(
    problem: Problem, alpha: Floats, goal: Floats, objective: float, gain: float
) -> tuple[Floats, float]:
    """The first length that yields half of what the parabola promised, or else the best."""
    # Next to the optimum a step gains less than rounding, yet it still sharpens the answer.
    best, lowest = alpha, objective * (1 + 1e-14)
    for length in (1, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-5, 1e-8):
        trial = alpha + length * (goal - alpha)
        value = problem.objectives(trial)[0]
        if value < lowest:
            best, lowest = trial, value
        elif best is not alpha:
            break
        if value <= objective * (1 + 1e-14) - length * gain / 2:
            break
    return best, min(lowest, objective)


def curvature(design: Design, loss: Loss, alpha: Floats, blur: float) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of a smooth loss, for the flattened α."""
    return design.reduce(partial(_curvature, loss, alpha, blur))


def _curvature(loss: Any, alpha: Floats, blur: float, block: Block) -> tuple[Floats, Floats]:
    phi, w = block.phi, block.w
    slope, bend = loss.derivatives(phi @ alpha, block.y, blur)
    gradient = ((slope.T * w) @ phi).T.ravel()
    if alpha.ndim == 1:
        return gradient, gram(phi, w * bend)
    hessian = np.empty((*alpha.shape, *alpha.shape))
    for j, k in combinations_with_replacement(range(alpha.shape[1]), 2):
        hessian[:, j, :, k] = hessian[:, k, :, j] = (phi.T * (w * bend[:, j, k])) @ phi
    return gradient, hessian.reshape(alpha.size, alpha.size)


def _tangents(loss: Any, alpha: Floats, goal: Floats, blur: float, block: Block) -> float:
    """The lower bound. Newton's goal minimises the sum of the tangents whose slopes it predicts."""
    z, reached = block.phi @ alpha, block.phi @ goal
    slope, bend = loss.derivatives(z, block.y, blur)
    change = bend * (reached - z) if z.ndim == 1 else np.einsum("njk,nk->nj", bend, reached - z)
    return float(block.w @ loss.tangent(slope + change, reached, block.y))
