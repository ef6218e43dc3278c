"""Odd and even targets, which take half as many coefficients."""

from typing import Literal

import numpy as np

from modelspec.bases.basis import Axis, Training
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError

Symmetry = Literal["even", "odd", "odd+constant", "none"]
PARITIES: dict[str, Literal[0, 1]] = {"even": 0, "odd": 1, "odd+constant": 1}

EXACT = 1e-12  # of the largest value: what rounding leaves between mirrored rows


def symmetry_of(training: Training) -> Symmetry:
    """About zero, if there is one input and each row has its mirror image."""
    if len(training.axes) != 1 or training.axes[0].is_category:
        return "none"
    order = np.argsort(training.axes[0].values, kind="stable")
    x, y, w = training.axes[0].values[order], training.sample.y[order], training.sample.w[order]

    def is_zero(values: Floats, size: Floats) -> bool:
        return bool(np.abs(values).max() <= EXACT * np.abs(size).max())

    if not (x.any() and is_zero(x + x[::-1], x) and np.allclose(w, w[::-1], rtol=1e-9, atol=0)):
        return "none"
    if is_zero(y - y[::-1], y):
        return "even"
    sums = y + y[::-1]
    return "odd" if is_zero(sums, y) else "odd+constant" if is_zero(sums - sums[0], y) else "none"


def only_number(training: Training, what: str) -> Axis:
    if len(training.axes) != 1 or training.axes[0].is_category:
        names = ", ".join(axis.name for axis in training.axes[:5])
        raise ConfigError(f"{what} takes one numeric input, not {names}. Name it in basis.inputs.")
    return training.axes[0]
