"""`period=auto`: the strongest season in the targets, once a slow trend is taken out."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from modelspec.bases.basis import Training
from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError

TREND_DEGREE = 2  # a higher one would follow the first cycles
FEWEST_CYCLES = 2.5  # fewer are a trend as much as a season
FINER = 8  # frequencies for each cycle over the range, so that no peak falls between two
PEAKS, HARMONICS = 3, 3  # a sharp season can have more power in a harmonic than in its own period
MATERIAL = 0.1  # of the season's variance, that a longer period must add
FALSE_ALARMS = 0.01  # the chance that noise alone passes for a season


def period_of(training: Training) -> float:
    from scipy.optimize import minimize_scalar

    numbers = [axis for axis in training.axes if not axis.is_category and axis.low < axis.high]
    if len(numbers) != 1 or not training.has_targets:
        raise ConfigError(
            "basis.family.period=auto needs measured targets and one numeric input. Name that in "
            "basis.inputs, as a term of basis=sum if there are others."
        )
    low, high = statistics.ordinary_range(x := numbers[0].values)
    is_in = (low <= x) & (x <= high)
    t, roots = (x[is_in] - low) / (high - low), np.sqrt(training.sample.w[is_in])
    y, trend = training.targets[is_in, 0], chebvander(2 * t - 1, TREND_DEGREE)

    def residuals(cycles: float, harmonics: int) -> Floats:
        angles = np.outer(2 * np.pi * cycles * t, np.arange(1, harmonics + 1))
        design = roots[:, None] * np.hstack([trend, np.sin(angles), np.cos(angles)])
        return np.asarray(roots * y - design @ np.linalg.lstsq(design, roots * y)[0])

    def cost(cycles: float, harmonics: int) -> float:
        """Schwarz's criterion. A floor keeps rounding from deciding among exact fits."""
        left = np.sum(residuals(cycles, harmonics) ** 2) + 1e-12 * np.sum((roots * y) ** 2)
        return float(len(t) * np.log(left + 1e-300) + 2 * harmonics * np.log(len(t)))

    def refined(cycles: float, harmonics: int) -> tuple[float, float]:
        """Each further harmonic narrows the valley, so they are added by steps."""
        for count in sorted({min(HARMONICS, harmonics), harmonics}):
            ends, exact = cycles + np.array([-1, 1]) / 2 / count, {"xatol": 1e-9}
            best = minimize_scalar(cost, bounds=ends, args=(count,), options=exact)
            cycles = best.x
        return best.fun, cycles

    best, cycles, left, total = np.inf, 0.0, np.inf, np.sum(residuals(0, 0) ** 2)
    peaks = _peaks(t, roots * residuals(0, 0))
    for multiple in range(1, HARMONICS + 1):
        tried = [
            (*refined(peak / multiple, harmonics), harmonics)
            for peak in peaks[peaks >= multiple * FEWEST_CYCLES]
            for harmonics in (multiple, 2 * HARMONICS)
        ]
        own, found, harmonics = min(tried, default=(np.inf, 0.0, 0))
        rest = float(np.sum(residuals(found, harmonics) ** 2))
        if own < best and left - rest > MATERIAL * (total - rest):
            best, cycles, left = own, found, rest
    if cost(0, 0) - best + 2 * np.log(len(t)) < 2 * np.log(len(t) / FALSE_ALARMS):
        raise ConfigError(
            f'basis.family.period=auto: no season shows along "{numbers[0].name}". Give the period.'
        )
    return float((high - low) / cycles)


def _peaks(t: Floats, values: Floats) -> Floats:
    """The periodogram's highest, in cycles over [0, 1], up to half the usual rate of sampling."""
    from scipy.fft import next_fast_len, rfft

    most = min(0.5 / float(np.median(np.diff(np.unique(t)))), len(t))
    bins = int(FINER * most) + 1
    sums, length = np.bincount(np.rint(t * bins).astype(int), values), next_fast_len(FINER * bins)
    cycles = np.arange(length // 2 + 1) * bins / length
    power = np.abs(rfft(sums, length)) * (cycles <= most)
    is_peak = (power > np.roll(power, 1)) & (power >= np.roll(power, -1))
    peaks = np.flatnonzero(is_peak & (cycles >= FEWEST_CYCLES))
    return np.asarray(cycles[peaks[np.argsort(-power[peaks])[:PEAKS]]])
