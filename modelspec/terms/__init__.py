"""Fitted functions. Each evaluates itself, and gives its penalty, its names and its graph."""

from modelspec.terms import (  # noqa: F401  (they register, so that saved models can name them)
    bumps,
    cells,
    formulas,
    harmonics,
    law,
    levels,
    mirrored,
    network,
    offsets,
    powers,
    product,
    slopes,
    spline,
    stationary,
    warped,
)  # fmt: skip
