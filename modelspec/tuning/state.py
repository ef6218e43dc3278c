"""A problem on the way to its strengths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.splitter import Splitter
from modelspec.solvers import Problem
from modelspec.solvers.design import Moments
from modelspec.tuning.reml import Smoother

# A likelihood would follow separable classes without end, so a term's prior is no wider than this.
WIDEST_PRIOR = 10.0  # in log odds


@dataclass(frozen=True)
class Tuning:
    """`diagonals` has a row for each part of the penalty.

    `given` and `guesses` are NaN where there is none. `freedom` has each coefficient's effective
    degrees of freedom once they are known. `originals` is the share of rows that are no copies, and
    rows that err together tell as much as `design_effect` times fewer independent ones.
    """

    problem: Problem
    diagonals: Floats
    given: Floats
    guesses: Floats
    splitter: Splitter
    originals: float
    strengths: Floats
    is_precise: bool = False
    freedom: Floats | None = None
    design_effect: float = 1.0
    held_out: Floats | None = None
    """Each row's scores from folds that left it out, if a criterion has found them."""

    @property
    def total_freedom(self) -> float:
        return 0.0 if self.freedom is None else float(self.freedom.sum())

    def on(self, **changes: Any) -> "Tuning":
        """With these changes to the problem."""
        return replace(self, problem=self.problem.but(**changes))

    def at(self, strengths: Floats, **changes: Any) -> "Tuning":
        """With these strengths in place of those that are not given."""
        strengths = np.where(np.isnan(self.given), strengths, self.given)
        return replace(self.on(diagonal=strengths @ self.diagonals), strengths=strengths, **changes)

    def smoother(self, moments: Moments, dispersion: float | None = None) -> Smoother:
        diagonals = self.diagonals.repeat(len(moments.cross) // self.problem.design.size, axis=1)
        design, least = self.problem.design, np.zeros(len(self.given))
        if dispersion:
            dispersion *= design.unit_weight * self.design_effect
            sizes = design.moments.gram.diagonal() / design.moments.gram.diagonal().max()
            variances = (sizes / np.where(self.diagonals > 0, self.diagonals, np.inf)).sum(axis=1)
            least = dispersion * variances / WIDEST_PRIOR**2
        observations = design.observations * self.originals / self.design_effect
        return Smoother(moments, observations, diagonals, dispersion, least, self.is_precise)
