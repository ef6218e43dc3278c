"""One convex problem: minimise loss(Φα, y) + penalty(α), subject to A α ≥ 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.objective.losses import Loss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.design import Design
from modelspec.solvers.programme import FORBIDDEN, PRECISION, Kinks, Programme
from modelspec.solvers.whitening import Whitening, whiten

# A lasso or a constraint decides the directions that the data leaves open. A ridge of this share of
# a column's squares keeps those directions in the whitening, and hardly changes the others.
STAND_IN_RIDGE = 1e-3


@dataclass(frozen=True)
class Problem:
    """`null` is the constant model's α, shaped (p,), or (p, width) for several columns of scores.

    `diagonal` is the penalty's. `guess` is a warm start, which `is_near` if it comes from a like
    problem on the same rows. `precision` is the relative gap at which a solver may stop.
    """

    design: Design
    loss: Loss
    penalty: Penalty
    diagonal: Floats
    inequalities: Floats
    null: Floats
    guess: Floats | None = None
    precision: float = PRECISION
    is_near: bool = False

    def but(self, **changes: Any) -> "Problem":
        return replace(self, **changes)

    @property
    def width(self) -> int:
        return self.null.size // len(self.null)

    @property
    def ridge(self) -> Floats:
        return self.diagonal * self.penalty.is_quadratic

    def paid(self, alpha: Floats) -> float:
        return self.penalty.value(alpha, self.diagonal)

    def objectives(self, *alphas: Floats) -> list[float]:
        """At each α, in one pass."""
        losses = self.design.totals(self.loss, *alphas).tolist()
        return [loss + self.paid(alpha) for loss, alpha in zip(losses, alphas, strict=True)]

    @property
    def has_kinks(self) -> bool:
        return bool(len(self.inequalities) or (self.penalty.is_sparse and self.diagonal.any()))

    @cached_property
    def kinks(self) -> Kinks:
        """The lasso and the inequalities, as piecewise linear rows in α."""
        size, hard = self.design.size, len(self.inequalities)
        lassoed = np.flatnonzero(self.diagonal * self.penalty.is_sparse)
        units = np.zeros((len(lassoed), size))
        units[np.arange(len(lassoed)), lassoed] = 1
        return Kinks.sharp(
            np.concatenate([units, self.inequalities]),
            np.zeros(len(lassoed) + hard),
            np.concatenate([-self.diagonal[lassoed], np.zeros(hard)]),
            np.concatenate([self.diagonal[lassoed], np.full(hard, FORBIDDEN)]),
        )

    @cached_property
    def whitening(self) -> Whitening:
        typical = self.design.moments.gram.diagonal().mean()
        others = STAND_IN_RIDGE * typical * ((self.diagonal > 0) & (self.ridge == 0))
        return whiten(
            self.design,
            self.ridge + others,
            self.inequalities * np.sqrt(STAND_IN_RIDGE**2 * typical),
        )

    @cached_property
    def start(self) -> Floats:
        """A point near the optimum."""
        if self.guess is None and not self.loss.is_residual:
            return self.null
        alpha = self.whitening.least_squares if self.guess is None else self.guess
        fitted, constant = self.design.sample.totals(self.loss, alpha, self.null)
        # Gross outliers or a strong penalty can leave it further off than the constant model is.
        share = self.design.sample.count / self.design.count
        return alpha if fitted + share * self.paid(alpha) < constant else self.null

    @cached_property
    def directions(self) -> Floats:
        """W for the flattened α."""
        matrix = np.asarray(self.whitening.matrix)
        return np.kron(matrix, np.eye(self.width)) if self.width > 1 else matrix

    def whitened(self, hessian: Any) -> Floats:
        """Wᵀ H W for the flattened α, without the zeros of `directions` for several scores."""
        matrix, width = np.asarray(self.whitening.matrix), self.width
        for _ in range(2):
            hessian = (
                (matrix.T @ hessian.reshape(len(matrix), -1)).reshape(matrix.shape[1] * width, -1).T
            )
        return np.asarray(hessian)

    def moved(self, origin: Floats, step: Floats) -> Floats:
        return origin + (self.directions @ step).reshape(origin.shape)

    def around(self, origin: Floats) -> Programme:
        """All but the loss, as a programme in the step δ, where α = origin + W δ."""
        directions, alpha, kinks = self.directions, origin.ravel(), self.kinks
        ridge = self.ridge.repeat(self.width)
        rooted = np.asarray(self.whitening.matrix) * np.sqrt(2 * self.ridge)[:, None]
        rooted = rooted[self.ridge > 0]
        quadratic = rooted.T @ rooted
        rows = np.kron(kinks.rows, np.eye(self.width)) if self.width > 1 else kinks.rows
        low, high = kinks.low.repeat(self.width), kinks.high.repeat(self.width)
        return Programme(
            np.kron(quadratic, np.eye(self.width)) if self.width > 1 else quadratic,
            2 * (ridge * alpha) @ directions,
            float(ridge @ alpha**2),
            Kinks.sharp(rows @ directions, -rows @ alpha, low, high),
        )
