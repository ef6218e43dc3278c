"""What a sample says of a column: how to read it, and whether it can tell anything.

In doubt a column stays an input, and a number stays a number.
"""

import re
from contextlib import suppress
from functools import cache

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import DataError
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.labels import Labels
from modelspec.tables.objects import as_cells
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import tidy

INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__\w*index\w*__")
# These match a name's words, in lower case and parted by spaces.
ROW_NAME = re.compile(r"#|index|idx|row ?(names?|number|no|num)?|(serial|sr|sl|s) ?(no|number)")
GROUP_NAME = re.compile(
    r"id .*|(.* )?(id|uuid|guid|code|zip|(zip|post|postal) ?code|plz)|(subject|subj|participant"
    r"|patient|person|animal|batch|lot|site|station|store|plot|block|group|cluster|operator|machine"
    r"|customer|user|item|product|region|district|row) ?(id|no|nr|num|number|#)?"
)
AMOUNT_NAME = re.compile(
    r"(.* )?(n|count|year|yr|month|mnth|week|day|hour|hr|time|age|dose|rating|score|size)s?( .*)?"
)
PADDED_CODE = re.compile(r"0\d{3,}")  # 02134, but not the hour 08 or the day 031

FIRST_ROWS = 20
ENOUGH_ROWS = 20  # among fewer, the labels of a true category may all differ by chance
ENOUGH_LEVELS = 10  # fewer means may well lie on a curve, and a spline can follow each of them
YEARS = (1800, 2200)


def is_index(frame: Frame, name: str) -> bool:
    return name in frame.origin.index or bool(INDEX_NAME.fullmatch(name))


def measured(frame: Frame, name: str) -> Reading | None:
    """The reading of a column that starts with typed, varied fractions, and so needs no sample."""
    column = frame.columns[name]
    if not str(getattr(column, "dtype", getattr(column, "type", ""))).startswith(
        ("float", "double")
    ):
        return None
    first = np.asarray(as_cells(column, name)[:FIRST_ROWS]).tolist()
    if len(fractions := {value for value in first if value % 1 > 0}) < 3:
        return None
    return _plain(frame.origin.dialect.missing_marks or (), max(map(abs, fractions)) < 1)


def examine(sample: Frame, name: str, is_category: bool) -> tuple[Reading, str | None]:
    """A reading, and why the column is no input: "identifier", "free text", "constant", "empty"."""
    reading = _plain(sample.origin.dialect.missing_marks or (), False)
    cells, words = as_cells(sample.columns[name], name), _words(name)
    if is_category or not isinstance(cells, np.ndarray):
        from modelspec.tables.columns import learn_column

        reading = learn_column(sample.cells(name), reading.but(is_category=is_category))
    elif cells.dtype == bool:
        reading = reading.but(kind="boolean")
    if reading.is_category and match_name(name, sample.origin.dialect.numbers or ()):
        reading = Reading(missing=reading.missing)
    try:
        values = sample.read({name: reading}).columns[name]
    except DataError:  # the whole column will be refused, unless it mixes digits and letters freely
        if not (GROUP_NAME.fullmatch(words) or ROW_NAME.fullmatch(words)):
            return reading, None
        reading = Reading(kind="text", is_category=True, missing=reading.missing)
        values = sample.read({name: reading}).columns[name]
    if isinstance(values, Labels):
        levels = {tidy(str(label)) for label in values.labels}
        if len(levels) < 2:
            return reading, "constant" if levels else "empty"
        if is_category or not _is_sparse(len(levels), int((values.codes >= 0).sum())):
            return reading, None
        return reading, "free text" if np.mean([" " in v for v in levels]) > 0.5 else "identifier"
    known = values[np.isfinite(values)]
    if not np.isinf(values).any() and not (known != known[:1]).any():
        return reading, "constant" if len(known) else "empty"
    size = float(np.ceil(np.abs(known).max(initial=0)))
    if reading.kind == "hours":
        return reading.but(span=(0, size)), None
    if reading.kind != "number" or (known % 1).any():  # "ID" is also an inner diameter
        return reading.but(
            is_fraction=True
        ) if reading.kind == "number" and size <= 1 else reading, None
    is_label = GROUP_NAME.fullmatch(words) and _is_sparse(len(np.unique(known)), len(known))
    counts_rows = ROW_NAME.fullmatch(words) and len(np.unique(known)) > 0.9 * len(known)
    return reading, "identifier" if is_label or counts_rows else None


