"""A network's weighted squared error, and its derivatives by backpropagation.

For n × D points P, the h units are A = [tanh(P Uᵀ), 1] and the k outputs are A V. The weights θ
are U, h × D, and then V, (h + 1) × k, each by rows.
"""

from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import spans

BLOCK_ROWS = 1_024
CHEAP_PRODUCTS = 1e8  # up to here, double precision costs too little to give up


@dataclass(frozen=True)
class Misfit:
    """E(θ) = ½ Σᵢ wᵢ ‖rᵢ‖², with the residuals R = A V − targets."""

    points: Floats
    targets: Floats
    w: Floats
    units: int

    def layers(self, theta: Floats) -> tuple[Floats, Floats]:
        """U and V."""
        hidden, output = np.split(theta, [self.units * self.points.shape[1]])
        return hidden.reshape(self.units, -1), output.reshape(self.units + 1, -1)

    def forward(self, theta: Floats) -> tuple[Floats, Floats]:
        """A and R."""
        hidden, output = self.layers(theta)
        activity = np.column_stack([np.tanh(self.points @ hidden.T), np.ones(len(self.w))])
        return activity, activity @ output - self.targets

    def value(self, theta: Floats) -> float:
        return float(np.sum(self.w @ self.forward(theta)[1] ** 2) / 2)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient of E, and the Gauss-Newton matrix Jᵀ W J that stands for its Hessian."""
        output = self.layers(theta)[1][:-1]
        activity, residuals = self.forward(theta)
        slopes = 1 - activity[:, :-1] ** 2
        at_outputs = self.w[:, None] * residuals
        at_units = at_outputs @ output.T * slopes
        gradient = np.append(at_units.T @ self.points, activity.T @ at_outputs)
        return gradient, self._curvature(output, activity, slopes)

    def _curvature(self, output: Floats, activity: Floats, slopes: Floats) -> Floats:
        """Output c has ∂/∂Uⱼ = Vⱼc slopeⱼ p and ∂/∂Vⱼc = Aⱼ, so one Gram matrix serves all k."""
        gram = self._gram(activity, slopes)
        onward = output.repeat(self.points.shape[1], axis=0)
        split = len(onward)
        within = gram[:split, :split] * (onward @ onward.T)
        across = (gram[:split, split:, None] * onward[:, None]).reshape(split, -1)
        last = np.kron(gram[split:, split:], np.eye(output.shape[1]))
        return np.block([[within, across], [across.T, last]])

    def _gram(self, activity: Floats, slopes: Floats) -> Floats:
        """Of the rows √w [slopes ⊗ p, A]. It only aims a step, so single precision will do."""
        size = self.units * self.points.shape[1] + activity.shape[1]
        precision: type[np.floating] = (
            np.float64 if len(self.w) * size**2 <= CHEAP_PRODUCTS else np.float32
        )
        root = np.sqrt(self.w)
        points, slopes, activity = (
            factor.astype(precision, order="C")
            for factor in (self.points.T, slopes.T * root, activity.T * root)
        )
        gram = np.zeros((size, size))
        for rows in spans(len(root), BLOCK_ROWS):
            products = slopes[:, None, rows] * points[:, rows]
            block = np.vstack([products.reshape(-1, products.shape[2]), activity[:, rows]])
            gram += block @ block.T
        return gram
