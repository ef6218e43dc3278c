"""The continuous relaxation, in which a candidate may be measured a fraction of a time.

It proves a bound. Take any positive definite M̃, and its sensitivity K = F Fᵀ. By Cauchy and
Schwarz for a trace, and by the inequality of the means for a determinant, every design has

    value(M) ≥ value(M̃) / tr(K M) ≥ value(M̃) / (tr(K M₀) + n maxᵢ zᵢᵀ K zᵢ),

with equality when M̃ is the relaxation's optimum. So the search need not converge to be right.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats, Integers
from modelspec.core.linalg import squared_lengths
from modelspec.theory.criteria import Optimality, covariance_root
from modelspec.theory.space import Space

TOLERANCE = 1e-3
MAX_ROUNDS = 25
WORK = 2.5e5  # rounds × terms²: a large basis gets a looser bound, not a long wait
STEPS = 30
FIRST_SUPPORT = 2_000
NEWCOMERS = 200
FLOOR = 1e-10  # keeps M̃ invertible where the optimum is not


@dataclass(frozen=True)
class Relaxed:
    """`amounts` on the candidates `support` add up to n. No design's value is below `bound`."""

    support: Integers
    amounts: Floats
    bound: float


def relax(space: Space, criterion: Optimality, random: Generator) -> Relaxed:
    """Balance a working set of candidates, check all the others, and take in those that gain."""
    z, n = space.candidates, space.n
    drawn = space.draw(squared_lengths(z), FIRST_SUPPORT, random)
    support = np.arange(len(z)) if len(z) <= FIRST_SUPPORT else np.unique(drawn)
    amounts, bound = np.full(len(support), n / len(support)), 0.0
    for _ in range(int(np.clip(WORK / space.size**2, 3, MAX_ROUNDS))):
        amounts, root = _balanced(space, criterion, support, amounts)
        value, factor = criterion.value_at(root), criterion.sensitivity(root)
        gains = squared_lengths(z @ factor)
        bound = max(bound, value / (np.sum(space.known @ factor * factor) + n * gains.max()))
        excess = np.maximum(gains - amounts @ gains[support] / n, 0)
        if value <= bound * (1 + TOLERANCE) or not excess.any():
            break
        newcomers = np.append(space.draw(excess**2, NEWCOMERS, random), gains.argmax())
        share = min(1 - bound / value, 0.3)
        mixed = np.bincount(newcomers, minlength=len(z)) * share * n / len(newcomers)
        mixed[support] += (1 - share) * amounts
        support = np.flatnonzero(mixed > 1e-3 * n / len(support))
        amounts = mixed[support] * n / mixed[support].sum()
    return Relaxed(support, amounts, float(bound))


def _balanced(
    space: Space, criterion: Optimality, support: Integers, amounts: Floats
) -> tuple[Floats, Floats]:
    """Multiplicative steps: each amount grows with its gain. Also the root of the last M̃⁻¹."""
    z = space.candidates[support]
    floor = space.known + FLOOR * np.eye(space.size)

    def root_at(amounts: Floats) -> Floats:
        root = covariance_root(floor + (z.T * amounts) @ z)
        assert root is not None
        return root

    for _ in range(STEPS):
        gains = squared_lengths(z @ criterion.sensitivity(root_at(amounts)))
        amounts = amounts * (gains + 1e-300) ** criterion.pace
        amounts *= space.n / amounts.sum()
    return amounts, root_at(amounts)
