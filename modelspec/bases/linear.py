"""One coefficient for each numeric input, and one for each level of a category."""

import numpy as np

from modelspec.bases.basis import Axis, Learned, Training
from modelspec.bases.deviations import Grouped
from modelspec.bases.families.levels import levels_of
from modelspec.bases.products import product_of
from modelspec.terms.slopes import Slopes
from modelspec.terms.term import Term


class Linear(Grouped, kind="linear"):
    """A straight line in each input."""

    def learn(self, training: Training) -> Learned:
        training, deviations = self._split(training, is_curved=False)
        numeric = [axis for axis in training.axes if not axis.is_category]
        terms: list[Term] = [_slopes(numeric, training)] if numeric else []
        for axis in training.axes:
            if axis.is_category and (levels := levels_of(axis, training, shrunk=False)).size:
                terms.append(product_of([levels], training))
        return Learned(terms + deviations, self)


def _slopes(axes: list[Axis], training: Training) -> Slopes:
    shares = training.sample.w / training.sample.w.sum()
    centres, scales = [], []
    for axis in axes:
        # Measured from a member, a constant input is centred exactly.
        first = axis.values[0] if training.intercept else 0.0
        offsets = axis.values - first
        mean = shares @ offsets if training.intercept else 0.0
        offsets -= mean
        centres.append(first + mean)
        scales.append(
            float(shares @ np.square(offsets, out=offsets)) ** 0.5 or axis.high - axis.low or 1.0
        )
    return Slopes(
        label="linear",
        columns=[axis.column for axis in axes],
        inputs=[axis.name for axis in axes],
        centre=np.array(centres),
        scale=np.array(scales),
    )
