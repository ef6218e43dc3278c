"""What a column of cells holds, and its values under that reading."""

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from modelspec.core.arrays import Floats
from modelspec.tables import dates, numbers
from modelspec.tables.cells import Cells, cast, matches
from modelspec.tables.labels import Label, Labels, meaning
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import MISSING_LABELS, MISSING_VALUES, canonical, tidy, unmarked

TRUTH = "(?i:true|false)"
MOST_SLIPS = 0.1  # a third word that is rarer than this among true and false is a slip
FAR_LONGER = 100  # a number this many times the longest training duration is not in hours


def learn_column(cells: Cells, reading: Reading) -> Reading:
    """Fill in a reading that has what the user said."""
    if not reading.is_category and cells.kind == "date":
        return dates.learn_dates(cells, reading)
    if not reading.is_category and cells.kind in ("number", "hours"):
        return reading.but(kind=cells.kind)
    if cells.kind == "dictionary":  # its source has said what its labels are
        labels = cells.distinct()[0].text([""]).values.drop_null().to_pylist()
        literal = tuple(sorted(MISSING_LABELS.intersection(map(canonical, labels))))
        return reading.but(kind="text", is_category=True, is_firm=True, literal=literal)
    if cells.kind == "number":
        return reading.but(kind="text" if cells.origin.form == "memory" else "number")
    text = cells.text(_marks(reading, MISSING_VALUES))
    counts = Counter(text.sample)

    def share(pattern: str) -> float:
        matches = (count for cell, count in counts.items() if re.fullmatch(pattern, cell))
        return sum(matches) / len(text.sample)

    if not reading.is_category:
        if not text.sample:
            return reading
        if share(TRUTH) > 1 - MOST_SLIPS:
            return reading.but(kind="boolean")
        if numbers.are_numbers(text.sample):
            return numbers.learn_numbers(text, reading)
        if share(dates.DATE) >= 0.5:
            return dates.learn_dates(text.distinct()[0], reading)
        if share(f"{dates.CLOCK}|{dates.DURATION}") >= 0.5:
            return reading.but(kind="hours")
    # Among codes such as EU and AS, NA is North America.
    are_codes = len(set(text.sample)) > 1 and share("[A-Z]{2}") == 1
    # A file writes numbers as text, but Python's text is meant as text.
    is_text = cells.origin.form == "memory" or any(type(meaning(c)) is str for c in text.sample)
    kind = "text" if is_text else "number"
    return reading.but(kind=kind, is_category=True, literal=("na",) * are_codes)


def read_column(cells: Cells, reading: Reading) -> Floats | Labels:
    if reading.is_category:
        return _labels(cells, reading)
    if reading.kind == "unknown":
        reading = _recovered(cells, reading)
    if cells.kind == "text" and pa.types.is_string(cells.values.type):
        cells = _plain(cells, reading)
    if cells.kind in ("text", "dictionary") or (cells.kind == "date" != reading.kind):
        cells = _plain(cells.text(_marks(reading, MISSING_VALUES)), reading)
    if cells.kind == "number":
        return _of_numbers(cells, reading)
    if cells.kind == "date":
        return dates.read_dates(cells, reading)
    if cells.kind == "hours":
        if reading.kind != "hours":
            raise cells.origin.error(f'column "{cells.name}" holds durations, not plain numbers.')
        return np.asarray(np.asarray(cells.values) / np.timedelta64(1, "h"))
    distinct, codes = cells.distinct()
    return np.asarray(np.append(_of_text(distinct, reading), np.nan)[codes])


def _plain(text: Cells, reading: Reading) -> Cells:
    """Text with its type, if Arrow can read all of it. That is many times faster."""
    values = numbers.plain_numbers(text, reading)
    if values is None and reading.kind == "date":
        values = cast(text.values, pa.timestamp("us"))
    return text if values is None else replace(text, values=values)


def _of_text(distinct: Cells, reading: Reading) -> Floats:
    if reading.kind == "date":
        return dates.read_dates(distinct, reading)
    if reading.kind == "hours":
        return dates.read_hours(distinct)
    is_truth = matches(distinct.values, f"{TRUTH}|0|1")
    if reading.kind == "boolean" or is_truth.all():
        distinct.refuse_strays(~is_truth, "true or false")
        return matches(distinct.values, "(?i:true)|1").astype(float)
    return unmarked(numbers.read_numbers(distinct, reading), reading.missing)


def _of_numbers(cells: Cells, reading: Reading) -> Floats:
    values = unmarked(np.asarray(cells.values), reading.missing)
    if reading.kind == "date":
        return dates.dates_of_numbers(cells, values, reading)
    if reading.kind == "hours":
        # pandas writes a duration to JSON in milliseconds, and to a workbook in days.
        longest = FAR_LONGER * max(reading.span or [np.inf]) * (cells.origin.form != "workbook")
        if (is_open := np.abs(values) > longest).any():
            raise cells.error(is_open, "is a duration with no unit. Write it as 1:30:00.")
    return values


def _recovered(cells: Cells, reading: Reading) -> Reading:
    """For a format 1 model, whose release read two kinds of cell differently by each route."""
    found = learn_column(cells, reading.but(kind="number"))
    is_clock = found.kind == "hours" and cells.kind == "text"
    is_clock = is_clock and not matches(cells.text(()).values, dates.DURATION).any()
    if (found.kind == "hours" and not is_clock) or (cells.origin.form, found.unit) == (
        "workbook",
        "%",
    ):
        raise cells.origin.error(
            f'column "{cells.name}" holds durations or percentages, and a model of format 1 does '
            "not record how it read those. Give plain numbers as it had them (a duration in "
            "seconds from Python, or in hours from a file; a workbook's 12% as 0.12), or fit again."
        )
    return reading.but(kind="number") if found.is_category else found.but(start=None)


def _labels(cells: Cells, reading: Reading) -> Labels:
    distinct, codes = cells.distinct()
    found = [v if isinstance(v, Label) else str(v) for v in distinct.values.to_pylist()]
    if cells.origin.form != "memory":
        found = [tidy(label) if isinstance(label, str) else label for label in found]
    marks = _label_marks(reading)
    is_kept = np.array([v == v and meaning(v) not in marks for v in found], dtype=bool)
    if reading.kind == "boolean":
        distinct.refuse_strays(is_kept & [meaning(v) not in (0, 1) for v in found], "true or false")
    if not is_kept.all():
        codes = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).take(codes)
    return Labels(codes, [v for v, kept in zip(found, is_kept, strict=True) if kept])


def _marks(reading: Reading, usual: frozenset[str]) -> frozenset[str]:
    return usual.union(map(canonical, reading.missing))


@lru_cache
def _label_marks(reading: Reading) -> set[Label]:
    usual = MISSING_LABELS if reading.kind == "text" else MISSING_VALUES
    return set(map(meaning, _marks(reading, usual - set(reading.literal))))
