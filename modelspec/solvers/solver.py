"""What a solver is, and how its answer is checked."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from modelspec.arrays import Floats
from modelspec.errors import ConfigError, SolverError
from modelspec.objective.losses import L2, Loss, ResidualLoss
from modelspec.objective.penalties import Lasso, Penalty, Quadratic
from modelspec.registry import GROUPS, Component
from modelspec.solvers.problem import Problem

LARGEST_GAP = 1e-6
ROUGH_GAP = 1e-3
GAP_FLOOR = 1e-6  # of the constant model's objective
LASSO_ZERO = 1e-8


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
        if not isinstance(penalty, Quadratic | Lasso):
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
        self.check(problem.loss, problem.penalty)
        exact = self._exact_fit(problem)
        solution = exact or self._checked(problem, self.minimise(problem))
        if not solution.gap <= largest_gap:
            raise SolverError(
                f"solver={self.kind} did not converge: its gap is {solution.gap:.2g}. "
                "Try another solver, fewer terms, or a stronger penalty."
            )
        return solution

    def _exact_fit(self, problem: Problem) -> Solution | None:
        """No loss is below zero, so a fit with no residual is optimal, and needs no search."""
        moments, whitening = problem.design.moments, problem.whitening
        if whitening.rank == 0:
            return self._checked(problem, Answer(problem.zeros, np.inf))
        if not isinstance(problem.loss, ResidualLoss):
            return None
        if moments.square > 0 and (
            isinstance(problem.loss, L2)
            or moments.squared_error(whitening.least_squares) > 1e-13 * moments.square
        ):
            return None
        solution = self._checked(problem, Answer(whitening.least_squares, 0.0))
        return solution if solution.gap <= LARGEST_GAP / 100 else None

    def _checked(self, problem: Problem, answer: Answer) -> Solution:
        alpha, rules = answer.alpha, problem.inequalities
        if not np.isfinite(alpha).all():
            return Solution(alpha, np.inf, np.inf, self.kind)
        if len(rules) and (shortfall := np.maximum(-rules @ alpha, 0)).any():
            alpha = alpha + np.linalg.lstsq(rules, 2 * shortfall)[0]
        if isinstance(problem.penalty, Lasso):
            is_zero = (np.abs(alpha.T) < LASSO_ZERO) & (problem.weights > 0)
            alpha = np.where(is_zero.T, 0, alpha)
        objective, constant = problem.objectives(alpha, problem.zeros)
        excess = max(objective - max(answer.bound, 0), 0)
        gap = excess and excess / max(objective, GAP_FLOOR * constant)
        return Solution(alpha, objective, gap, self.kind)


class Automatic(Solver, kind="auto"):
    """The most preferred solver that has no objection, and the next if that one fails."""

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return None

    def minimise(self, problem: Problem) -> Answer:
        solution = self.solve(problem)
        return Answer(solution.alpha, solution.objective * (1 - solution.gap))

    def solve(self, problem: Problem, largest_gap: float = LARGEST_GAP) -> Solution:
        failures = []
        for solver in willing(problem):
            try:
                return solver.solve(problem, largest_gap)
            except (SolverError, ConfigError) as failure:  # the latter, when it is too large
                failures.append(str(failure))
        raise SolverError("\n".join(failures))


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
