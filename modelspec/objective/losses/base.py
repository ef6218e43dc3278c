"""What every loss provides, and the traits that let a fast solver take it.

Scores `z` are the model's values, shaped (n,), or (n, k) when one problem has k columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.registry import Component
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.responses import Response


@dataclass(frozen=True)
class Subproblem:
    """One convex problem that a loss poses, for one or more columns of the scores.

    `encode` gives its target, and `null` is its intercept in the constant model. Its solution α is
    worth `centre + Φ α back` in the user's terms, and its target `scale` times as much.
    """

    loss: "Loss"
    encode: Callable[[Floats], Floats]
    back: Floats
    null: Floats
    centre: float = 0.0
    scale: float = 1.0
    follows: bool = False
    """Whether it is so like the two before it that their answers point to its own."""


@dataclass(frozen=True)
class WorkingModel:
    """The least squares problem that a loss resembles near a fit, as in IRLS.

    `slope` and `curvature` are each row's; one number is the curvature of all. `squares` is the
    sum of squares at the fit.
    """

    slope: Floats
    curvature: Any
    squares: float
    local_curvature: Floats | None = None
    """Where `curvature` is a mean, each row's own rough estimate."""


class Loss(Component, group="loss"):
    """How a misfit counts. It is never below zero. Start from `ResidualLoss` or `LinkLoss`."""

    measure: ClassVar[str] = "test_loss"
    """The held-out metric that ranks models under this loss."""
    has_classes: ClassVar[bool] = False
    is_residual: ClassVar[bool] = False
    """Whether it depends on y − z alone, so that least squares comes near its fit."""
    is_squared: ClassVar[bool] = False
    is_worst_case: ClassVar[bool] = False
    dispersion: ClassVar[float | None] = None
    """The σ² of its working model, if the loss fixes that."""
    deviance_factor: ClassVar[float | None] = None
    """What turns its total into a deviance, if it is a likelihood."""

    @abstractmethod
    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]: ...

    @abstractmethod
    def pointwise(self, z: Floats, y: Floats) -> Floats:
        """Each row's loss, on the encoded target."""

    @abstractmethod
    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        """The total loss as a cvxpy expression of the scores."""

    @abstractmethod
    def errors(self, means: Floats, y: Floats) -> Floats:
        """Each row's loss for a finished model's n × k means, in the user's units."""

    @abstractmethod
    def linearised(self, y: Floats, w: Floats) -> Floats:
        """n × k targets whose least squares fit has about the shape of this loss's fit."""

    def working_targets(self, sample: Rows) -> Floats:
        """Those, scaled to be of order 1, from which a basis can learn as if by regression."""
        return standardised(self.linearised(sample.y, sample.w))

    def total(self, z: Floats, y: Floats, w: Floats) -> float:
        return float(w @ self.pointwise(z, y))

    def combine(self, left: Any, right: Any) -> Any:
        """The total of two blocks, from theirs."""
        return left + right

    def for_comparison(self, z: Floats, y: Floats, w: Floats) -> Floats:
        """For held-out scores, terms whose mean compares models."""
        return np.asarray(w / w.mean() * self.pointwise(z, y))

    def squared_weights(self, w: Floats) -> Floats:
        """The weights under which least squares comes closest to this loss."""
        return w

    def outlier_factors(self, residuals: Floats, w: Floats) -> Floats | float:
        """Factors in (0, 1] on the weights, that keep outliers from steering least squares."""
        return 1.0

    def typical_total(self, residuals: Floats, w: Floats) -> float:
        """About what the loss totals where the linearised targets have these residuals."""
        return float(np.sqrt(w.sum() * (w @ residuals**2))) / 2

    def information(self, y: Floats) -> float:
        """About how many events these targets hold, where events can be rare."""
        return np.inf

    def likelihood(self, total: float, count: float) -> tuple[float, int] | None:
        """−2 log L for this total of `count` observations, but for a constant; and how many
        parameters of the noise that takes. None if the loss is no likelihood."""
        return None

    def working_model(self, z: Floats, rows: Any) -> WorkingModel | None:
        """None if it has none, or too few rows are off the fit to tell."""
        return None

    def magnified(
        self, z: Floats, y: Floats, w: Floats, penalty: float | None
    ) -> tuple[Self, Floats, Floats, float]:
        """A loss, scores, a target and a unit of the scores, that have numbers of order 1 near z.

        `penalty` is what the fit at z pays besides, or None if it breaks a constraint.
        """
        return self, z, y, 1.0

    def adapted(self, z: Floats, rows: Any, freedom: float) -> Self:
        """With its own automatic settings chosen for a fit of so much freedom to these rows."""
        return self

    def unit(self, scale: float) -> float:
        """How many times larger it is for a target that is `scale` times as large."""
        return 1.0

    def least_dispersion(self, scale: float) -> float:
        """What an estimate of the working model's σ² is raised to, on the scaled target."""
        return 0.0

    def settled(self, fitted: "Loss", scale: float) -> Self:
        """This loss as a user would state it, given its `adapted` form for the scaled target."""
        return self

    def simplest(self) -> "Loss":
        """The same loss in the form that has the fastest solver."""
        return self

    @property
    def degree(self) -> float:
        """An error s times as large costs s to this power."""
        return 2.0

    @property
    def variance(self) -> str:
        """The variance of an observation over the dispersion, as a formula of its mean `y`."""
        return "1"

    @property
    def is_open(self) -> bool:
        """Whether the target is left to choose the loss."""
        return False

    @property
    def resists_outliers(self) -> bool:
        return False

    @property
    def adapts(self) -> bool:
        return False

    @property
    def has_working_model(self) -> bool:
        return self.is_smooth

    @property
    def is_smooth(self) -> bool:
        return isinstance(self, Smooth)

    @property
    def is_piecewise(self) -> bool:
        return isinstance(self, Piecewise)

    @property
    def title(self) -> str:
        return self.kind


def standardised(targets: Floats) -> Floats:
    centred = targets - targets.mean(axis=0)
    return np.asarray(centred / (centred.std() or 1.0))


class Piecewise(ABC):
    """A loss with one kink: max(low · r, high · r) for r = y − z."""

    softness: ClassVar[float] = 0.0
    """If above 0, the kink is rounded into r² / (2 softness) between those slopes."""

    @abstractmethod
    def slopes(self, y: Floats) -> tuple[Floats | float, Floats | float]: ...


class Smooth(ABC):
    """A loss that Newton's method can minimise."""

    @abstractmethod
    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Any]:
        """Each row's slope in z, shaped like z, and its curvature: a `Softmax` for k scores.

        `resolution` is how far the scores still move: curvature finer than that would mislead.
        """

    @abstractmethod
    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        """At z, the line of this slope that touches each row's loss from below; −∞ if none does.

        It is slope · z less the loss's convex conjugate, and gives the lower bound.
        """
