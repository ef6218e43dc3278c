"""One convex problem: minimise loss(Φα, y) + penalty(α), subject to A α ≥ 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.objective.losses import Loss, ResidualLoss
from modelspec.objective.penalties import Lasso, Penalty, Quadratic
from modelspec.solvers.design import Design
from modelspec.solvers.programme import FORBIDDEN, PRECISION, Kinks, Programme
from modelspec.solvers.whitening import Whitening, whiten


@dataclass(frozen=True)
class Problem:
    """α is shaped (p,), or (p, width) when the width is above 1.

    `guess` is a warm start, and `precision` the relative gap at which a solver may stop.
    """

    design: Design
    loss: Loss
    penalty: Penalty
    weights: Floats
    inequalities: Floats
    width: int = 1
    guess: Floats | None = None
    precision: float = PRECISION

    def but(self, **changes: Any) -> "Problem":
        return replace(self, **changes)

    @property
    def zeros(self) -> Floats:
        return np.zeros((self.design.size, self.width) if self.width > 1 else self.design.size)

    @property
    def ridge(self) -> Floats:
        return self.weights * isinstance(self.penalty, Quadratic)

    def objectives(self, *alphas: Floats) -> list[float]:
        """At each α, in one pass. At `zeros` it is the constant model's."""
        losses = self.design.totals(self.loss, *alphas).tolist()
        return [
            v + self.penalty.value(a, self.weights) for v, a in zip(losses, alphas, strict=True)
        ]

    @cached_property
    def kinks(self) -> Kinks:
        """The lasso and the inequalities, as piecewise linear rows in α."""
        size, hard = self.design.size, len(self.inequalities)
        lassoed = np.flatnonzero(self.weights * isinstance(self.penalty, Lasso))
        units = np.zeros((len(lassoed), size))
        units[np.arange(len(lassoed)), lassoed] = 1
        return Kinks(
            np.concatenate([units, self.inequalities]),
            np.zeros(len(lassoed) + hard),
            np.concatenate([-self.weights[lassoed], np.zeros(hard)]),
            np.concatenate([self.weights[lassoed], np.full(hard, FORBIDDEN)]),
        )

    @cached_property
    def whitening(self) -> Whitening:
        # A penalty that is not a ridge still decides the directions that the data leaves open.
        typical = self.design.moments.gram.diagonal().mean()
        others = 1e-3 * typical * ((self.weights > 0) & (self.ridge == 0))
        return whiten(self.design, self.ridge + others, self.inequalities * np.sqrt(1e-6 * typical))

    @cached_property
    def start(self) -> Floats:
        """A point near the optimum."""
        if self.guess is not None:
            return self.guess
        if not isinstance(self.loss, ResidualLoss):
            return self.zeros
        alpha = self.whitening.least_squares
        fitted, constant = self.design.sample.totals(self.loss, alpha, self.zeros)
        # Gross outliers or a strong penalty can leave it further off than the constant model is.
        return alpha if fitted + self.penalty.value(alpha, self.weights) < constant else self.zeros

    @cached_property
    def directions(self) -> Floats:
        """W for the flattened α."""
        matrix = self.whitening.matrix
        return np.kron(matrix, np.eye(self.width)) if self.width > 1 else matrix

    def moved(self, origin: Floats, step: Floats) -> Floats:
        return origin + (self.directions @ step).reshape(origin.shape)

    def around(self, origin: Floats) -> Programme:
        """All but the loss, as a programme in the step δ, where α = origin + W δ."""
        directions, alpha, kinks = self.directions, origin.ravel(), self.kinks
        ridge = self.ridge.repeat(self.width)
        rooted = (directions * np.sqrt(2 * ridge)[:, None])[ridge > 0]
        rows = np.kron(kinks.rows, np.eye(self.width)) if self.width > 1 else kinks.rows
        low, high = kinks.low.repeat(self.width), kinks.high.repeat(self.width)
        return Programme(
            rooted.T @ rooted,
            2 * (ridge * alpha) @ directions,
            float(ridge @ alpha**2),
            Kinks(rows @ directions, -rows @ alpha, low, high),
        )
