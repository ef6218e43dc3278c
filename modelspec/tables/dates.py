"""Dates as years, and times and durations as hours."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.core.arrays import Floats
from modelspec.tables.cells import Cells, matches, parts
from modelspec.tables.reading import ORDER_NAME, Reading

Moments = NDArray[np.datetime64]

CLOCK = (
    r"(?P<hour>[0-9]+):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>[AaPp][Mm])?$"
)
DURATION = r"-?[0-9]+ days?,? \+?[0-9:.]+|-?P(?:[0-9]+D)?T[0-9.HM]+[HMS]"
ZONE = "(?:Z|UTC|GMT|[-+][0-9]{2}:?[0-9]{2}|[-+][0-9]{2})"
TIME = rf"(?:(?:T|,? +)[0-9]{{1,2}}:[0-9:.]+(?: ?[AaPp][Mm])?(?: ?{ZONE})?)?"
MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)[.]?"
)
YEAR_FIRST = "[0-9]{4}(?:[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[-/](?:0[1-9]|1[0-2]))"
NAMED = (
    f"(?:[0-9]{{1,2}}[- ]?{MONTH},?[- ]?(?:[0-9]{{2}}){{1,2}}"
    f"|{MONTH}[- ](?:[0-9]{{1,2}},? )?[0-9]{{4}})"
)
# 1.2.10 is a version; with points, a date has either all its zeros or all its year.
UNORDERED = (
    "(?:[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}|[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}"
    "|[0-9]{2}[.][0-9]{2}[.][0-9]{2})"
)
DATE = f"(?:{YEAR_FIRST}|{NAMED}|{UNORDERED}){TIME}"
THREE_PARTS = "(?P<a>[0-9]{1,2})[-/.](?P<b>[0-9]{1,2})[-/.](?P<c>[0-9]+)"
TO_ISO = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
UTC = {"UTC", "Etc/UTC", "GMT", "Z", "+00:00", "+0000", "+00"}
OFFSETS = (
    "offsets"  # text gives no rule for daylight saving, so this zone cannot place a local time
)
# How programs count time: seconds in a step, and the steps before 1970. The last is Excel's.
COUNTS = [(1, 0), (1e-3, 0), (1e-6, 0), (1e-9, 0), (86_400, 0), (86_400, 25_569)]
NEAR_YEARS = 10  # a count that lands this close to the training dates is taken to be meant


def learn_dates(cells: Cells, reading: Reading) -> Reading:
    zones = set(_zones(cells).tolist()) - {""}
    zone = "UTC" if zones <= UTC else getattr(cells.values.type, "tz", OFFSETS)
    order = _order(cells, reading)
    reading = reading.but(kind="date", zone=zone if zones else None, date_order=order)
    moments = _moments(cells, reading)
    if not len(known := moments[~np.isnat(moments)]):
        return reading
    ends = np.array([known.min(), known.max()])
    # As a float, a year such as 2024.5 moves in steps of 7 µs, which would blur a short recording.
    is_brief = 0 < (ends[1] - ends[0]) / np.timedelta64(1, "D") < 1
    start = str(ends[0].astype("M8[D]")) if is_brief else None
    return reading.but(start=start, span=tuple(np.floor(_years(ends)).tolist()))


def read_dates(cells: Cells, reading: Reading) -> Floats:
    moments, zones = _moments(cells, reading), _zones(cells)
    is_given = np.asarray(cells.values.is_valid())
    order = cells.origin.date_orders.get(cells.name)
    form = (
        f" with the {ORDER_NAME[order]} ({cells.origin.setting('date_order', order)})"
        if order
        else ""
    )
    cells.refuse_strays(np.isnat(moments) & is_given, f"a date{form}")
    if reading.zone is None and (is_zoned := ~np.isin(zones, ["", *UTC]) & is_given).any():
        raise cells.error(is_zoned, "has a time zone, and the training dates had none. Remove it.")
    if reading.zone not in (None, "UTC") and (is_local := (zones == "") & is_given).any():
        local = pd.DatetimeIndex(moments[is_local] if reading.zone != OFFSETS else [pd.NaT])
        zone = "UTC" if reading.zone == OFFSETS else reading.zone
        moments[is_local] = local.tz_localize(zone, "NaT", "NaT").tz_convert(None)
        if (is_open := np.isnat(moments) & is_given).any():
            raise cells.error(is_open, "needs its offset from UTC, as in 2024-01-31T13:30+01:00.")
    return _as_numbers(moments, reading)


def dates_of_numbers(cells: Cells, values: Floats, reading: Reading) -> Floats:
    """Numbers in the model's own unit, or in the only count that lands near its training dates."""
    is_own = np.abs(values) < 1e6 if reading.start else (values >= 1000) & (values < 3000)
    if not (is_other := ~is_own & ~np.isnan(values)).any():
        return values
    digits = pd.Series(values).round().astype(str).str.removesuffix(".0")
    compact = digits.where(digits.str.len() == 8)
    meanings = [np.asarray(pd.to_datetime(compact, format="%Y%m%d", errors="coerce"))]
    for seconds, before in COUNTS:
        scale, unit = (seconds * 1e6, "us") if seconds > 1e-9 else (1, "ns")
        steps = (values - before) * scale
        meanings.append(np.where(np.abs(steps) < 9e18, steps.round(), np.nan).astype(f"M8[{unit}]"))
    low, high = reading.span or (np.nan, np.nan)
    reach = (high - low) / 2 + NEAR_YEARS
    offsets = [np.abs(_years(m[~np.isnan(values)]) - (low + high) / 2) for m in meanings]
    near = [m for m, offset in zip(meanings, offsets, strict=True) if (offset <= reach).all()]
    if len(near) != 1:
        raise cells.error(is_other, "is a number that names no one date. Write it as 2024-01-31.")
    return _as_numbers(near[0], reading)


