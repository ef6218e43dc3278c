"""What a sample says of a column: how to read it, and whether it can tell anything.

In doubt a column stays an input, and a number stays a number.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import DataError
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.labels import Labels
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import tidy

INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__\w*index\w*__")
# These match a name's words, in lower case and parted by spaces.
ID_NAME = re.compile(
    r"id .*|(.* )?(id|uuid|guid)|#|index|idx|row ?(names?|number|no|num)?"
    r"|(serial|sr|sl|s) ?(no|number)"
)
GROUP_NAME = re.compile(
    r"id .*|(.* )?(id|code|zip|(zip|post|postal) ?code)|(subject|subj|participant|patient|person"
    r"|animal|batch|lot|site|station|store|plot|block|group|cluster|operator|machine|customer|user"
    r"|item|region|district) ?(id|no|nr|num|number|#)?"
)
AMOUNT_NAME = re.compile(
    r"(.* )?(n|count|year|yr|month|mnth|week|day|hour|hr|time|age|dose|rating|score|size)s?( .*)?"
)
PADDED_CODE = re.compile(r"0\d{3,}")  # 02134, but not the hour 08 or the day 031

FIRST_ROWS = 20
ENOUGH_ROWS = 20  # among fewer, the labels of a true category may all differ by chance
ENOUGH_LEVELS = 10  # fewer means may well lie on a curve, and a spline can follow each of them
YEARS = range(1800, 2200)
EVENNESS = 0.4  # groups are of like sizes, where a measurement piles up at its usual values
CLEAR_BEND = 1.5  # in standard errors, at the median level; noise alone gives 0.67
CLEAR_SPREAD = 4  # the F ratio of the levels' means, which is 1 for noise alone
SMOOTH, CYCLIC = 0.5, 0.7  # bends below this share of those of labels; a correlation above this
LONGEST_CYCLE = 24


def is_index(frame: Frame, name: str) -> bool:
    return name in frame.origin.index or bool(INDEX_NAME.fullmatch(name))


def measured(frame: Frame, name: str) -> Reading | None:
    """The reading of a column that starts with typed, varied fractions, and so needs no sample."""
    column = frame.columns[name]
    kind = column.dtype.kind if isinstance(column, np.ndarray) else str(column.type)
    if kind not in ("f", "float", "double"):
        return None
    first = np.asarray(column[:FIRST_ROWS]).tolist()
    if len(fractions := {value for value in first if value % 1 > 0}) < 3:
        return None
    return _plain(frame.origin.dialect.missing_marks or (), max(map(abs, fractions)) < 1)


def examine(
    sample: Frame, name: str, is_category: bool, share: float = 1.0
) -> tuple[Reading, str | None]:
    """A reading, and why the column is no input: "identifier", "free text", "constant", "empty".

    The sample has this `share` of the rows.
    """
    plain, words = _plain(sample.origin.dialect.missing_marks or (), False), _words(name)
    cells, reading = sample.columns[name], plain
    if is_category or not isinstance(cells, np.ndarray) or cells.dtype == bool:
        from modelspec.tables.columns import learn_column

        reading = learn_column(sample.cells(name), plain.but(is_category=is_category))
    if is_number := match_name(name, sample.origin.dialect.numbers or ()):
        reading = plain if reading.is_category else reading
    try:
        values = sample.read({name: reading}).columns[name]
    except DataError:  # the whole column will be refused, unless it holds codes such as 7 and C8
        is_code = GROUP_NAME.fullmatch(words) or ID_NAME.fullmatch(words)
        if is_number or reading.decimal or not is_code:
            return reading, None
        reading = plain.but(kind="text", is_category=True)
        values = sample.read({name: reading}).columns[name]
    if isinstance(values, Labels):
        return reading, None if is_category and values.labels[1:] else _why_sparse(values, share)
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not low < high:
        return reading, "constant" if low == high else "empty"
    if np.isinf(size := float(np.ceil(max(-low, high)))):
        size = float(np.ceil(np.abs(values[np.isfinite(values)]).max(initial=0)))
    if reading.kind != "number":
        return reading.but(span=(0, size)) if reading.kind == "hours" else reading, None
    if (values > np.floor(values)).any():  # "ID" is also an inner diameter
        return reading.but(is_fraction=size <= 1), None
    if is_number or not ID_NAME.fullmatch(words):
        return reading, None
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return reading, "identifier" if _levels_a_row(counts, share) > 0.9 else None


def varied(block: Frame) -> Mask:
    """The rows in which the first distinct cells of a block's one column first stand."""
    distinct, _ = block.cells(*block.columns).text(()).distinct()
    return np.isin(block.lines, [block.lines[0], *distinct.lines[:FIRST_ROWS]])


