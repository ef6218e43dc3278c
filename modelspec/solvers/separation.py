"""Likelihoods with no finite optimum: separable classes, or a level whose counts are all zero."""

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.solvers.newton import derivatives
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import LARGEST_GAP, Solution, Solver

SUSPECT = 7.0  # a coefficient that runs away has passed this when the gap is closed
# A direction that holds even one event has a variance near 1. One that runs away has the inverse of
# the solver's precision, both outright and relative to what the inputs alone allow.
RUNAWAY = 1e3
INVOLVED = 1e-3  # of a direction's largest entry
PRIOR_DEVIATION = 5.0  # of the score, for a scaled column: odds of 150 are then unremarkable


def solve_finitely(solver: Solver, problem: Problem) -> tuple[Problem, Solution, Floats]:
    """The problem, with a weak ridge if any coefficients run away; its solution; and as columns
    the directions in which they did."""
    directions: Floats = np.zeros((len(problem.null), 0))
    if problem.loss.is_residual or not (problem.loss.is_smooth and problem.penalty.is_quadratic):
        return problem, solver.solve(problem), directions
    solution = solver.attempt(problem)
    is_free = (problem.diagonal == 0) & (np.arange(len(problem.null)) >= problem.null[0].any())
    is_open = is_free[1:].any() or is_free.all()  # an intercept cannot run away beside shrunk terms
    if is_open and np.nanmax(np.abs(solution.alpha[is_free])) > SUSPECT:
        directions = _runaway(problem, solution.alpha)
    if directions.size:
        is_involved = (np.abs(directions) > INVOLVED * np.abs(directions).max(axis=0)).any(axis=1)
        dispersion = (problem.loss.dispersion or 1.0) * problem.design.unit_weight
        ridge = dispersion / PRIOR_DEVIATION**2 * (is_involved & is_free)
        problem = problem.but(diagonal=problem.diagonal + ridge, guess=None)
    elif solution.gap <= LARGEST_GAP:
        return problem, solution, directions
    return problem, solver.solve(problem), directions


def _runaway(problem: Problem, alpha: Floats) -> Floats:
    hessian = derivatives(problem, alpha, 0.0)[1] + 2 * np.diag(problem.ridge.repeat(problem.width))
    curvatures, axes = np.linalg.eigh(problem.directions.T @ hessian @ problem.directions)
    directions: Floats = problem.directions @ axes
    limit = np.minimum(np.square(directions).max(axis=0) * problem.design.unit_weight, 1) / RUNAWAY
    return directions[:, curvatures < limit].reshape(len(problem.null), -1)