def varied(block: Frame) -> Mask:
    """The rows in which the first distinct cells of a block's one column first stand."""
    distinct, _ = block.cells(*block.columns).text(()).distinct()
    return np.isin(block.lines, [block.lines[0], *distinct.lines[:FIRST_ROWS]])


def why_labels(sample: Frame, name: str, reading: Reading, target: Floats) -> str | None:
    """What shows that a column's whole numbers label groups, if anything does."""
    if reading.kind != "number" or reading.is_category or reading.unit or reading.is_grouped:
        return None
    with suppress(DataError):
        values = sample.read({name: reading}).columns[name]
        is_known = np.isfinite(values) & np.isfinite(target)
        levels, codes = np.unique(values[is_known], return_inverse=True)
        if len(levels) < 3 or (levels % 1).any() or _is_sparse(len(levels), len(codes)):
            return None
        if GROUP_NAME.fullmatch(_words(name)):
            return "its name"
        if AMOUNT_NAME.fullmatch(_words(name)) or levels[0] < 0:
            return None
        cells = as_cells(sample.columns[name], name)
        is_text = not isinstance(cells, np.ndarray) and "string" in str(cells.type)
        if is_text and any(
            PADDED_CODE.fullmatch(cell or "") for cell in cells.unique().to_pylist()
        ):
            return "its leading zeros"
        are_years = YEARS[0] <= levels[0] and levels[-1] <= YEARS[1]
        if (
            len(levels) >= ENOUGH_LEVELS
            and not are_years
            and _is_unordered(codes, target[is_known])
        ):
            return "neighbours that are unlike"
    return None


def _is_unordered(codes: Integers, target: Floats) -> bool:
    """Whether the levels' mean targets differ far beyond noise, and follow no curve or cycle.

    Ranks stand for the target, so that neither its outliers nor its formula count. A level's bend
    is its mean less the average of its two neighbours'. Among labels that has 1.5 times the means'
    variance, and on a curve next to none.
    """
    _, inverse, ties = np.unique(target, return_inverse=True, return_counts=True)
    ranks, sizes = (np.cumsum(ties) - ties / 2)[inverse], np.bincount(codes)
    means = np.bincount(codes, ranks) / sizes
    noise = ((ranks - means[codes]) ** 2).sum() / max(len(ranks) - len(sizes), 1)
    means -= ranks.mean()
    bends = np.convolve(means, [-0.5, 1, -0.5], "valid")
    errors = np.sqrt(noise * np.convolve(1 / sizes, [0.25, 1, 0.25], "valid"))
    # A median, since a step or a spike bends few levels. Noise alone bends half by 0.67 errors.
    differ = np.median(np.abs(bends) - 1.5 * errors) > 0 and sizes @ means**2 > 4 * noise * len(
        sizes
    )
    if not differ or np.mean(bends**2) < 0.5 * 1.5 * means.var():
        return False
    lags = range(2, min(len(means) // 3, 24) + 1)
    return all(np.mean(means[lag:] * means[:-lag]) < 0.7 * means.var() for lag in lags)


def _is_sparse(labels: int, rows: int) -> bool:
    """With under two or three rows to a label, a category would only memorise the rows."""
    return (rows >= ENOUGH_ROWS and labels > 0.4 * rows + 5) or labels == rows > 2


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|#", re.sub("([a-z])([A-Z])", r"\1 \2", name))).lower()


@cache
def _plain(missing: tuple[str, ...], is_fraction: bool) -> Reading:
    return Reading(missing=missing, is_fraction=is_fraction)
