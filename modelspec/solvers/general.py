"""Every problem in cvxpy: the definition against which the faster solvers are tested."""

import warnings
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.errors import SolverError
from modelspec.limits import require_memory
from modelspec.objective.losses import Loss, ResidualLoss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import Answer, Solver

BYTES_A_CELL = 500.0  # measured: cvxpy and Clarabel hold many copies of Φ
ATTEMPTS = [
    {"tol_gap_abs": tolerance, "tol_gap_rel": tolerance, "tol_feas": tolerance, **care}
    for tolerance in (1e-12, 1e-10, 1e-8)
    for care in ({}, {"max_step_fraction": 0.8, "static_regularization_constant": 1e-7})
]
"""Clarabel's settings. Shorter and steadier steps suit curved cones and degenerate optima."""


class Cvxpy(Solver, kind="cvxpy"):
    """Any loss, penalty and constraint, through cvxpy and Clarabel."""

    preference = 100

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return None

    def minimise(self, problem: Problem) -> Answer:
        import cvxpy as cp

        design = problem.design
        require_memory(
            BYTES_A_CELL * design.count * design.size * problem.width,
            f"solver=cvxpy on {design.count:,} rows of {design.size:,} terms",
            "Use solver=auto, or fewer rows.",
        )
        convex, alpha, unit = formulate(problem)
        for options in ATTEMPTS:
            data, chain, inverse = convex.get_problem_data(cp.CLARABEL, solver_opts=options)
            raw = chain.solve_via_data(convex, data, solver_opts=options)
            if str(raw.status) == "Solved":
                with warnings.catch_warnings(action="ignore"):
                    convex.unpack_results(raw, chain, inverse)
                dual = convex.solution.opt_val - (raw.obj_val - raw.obj_val_dual)
                return Answer(np.asarray(alpha.value), dual * unit)
        raise SolverError(f"solver=cvxpy did not converge: Clarabel ended with {raw.status}.")


def formulate(problem: Problem) -> tuple[Any, Any, float]:
    """The cvxpy problem, α as an expression, and the unit of its objective.

    The variable is a whitened step from a first fit, so that all numbers are of order 1.
    """
    import cvxpy as cp

    rows, loss, origin = problem.design.whole, problem.loss, problem.zeros
    y, w, zoom, unit = rows.y, rows.w / rows.w.mean(), 1.0, float(rows.w.mean())
    if isinstance(loss, ResidualLoss):
        origin = problem.start
        y = y - rows.phi @ origin
        zoom = _zoom(problem, loss, origin, y, w)
        y, unit, loss = y / zoom, unit * zoom**loss.degree, loss.rescaled(zoom)
    directions = problem.whitening.matrix * np.sqrt(loss.squared_weights(rows.w).sum())
    step = cp.Variable((directions.shape[1], *origin.shape[1:]))
    alpha = origin + zoom * directions @ step
    objective = loss.formulate(rows.phi @ directions @ step, y, w)
    if problem.weights.any():
        objective += problem.penalty.expression(alpha, problem.weights / unit)
    rules = [problem.inequalities / zoom @ alpha >= 0] if len(problem.inequalities) else []
    return cp.Problem(cp.Minimize(objective), rules), alpha, unit


def _zoom(problem: Problem, loss: ResidualLoss, origin: Floats, r: Floats, w: Floats) -> float:
    """The size of residual at which the objective is as large as it is at the first fit."""
    if (problem.inequalities @ origin < 0).any():
        return 1.0
    penalty = problem.penalty.value(origin, problem.weights) / problem.design.whole.w.mean()
    zeros = np.zeros_like(r)
    share = (loss.total(zeros, r, w) + penalty) / loss.total(zeros, zeros + 1, w)
    return float(share ** (1 / loss.degree)) or 1.0
