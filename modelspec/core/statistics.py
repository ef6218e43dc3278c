"""Weighted summaries of a vector, in which a weight counts as repeats of a value."""

import numpy as np

from modelspec.core.arrays import Floats

MAD_TO_DEVIATION = 1.4826  # for Gaussian noise


def mean(values: Floats, weights: Floats) -> float:
    # Measured from a member, so that the mean of a constant is that constant exactly.
    return float(values[0] + weights @ (values - values[0]) / weights.sum())


def deviation(values: Floats, weights: Floats) -> float:
    """The root mean square, safe from overflow."""
    size = np.abs(values).max()
    return float(size and size * np.sqrt(weights @ (values / size) ** 2 / weights.sum()))


def quantile(values: Floats, weights: Floats, share: float = 0.5) -> float:
    """The smallest value that has `share` of the weight at or below it."""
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
