"""Gaussian bumps."""

import numpy as np
from pydantic import PositiveFloat

from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import (
    Family,
    Size,
    automatic_size,
    distinct_values,
    spread_over,
)
from modelspec.terms.bumps import Bumps
from modelspec.terms.factor import Factor

OVERLAP = 1.5  # widths for each spacing, at which neighbours add up to a smooth curve


class Radial(Family, kind="rbf"):
    """Gaussian bumps, closer together where the data is dense."""

    size: Size = "auto"
    """The number of bumps for each input."""
    width: PositiveFloat | None = None
    """In the input's units. By default, 1.5 times the distance between neighbours."""

    is_smoothed = True

    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor | None:
        if axis.low == axis.high:
            return None
        size = automatic_size(training, max_size) if self.size == "auto" else self.size
        centres = spread_over(distinct_values(axis), size)
        widths = np.full(len(centres), self.width) if self.width else OVERLAP * np.gradient(centres)
        return Bumps(
            name=axis.name,
            column=axis.column,
            centres=centres,
            widths=widths,
        )