def why_labels(
    sample: Frame, name: str, reading: Reading, outcome: Callable[[], Floats], share: float
) -> str | None:
    """What shows that a column's whole numbers label groups, if anything does."""
    if reading.kind != "number" or reading.is_category or reading.unit or reading.is_grouped:
        return None
    values, cells = sample.read({name: reading}).columns[name], sample.columns[name]
    may_be_coded = GROUP_NAME.fullmatch(_words(name)) or not isinstance(cells, np.ndarray)
    span = np.fmax.reduce(values, initial=-np.inf) - np.fmin.reduce(values, initial=np.inf)
    # Two levels give the same model either way.
    if span < (2 if may_be_coded else ENOUGH_LEVELS - 1) or (values > np.floor(values)).any():
        return None
    is_known = np.isfinite(values) & np.isfinite(target := outcome())
    levels, counts = np.unique(known := values[is_known], return_counts=True)
    if len(levels) < 3 or _levels_a_row(counts, share) > 0.5:
        return None
    if GROUP_NAME.fullmatch(_words(name)):
        return "its name"
    if AMOUNT_NAME.fullmatch(_words(name)) or levels[0] < 0:
        return None
    written = () if isinstance(cells, np.ndarray) else cells.unique().to_pylist()
    if any(PADDED_CODE.fullmatch(str(cell)) for cell in written):
        return "its leading zeros"
    are_years = all(int(end) in YEARS for end in levels[[0, -1]])
    if are_years or not ENOUGH_LEVELS <= len(levels) <= len(known) / 2:
        return None
    codes = levels.searchsorted(known)
    return "unlike neighbours" if _is_unordered(codes, target[is_known]) else None


def _is_unordered(codes: Integers, target: Floats) -> bool:
    """Whether the levels' mean targets differ far beyond noise, and follow no curve or cycle.

    Ranks stand for the target, so that neither its outliers nor its formula count. A level's bend
    is its mean less the average of its two neighbours'. Among labels that has 1.5 times the means'
    variance, and on a curve next to none. A step or a spike bends too few levels to move a median.
    """
    _, inverse, ties = np.unique(target, return_inverse=True, return_counts=True)
    ranks, sizes = (np.cumsum(ties) - ties / 2)[inverse] - len(codes) / 2, np.bincount(codes)
    means, count = np.bincount(codes, ranks) / sizes, len(sizes)
    noise = ((ranks - means[codes]) ** 2).sum() / (len(ranks) - count)
    bends = np.convolve(means, [-0.5, 1, -0.5], "valid")
    errors = np.sqrt(noise * np.convolve(1 / sizes, [0.25, 1, 0.25], "valid"))
    lags = range(2, min(count // 3, LONGEST_CYCLE) + 1)
    return bool(
        sizes.mean() ** 2 > EVENNESS * np.mean(sizes**2)
        and sizes @ means**2 / count > CLEAR_SPREAD * noise
        and np.median(np.abs(bends) - CLEAR_BEND * errors) > 0
        and np.mean(bends**2) > SMOOTH * 1.5 * means.var()
        and all(np.mean(means[lag:] * means[:-lag]) < CYCLIC * means.var() for lag in lags)
    )


def _levels_a_row(counts: Integers, share: float) -> float:
    """In the whole table, from each level's count in a share of it, by Chao's estimate."""
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    unseen = min(once**2 / (2 * twice + 1e-9), once * (1 / share - 1))
    return float(share * (np.count_nonzero(counts) + unseen) / counts.sum())


def _why_sparse(column: Labels, share: float) -> str | None:
    levels = {tidy(str(label)) for label in column.labels}
    counts = np.bincount(column.codes + 1)[1:]
    if len(levels) < 2:
        return "constant" if levels else "empty"
    # With under two or three rows to a label, a category would only memorise the rows.
    rows, spellings = counts.sum(), len(column.labels) / len(levels)
    is_sparse = rows >= ENOUGH_ROWS and _levels_a_row(counts, share) / spellings > 0.4 + 5 / rows
    if is_sparse or len(levels) == len(column) > 2:
        return "free text" if np.mean([" " in label for label in levels]) > 0.5 else "identifier"
    return None


@lru_cache(1_000)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|#", re.sub("([a-z])([A-Z])", r"\1 \2", name))).lower()


@cache
def _plain(missing: tuple[str, ...], is_fraction: bool) -> Reading:
    return Reading(missing=missing, is_fraction=is_fraction)
