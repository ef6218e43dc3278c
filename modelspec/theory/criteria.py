"""What makes a design good: functions of its information M = M₀ + Σ zzᵀ, to be made small.

Each has value(t M) = value(M) / t, so a ratio of two values is a ratio of sample sizes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import exact_cholesky, inverse_root

SINGULAR = 1e13  # the trace of M⁻¹, in coordinates where an average design has M = I


def covariance_root(information: Floats) -> Floats | None:
    """The triangular R with R Rᵀ = M⁻¹, or None if M is singular."""
    root = None if (lower := exact_cholesky(information)) is None else inverse_root(lower)
    return root if root is not None and np.abs(root).max() ** 2 < SINGULAR else None


class Optimality(ABC):
    pace: ClassVar[float]
    """The power of the sensitivities at which a multiplicative step is known to descend."""

    def value(self, information: Floats) -> float:
        root = covariance_root(information)
        return np.inf if root is None else self.value_at(root)

    @abstractmethod
    def value_at(self, root: Floats) -> float:
        """The value, given the root of M⁻¹."""

    @abstractmethod
    def sensitivity(self, root: Floats) -> Floats:
        """F with F Fᵀ = −∂ log value / ∂M: a little weight on z gains in proportion to ‖zᵀF‖²."""


class Determinant(Optimality):
    """det(M)^(−1/p): the size of the coefficients' confidence ellipsoid."""

    pace = 1.0

    def value_at(self, root: Floats) -> float:
        return float(np.exp(2 * np.log(root.diagonal()).mean()))

    def sensitivity(self, root: Floats) -> Floats:
        return np.asarray(root / np.sqrt(len(root)))


@dataclass(frozen=True)
class Trace(Optimality):
    """tr(B M⁻¹) with B = C Cᵀ: the summed variance of the quantities Cᵀα."""

    factor: Floats
    pace = 0.5

    @classmethod
    def over(cls, quantities: Floats) -> "Trace":
        """For the quantities in these rows, however many they are."""
        return cls(np.asarray(np.linalg.qr(quantities, mode="r")).T)

    def value_at(self, root: Floats) -> float:
        return float(np.sum((root.T @ self.factor) ** 2))

    def sensitivity(self, root: Floats) -> Floats:
        half = root.T @ self.factor
        return np.asarray(root @ half / np.linalg.norm(half))
