"""Dates, and times of day."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.core.arrays import Floats
from modelspec.tables.cells import Text, matches, to_mask

CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>[AaPp][Mm])?"
)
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
THREE_PARTS = "^(?P<a>[0-9]{1,2})[-/.](?P<b>[0-9]{1,2})[-/.](?P<c>[0-9]+)"
DATE = f"(?:{YEAR_FIRST}|{NAMED}|{UNORDERED}){TIME}"
DATE_OR_CLOCK = re.compile(f"{DATE}|{CLOCK}")
TO_ISO = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
ORDER_NAME = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class Dates:
    """A column of dates. Its order is settled by the first dates that need one."""

    order: str | None = None

    def read(self, text: Text) -> NDArray[np.datetime64]:
        cells = pc.if_else(matches(text.cells, DATE), text.cells, None)
        if matches(cells, UNORDERED + TIME).any():
            self.order = self.order or _find_order(text)
            cells = pc.replace_substring_regex(cells, THREE_PARTS, TO_ISO[self.order or "dmy"])
            # The POSIX rule for a year of two digits: 69 is 1969, and 68 is 2068.
            cells = pc.replace_substring_regex(cells, "^(69|[7-9][0-9])(-[0-9])", r"19\1\2")
            cells = pc.replace_substring_regex(cells, "^([0-9]{2})(-[0-9])", r"20\1\2")
        if matches(cells, f".*:[0-9.]+(?: ?[AaPp][Mm])? ?{ZONE}").any():
            text.origin.note(f'"{text.name}" is converted to UTC')
        moments = _parse(cells)
        text.refuse_strays(~np.isnat(moments), f"a date{_in_order(self.order)}")
        return moments


class Clock:
    """A column of times of day, read as hours."""

    def read(self, text: Text) -> Floats:
        text.refuse_strays(matches(text.cells, CLOCK), "a time of day")
        text.origin.note(f'"{text.name}" is a time, in hours')
        parts = pc.extract_regex(text.cells, CLOCK)
        hour, minute, second = (_part(parts, name) for name in ("hour", "minute", "second"))
        half = pc.utf8_lower(pc.struct_field(parts, "half"))
        hour = np.where(matches(half, "am|pm"), hour % 12 + 12 * matches(half, "pm"), hour)
        return hour + minute / 60 + second / 3600


def find_dates(text: Text) -> Dates | Clock | None:
    """How a column writes dates or times, or None if it holds something else."""
    for pattern, reader in ((DATE, Dates(text.origin.dialect.date_order)), (CLOCK, Clock())):
        if 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in text.sample) >= len(text.sample):
            return reader
    return None


def _find_order(text: Text) -> str | None:
    """The order that the dates prove, or None if it makes no difference to them."""
    parts = pc.extract_regex(text.cells, THREE_PARTS)
    first, second, third = (_part(parts, name) for name in "abc")
    if (first > 31).any() and not (third > 31).any():
        order = "ymd"
    elif (first > 12).any() or (second > 12).any():
        order = "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
    elif (is_open := to_mask(parts.is_valid()) & (first != second)).any():
        raise text.error(
            is_open,
            "reads in two ways, and no day above 12 tells which. Set data.date_order=dmy if the "
            "day comes first, or data.date_order=mdy if the month does.",
        )
    else:
        return None
    could_be_year_first = order == "dmy" and not (third > 31).any()
    way_out = " (if the year is first, set data.date_order=ymd)" if could_be_year_first else ""
    text.origin.note(f'"{text.name}" has the {ORDER_NAME[order]}{way_out}')
    return order


def _in_order(order: str | None) -> str:
    return f" with the {ORDER_NAME[order]} (data.date_order={order})" if order else ""


def _part(parts: pa.ChunkedArray, name: str) -> Floats:
    digits = pc.utf8_lpad(pc.struct_field(parts, name), 1, "0")
    return np.asarray(digits.cast(pa.float64()))


def _parse(cells: pa.ChunkedArray) -> NDArray[Any]:
    def parse(texts: pa.ChunkedArray, form: str) -> NDArray[Any]:
        moments = pd.to_datetime(np.asarray(texts), format=form, errors="coerce", utc=True)
        return np.array(moments.tz_localize(None), dtype="datetime64[us]")

    moments = parse(cells, "ISO8601")
    # The lenient parser would swap a month of 13 with the day, so it gets only possible months.
    possible = f"(?:{NAMED}|[0-9]{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.][0-9]+){TIME}"
    worded = np.isnat(moments) & matches(cells, possible)
    moments[worded] = parse(cells.filter(worded), "mixed")
    return moments
