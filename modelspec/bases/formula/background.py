"""The terms beside a law in a sum, which take their share of the target while it is sought."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelspec.bases.formula.finder import Finder
from modelspec.bases.formula.projection import Observations
from modelspec.bases.formula.search import Optimum
from modelspec.core.arrays import Floats
from modelspec.solvers.design import Moments
from modelspec.solvers.operator import Operator
from modelspec.terms.expansion import Expansion
from modelspec.tuning.reml import Smoother, Smoothing

# Tuned alone, a smooth term bends to follow the law. So it is tried stiffer too, by these factors.
STIFFNESSES = (1.0, 1e2, 1e5)
LEAST_RIDGE = 1e-10  # so that columns which repeat each other do no harm


def beside(
    others: Expansion, finder: Finder, points: Observations, hint: Mapping[str, float]
) -> tuple[Finder, Optimum]:
    """The optimum that leaves the others the likeliest remainder, and the finder that led to it."""
    diagonals = np.array([part.diagonal for part in others.roughness()]).reshape(-1, others.size)
    background = _Background(diagonals, points)
    ridge = background.smoothed(points.y).strengths @ diagonals / len(points)

    def criterion(found: tuple[Finder, Optimum]) -> float:
        rest = points.y - finder.law_at(points, found[1])
        return background.smoothed(rest).criterion if np.isfinite(rest).all() else np.inf

    factors = STIFFNESSES if ridge.any() else STIFFNESSES[:1]
    finders = [replace(finder, ridge=factor * ridge + LEAST_RIDGE) for factor in factors]
    return min(((own, own.optimum(points, hint)) for own in finders), key=criterion)


@dataclass(frozen=True)
class _Background:
    diagonals: Floats
    points: Observations

    def smoothed(self, y: Floats) -> Smoothing:
        points, unknown = self.points, np.full(len(self.diagonals), np.nan)
        moments = Moments.of(Operator(points.others), y, points.w / points.w.mean())
        return Smoother(moments, len(points), self.diagonals).tune(unknown, unknown)
