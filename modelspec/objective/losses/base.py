"""What every loss provides, and the traits that let a fast solver take it.

Scores `z` are the model's values, shaped (n,), or (n, k) when one problem has k columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np

from modelspec import statistics
from modelspec.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.registry import Component

Link = Literal["identity", "softmax", "argmax"]

OUTLIER_DEVIATIONS = 2.0


@dataclass(frozen=True)
class Output:
    """One convex problem that a loss poses, for one or more columns of the coefficients.

    `encode` gives the problem's target. Its solution α is worth `centre + Φ α back`, and its
    objective is worth `unit` times as much, in the user's terms.
    """

    loss: "Loss"
    names: list[str]
    encode: Callable[[Floats], Floats]
    back: Floats
    centre: float = 0.0
    unit: float = 1.0


class Loss(Component, group="loss"):
    """How a misfit counts. For a regression, start from `ResidualLoss`."""

    link: ClassVar[Link] = "identity"
    measure: ClassVar[str] = "test_loss"
    """The held-out metric that ranks models under this loss."""

    @abstractmethod
    def outputs(self, sample: Rows, target: Variable, intercept: bool) -> list[Output]: ...

    @abstractmethod
    def pointwise(self, z: Floats, y: Floats) -> Floats:
        """Each row's loss, on the encoded target."""

    @abstractmethod
    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        """The total loss as a cvxpy expression of the scores."""

    @abstractmethod
    def errors(self, scores: Floats, y: Floats) -> Floats:
        """Each row's loss for a finished model's n × k scores, in the user's units."""

    @abstractmethod
    def working_targets(self, sample: Rows) -> Floats:
        """An n × k matrix of scaled numbers, from which a basis can learn as if by regression."""

    def total(self, z: Floats, y: Floats, w: Floats) -> float:
        return float(w @ self.pointwise(z, y))

    def combine(self, left: Any, right: Any) -> Any:
        """The total of two blocks, from theirs."""
        return left + right

    def for_comparison(self, z: Floats, y: Floats, w: Floats) -> Floats:
        """For held-out scores, terms whose mean compares models."""
        return np.asarray(w / w.mean() * self.pointwise(z, y))

    def averaging_weights(self, w: Floats) -> Floats:
        """The rows' weights in a mean error."""
        return w

    def squared_weights(self, w: Floats) -> Floats:
        """The weights under which least squares comes closest to this loss."""
        return w

    def trust(self, residuals: Floats, w: Floats) -> Floats | None:
        """Factors in (0, 1] that keep outliers from steering a least squares step, if needed."""
        return None

    def adapted(self, residuals: Floats, w: Floats) -> Self:
        """This loss with its own automatic settings chosen for these residuals."""
        return self

    def settled(self, fitted: "Loss", scale: float) -> Self:
        """This loss as a user would state it, given its `adapted` form for the scaled target."""
        return self

    def simplest(self) -> "Loss":
        """The same loss in the form that has the fastest solver."""
        return self

    @property
    def adapts(self) -> bool:
        return False

    @property
    def title(self) -> str:
        return self.kind


class ResidualLoss(Loss):
    """A loss of the residual r = y − z. Give `values` and `expression`, and every solver that
    can take it will."""

    @abstractmethod
    def values(self, r: Floats) -> Floats: ...

    @abstractmethod
    def expression(self, r: Any, w: Floats) -> Any:
        """`w @ values(r)` for cvxpy."""

    @property
    def degree(self) -> float:
        """With `rescaled`: ℓ(s·r) = s^degree · rescaled(s)(r)."""
        return 1.0

    @property
    def resists_outliers(self) -> bool:
        return self.degree < 2

    def rescaled(self, scale: float) -> Self:
        """This loss for residuals that are measured in units of `scale`."""
        return self

    def influence(self, r: Floats) -> Floats | None:
        """dℓ/dr. With it strengths are tuned by REML, and without it by cross-validation."""
        return None

    def location(self, y: Floats, w: Floats) -> float:
        """The constant model."""
        return statistics.quantile(y, w) if self.resists_outliers else statistics.mean(y, w)

    def scaling(self, sample: Rows, intercept: bool) -> tuple[float, float]:
        centre = self.location(sample.y, sample.w) if intercept else 0.0
        spread = statistics.robust_deviation if self.resists_outliers else statistics.deviation
        return centre, spread(sample.y - centre, sample.w) or 1.0

    def outputs(self, sample: Rows, target: Variable, intercept: bool) -> list[Output]:
        centre, scale = self.scaling(sample, intercept)
        with np.errstate(over="ignore"):
            unit = float(np.float64(scale) ** self.degree)
        encode = partial(_scaled, centre, scale)
        return [Output(self.rescaled(scale), [""], encode, np.array([[scale]]), centre, unit)]

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        return self.values(y - z)

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        return self.expression(y - z, w)

    def errors(self, scores: Floats, y: Floats) -> Floats:
        return self.values(y - scores[:, 0])

    def working_targets(self, sample: Rows) -> Floats:
        return _scaled(*self.scaling(sample, intercept=True), sample.y)[:, None]

    def trust(self, residuals: Floats, w: Floats) -> Floats | None:
        if not self.resists_outliers:
            return None
        limit = OUTLIER_DEVIATIONS * statistics.robust_deviation(residuals, w) or 1.0
        return np.asarray((limit / np.maximum(np.abs(residuals), limit)) ** 2)


class Piecewise(ABC):
    """A loss with one kink: max(low · r, high · r) for r = y − z."""

    @abstractmethod
    def slopes(self, y: Floats) -> tuple[Floats | float, Floats | float]: ...


class Smooth(ABC):
    """A loss that Newton's method can minimise."""

    @abstractmethod
    def derivatives(self, z: Floats, y: Floats, blur: float) -> tuple[Floats, Floats]:
        """Each row's gradient, shaped like z, and curvature, (n,) or (n, k, k).

        `blur` is how far the scores still move: curvature finer than that would mislead.
        """

    @abstractmethod
    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        """At z, the line of this slope that touches each row's loss from below; −∞ if none does."""


def _scaled(centre: float, scale: float, y: Floats) -> Floats:
    return (y - centre) / scale
