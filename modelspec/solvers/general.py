"""Every problem in cvxpy: the definition against which the faster solvers are tested."""

import warnings
from typing import Any

import numpy as np

from modelspec.core.errors import SolverError
from modelspec.core.limits import require_memory
from modelspec.objective.losses import Loss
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

    rows, origin, rules = problem.design.whole, problem.start, problem.inequalities
    w, unit = rows.w / rows.w.mean(), float(rows.w.mean())
    paid = None if (rules @ origin < 0).any() else problem.paid(origin) / unit
    loss, scores, y, zoom = problem.loss.magnified(rows.scores(origin), rows.y, w, paid)
    unit *= zoom**loss.degree
    directions = np.asarray(problem.whitening.matrix) * np.sqrt(loss.squared_weights(rows.w).sum())
    step = cp.Variable((directions.shape[1], *origin.shape[1:]))
    alpha = origin + zoom * directions @ step
    objective = loss.formulate(scores + rows.phi @ directions @ step, y, w)
    if problem.diagonal.any():
        objective += problem.penalty.expression(alpha, problem.diagonal / unit)
    constraints = [rules / zoom @ alpha >= 0] if len(rules) else []
    return cp.Problem(cp.Minimize(objective), constraints), alpha, unit
