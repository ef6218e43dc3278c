"""One coefficient for each numeric input, and one for each level of a category."""

import numpy as np

from modelspec.arrays import Floats, Stored
from modelspec.bases.basis import Axis, Basis, Learned, Training
from modelspec.bases.families.levels import levels_of
from modelspec.bases.product import product_of
from modelspec.bases.term import INTERCEPT, Term


class Slopes(Term, kind="slopes"):
    """(xⱼ − centreⱼ) / scaleⱼ. With no intercept, nothing is centred."""

    names: list[str]
    centre: Stored
    scale: Stored

    @property
    def size(self) -> int:
        return len(self.columns)

    def fill(self, x: Floats, out: Floats) -> None:
        takes_all = self.columns == list(range(x.shape[1]))
        np.subtract(x if takes_all else x[:, self.columns], self.centre, out=out)
        out *= 1 / self.scale

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        slopes = coefficients.astype(np.longdouble) * (1 / self.scale)[:, None]
        if not self.centre.any():
            return self.names, slopes
        return [INTERCEPT, *self.names], np.vstack([-self.centre @ slopes, slopes])

    def derivative_signs(self, column: int, order: int) -> Floats:
        return np.eye(self.size)[[self.columns.index(column)] if order == 1 else []]


class Linear(Basis, kind="linear"):
    """A straight line in each input."""

    def learn(self, training: Training) -> Learned:
        numeric = [axis for axis in training.axes if not axis.is_category]
        terms: list[Term] = [_slopes(numeric, training)] if numeric else []
        for axis in training.axes:
            if axis.is_category and (levels := levels_of(axis, training, shrunk=False)).size:
                terms.append(product_of([levels], training))
        return Learned(terms, self)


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
        label=f"{training.prefix}linear",
        columns=[axis.column for axis in axes],
        names=[axis.name for axis in axes],
        centre=np.array(centres),
        scale=np.array(scales),
    )
