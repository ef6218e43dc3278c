"""What a solver is, and how its answer is checked."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, SolverError
from modelspec.core.registry import GROUPS, Component
from modelspec.objective.losses import Loss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.problem import Problem

LARGEST_GAP = 1e-6  # far below any difference that data can show
ROUGH_GAP = 1e-3  # enough to compare two fits
GAP_FLOOR = 1e-6  # of the constant model's objective, so that an exact fit has a gap too
ATTEMPTS = 3  # measured from its own answer, a problem has smaller numbers and so more digits
EXACT = 1e-13  # of Σy²: the rounding in a sum of squares from the moments
ZERO = 1e-8  # an interior point method leaves a lasso's zeros below this
INFEASIBLE = 1e-6  # how far a constraint on the scaled target may be missed


@dataclass(frozen=True)
class Answer:
    """Coefficients, and a proven lower bound on the objective."""

    alpha: Floats
    bound: float


@dataclass(frozen=True)
class Solution:
    alpha: Floats
    objective: float
    gap: float
    solver: str


class Solver(Component, group="solver"):
    preference: ClassVar[int] = 50
    """`solver=auto` tries the lowest first."""

    @abstractmethod
    def minimise(self, problem: Problem) -> Answer: ...

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        """Why it cannot solve this, if it cannot."""
        if not (penalty.is_quadratic or penalty.is_sparse):
            return f"it does not take penalty={penalty.kind}"
        return None

    def check(self, loss: Loss, penalty: Penalty) -> None:
        if reason := self.objection(loss, penalty):
            raise ConfigError(
                f"solver={self.kind} cannot fit loss={loss.kind}: {reason}. "
                "Use solver=auto or solver=cvxpy."
            )

    def solve(self, problem: Problem, largest_gap: float = LARGEST_GAP) -> Solution:
        """An optimum within `largest_gap`, or a `SolverError`."""
        solution = self.attempt(problem, largest_gap)
        if not solution.gap <= max(largest_gap, min(_rounding(problem, solution), ROUGH_GAP)):
            raise SolverError(
                f"solver={self.kind} did not converge: its gap is {solution.gap:.2g}. "
                "Try another solver, fewer terms, or a stronger penalty."
            )
        return solution

    def attempt(self, problem: Problem, largest_gap: float = LARGEST_GAP) -> Solution:
        """The best that it finds, with whatever gap."""
        self.check(problem.loss, problem.penalty)
        solution = self._exact_fit(problem)
        for attempt in range(ATTEMPTS):
            if solution and solution.gap <= (largest_gap if attempt else LARGEST_GAP / 100):
                break
            is_usable = attempt and solution and np.isfinite(solution.objective)
            start = problem.but(guess=solution.alpha) if solution and is_usable else problem
            found = self._checked(problem, self.minimise(start))
            solution = solution if solution and solution.gap < found.gap else found
        assert solution
        return solution

    def _exact_fit(self, problem: Problem) -> Solution | None:
        """No loss is below zero, so a fit with no residual is optimal, and needs no search."""
        if problem.loss.is_squared and problem.penalty.is_sparse and problem.design.moments.square:
            return None  # its own search is quicker than the whitening
        if not problem.loss.is_residual and problem.design.sample.moments.gram.diagonal().any():
            return None
        moments, whitening = problem.design.moments, problem.whitening
        if whitening.rank == 0:
            return self._checked(problem, Answer(problem.null, *problem.objectives(problem.null)))
        misfit = moments.squared_error(whitening.least_squares)
        is_exact = misfit <= EXACT * moments.square and not problem.loss.is_squared
        if not (is_exact or moments.square == 0):
            return None
        return self._checked(problem, Answer(whitening.least_squares, 0.0))

    def _checked(self, problem: Problem, answer: Answer) -> Solution:
        """The optimum lies between the bound and the objective of any feasible α."""
        alpha, rules = answer.alpha, problem.inequalities
        if not np.isfinite(alpha).all():
            return Solution(alpha, np.inf, np.inf, self.kind)
        if len(rules) and (shortfall := np.maximum(-rules @ alpha, 0)).any():
            alpha = alpha + np.linalg.lstsq(rules, 2 * shortfall)[0]
        if problem.penalty.is_sparse:
            alpha = np.where(((np.abs(alpha.T) < ZERO) & (problem.diagonal > 0)).T, 0, alpha)
        tidied = self._judged(problem, alpha, answer.bound)
        if tidied.gap <= LARGEST_GAP or alpha is answer.alpha:
            return tidied
        # Heavy rows or large columns can make even so small a change count.
        return min(tidied, self._judged(problem, answer.alpha, answer.bound), key=lambda s: s.gap)

    def _judged(self, problem: Problem, alpha: Floats, bound: float) -> Solution:
        objective, constant = problem.objectives(alpha, problem.null)
        least = -INFEASIBLE * max(1, np.abs(alpha).max())
        is_feasible = (problem.inequalities @ alpha >= least).all()
        gap = gap_of(objective, bound, constant) if is_feasible else np.inf
        return Solution(alpha, objective, gap, self.kind)


class Automatic(Solver, kind="auto"):
    """The most preferred solver that has no objection, and the next if that one fails."""

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return None

    def minimise(self, problem: Problem) -> Answer:
        solution = self.solve(problem)
        return Answer(solution.alpha, solution.objective * (1 - solution.gap))

    def attempt(self, problem: Problem, largest_gap: float = LARGEST_GAP) -> Solution:
        return willing(problem)[0].attempt(problem, largest_gap)

    def solve(self, problem: Problem, largest_gap: float = LARGEST_GAP) -> Solution:
        failures = []
        for solver in willing(problem):
            try:
                return solver.solve(problem, largest_gap)
            except (SolverError, ConfigError) as failure:  # the latter, when it is too large
                failures.append(str(failure))
        raise SolverError("\n".join(failures))


def _rounding(problem: Problem, solution: Solution) -> float:
    """The gap that no solver can close, where huge coefficients cancel on heavy rows."""
    weight = problem.design.count * problem.design.unit_weight
    error = np.finfo(float).eps * np.abs(solution.alpha).max() * weight
    return float(error / solution.objective) if 0 < solution.objective < np.inf else 0.0


def gap_of(objective: float, bound: float, constant: float) -> float:
    """Relative, and from both sides: a bound above the objective is a wrong proof."""
    distance = abs(objective - max(bound, 0))
    return distance and distance / (max(objective, GAP_FLOOR * constant) or 1.0)


def willing(problem: Problem) -> list[Solver]:
    """The solvers that have no objection, the most preferred first."""
    kinds = [k for k in GROUPS["solver"].values() if issubclass(k, Solver) and k is not Automatic]
    solvers = (kind() for kind in sorted(kinds, key=lambda kind: kind.preference))
    return [solver for solver in solvers if not solver.objection(problem.loss, problem.penalty)]


def solve_roughly(problem: Problem, precision: float = ROUGH_GAP / 30) -> Floats | None:
    """For a fit that is only compared. It is not worth a slower solver if the first one fails."""
    try:
        return willing(problem)[0].solve(problem.but(precision=precision), ROUGH_GAP).alpha
    except SolverError:
        return None
