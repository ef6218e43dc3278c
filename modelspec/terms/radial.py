"""Kernels of the squared distance q = Σⱼ (uⱼ − u′ⱼ)², from smooth to rough.

For `product`, the product of one exponential for each coordinate, q is Σⱼ |uⱼ − u′ⱼ| instead.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.formulas.graph import Expression, call, kept, substituted, times
from modelspec.formulas.parsing import parse

# The floor keeps subnormal numbers, which are very slow, out of the factorisations.
LEAST_EXPONENT = -40.0


@dataclass(frozen=True)
class Profile:
    """k = shape(s) · exp(−s), with s = distance(q). `decline` is −2 dk/dq over exp(−s).

    `formulas` are the distance and the shape again, for its graph.
    """

    distance: Callable[[Floats], Floats]
    shape: Callable[[Floats], Floats | float]
    decline: Callable[[Floats], Floats | float]
    formulas: tuple[str, str]

    def __call__(self, q: Floats) -> Floats:
        s = self.distance(q)
        return self.shape(s) * _decay(s)

    def graph(self, q: Expression) -> Expression:
        distance, shape = map(parse, self.formulas)
        s = kept(substituted(distance, {"q": q}), "distance")
        decay = call("exp", call("max", call("-", 0.0, s), LEAST_EXPONENT))
        return times(substituted(shape, {"s": s}), decay)

    def with_decline(self, q: Floats) -> tuple[Floats, Floats]:
        s = self.distance(q)
        decay = _decay(s)
        return self.shape(s) * decay, self.decline(s) * decay


def _decay(s: Floats) -> Floats:
    exponent = np.maximum(-s, LEAST_EXPONENT)
    return np.exp(exponent, out=exponent)


PROFILES = {
    "gaussian": Profile(lambda q: q / 2, lambda s: 1.0, lambda s: 1.0, ("0.5*q", "1")),
    "matern": Profile(
        lambda q: np.sqrt(5 * q),
        lambda s: 1 + s * (1 + s / 3),
        lambda s: (1 + s) * (5 / 3),
        ("sqrt(5*q)", "1+s*(1+s/3)"),
    ),
    "matern32": Profile(
        lambda q: np.sqrt(3 * q), lambda s: 1 + s, lambda s: 3.0, ("sqrt(3*q)", "1+s")
    ),
    "exponential": Profile(
        np.sqrt, lambda s: 1.0, lambda s: 1 / np.maximum(s, 1e-12), ("sqrt(q)", "1")
    ),
    "product": Profile(lambda q: q, lambda s: 1.0, lambda s: 2.0, ("q", "1")),
}

ADDITIVE_WIDTH = 2.0
"""Of the one-input exponential kernels, in deviations. Only weight over width matters for them."""


def additive(q: Floats) -> Floats:
    """The one-input kernel, of a squared distance in deviations."""
    return PROFILES["exponential"](q / ADDITIVE_WIDTH**2)
