"""Marking the rows that are unlike those that a model was fitted on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.core.arrays import Floats, Mask
from modelspec.data.rows import spans
from modelspec.data.schema import UNSEEN
from modelspec.model.fitted import FittedModel
from modelspec.tables.frames import Frame

# A blank is routine where training had enough of them to learn what one means: ten, or in a small
# table a tenth of the rows.
FEWEST_BLANKS, ENOUGH_BLANKS, ROUTINE_SHARE = 5, 10, 0.1

Marks = dict[str, Mask]
"""For each reason to distrust a prediction, the rows that it concerns."""


def marks_of(model: FittedModel, frame: Frame) -> Marks:
    import pandas as pd

    x, account, marks = model.schema.encode(frame), model.account, {}
    routine = np.clip(ROUTINE_SHARE * account.rows["used"], FEWEST_BLANKS, ENOUGH_BLANKS)
    for place, variable in enumerate(model.schema.inputs):
        name, values = variable.name, x[:, place]
        missing = np.isnan(values) if variable.levels is None else pd.isna(variable.values(frame))
        marks[f"{name} is missing"] = missing & (account.filled.get(name, 0) < routine)
        if variable.levels is None:
            outside = (values < account.low[place]) | (values > account.high[place])
            marks[f"{name} is outside the training range"] = outside
        else:
            marks[f"{name} has an unseen category"] = (values == UNSEEN) & ~missing
    # Leverage finds what is left: inputs that are each ordinary, in a combination that is not.
    unmarked = ~np.any(list(marks.values()), axis=0)
    marks["high leverage"] = unmarked & _has_high_leverage(model, x)
    return {reason: rows for reason, rows in marks.items() if rows.any()}


def as_text(marks: Marks, count: int) -> NDArray[Any]:
    """Each row's reasons in one string, which is empty for an ordinary row."""
    texts = np.full(count, "", dtype=object)
    for reason, rows in marks.items():
        texts[rows & (texts != "")] += "; "
        texts[rows] += reason
    return texts


def _has_high_leverage(model: FittedModel, x: Floats) -> Mask:
    expansion, is_high = model.predictor.expansion, np.zeros(len(x), dtype=bool)
    for rows in spans(len(x) * bool(model.posterior), expansion.block_rows):
        with np.errstate(all="ignore"):  # far outside the range, where rows are marked anyway
            is_high[rows] = model.uncertainty.posterior.is_unusual(expansion, x[rows])
    return is_high
