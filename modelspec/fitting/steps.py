"""The parameters of laws, by the method of Levenberg and Marquardt, under any loss.

Each step solves the convex problem in which the laws are replaced by their tangents, beside all the
other terms. Where the true objective does not follow, a penalty on the step damps it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.core.errors import ConfigError
from modelspec.core.notes import Doubt, Note
from modelspec.fitting.solved import Solved
from modelspec.solvers import Problem, Solution, Solver
from modelspec.solvers.design import ExpandedDesign
from modelspec.solvers.solver import gap_of
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.law import Tangent
from modelspec.tuning.state import Tuning

MAX_STEPS, MAX_ROUNDS = 100, 8
# Shares of the objective that a step may still promise. Least squares is solved to rounding, and
# the other losses to about the second.
SETTLED_SQUARES, SETTLED = 1e-13, 1e-9
ROUNDING = 1e-14  # of the target's scale: what an exact fit's residuals come to
RETUNED = 1e-6  # of the objective: a round that gains less would leave the tuning as it is
STIFFER, SOFTER = 4.0, 5.0  # the damping's factors after a failed step and after a good one
NEARLY_BEST = 0.01  # a gap that no user would mind
RIGID = 1e8  # times a column's squares: a damping that leaves no step


@np.errstate(all="ignore")  # a step may leave the law's domain, and is then not taken
def descend(
    problem: Problem, solver: Solver, tune: Callable[[Problem], Tuning], is_tuned: bool
) -> tuple[Expansion, Solved, list[Note]]:
    """The terms with their laws at the optimum, and the last problem: its step is taken already.

    If it `is_tuned`, strengths or a loss's own settings alternate with the parameters.
    """
    point = _Point(problem, problem.inequalities, problem.null)
    if not np.isfinite(problem.objectives(problem.null)[0]):
        raise ConfigError(
            "basis.expression: the best parameters that were found leave the law undefined, or "
            "outside the loss's domain, for some rows. Give basis.bounds, or basis.start."
        )
    for count in range(MAX_ROUNDS if is_tuned else 1):
        point = point.ready() if count else point
        tuning = tune(point.bounded(problem.but(design=point.design)))
        start = replace(point, problem=tuning.problem).with_other_terms(solver)
        last, solution, point, is_settled = _steps(start, solver)
        if point.objective >= (1 - RETUNED) * start.objective:
            break
    notes = [note for law, _ in point.laws for note in law.doubts(point.unit)]
    if (gap := point.proven_gap()) is not None:
        solution = replace(solution, gap=gap)
        if gap > NEARLY_BEST:
            notes.append(
                Doubt(f"Other coefficients may lower the largest error, by {gap:.0%} at most.")
            )
    elif not is_settled:
        notes.append(Doubt(
            f"The parameters were still moving after {MAX_STEPS} steps: the best fit may lie where "
            "one is infinite. Give basis.bounds, or use a simpler law."
        ))  # fmt: skip
    solved = Solved(
        point.design.posed, replace(tuning, problem=last), solution, np.zeros((len(last.null), 0))
    )
    return point.design.expansion, solved, notes


@dataclass(frozen=True)
class _Point:
    """The problem at some parameters. `alpha` has the other terms' coefficients, and no step."""

    problem: Problem
    shapes: Floats
    alpha: Floats
    objective: float = np.inf

    @property
    def design(self) -> ExpandedDesign:
        return cast(ExpandedDesign, self.problem.design)

    @property
    def unit(self) -> float:
        """Of the solver's scores."""
        return float(self.design.posed.back[0, 0])

    @property
    def laws(self) -> list[tuple[Tangent, slice]]:
        layout = self.design.expansion.layout
        return [(cast(Tangent, term), span) for term, span in layout if term.has_parameters]

    @property
    def is_step(self) -> Mask:
        return self.design.expansion.is_parameter

    def bounded(self, problem: Problem) -> Problem:
        """A parameter that lies on a bound may only step inward."""
        rules = [self.shapes]
        for law, span in self.laws:
            for side, is_on in zip((1, -1), law.on_bounds(self.unit), strict=True):
                if is_on.any():
                    rules.append(side * np.eye(self.design.size)[span][is_on])
        return problem.but(inequalities=np.vstack(rules))

    def proven_gap(self) -> float | None:
        """Under L∞, for a lone law that can bound the best largest error."""
        (law, _), rows, loss = self.laws[0], self.design.examples.sample, self.problem.loss
        if not loss.is_worst_case or len(self.design.expansion.terms) > 1:
            return None
        if (
            bound := law.least_largest_error(rows.x, rows.w * (rows.y - law.offset(rows.x)))
        ) is None:
            return None
        return gap_of(self.objective * self.unit, bound, loss.total(0 * rows.y, rows.y, rows.w))

    def damped(self, damping: float) -> Problem:
        problem = self.problem
        return problem.but(diagonal=problem.diagonal + damping * self.is_step, guess=None)

    def with_other_terms(self, solver: Solver) -> "_Point":
        alpha: Floats = np.zeros(self.design.size)
        if not self.is_step.all():
            rigid = self.damped(RIGID * self.design.moments.gram.diagonal().max())
            alpha = solver.attempt(rigid).alpha * ~self.is_step
        return replace(self, alpha=alpha, objective=self.problem.objectives(alpha)[0])

    def toward(self, goal: Floats) -> "_Point":
        """As far as the first bound in the way."""
        share = 1.0
        for law, span in self.laws:
            step, (on_lower, on_upper) = goal[span] * self.unit, law.on_bounds(self.unit)
            limits = np.where(step < 0, *law.room()) / step
            is_free = (step != 0) & ~np.where(step < 0, on_lower, on_upper)
            share = min(share, limits[is_free].min(initial=1))
        alpha = self.alpha + share * (goal - self.alpha)
        design = self._with([law.moved(alpha[span] * self.unit) for law, span in self.laws], False)
        problem, alpha = self.problem.but(design=design, guess=None), alpha * ~self.is_step
        return _Point(problem, self.shapes, alpha, problem.objectives(alpha)[0])

    def ready(self) -> "_Point":
        """For the next step, which reads Φ many times."""
        x = filled_in(self.design.examples.sample.x, self.design.expansion.fill)
        design = self._with([law.scaled_on(x) for law, _ in self.laws], True)
        return replace(self, problem=self.bounded(self.problem.but(design=design)))

    def _with(self, laws: list[Tangent], may_keep: bool) -> ExpandedDesign:
        design, changed = self.design, iter(laws)
        terms = [next(changed) if t.has_parameters else t for t in design.expansion.terms]
        expansion = design.expansion.but(terms=terms)
        return ExpandedDesign(design.examples, expansion, design.posed, may_keep)


