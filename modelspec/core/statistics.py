"""Weighted summaries of a vector, in which a weight counts as repeats of a value."""

import math
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats

MAD_TO_DEVIATION = 1.4826  # for Gaussian noise
WILD_SHARE = 0.01  # more rows than this are a part of the data, however far out


def mean(values: Floats, weights: Floats) -> float:
    # Measured from a member, so that the mean of a constant is that constant exactly.
    return float(values[0] + weights @ (values - values[0]) / weights.sum())


def deviation(values: Floats, weights: Floats) -> float:
    """The root mean square, safe from overflow."""
    size = np.abs(values).max()
    return float(size and size * np.sqrt(weights @ (values / size) ** 2 / weights.sum()))


def quantile(values: Floats, weights: Floats, share: float = 0.5) -> float:
    """The smallest value that has `share` of the weight at or below it."""
    if weights.min() == weights.max():
        place = max(math.ceil(share * len(values)) - 1, 0)
        return float(np.partition(values, place)[place])
    order = values.argsort()
    cumulative = weights[order].cumsum()
    return float(values[order[cumulative.searchsorted(share * cumulative[-1])]])


def robust_deviation(values: Floats, weights: Floats) -> float:
    """A deviation from zero that outliers cannot steer. Zeros count unless they are most."""
    sizes = np.abs(values)
    typical = quantile(sizes, weights)
    if typical == 0 and (nonzero := sizes > 0).any():
        typical = quantile(sizes[nonzero], weights[nonzero])
    return MAD_TO_DEVIATION * typical


def quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """Interpolated. With equal weights, the k-th smallest of n stands at the share k / (n + 1)."""
    order = values.argsort()
    cumulative, mean = weights[order].cumsum(), weights @ weights / weights.sum()
    places = (cumulative - weights[order] / 2 + mean / 2) / (cumulative[-1] + mean)
    return np.asarray(np.interp(shares, places, values[order]))


def roc(scores: Floats, is_positive: Any, weights: Floats) -> tuple[Floats, Floats]:
    """The shares of the negative and of the positive rows above each threshold, from 0 to 1."""
    places = np.unique(-scores, return_inverse=True)[1] + 1
    sums = (np.bincount(places, weights * side).cumsum() for side in (~is_positive, is_positive))
    false, true = (total / (total[-1] or np.nan) for total in sums)
    return false, true


def auc(scores: Floats, is_positive: Any, weights: Floats) -> float:
    false, true = roc(scores, is_positive, weights)
    return float(np.trapezoid(true, false))


def ordinary_range(values: Floats) -> tuple[float, float]:
    """Without wild values: the few at an end that lie further out than all the others span."""
    few = min(1 + int(WILD_SHARE * len(values)), len(values) // 8)
    ordered = np.partition(values, [few, -few - 1]) if few else values
    if not few or ordered[few] == ordered[-few - 1]:
        return float(values.min()), float(values.max())
    inner, ends = ordered[[few, -few - 1]], []
    for side, tail, other in (
        (-1, ordered[: few + 1], inner[1]),
        (1, ordered[-few - 1 :], inner[0]),
    ):
        reach = np.sort(side * (tail - other))
        is_far = np.append(reach[1:] > 2 * reach[:-1], True)
        ends.append(float(side * np.sort(side * tail)[is_far.argmax()]))
    return ends[0], ends[1]


def slowed(excess: Floats) -> Floats:
    """A distance past the data, in ranges, that grows ever more slowly beyond the first two.

    A value a thousand ranges out is a slip, and its interval need only be plainly wide.
    """
    return np.asarray(2 * np.arcsinh(excess / 2))
