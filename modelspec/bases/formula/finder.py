"""A law's parameters on a set of points, by least squares that is weighted to resemble the loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from modelspec.bases.formula.names import Wording
from modelspec.bases.formula.projection import Observations, Projection, arrangement_of
from modelspec.bases.formula.search import Optimum, best_of_many, nearest
from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.formulas.graph import evaluate
from modelspec.formulas.parsing import parse
from modelspec.objective.losses import Loss
from modelspec.terms.law import NOTHING

REWEIGHTINGS = 4  # they only have to reach the right valley
FULLY_SEARCHED_LEVELS, LEAST_EFFORT = 6, 0.1  # more levels share the work, and help each other
LIFTS, LIFT = 12, 10.0  # rounds, and the factor on the weights of rows whose mean is below zero
LEAST_MEAN = 0.1  # of the smallest positive target: a log link needs means above zero


@dataclass(frozen=True)
class Finder:
    """If it `is_trusted`, a hint with every nonlinear parameter is followed, and nothing else is
    tried unless that fails. If it `is_mean`, the law is that of a loss with a link."""

    wording: Wording
    bounds: Mapping[str, tuple[float, float]]
    loss: Loss
    is_mean: bool
    is_trusted: bool
    random: Generator
    ridge: Floats
    held: Mapping[str, float] = field(default_factory=dict)
    effort: float = 1.0

    def optimum(self, points: Observations, hint: Mapping[str, float]) -> Optimum:
        if not (self.is_mean or self.loss.resists_outliers):
            return self._searched(points, hint)
        # Unusual targets may be outliers, or the very peak that is wanted. So both are tried.
        middle = statistics.quantile(points.y, points.w)
        guess = (points.y + middle) / 2 if self.is_mean else np.full(len(points), middle)
        firsts = [points, self._reweighted(points, guess)]
        found = [self._settled(points, self._searched(first, hint)) for first in firsts]
        best, weighted = min(found, key=lambda pair: pair[0].cost)
        finder = replace(self, is_trusted=not best.tried)
        again = self._settled(points, finder._searched(weighted, best.values))[0]
        return min(again, best, key=lambda optimum: optimum.cost)

    def by_level(
        self, levels: list[Observations], shared: list[str], pooled: Optimum
    ) -> list[Optimum]:
        """Each level's own, at the shared values that suit them best: those of all the points
        together, or those of the largest level."""
        seeds, finder = [pooled], replace(self, is_trusted=not pooled.tried)
        if shared and pooled.tried:
            seeds.append(finder.optimum(max(levels, key=len), pooled.values))
        finder = replace(
            finder, effort=max(min(FULLY_SEARCHED_LEVELS / len(levels), 1), LEAST_EFFORT)
        )

        def given(seed: Optimum) -> list[Optimum]:
            own = replace(finder, held={name: seed.values[name] for name in shared})
            return [own.optimum(points, seed.values) for points in levels]

        return min(map(given, seeds), key=lambda found: sum(optimum.cost for optimum in found))

    def projection(self, points: Observations) -> Projection:
        formula, inputs = self.wording.formula, self.wording.inputs
        free = tuple(name for name in self.wording.parameters if name not in self.held)
        arrangement = arrangement_of(formula, inputs, free, tuple(self.held))
        bounds = np.array([self.bounds[name] for name in arrangement.names]).T
        return Projection(arrangement, points, self.held, bounds, self.ridge)

    def law_at(self, points: Observations, optimum: Optimum) -> Floats:
        columns = dict(zip(self.wording.inputs, points.x.T, strict=True))
        return evaluate(parse(self.wording.formula), columns | optimum.values)

    def _fitted(self, points: Observations, optimum: Optimum) -> Floats:
        """The law, with what any other terms add to it."""
        if not points.others.size:
            return self.law_at(points, optimum)
        projection = self.projection(points)
        theta = np.array([optimum.values[name] for name in projection.arrangement.nonlinear])
        return points.y - projection.residuals(theta)

    def _searched(self, points: Observations, hint: Mapping[str, float]) -> Optimum:
        projection = self.projection(points)
        needed = set(projection.arrangement.nonlinear)
        if not needed or (self.is_trusted and needed <= set(hint)):
            found, is_proper = nearest(projection, hint)
            if is_proper:
                return found
        return best_of_many(projection, hint, self.random, self.effort)

    def _settled(self, points: Observations, found: Optimum) -> tuple[Optimum, Observations]:
        """After some rounds of reweighting, at its cost in the loss; and the weighted points."""
        weighted, local = points, found
        for _ in range(REWEIGHTINGS * bool(np.isfinite(found.cost))):
            weighted = self._reweighted(points, self._fitted(weighted, local))
            local = nearest(self.projection(weighted), local.values)[0]
        for _ in range(LIFTS * (self.is_mean and points.y.min() >= 0)):
            if not (is_below := self._fitted(weighted, local) < 0).any():
                break
            weighted = weighted.but(w=weighted.w * np.where(is_below, LIFT, 1))
            local = nearest(self.projection(weighted), local.values)[0]
        fitted = self._fitted(weighted, local)
        errors = np.abs(points.y - fitted)
        if self.is_mean:  # a mean of zero suits a target of zero, as in a peak's far tails
            errors = self.loss.errors((fitted + NOTHING * (points.y == 0))[:, None], points.y)
        cost = float(np.fmin(points.w @ errors, np.inf))
        return replace(found, values=local.values, cost=cost), weighted

    def _reweighted(self, points: Observations, fitted: Floats) -> Observations:
        fitted = np.where(np.isfinite(fitted), fitted, points.y)
        if not self.is_mean:
            return points.but(w=points.w * self.loss.outlier_factors(points.y - fitted, points.w))
        if points.y.min() >= 0:  # zeros are raised a little, which keeps the means above them
            least = LEAST_MEAN * np.min(points.y, where=points.y > 0, initial=points.y.max() or 1)
            points = points.but(y=np.maximum(points.y, least))
            fitted = np.maximum(fitted, LEAST_MEAN * least)
        return points.but(w=points.w / evaluate(parse(self.loss.variance), {"y": fitted}))
