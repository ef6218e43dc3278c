"""How far a new observation may lie from the prediction.

Its standardised residual is the error over √(noise + the curve's variance + drift). That over a
local `size` is nearly alike everywhere, and held-out `ratios` of that kind give the interval.
"""

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Stored
from modelspec.core.registry import Record
from modelspec.model.predictor import Predictor
from modelspec.model.uncertainty import Forecast

TIE = 1e-7  # of a row's deviation: what a solver leaves between a fit and the targets that it meets


class Drift(Record):
    """What a forecast's variance gains at h past the `end` of the input `column`: a h + b h²."""

    column: int
    end: float
    rates: Stored

    def at(self, x: Floats) -> Floats:
        horizon = np.fmax(x[:, self.column] - self.end, 0)
        return np.asarray(horizon * (self.rates[0] + self.rates[1] * horizon))


class Noise(Record):
    """`size` and `spread` predict logarithms from the inputs and the prediction, each held within
    `low` and `high`. `spread` gives a row's relative variance where it states none, and `size` also
    sees the logarithm of the standardising deviation. A row of `ratios` is sorted, and is for
    predictions near its entry in `bands`. With no ratios, the residuals follow Student's t."""

    size: Predictor | None = None
    size_range: Stored = Field(default=np.array([-700.0, 700.0]))
    """Features that went together in training may come apart, and `size` then means nothing."""
    spread: Predictor | None = None
    low: Stored
    high: Stored
    bands: Stored = Field(default=np.zeros(0))
    ratios: Stored = Field(default=np.zeros(0))
    drift: Drift | None = None
    is_standardised: bool = True
    weight_power: float = 1.0
    """A row's relative variance is its weight to minus this power."""
    lowest: float | None = None
    highest: float | None = None
    """Ends of what the target can be, in its column's units."""
    is_positive: bool = False
    """Whether an interval around a positive prediction stops at zero."""

    def check_sizes(self, x: Floats) -> None:
        """Raise if its parts do not fit each other, or these inputs."""
        ones = np.ones(len(x))
        self.deviations(x, Forecast(ones, ones, ones), self.relative_variances(x, ones))
        if len(self.ratios) or not self.is_standardised:
            self.around(x, ones, ones, 0.5)

    def features(self, x: Floats, centre: Floats, deviations: Floats) -> Floats:
        features = np.column_stack([x, centre, np.log(deviations + 1e-300)])[:, : len(self.low)]
        return np.asarray(np.clip(features, self.low, self.high))

    def relative_variances(self, x: Floats, centre: Floats) -> Floats:
        ones = np.ones(len(x))
        return np.exp(self.spread.point(self.features(x, centre, ones))) if self.spread else ones

    def deviations(self, x: Floats, forecast: Forecast, relative: Floats) -> Floats:
        drift = self.drift.at(x) if self.drift else 0.0
        return np.sqrt(forecast.noise * relative + forecast.curve + drift)

    def around(
        self, x: Floats, centre: Floats, deviations: Floats, level: float
    ) -> tuple[Floats, Floats]:
        if self.size:
            logs = self.size.point(self.features(x, centre, deviations))
            deviations = deviations * np.exp(logs.clip(*self.size_range))
        tail, tie = (1 - level) / 2, TIE * self.is_standardised
        below = np.interp(centre, self.bands, [-_upper(-row[::-1], tail) for row in self.ratios])
        above = np.interp(centre, self.bands, [_upper(row, tail) for row in self.ratios])
        return centre + deviations * (below - tie), centre + deviations * (above + tie)

    def possible(self, low: Floats, high: Floats, centre: Floats) -> tuple[Floats, Floats]:
        """Intervals cut to what the target can be. One that lies wholly beyond is left as it is."""
        lowest = -np.inf if self.lowest is None else self.lowest
        highest = np.inf if self.highest is None else self.highest
        floor = np.where(self.is_positive & (centre >= 0), max(lowest, 0), lowest)
        overlaps = (high >= floor) & (low <= highest)
        low, high = (np.where(overlaps, np.clip(end, floor, highest), end) for end in (low, high))
        return low, high


def _upper(ordered: Floats, tail: float) -> float:
    """The value that a new ratio exceeds with probability `tail`."""
    count = len(ordered)
    if tail * (count + 1) >= 1:
        return float(np.interp((1 - tail) * (count + 1), np.arange(1, count + 1), ordered))
    # Too few residuals reach that far out, so the largest is stretched as Student's t would be.
    from scipy.special import stdtrit

    stretch = stdtrit(count, 1 - tail) / stdtrit(count, 1 - 1 / max(count + 1, 4))
    return float(max(ordered[-1], np.abs(ordered).mean()) * stretch)
