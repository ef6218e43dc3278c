"""Convex surrogates for the 0/1 loss. The target holds the codes of its classes."""

from functools import cache, partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Integers
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.objective.losses.base import Loss, Output, Piecewise, Smooth

MAX_WORKING_TARGETS = 10


class ClassLoss(Loss):
    def working_targets(self, sample: Rows) -> Floats:
        codes, counts = np.unique(sample.y, return_counts=True)
        common = codes[np.argsort(-counts, kind="stable")[:MAX_WORKING_TARGETS]]
        indicators = (sample.y[:, None] == common[: 1 if len(codes) == 2 else None]).astype(float)
        centred = indicators - indicators.mean(axis=0)
        return np.asarray(centred / (centred.std() or 1.0))


class Logistic(ClassLoss, Smooth, kind="logistic"):
    """Multinomial logistic regression, which gives probabilities."""

    link = "softmax"

    def outputs(self, sample: Rows, target: Variable, intercept: bool) -> list[Output]:
        names = [str(level) for level in target.levels or []]
        logits = _contrasts(len(names) - 1)
        return [Output(self, names[1:], np.asarray, logits[:, 1:] - logits[:, :1])]

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        return _surprise(_logits(z), y)

    def errors(self, scores: Floats, y: Floats) -> Floats:
        return _surprise(np.vstack([np.zeros(len(y)), scores.T]), y)

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        if z.ndim == 1:
            return w @ cp.logistic(cp.multiply(1 - 2 * y, z))
        logits = z @ _contrasts(z.shape[1])
        return w @ (cp.log_sum_exp(logits, axis=1) - logits[_own(y)[::-1]])

    def derivatives(self, z: Floats, y: Floats, blur: float) -> tuple[Floats, Floats]:
        shares = softmax(_logits(z))
        if z.ndim == 1:
            return np.where(y == 1, -shares[0], shares[1]), shares[0] * shares[1]
        contrasts = _contrasts(z.shape[1])
        expected = shares.T @ contrasts.T
        second = np.tensordot(shares, contrasts.T[:, :, None] * contrasts.T[:, None], (0, 0))
        return expected - contrasts.T[y.astype(int)], second - expected[..., None] * expected[
            :, None
        ]

    def tangent(self, slope: Floats, z: Floats, y: Floats) -> Floats:
        # A slope is that of the class probabilities q, and its tangent is entropy(q) + slope · z.
        shares = 2 * _logits(slope)
        shares[_own(y)] += 1
        entropy = -(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=0, where=shares > 0)
        linear = (slope * z).reshape(len(y), -1).sum(axis=1)
        return np.where(shares.min(axis=0) >= -1e-12, entropy + linear, -np.inf)


class Hinge(ClassLoss, Piecewise, kind="hinge"):
    """The support vector machine's loss, each class against the rest."""

    link = "argmax"
    measure = "generalization_error"

    def outputs(self, sample: Rows, target: Variable, intercept: bool) -> list[Output]:
        classes = list(enumerate(target.levels or []))
        return [
            Output(self, [str(level)], partial(_sides, code), np.ones((1, 1)))
            for code, level in (classes[1:] if len(classes) == 2 else classes)
        ]

    def slopes(self, y: Floats) -> tuple[Floats, Floats]:
        return np.minimum(y, 0), np.maximum(y, 0)

    def pointwise(self, z: Floats, y: Floats) -> Floats:
        return np.maximum(1 - y * z, 0)

    def errors(self, scores: Floats, y: Floats) -> Floats:
        codes = np.arange(scores.shape[1]) + (scores.shape[1] == 1)
        return np.asarray(self.pointwise(scores, _sides(codes, y[:, None])).sum(axis=1))

    def formulate(self, z: Any, y: Floats, w: Floats) -> Any:
        import cvxpy as cp

        return w @ cp.pos(1 - cp.multiply(y, z))


def softmax(logits: Floats) -> Floats:
    """Probabilities from logits, both classes × rows."""
    powers = np.exp(logits - logits.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


@cache
def _contrasts(columns: int) -> Floats:
    """Scores to logits. The rows are orthogonal, so a penalty treats all classes alike."""
    from scipy.linalg import helmert

    return np.asarray(-helmert(columns + 1) / np.sqrt(2))


def _logits(z: Floats) -> Floats:
    return np.outer([-0.5, 0.5], z) if z.ndim == 1 else _contrasts(z.shape[1]).T @ z.T


def _own(y: Floats) -> tuple[Integers, Integers]:
    return y.astype(int), np.arange(len(y))


def _surprise(logits: Floats, y: Floats) -> Floats:
    """−log of the probability of each row's own class."""
    top = logits.max(axis=0)
    return np.asarray(np.log(np.exp(logits - top).sum(axis=0)) + (top - logits[_own(y)]))


def _sides(code: Any, y: Floats) -> Floats:
    return np.where(y == code, 1.0, -1.0)
