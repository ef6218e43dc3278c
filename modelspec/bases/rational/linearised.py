"""A ratio g(u) P(u) / Q(u) near the best, from linear problems alone.

Sanathanan and Koerner minimise |g P − y Q| over the last Q, which tends to the true error. Lawson's
weights, which grow with each row's error, then lead toward the smallest largest one. Bernstein's
polynomials keep their digits however closely the poles crowd toward either end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.polynomial import polynomial

from modelspec.core.arrays import Floats

PLAIN_ROUNDS, LAWSON_ROUNDS = 12, 30
LAWSON_POWER = 0.7  # below Lawson's own 1, which makes the poles swing


@dataclass(frozen=True)
class Curve:
    """Rows in rising order of u. `w` multiplies a row's error."""

    u: Floats
    g: Floats
    y: Floats
    w: Floats
    low: float
    high: float

    def ratios(self, m: int, n: int, is_worst_case: bool) -> Iterator[tuple[float, Floats, Floats]]:
        """Of each round whose Q keeps its sign: the error, P and Q, in Bernstein's polynomials."""
        above, below = self._bernstein(m) * self.g[:, None], self._bernstein(n)
        last, lawson = np.ones(len(self.u)), np.ones(len(self.u))
        for count in range((PLAIN_ROUNDS + LAWSON_ROUNDS * is_worst_case) if n else 1):
            weights = (self.w * np.sqrt(lawson) / np.abs(last))[:, None]
            if not np.isfinite(weights).all():
                return
            (tops, to_top), (bottoms, to_bottom) = map(
                _orthonormal, (above * weights, below * weights)
            )
            products = self.y[:, None] * bottoms
            shadow = tops.T @ products
            best = np.linalg.svd(np.linalg.qr(products - tops @ shadow, mode="r"))[2][-1]
            p, q = to_top @ (shadow @ best), to_bottom @ best
            last = below @ q
            errors = np.abs(self.w * (self.y - above @ p / last))
            if (last > 0).all() or (last < 0).all():
                yield float(errors.max() if is_worst_case else np.mean(errors**2) ** 0.5), p, q
            if count >= PLAIN_ROUNDS:
                lawson *= errors**LAWSON_POWER
                lawson = np.maximum(lawson / lawson.max(), 1e-16)

    def in_powers(self, coefficients: Floats, origin: float, scale: float) -> Floats:
        """Of t = (u − origin) / scale."""
        span, degree = self.high - self.low, len(coefficients) - 1
        rise = np.array([origin - self.low, scale], np.longdouble) / span
        fall = np.array([self.high - origin, -scale], np.longdouble) / span
        total, power = np.array(coefficients[-1:], np.longdouble), np.ones(1, np.longdouble)
        for k in reversed(range(degree)):
            power = np.convolve(power, fall)
            total = np.convolve(total, rise) + comb(degree, k) * coefficients[k] * power
        return total

    def rounding(self, p: Floats, q: Floats, t: Floats) -> float:
        """The largest weighted error of Horner's rule, in units of one rounding."""
        sizes = np.abs(self.g) * polynomial.polyval(np.abs(t), np.abs(p))
        sizes += np.abs(self.y) * polynomial.polyval(np.abs(t), np.abs(q))
        return float(np.fmin(np.max(self.w * sizes / np.abs(polynomial.polyval(t, q))), np.inf))

    def _bernstein(self, degree: int) -> Floats:
        span, k = self.high - self.low, np.arange(degree + 1)
        rise, fall = (self.u[:, None] - self.low) / span, (self.high - self.u[:, None]) / span
        return np.asarray([comb(degree, j) for j in k] * rise**k * fall ** k[::-1])


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """A basis of their span, and the matrix that takes coefficients in it to theirs."""
    sizes = np.abs(columns).max(axis=0) + 1e-300
    left, values, right = np.linalg.svd(columns / sizes, full_matrices=False)
    kept = values > 1e-14 * values[0]
    return left[:, kept], right[kept].T / values[kept] / sizes[:, None]
