"""The range of each column in training. A model keeps only those of its inputs, such as log(R)."""

from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.schema import Variable
from modelspec.formulas.inversion import undoing
from modelspec.model.fitted import FittedModel


@dataclass(frozen=True)
class Range:
    """A column's range, as that of an input from which the column can be worked out."""

    variable: Variable
    low: float
    high: float

    def at(self, shares: Floats) -> Floats:
        """The column's values, from one end at 0 to the other at 1, evenly on the input's scale."""
        return self.variable.decode((1 - shares) * self.low + shares * self.high)

    @property
    def ends(self) -> Floats:
        return np.sort(self.at(np.array([0.0, 1.0])))

    @property
    def is_unbroken(self) -> bool:
        """False for 1/x with rows on both sides of zero, for one."""
        if not self.variable.formula or self.low == self.high:  # rounding would look like a turn
            return True
        values = self.at(np.linspace(0, 1, 100))
        if not np.isfinite(values).all():
            return False
        return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def column_ranges(model: FittedModel) -> dict[str, Range]:
    """Of the numeric columns, but for those that stand only in formulas such as a*b or x^2."""
    ranges: dict[str, Range] = {}
    for variable, low, high in zip(
        model.schema.inputs, model.account.low, model.account.high, strict=True
    ):
        if variable.levels is None and undoing(variable.expression) is not None:
            column, found = variable.columns[0], Range(variable, float(low), float(high))
            if found.is_unbroken and (column not in ranges or not variable.formula):
                ranges[column] = found
    return ranges