def read_hours(distinct: Cells) -> Floats:
    found = parts(distinct.values, CLOCK)
    hour, minute, second = (_whole(found[name]) for name in ("hour", "minute", "second"))
    is_pm = matches(found["half"], "(?i)pm")
    hours = np.where(matches(found["half"], ".+"), hour % 12 + 12 * is_pm, hour)
    hours = (3600 * hours + 60 * minute + second) / 3600
    is_worded = np.isnan(hours) & matches(distinct.values, ".*[A-Za-z].*")
    durations = pd.to_timedelta(distinct.values.filter(is_worded).to_pylist(), errors="coerce")
    hours[is_worded] = durations / pd.Timedelta(hours=1)
    distinct.refuse_strays(np.isnan(hours), "a time or a duration")
    return hours


def _years(moments: Moments) -> Floats:
    """Dates as 2024.5 and the like, so that a year's season has the period 1."""
    years = moments.astype("M8[Y]")
    start, end = years.astype("M8[D]"), (years + 1).astype("M8[D]")
    return np.asarray(1970 + years.astype(float) + (moments - start) / (end - start))


def _as_numbers(moments: Moments, reading: Reading) -> Floats:
    if not reading.start:
        return _years(moments)
    return np.asarray((moments - np.datetime64(reading.start)) / np.timedelta64(1, "s"))


def _zones(cells: Cells) -> NDArray[Any]:
    """Each cell's zone or offset, or "" for a local time. A typed column has one for all."""
    if not pa.types.is_string(cells.values.type):
        return np.array([getattr(cells.values.type, "tz", None) or ""])
    zones, is_zoned = np.full(len(cells), "", "U6"), matches(cells.values, f".*:.*{ZONE}")
    found = parts(cells.values.filter(is_zoned), f".*?:.*?(?P<zone>{ZONE})$")
    zones[is_zoned] = found["zone"].to_pylist()
    return zones


def _order(cells: Cells, reading: Reading) -> str | None:
    """The order that was set or learned, else the one that the dates prove, if they need one."""
    origin = cells.origin
    known = origin.dialect.date_order or reading.date_order or origin.date_orders.get(cells.name)
    if known or not pa.types.is_string(cells.values.type):
        return known
    unordered = pc.if_else(matches(cells.values, UNORDERED + TIME), cells.values, None)
    first, second, third = map(_whole, parts(unordered, THREE_PARTS).values())
    if (first > 31).any() and not (third > 31).any():
        return "ymd"
    if (first > 12).any() or (second > 12).any():
        return "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
    if (is_open := np.abs(first - second) > 0).any():
        day, month = (origin.setting("date_order", order) for order in ("dmy", "mdy"))
        advice = f"Set {day} if the day comes first, or {month} if the month does."
        raise cells.error(is_open, f"reads in two ways, and no day above 12 tells which. {advice}")
    return None


def _moments(cells: Cells, reading: Reading) -> Moments:
    """In UTC where a cell has a zone, and as written where it has none."""
    if not pa.types.is_string(cells.values.type):
        return np.array(cells.values.cast(pa.timestamp(getattr(cells.values.type, "unit", "s"))))
    text = pc.if_else(matches(cells.values, DATE), cells.values, None)
    if matches(text, UNORDERED + TIME).any():
        if order := _order(cells, reading):
            cells.origin.date_orders[cells.name] = order  # later rows may not prove it again
        text = pc.replace_substring_regex(text, f"^{THREE_PARTS}", TO_ISO[order or "dmy"])
        # The POSIX rule for a year of two digits: 69 is 1969, and 68 is 2068.
        text = pc.replace_substring_regex(text, "^(69|[7-9][0-9])(-[0-9])", r"19\1\2")
        text = pc.replace_substring_regex(text, "^([0-9]{2})(-[0-9])", r"20\1\2")
    moments = _parsed(text, "ISO8601")
    # The lenient parser would swap a month of 13 with the day, so it gets only possible months.
    possible = f"(?:{NAMED}|[0-9]{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.][0-9]+){TIME}"
    is_worded = np.isnat(moments) & matches(text, possible)
    moments[is_worded] = _parsed(text.filter(is_worded), "mixed")
    return moments


def _parsed(text: Any, form: str) -> Moments:
    moments = pd.to_datetime(np.asarray(text), format=form, errors="coerce", utc=True)
    return np.array(moments.tz_localize(None), "M8[ns]" if moments.unit == "ns" else "M8[us]")


def _whole(digits: Any) -> Floats:
    """A part that is left out counts as 0."""
    return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()))
