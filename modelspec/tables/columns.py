"""What a column of cells holds, and its values under that reading."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from modelspec.core.arrays import Floats
from modelspec.tables import dates, numbers
from modelspec.tables.cells import Cells, matches
from modelspec.tables.labels import Label, Labels, meaning
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import MISSING_LABELS, MISSING_VALUES, canonical, unmarked

TRUTH = "(?i:true|false)"
MOST_SLIPS = 0.1  # a third word that is rarer than this among true and false is a slip
FAR_LONGER = 100  # a number this many times the longest training duration is not in hours


def learn_column(cells: Cells, reading: Reading) -> Reading:
    """Fill in a reading that has what the user said."""
    kind = cells.values.type
    if reading.is_category or pa.types.is_dictionary(kind):
        return _category(cells, reading)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return dates.learn_dates(cells, reading)
    if pa.types.is_duration(kind):
        return reading.but(kind="hours")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return reading
    distinct, codes = cells.text(_marks(reading, MISSING_VALUES)).distinct()
    if not len(distinct):
        return reading
    counts = np.bincount(codes + 1)[1:] / (codes >= 0).sum()
    if counts[matches(distinct.values, TRUTH)].sum() > 1 - MOST_SLIPS:
        return reading.but(kind="boolean")
    if counts[matches(distinct.values, dates.DATE)].sum() >= 0.5:
        return dates.learn_dates(distinct, reading)
    if counts[matches(distinct.values, f"{dates.CLOCK}|{dates.DURATION}")].sum() >= 0.5:
        return reading.but(kind="hours")
    found = numbers.learn_numbers(distinct, counts, reading)
    return found or _category(cells, reading)


def read_column(cells: Cells, reading: Reading) -> Floats | Labels:
    if reading.is_category:
        return _labels(cells, reading)
    if reading.kind == "unknown":
        reading = _recovered(cells, reading)
    kind = cells.values.type
    if reading.kind == "date" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return dates.read_dates(cells, reading)
    if pa.types.is_duration(kind):
        if reading.kind != "hours":
            raise cells.origin.error(f'column "{cells.name}" holds durations, not plain numbers.')
        return np.asarray(np.asarray(cells.values) / np.timedelta64(1, "h"))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _of_numbers(cells, np.asarray(cells.values), reading)
    values = numbers.plain_numbers(cells, reading) if pa.types.is_string(kind) else None
    if values is None:
        cells = cells.text(_marks(reading, MISSING_VALUES))
        values = numbers.plain_numbers(cells, reading)
    if values is not None:
        return _of_numbers(cells, values, reading)
    distinct, codes = cells.distinct()
    return np.append(_of_text(distinct, reading), np.nan)[codes]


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


def _of_numbers(cells: Cells, values: Floats, reading: Reading) -> Floats:
    values = unmarked(values, reading.missing)
    if reading.kind == "date":
        return dates.dates_of_numbers(cells, values, reading)
    if reading.kind == "hours":
        # pandas writes a duration to JSON in milliseconds, and to a workbook in days.
        longest = FAR_LONGER * max(map(abs, reading.span or [np.inf]))
        if (is_open := np.abs(values) > (0 if cells.origin.form == "workbook" else longest)).any():
            raise cells.error(is_open, "is a duration with no unit. Write it as 1:30:00.")
    return values


def _recovered(cells: Cells, reading: Reading) -> Reading:
    """For a format 1 model, whose release read two kinds of cell differently by each route."""
    found = learn_column(cells, reading.but(kind="number"))
    text = cells.text(MISSING_VALUES).values
    is_duration = pa.types.is_duration(cells.values.type) or matches(text, dates.DURATION).any()
    if is_duration or (cells.origin.form == "workbook" and found.unit == "%"):
        raise cells.origin.error(
            f'column "{cells.name}" holds {"durations" if is_duration else "percentages"}, and a '
            "model of format 1 does not record how it read those. Give plain numbers as it had "
            "them (durations in seconds from Python and in hours from a file; a workbook's 12% as "
            "0.12), or fit the model again."
        )
    return reading.but(kind="number") if found.is_category else found.but(start=None)


def _category(cells: Cells, reading: Reading) -> Reading:
    is_firm = pa.types.is_dictionary(cells.values.type)  # its source has said what its labels are
    found = _labels(cells, Reading(kind="text", literal=tuple(MISSING_LABELS - {""}))).labels
    keys = {str(label).strip() for label in found}
    marks = {key for key in keys if canonical(key) in MISSING_LABELS}
    # Among codes such as EU and AS, NA is North America.
    are_codes = len(keys - marks) > 1 and all(re.fullmatch("[A-Z]{2}", k) for k in keys - marks)
    literal = tuple(sorted(map(canonical, marks if is_firm else ["NA"] * are_codes)))
    # A file writes numbers as text, but Python's text is meant as text.
    words = {v for v in map(meaning, found) if isinstance(v, str)} - _marks(reading, MISSING_VALUES)
    is_text = words or is_firm or cells.origin.form == "memory"
    kind = "text" if is_text else "number"
    return reading.but(kind=kind, is_category=True, is_firm=is_firm, literal=literal)


def _labels(cells: Cells, reading: Reading) -> Labels:
    values = cells.values
    if pa.types.is_dictionary(values.type):
        values = pa.chunked_array([chunk.dictionary_decode() for chunk in values.chunks])
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        values = cells.text(()).values
    distinct, codes = replace(cells, values=values).distinct()
    found = [v if isinstance(v, Label) else str(v) for v in distinct.values.to_pylist()]
    usual = MISSING_LABELS if reading.kind == "text" else MISSING_VALUES
    marks = set(map(meaning, _marks(reading, usual - set(reading.literal))))
    is_kept = np.array([v == v and meaning(v) not in marks for v in found], dtype=bool)
    if reading.kind == "boolean":
        distinct.refuse_strays(is_kept & [meaning(v) not in (0, 1) for v in found], "true or false")
    places = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
    return Labels(places[codes], [v for v, kept in zip(found, is_kept, strict=True) if kept])


def _marks(reading: Reading, usual: frozenset[str]) -> frozenset[str]:
    return usual | set(map(canonical, reading.missing))
