"""How far a new observation may lie from the prediction."""

import numpy as np

from modelspec.core.arrays import Floats, Stored
from modelspec.core.registry import Record
from modelspec.model.predictor import Predictor


class Noise(Record):
    """`size` predicts the residuals' log size from the inputs and, last, the prediction, each
    held within `low` and `high`. A row of `ratios` has the sorted residuals over that size, for
    the predictions near its entry in `bands`."""

    size: Predictor | None
    low: Stored
    high: Stored
    bands: Stored
    ratios: Stored

    def around(self, x: Floats, centre: Floats, level: float) -> tuple[Floats, Floats]:
        size = np.ones(len(x))
        if self.size:
            features = np.column_stack([x, centre])
            size = np.exp(self.size.scores(np.clip(features, self.low, self.high))[:, 0])
        tail = (1 - level) / 2
        below = np.interp(centre, self.bands, [-_upper(-row[::-1], tail) for row in self.ratios])
        above = np.interp(centre, self.bands, [_upper(row, tail) for row in self.ratios])
        return centre + size * below, centre + size * above


def _upper(ordered: Floats, tail: float) -> float:
    """The value that a new ratio exceeds with probability `tail`."""
    count = len(ordered)
    if tail * (count + 1) >= 1:
        return float(np.interp((1 - tail) * (count + 1), np.arange(1, count + 1), ordered))
    # Too few residuals reach that far out, so the largest is stretched as Student's t would be.
    from scipy.special import stdtrit

    stretch = stdtrit(count, 1 - tail) / stdtrit(count, 1 - 1 / max(count + 1, 4))
    return float(max(ordered[-1], np.abs(ordered).mean()) * stretch)
