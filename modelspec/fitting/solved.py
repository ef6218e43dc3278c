"""One of a loss's problems with its answer, and what follows from the two."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import squared_lengths
from modelspec.objective.losses import Subproblem
from modelspec.solvers import Problem, Solution
from modelspec.solvers.design import ExpandedDesign
from modelspec.tuning.state import Tuning
from modelspec.tuning.validation import Validation

EXACT = 1e-4  # of the target's deviation: no measurement is met so closely
NO_FREEDOM = 1e-6  # what rounding leaves of the residuals' degrees of freedom in an exact fit


@dataclass(frozen=True)
class Solved:
    """`runaway` has any directions in which the coefficients ran away."""

    posed: Subproblem
    tuning: Tuning
    solution: Solution
    runaway: Floats

    @property
    def problem(self) -> Problem:
        return self.tuning.problem

    @cached_property
    def freedom(self) -> Floats | None:
        """Each coefficient's effective degrees of freedom, where they are known."""
        problem = self.problem
        if problem.penalty.is_sparse:
            return np.asarray(self.solution.alpha.reshape(len(problem.null), -1).any(axis=1) * 1.0)
        if not problem.loss.is_squared and problem.diagonal.any() and not self.runaway.size:
            return self.tuning.freedom
        if self._is_determined:
            return np.ones(problem.design.size)
        matrix = problem.whitening.matrix
        if problem.whitening.rank < len(matrix):
            return np.asarray(np.einsum("ij,ij->i", problem.design.moments.gram @ matrix, matrix))
        return 1 - problem.ridge * squared_lengths(matrix)

    @property
    def rank(self) -> int:
        """A lasso decides what the data leaves open."""
        problem = self.problem
        is_decided = problem.penalty.is_sparse and problem.diagonal[1:].all()
        return problem.design.size if is_decided or self._is_determined else problem.whitening.rank

    @cached_property
    def _is_determined(self) -> bool:
        """Whether the sample alone fixes an unpenalised likelihood, which then spares a pass."""
        problem, design = self.problem, self.problem.design
        if problem.loss.is_residual or problem.diagonal.any() or design.sample is design:
            return False
        return problem.but(design=design.sample).whitening.rank == design.size

    def held_out(self) -> Floats:
        """The sample's n × k scores in the user's terms, each from a fit that left its row out."""
        z = self._held_out()
        scores = self.posed.centre + z.reshape(len(z), -1) @ self.posed.back
        design = cast(ExpandedDesign, self.problem.design)
        offset = design.expansion.offset(design.examples.sample.x)
        return scores if offset is None or not design.loss.is_residual else scores + offset[:, None]

    def _held_out(self) -> Floats:
        if self.tuning.held_out is not None:
            return self.tuning.held_out
        problem = self.problem.but(guess=self.solution.alpha)
        return Validation(problem.design, self.tuning.splitter).scores(problem)

    @property
    def residual_freedom(self) -> float:
        freedom = self.freedom
        return self.problem.design.observations - (0.0 if freedom is None else float(freedom.sum()))

    @property
    def unit(self) -> float:
        """What its objective is worth in the user's units."""
        return self.problem.loss.unit(self.posed.scale)

    @property
    def squares(self) -> float:
        """The loss without the penalty."""
        return max(self.solution.objective - self.problem.paid(self.solution.alpha), 0)

    @property
    def is_exact(self) -> bool:
        """Whether least squares finds no noise."""
        design = self.problem.design
        most = EXACT**2 * design.observations * design.unit_weight
        return self.problem.loss.is_squared and self.squares < most

    @property
    def dispersion(self) -> float | None:
        """The noise's variance under least squares, in the target's units, at a weight of 1."""
        is_known = self.problem.loss.is_squared and self.residual_freedom > NO_FREEDOM
        return self.squares / self.residual_freedom * self.unit if is_known else None
