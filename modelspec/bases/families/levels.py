"""The levels of a category that get a function."""

import numpy as np

from modelspec.bases.basis import Axis, Training
from modelspec.terms.levels import Levels

RARE = 0.05  # of the rows: where more are alone, they are enough to tune their own shrinkage


def levels_of(axis: Axis, training: Training, shrunk: bool) -> Levels:
    """Shrunk levels all get a function, so that none is favoured; else the first has none."""
    levels = axis.variable.levels or []
    weights = np.bincount(axis.values.astype(int), training.sample.w, len(levels))
    codes = np.flatnonzero(weights) if training.is_complete else np.arange(len(levels))
    reference = None
    if training.intercept and (not shrunk or training.is_sparse or len(codes) == 1):
        reference, codes = int(codes[0]), codes[1:]
    # One row cannot tell its level from its noise, so it counts against a row at the average.
    is_lone = np.bincount(axis.values.astype(int), training.sample.repeats, len(levels)) == 1
    is_rare = reference is None and 0 < is_lone.sum() <= RARE * training.sample.repeats.sum()
    return Levels(
        name=axis.name,
        column=axis.column,
        codes=codes.tolist(),
        labels=["missing" if levels[code] is None else str(levels[code]) for code in codes],
        shares=weights[codes] / weights.sum(),
        is_centred=training.intercept and not training.is_sparse,
        reference=reference,
        is_shrunk=shrunk,
        lone_weights=(weights * is_lone)[codes] if is_rare and shrunk else None,
    )
