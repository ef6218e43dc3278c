"""Which columns say nothing about a target. In doubt a column stays."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(#|index|idx|row[\W_]?(names?|number|no|num|id)?)$)"
    r"|(?i:^(serial|sr|sl|s)[\W_]*(no|number)\.?$)|[a-z]I[Dd]$"
)
# Among fewer rows than this, the labels of a true category may all differ by chance.
ENOUGH_ROWS = 20


def why_uninformative(values: NDArray[Any], *, is_declared: bool) -> str | None:
    """The reason that a column's values give. A declared category may have any number of labels."""
    if values.dtype != object:
        known = values[~np.isnan(values)]
        return "empty" if not len(known) else "constant" if (known == known[0]).all() else None
    labels = [label for label in values if label is not None]
    distinct = set(labels)
    if len(distinct) < 2:
        return "constant" if distinct else "empty"
    # With under two or three rows to a label, a category would only memorise the rows.
    is_sparse = len(labels) >= ENOUGH_ROWS and len(distinct) > 0.4 * len(labels) + 5
    if is_declared or not (is_sparse or len(distinct) == len(values) > 2):
        return None
    is_prose = sum(" " in label for label in distinct) > len(distinct) / 2
    return "free text" if is_prose else "identifier"


def is_measured(values: NDArray[Any]) -> bool:
    """Whether a column holds fractions or dates: "ID" is also an inner diameter."""
    if values.dtype.kind == "f":
        return bool((values[np.isfinite(values)] % 1).any())
    return values.dtype.kind == "M"
