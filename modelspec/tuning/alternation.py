"""Under a loss other than L2, fitting alternates with tuning on its working model."""

from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.progress import progress
from modelspec.solvers.classes import shared_derivatives, shares_structure
from modelspec.solvers.design import Block, Moments
from modelspec.solvers.programme import PRECISION
from modelspec.solvers.solver import solve_roughly
from modelspec.tuning.outliers import robust_weights
from modelspec.tuning.reml import Smoothing
from modelspec.tuning.state import Tuning

MAX_ROUNDS = 12
FEW_ROWS = 500  # on which a precise fit costs next to nothing
SETTLED_FREEDOM = 0.03  # a round's relative change: strengths are less certain than that
SETTLED_OBJECTIVE = 0.003  # likewise, where only a robust loss's threshold adapts
SETTLED_LIKELIHOOD = 1e-8  # a likelihood's shape is an estimate that users read


def first_guess(tuning: Tuning) -> Tuning:
    """Least squares with outliers weighted down, carried over to the loss's own scale."""
    problem, rows = tuning.problem, tuning.problem.design.whole
    y = problem.loss.linearised(rows.y, rows.w)[:, 0] - (0 if rows.offset is None else rows.offset)

    def smoothed(weights: Floats) -> Smoothing:
        smoother = tuning.smoother(Moments.of(rows.phi, y, weights))
        return smoother.tune(tuning.given * np.nan, tuning.guesses)

    weights = robust_weights(problem.loss, y, rows.w, lambda w: y - rows.phi @ smoothed(w).alpha, 2)
    smoothing = smoothed(weights)
    z = rows.phi @ smoothing.alpha
    loss = problem.loss.adapted(z, rows, 0.0) if problem.loss.is_residual else problem.loss
    sizes = np.maximum(np.abs(y - z) * np.sqrt(weights / loss.squared_weights(rows.w)), 1e-10)
    total, squares = loss.typical_total(sizes, rows.w), loss.squared_weights(rows.w) @ sizes**2
    strengths = smoothing.strengths * total / squares
    if not problem.penalty.is_quadratic:  # about the noise in the loss's gradient
        observations = problem.design.observations * tuning.originals
        strengths = np.full(len(strengths), total / np.sqrt(squares / weights.sum() * observations))
    guess = smoothing.alpha if loss.is_residual else None
    return tuning.on(guess=guess).at(strengths, freedom=smoothing.freedom)


def alternate(tuning: Tuning, retunes: bool) -> Tuning:
    """Fit, then adapt the loss and perhaps the strengths to that fit, until they settle."""
    declared, rows = tuning.problem.loss, tuning.problem.design.sample.whole
    earlier = before = np.inf

    def adapted(tuning: Tuning, alpha: Floats) -> Tuning:
        loss = declared.adapted(rows.scores(alpha), rows, tuning.total_freedom)
        return tuning.on(loss=loss, guess=alpha)

    settled = SETTLED_OBJECTIVE if declared.is_residual else SETTLED_LIKELIHOOD
    tuning = adapted(tuning, tuning.problem.start) if declared.is_residual else tuning
    # Rows that a fit passes through must be told from the others, and a shape is read by users.
    is_precise = declared.is_residual or declared.adapts or tuning.is_precise
    is_precise = is_precise or tuning.problem.design.count < FEW_ROWS
    solve = partial(solve_roughly, precision=PRECISION) if is_precise else solve_roughly
    for _ in progress(range(MAX_ROUNDS), "Tuning the penalty"):
        if (alpha := solve(tuning.problem)) is None:
            break
        last = adapted(tuning, alpha)
        tuning = _retuned(last, alpha) if retunes else last
        now = tuning.total_freedom + 1 if retunes else tuning.problem.objectives(alpha)[0]
        if abs(now - before) <= (SETTLED_FREEDOM if retunes else settled) * now:
            break
        if retunes and abs(now - earlier) <= SETTLED_FREEDOM * now:  # it goes to and fro
            return min(last, tuning, key=lambda one: one.total_freedom)
        earlier, before = before, now
    return tuning


def _retuned(tuning: Tuning, alpha: Floats) -> Tuning:
    """By REML on the loss's working model at α."""
    design, loss, flat = tuning.problem.design, tuning.problem.loss, alpha.ravel()
    if shares_structure(tuning.problem):
        flat, (gradient, curved) = alpha, shared_derivatives(tuning.problem, alpha)
        hessian, squares = curved.shared, design.totals(loss, alpha)[0] + design.count
    elif not loss.is_residual:
        gradient, hessian, squares = design.reduce(partial(_working_model, loss, alpha))
    elif working := loss.working_model((rows := design.whole).phi @ alpha, rows):
        gradient, squares = (rows.w * working.slope) @ rows.phi, working.squares
        hessian = working.curvature * design.moments.gram
    else:
        return tuning
    square = squares + np.vdot(flat, hessian @ flat / 2 - gradient)
    moments = Moments(hessian / 2, (hessian @ flat - gradient) / 2, float(square))
    # Each round starts afresh, so that a term which vanished once can come back.
    smoother = tuning.smoother(moments, loss.dispersion)
    best = smoother.tune(tuning.given, tuning.guesses * np.nan)
    if smoother.at(tuning.strengths).criterion < best.criterion - 1:  # that found a worse valley
        best = smoother.tune(tuning.given, tuning.strengths)
    return tuning.at(best.strengths, freedom=best.freedom.reshape(len(alpha), -1).mean(axis=1))


def _working_model(loss: Any, alpha: Floats, block: Block) -> tuple[Floats, Floats, float]:
    working = loss.working_model(block.scores(alpha), block)
    return *block.pulled_back(working.slope, working.curvature), working.squares