def _steps(point: _Point, solver: Solver) -> tuple[Problem, Solution, _Point, bool]:
    """The last problem and its solution, the point that they lead to, and whether it is settled."""
    loss, damping = point.problem.loss, 0.0
    share = SETTLED_SQUARES if loss.is_squared and not len(point.problem.kinks) else SETTLED
    rounding = point.design.examples.extent.weight * ROUNDING**loss.degree
    for count in range(MAX_STEPS):
        problem = point.damped(damping) if damping else point.problem
        solution = solver.attempt(problem)
        step = solution.alpha * point.is_step
        size = problem.penalty.value(step, 1.0 * point.is_step)
        promised = point.objective - (solution.objective - damping * size)
        trial, negligible = point.toward(solution.alpha), share * point.objective + rounding
        gain = point.objective - trial.objective
        if (is_settled := not promised > negligible) or count == MAX_STEPS - 1:
            break
        if gain >= 0:
            point, damping = trial.ready(), damping / SOFTER if gain > promised / 2 else damping
        if not gain > promised / 10:
            damping = max(STIFFER * damping, promised / (size or np.inf))
    if is_settled and gain >= -negligible:
        return point.problem, replace(solution, objective=trial.objective), trial, True
    stayed = replace(solution, alpha=point.alpha, objective=point.objective)
    return point.problem, stayed, point, is_settled
