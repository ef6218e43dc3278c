"""Convex surrogates for the 0/1 loss. The target holds the codes of its classes."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.rows import Rows
from modelspec.data.schema import Label, Variable
from modelspec.objective.losses.base import Loss, Piecewise, Smooth, Subproblem, WorkingModel
from modelspec.objective.responses import Classes, Odds, Response, softmax
from modelspec.tables.frames import match_name

MAX_WORKING_TARGETS = 10  # the commonest classes show a basis the scales that matter


class ClassLoss(Loss):
    has_classes = True

    def linearised(self, y: Floats, w: Floats) -> Floats:
        codes, places = np.unique(y, return_inverse=True)
        common = codes[np.argsort(-np.bincount(places, w), kind="stable")[:MAX_WORKING_TARGETS]]
        return _sides(common[: 1 if len(codes) == 2 else None], y[:, None])


@dataclass(frozen=True)
class Softmax:
    """Each row's curvature in its k scores, from its classes' probabilities, (k + 1) × n."""

    shares: Floats

    @cached_property
    def contrasts(self) -> Floats:
        return _contrasts(len(self.shares) - 1)

    @cached_property
    def expected(self) -> Floats:
        return self.contrasts @ self.shares

    @property
    def mean(self) -> Floats:
        """Over all directions."""
        return np.asarray((self.shares * (1 - self.shares)).sum(axis=0) / (2 * len(self.contrasts)))

    def entry(self, j: int, k: int) -> Floats:
        second = (self.contrasts[j] * self.contrasts[k]) @ self.shares
        return np.asarray(second - self.expected[j] * self.expected[k])

    def times(self, v: Floats) -> Floats:
        weighted = self.shares * (self.contrasts.T @ v.T)
        return np.asarray((self.contrasts @ weighted - self.expected * weighted.sum(axis=0)).T)


class Logistic(ClassLoss, Smooth, kind="logistic"):
    """Multinomial logistic regression, which gives probabilities."""

    positive: Label | None = None
    """Of two classes, the one whose log odds are fitted. By default 1, true, or the last label."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """The probability above which `predict` gives the positive class."""

    dispersion = 0.5  # −log L is a sum of squares over 2σ²
    deviance_factor = 2.0

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        names = [str(level) for level in target.levels or []]
        # A class that the sample lacks counts as half a row, so that its log odds are finite.
        totals = np.maximum(_totals(sample, len(names)), sample.w.min() / 2)
        odds, logits = np.log(totals[1:] / totals[0]), _contrasts(len(names) - 1)
        back = logits[:, 1:] - logits[:, :1]
        null, sign = np.linalg.solve(back.T, odds) * intercept, self._sign(names)
        response = Odds(
            outputs=names[1:] if sign > 0 else names[:1],
            constant=(sign * odds).tolist(),
            reference=int(sign < 0),
            threshold=self.threshold,
        )
        return response, [Subproblem(self, np.asarray, sign * back, null)]

    def likelihood(self, total: float, count: float) -> tuple[float, int]:
        return 2 * total, 0

    def _sign(self, names: list[str]) -> int:
        """−1 if the first of two classes is the positive one."""
        if len(names) > 2 and (self.positive is not None or self.threshold != 0.5):
            raise ConfigError(f"loss: positive and threshold need two classes, not {len(names)}.")
        if self.positive is None:
            return 1
        if (name := match_name(str(self.positive), names)) is None:
            hint = suggestion(str(self.positive), names)
            raise ConfigError(f'loss.positive: no class "{self.positive}". {hint}')
        return 1 if name == names[1] else -1

    def information(self, y: Floats) -> float:
        return float(len(y) - np.bincount(y.astype(int)).max())

    def working_model(self, z: Floats, rows: Any) -> WorkingModel:
        # Taylor's expansion, raised by a constant so that its minimum stays positive.
        squares = self.total(z, rows.y, rows.w) + len(z)
        return WorkingModel(*self.derivatives(z, rows.y, 0.0), squares)

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        if z.ndim > 1 or y.min() < 0:
            return _cross_entropy(_logits(z), y)
        return np.asarray(np.maximum((1 - 2 * y) * z, 0) + np.log1p(np.exp(-np.abs(z))))

    def errors(self, means: Floats, y: Floats) -> Floats:
        return _cross_entropy(np.vstack([np.zeros(len(y)), means.T]), y)

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        if z.ndim == 1:
            return w @ cp.logistic(cp.multiply(1 - 2 * y, z))
        logits = z @ _contrasts(z.shape[1])
        return w @ (cp.log_sum_exp(logits, axis=1) - logits[_own(y)[::-1]])

    def derivatives(self, z: Floats, y: Floats, resolution: float) -> tuple[Floats, Any]:
        if z.ndim > 1:
            curvature = Softmax(softmax(_logits(z)))
            return (curvature.expected - curvature.contrasts[:, y.astype(int)]).T, curvature
        # From the rarer class's probability, so that a tiny one keeps its digits.
        odds, side = np.exp(-np.abs(z)), 1 - 2 * y
        rarer = odds / (1 + odds)
        return side * np.where(side * z > 0, 1 - rarer, rarer), rarer * (1 - rarer)

    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        # A slope is that of the class probabilities q, and its tangent is entropy(q) + slope · z.
        if z.ndim == 1:
            shares, linear = np.array([1 - y - slope, y + slope]), slope * z
        else:
            shares, linear = 2 * _logits(slope), (slope * z).sum(axis=1)
            shares[_own(y)] += 1
        is_possible, shares = shares.min(axis=0) >= -1e-12, np.maximum(shares, 1e-300)
        return np.where(is_possible, linear - (shares * np.log(shares)).sum(axis=0), -np.inf)


class Hinge(ClassLoss, Piecewise, kind="hinge"):
    """The support vector machine's loss, each class against the rest."""

    measure = "generalization_error"

    def pose(
        self, sample: Rows, target: Variable, intercept: bool
    ) -> tuple[Response, list[Subproblem]]:
        levels = target.levels or []
        codes = np.arange(len(levels) == 2, len(levels))
        constant = _sides(codes, _totals(sample, len(levels)).argmax()).tolist()
        posed = [Subproblem(self, partial(_sides, code), np.eye(1), np.zeros(1)) for code in codes]
        return Classes(outputs=[str(levels[code]) for code in codes], constant=constant), posed

    def slopes(self, y: Floats) -> tuple[Floats, Floats]:
        return np.minimum(y, 0), np.maximum(y, 0)

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        return np.maximum(1 - y * z, 0)

    def errors(self, means: Floats, y: Floats) -> Floats:
        codes = np.arange(means.shape[1]) + (means.shape[1] == 1)
        return np.asarray(self.pointwise(means, _sides(codes, y[:, None])).sum(axis=1))

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        return w @ cp.pos(1 - cp.multiply(y, z))


@cache
def _contrasts(columns: int) -> Floats:
    """Scores to logits. The rows are orthogonal, so a penalty treats all classes alike."""
    from scipy.linalg import helmert

    return np.asarray(-helmert(columns + 1) / np.sqrt(2))


def _logits(z: Floats) -> Floats:
    return np.outer([-0.5, 0.5], z) if z.ndim == 1 else _contrasts(z.shape[1]).T @ z.T


def _own(y: Floats) -> tuple[Integers, Integers]:
    return y.astype(int), np.arange(len(y))


def _cross_entropy(logits: Floats, y: Floats) -> Floats:
    """−log of the probability of each row's own class."""
    top, own = logits.max(axis=0), logits[_own(y)]
    if y.min() < 0:  # a class that training never saw counts as the least likely one
        own = np.where(y < 0, logits.min(axis=0), own)
    return np.asarray(np.log(np.exp(logits - top).sum(axis=0)) + (top - own))


def _totals(sample: Rows, classes: int) -> Floats:
    return np.asarray(np.bincount(sample.y.astype(int), sample.w, classes), dtype=float)


def _sides(code: Any, y: Any) -> Floats:
    return np.where(y == code, 1.0, -1.0)
