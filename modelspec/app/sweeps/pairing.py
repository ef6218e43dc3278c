"""The difference between two settings that were scored on the same rows, and its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelspec.app.held_out import Influence
from modelspec.core.wording import number

LEVEL = 0.95
ROUNDING = 1e-6  # of the metric: solvers that reach the same optimum differ by less

Score = tuple[float, Influence | None]
"""One run's metric, and how each unit moves it."""


@dataclass(frozen=True)
class Difference:
    """`margin` is half the width of its interval. Without one, its uncertainty is not known."""

    value: float
    standard_error: float | None = None
    margin: float | None = None

    @property
    def is_tie(self) -> bool:
        return abs(self.value) <= (self.margin or 0)

    @property
    def text(self) -> str:
        value = f"{'+' * (self.value > 0)}{number(float(f'{self.value:.3g}'))}"
        error = self.standard_error
        return f"{value} ± {number(float(f'{error:.2g}'))}" if error else value


def difference(own: Sequence[Score], best: Sequence[Score], rivals: int) -> Difference:
    """Of the means over the seeds, which pair up in order.

    Seeds that split one table test the same rows again, so more of them never average away the
    luck of those rows. The variance is that between the units, plus that between the seeds.
    The interval is Bonferroni's, for the best's comparisons with all its `rivals`.
    """
    from scipy.special import stdtrit

    by_seed = np.array([a - b for (a, _), (b, _) in zip(own, best, strict=True)])
    if np.abs(by_seed).max() <= ROUNDING * abs(best[0][0]):
        return Difference(0.0, 0.0, 0.0)
    parts = [_between_units(own, best)]
    if len(by_seed) > 1:
        parts.append((by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1))
    if not (known := [(variance, freedom) for variance, freedom in parts if variance > 0]):
        return Difference(float(by_seed.mean()))
    variances, freedoms = np.array(known).T
    freedom = 1 / ((variances / variances.sum()) ** 2 / freedoms).sum()  # Satterthwaite's
    error = float(np.sqrt(variances.sum()))
    critical = stdtrit(freedom, 1 - (1 - LEVEL) / (2 * rivals))
    return Difference(float(by_seed.mean()), error, float(critical * error))


def _between_units(own: Sequence[Score], best: Sequence[Score]) -> tuple[float, int]:
    """A variance, and its degrees of freedom."""
    sides = [(sign, one) for sign, runs in ((1, own), (-1, best)) for _, one in runs if one]
    if len(sides) < 2 * len(own):
        return 0.0, 0
    places = np.unique(np.hstack([one.units for _, one in sides]), return_inverse=True)[1]
    sums = np.bincount(places, np.hstack([sign * one.values for sign, one in sides])) / len(own)
    freedom = len(sums) - 1
    return (float(sums @ sums) * len(sums) / freedom if freedom else 0.0), freedom
