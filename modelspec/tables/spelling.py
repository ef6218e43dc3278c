"""How people spell names, labels and missing values."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats

# "None" and "-" stand for no number, but are fair labels.
MISSING_LABELS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?"})
MISSING_VALUES = MISSING_LABELS | {
    *("none", "missing", "nat", "n.a.", "-nan", ".", "..", "-", "--", "---", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
TRUTHS = {"false": False, "true": True}


def tidy(text: str) -> str:
    """The text without stray spaces, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def canonical(text: str) -> str:
    """The key that all spellings of a name or a label share."""
    return tidy(text).casefold()


def unmarked(values: Any, marks: Sequence[str]) -> Floats:
    """Numbers as floats, with NaN for the marks. A mark of -999 also means -999.0."""
    for mark in marks:
        with suppress(ValueError):
            values = np.where(values == float(mark), np.nan, values)
    return np.asarray(values, dtype=float)


def count_mentions(mentions: Sequence[str], cells: Collection[str]) -> float:
    """How many of the mentions name one of the cells. An expression counts for half."""
    keys = {canonical(cell) for cell in cells}
    return sum(
        1 if canonical(mention) in keys else 0.5 * any(name in keys for name in _operands(mention))
        for mention in mentions
    )


def _operands(mention: str) -> list[str]:
    is_expression = re.search(r"[-+*/^(]", mention)
    return re.findall(r"[^\W\d]\w*", canonical(mention)) if is_expression else []
