"""Inputs for a model that may be wrong: ALICE for a pool, after Sugiyama and Nakajima.

Candidates are drawn with chances ∝ leverageᵞ, and weighted by the inverse of their chance. Weighted
least squares then tends to the best coefficients under the candidates' own distribution, whatever
the target. So the variance alone may choose γ.
"""

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats, Integers
from modelspec.core.linalg import squared_lengths
from modelspec.theory.criteria import covariance_root
from modelspec.theory.space import Space

POWERS = np.linspace(0, 1, 21)


def alice(space: Space, random: Generator) -> tuple[Integers, Floats]:
    """The rows, and their importance weights, which average 1 over the draws."""
    leverages = squared_lengths(space.candidates)
    designs = []
    for power in POWERS:
        chances = leverages**power
        rows = space.draw(chances, space.n, random)
        designs.append((rows, chances.mean() / chances[rows]))
    return min(designs, key=lambda design: weighted_error(space, *design))


def weighted_error(space: Space, rows: Integers, weights: Floats) -> float:
    """tr(U V (M₀ + Σ w² zzᵀ) V) with V = (M₀ + Σ w zzᵀ)⁻¹. With no M₀ this is tr(U L Lᵀ)."""
    root = covariance_root(space.information(rows, weights))
    if root is None:
        return np.inf
    spread = root @ (root.T @ space.error.factor)
    return float(np.sum(space.information(rows, weights**2) @ spread * spread))
