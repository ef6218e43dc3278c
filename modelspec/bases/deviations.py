"""`basis.by`: each level's own shrunk line or curve, around the common one."""

import numpy as np

from modelspec.bases.basis import Axis, Basis, Training
from modelspec.bases.families import Factor, Splines
from modelspec.bases.families.levels import levels_of
from modelspec.core.errors import ConfigError
from modelspec.terms.powers import Powers
from modelspec.terms.product import Product
from modelspec.terms.term import Term

ALL_CURVES = 1_000  # functions for the levels' curves together, which keeps a fit within seconds
MOST_FOR_A_CURVE = 8  # one level has few rows


class Grouped(Basis):
    by: str | None = None
    """A category, such as a subject. Each of its levels gets a shrunk deviation of its own."""

    @property
    def categories(self) -> list[str]:
        return [self.by] if self.by else []

    @property
    def selection(self) -> list[str] | None:
        return self.inputs and [*self.inputs, *self.categories]

    def _split(self, training: Training, is_curved: bool) -> tuple[Training, list[Term]]:
        """The other inputs, and the deviations: an intercept, and a line or curve in each number.

        Those start from zero at the input's smallest value, so that no offset changes the fit.
        """
        if not self.by:
            return training, []
        group = training.axes[training.place_of(self.by, "basis.by")]
        if not group.is_category:
            raise ConfigError(f'basis.by: "{group.name}" must be a column of labels.')
        others = [axis for axis in training.axes if axis is not group]
        numbers = [axis for axis in others if not axis.is_category and axis.low < axis.high]
        levels = levels_of(group, training.but(intercept=False), shrunk=True)
        # A new level gets the common curve.
        levels = levels.but(shares=np.zeros(levels.size), lone_weights=None)
        size = min(1 + ALL_CURVES // (levels.size * max(len(numbers), 1)), MOST_FOR_A_CURVE)
        products: list[list[Factor]] = [[levels]]
        products += [[levels, _curve(axis, training, size * is_curved)] for axis in numbers]
        return training.but(axes=others), [
            Product(
                label="*".join(factor.name for factor in factors),
                columns=[factor.column for factor in factors],
                factors=factors,
                is_deviation=True,
            )
            for factors in products
        ]


def _curve(axis: Axis, training: Training, size: int) -> Factor:
    if size > 3 and (spline := Splines(size=size).spline(axis, training.but(intercept=True), size)):
        return spline.but(mixing=spline.mixing - spline.design(np.array([axis.low])))
    line = {"degree": 1, "determined": 1, "centre": axis.low, "radius": axis.high - axis.low}
    return Powers.resolve(
        line
        | {"name": axis.name, "column": axis.column, "operand": axis.operand, "series": "chebyshev"}
    )
