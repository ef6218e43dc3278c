"""The settings that settle what a file leaves open."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt, StrictBool, ValidationInfo, field_validator

from modelspec.core.registry import Record

# In order of preference: a file that holds semicolons and commas has decimal commas.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def _mark_name(value: Any) -> Any:
    return "point" if value == "." else "comma" if value == "," else value


def _texts(value: Any) -> Any:
    """The command line gives `-999` as a number, and one item without its list."""
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _ends(value: Any) -> Any:
    """The first and the last line, from `[10, 21]`, `10-21` or `10`."""
    ends = re.findall(r"\d+", str(value))
    if len(ends) not in (1, 2) or int(ends[0]) > int(ends[-1]):
        raise ValueError(f"got {value!r}; give the first and the last line, as in 10-21.")
    return [*ends, None] if len(ends) == 1 else ends


Mark = Annotated[Literal["point", "comma"], BeforeValidator(_mark_name)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Dialect(Record):
    """How a file is written. Whatever is None is worked out from the file."""

    separator: str | None = None
    """What parts the columns: comma, semicolon, tab, pipe, space, or one character."""
    decimal: Mark | None = None
    """The decimal mark, point or comma, where a number such as 1,200 reads both ways."""
    thousands: Mark | None = None
    """The thousands mark, point or comma; the decimal mark is then the other."""
    header: StrictBool | PositiveInt | None = None
    """The line that holds the column names; true for the table's first, false for none."""
    lines: Annotated[tuple[PositiveInt, PositiveInt | None], BeforeValidator(_ends)] | None = None
    """The first and the last line of the table's rows, such as 10-21; or the first alone."""
    sheet: str | PositiveInt | None = None
    """The sheet of a workbook, by name or by number from 1."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in a date such as 01/02/03."""
    encoding: str | None = None
    """The text's encoding, where it is not UTF-8, UTF-16 or Windows-1252."""
    missing_marks: Texts | None = None
    """Values that mean "missing" besides the usual ones, such as -999."""
    categories: Texts | None = None
    """Columns to read as categories, whatever they look like."""
    numbers: Texts | None = None
    """Columns to read as numbers, though they look like labels."""

    @property
    def first_line(self) -> int:
        return self.lines[0] if self.lines else 1

    @property
    def last_line(self) -> int | None:
        return self.lines[1] if self.lines else None

    @property
    def decimal_mark(self) -> str | None:
        """The character that `decimal` or `thousands` makes the decimal mark."""
        if self.decimal == "point" or self.thousands == "comma":
            return "."
        return "," if self.decimal or self.thousands else None

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, value: str | None) -> str | None:
        if value == r"\t":
            return "tab"
        if value is None or value in SEPARATORS:
            return value
        if len(value) == 1 and value.isascii() and value not in '"\r\n\0':
            return value
        raise ValueError(f"got {value!r}; give {', '.join(SEPARATORS)}, or one ASCII character.")

    @field_validator("thousands")
    @classmethod
    def _check_thousands(cls, value: str | None, others: ValidationInfo) -> str | None:
        if value and value == others.data.get("decimal"):
            raise ValueError(f"got {value!r}, which is the decimal mark too; give one of the two.")
        return value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"got {value!r}; give an encoding such as utf-8 or cp1251.") from None
        return value
