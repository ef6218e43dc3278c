"""Dates as years, and times and durations as hours."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.core.arrays import Floats, Mask
from modelspec.tables.cells import Cells, matches
from modelspec.tables.reading import ORDER_NAME, Reading

Moments = NDArray[np.datetime64]

CLOCK = (
    r"(?P<hour>[0-9]+):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?:[AaPp][Mm])?$"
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
UTC = r"(Etc/)?(UTC|GMT|Z|[-+]00)(:00)?$"
# How programs count time: the seconds in a step, and the steps before 1970. The last is Excel's.
COUNTS = [(1, 0), (1e-3, 0), (1e-6, 0), (1e-9, 0), (86_400, 0), (86_400, 25_569)]
YEAR = 365.2425 * 86_400
NEAR_YEARS = 10  # a count that lands this close to the training dates may be the one meant


def learn_dates(cells: Cells, reading: Reading) -> Reading:
    reading = reading.but(kind="date", zone=_zone(cells)[0], date_order=_order(cells, reading))
    moments = _moments(cells, reading.date_order)
    if not len(known := moments[~np.isnat(moments)]):
        return reading
    ends = np.array([known.min(), known.max()])
    # As a float, a year such as 2024.5 moves in steps of 7 µs, which would blur a short recording.
    is_brief = 0 < (ends[1] - ends[0]) / np.timedelta64(1, "D") < 1
    start = str(ends[0].astype("M8[D]")) if is_brief else None
    return reading.but(start=start, span=tuple(np.floor(_years(ends)).tolist()))


def read_dates(cells: Cells, reading: Reading) -> Floats:
    order, (zone, is_zoned) = _order(cells, reading), _zone(cells)
    moments, is_given = _moments(cells, order), np.asarray(cells.values.is_valid())
    form = order and f" with the {ORDER_NAME[order]} ({cells.origin.setting('date_order', order)})"
    cells.refuse_strays(np.isnat(moments) & is_given, f"a date{form or ''}")
    if reading.zone is None and zone not in (None, "UTC"):
        raise cells.error(is_zoned, "has a time zone, and the training dates had none. Remove it.")
    if reading.zone and (is_local := is_given & ~is_zoned).any():
        local = pd.DatetimeIndex(moments).tz_localize(reading.zone, "NaT", "NaT")
        moments = np.where(is_local, local.tz_convert(None), moments)
        if (is_open := np.isnat(moments) & is_given).any():
            raise cells.error(is_open, "falls where the clocks change. Give its offset from UTC.")
    return _as_numbers(moments, reading)


def dates_of_numbers(cells: Cells, values: Floats, reading: Reading) -> Floats:
    """Numbers in the model's own unit, or in the only count that lands near its training dates."""
    is_given = ~np.isnan(values)
    is_own = np.abs(values) < 1e6 if reading.start else (values >= 1000) & (values < 3000)
    if is_own[is_given].all():
        return values
    compact = _parsed(np.char.mod("%08.0f", values), "%Y%m%d")
    seconds: list[Floats] = [(compact - np.datetime64(0, "s")) / np.timedelta64(1, "s")]
    seconds += [(values - before) * step for step, before in COUNTS]
    low, high = reading.span or (np.nan, np.nan)
    offsets = np.abs(1970 + np.array(seconds)[:, is_given] / YEAR - (low + high) / 2)
    if len(near := np.flatnonzero((offsets <= (high - low) / 2 + NEAR_YEARS).all(axis=1))) != 1:
        raise cells.error(is_given & ~is_own, "names no one date. Write it as 2024-01-31.")
    return _as_numbers(np.round(1e6 * seconds[near[0]]).astype("M8[us]"), reading)


def read_hours(distinct: Cells) -> Floats:
    hour, minute, second = _parts(distinct.values, CLOCK)
    is_am, is_pm = (matches(distinct.values, f".*(?i:{half})") for half in ("am", "pm"))
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    hours: Floats = (3600 * hour + 60 * minute + second) / 3600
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


def _zone(cells: Cells) -> tuple[str | None, Mask]:
    """The column's time zone, or its last offset from UTC; and the cells that have one."""
    zone, is_zoned = getattr(cells.values.type, "tz", None), np.asarray(cells.values.is_valid())
    if cells.kind != "date":
        is_zoned = matches(cells.values, f".*:.*{ZONE}") & matches(cells.values, DATE)
        for cell in cells.values.filter(is_zoned)[-1:].to_pylist():
            offset = re.findall(f"{ZONE}$", cell)[0].replace(":", "")
            zone = f"{offset[:3]}:{offset[3:] or '00'}"
    return "UTC" if zone and re.match(UTC, zone) else zone, is_zoned & bool(zone)


def _order(cells: Cells, reading: Reading) -> str | None:
    """The order that was set or learned, else the one that the dates prove, if they need one."""
    origin, orders = cells.origin, cells.origin.date_orders
    known = origin.dialect.date_order or reading.date_order or orders.get(cells.name)
    if known or cells.kind == "date":
        return known
    is_open = matches(cells.values, UNORDERED + TIME)
    first, second, third = _parts(cells.values.filter(is_open), THREE_PARTS)
    if (first > 31).any() and not (third > 31).any():
        orders[cells.name] = "ymd"
    elif (first > 12).any() or (second > 12).any():
        orders[cells.name] = "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
    elif (first != second).any():
        is_open[is_open] = first != second
        day, month = (origin.setting("date_order", order) for order in ("dmy", "mdy"))
        advice = f"Set {day} if the day comes first, or {month} if the month does."
        raise cells.error(is_open, f"reads in two ways, and no day above 12 tells which. {advice}")
    return orders.get(cells.name)


def _moments(cells: Cells, order: str | None) -> Moments:
    """In UTC where a cell has a zone, and as written where it has none."""
    if cells.kind == "date":
        return np.array(cells.values.cast(pa.timestamp(getattr(cells.values.type, "unit", "s"))))
    text = pc.if_else(matches(cells.values, DATE), cells.values, None)
    if matches(text, UNORDERED + TIME).any():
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


def _parts(text: Any, pattern: str) -> list[Floats]:
    """A pattern's groups as numbers: 0 if one is left out, and NaN if a cell does not match."""
    found = pc.extract_regex(text, f"^{pattern}")
    digits = (pc.utf8_lpad(pc.struct_field(found, field.name), 1, "0") for field in found.type)
    return [np.asarray(part.cast(pa.float64())) for part in digits]
