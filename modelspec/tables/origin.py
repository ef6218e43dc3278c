"""Where cells came from, and what has been assumed while reading them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from modelspec.core.errors import DataError
from modelspec.tables.dialect import Dialect

MAX_COLUMNS = 50_000  # five times the coefficients that a model may have
MAX_UNPACKED = 1e9
TO_PARQUET = (
    "Convert it to Parquet, which is read in blocks: "
    "duckdb -c \"COPY (FROM '{}') TO 'table.parquet'\""
)

Form = Literal["memory", "text", "workbook", "parquet"]


@dataclass
class Origin:
    """`mentions` are the user's column names and formulas, which help to find a file's table."""

    name: str
    dialect: Dialect = field(default_factory=Dialect)
    form: Form = "memory"
    mentions: Sequence[str] = ()
    keeps_rows: bool = False
    """Whether empty rows and totals stay, since each row must get an answer."""
    is_array: bool = False
    """Whether the columns are known by their positions alone."""
    index: Sequence[str] = ()
    """The columns that pandas holds as an index."""
    decimals: frozenset[str] = frozenset()
    """The decimal marks that the file's first rows prove."""
    date_orders: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, *phrases: str) -> None:
        self.notes += [phrase for phrase in dict.fromkeys(phrases) if phrase not in self.notes]

    def note_skipped(self, lines: Sequence[int], what: str) -> None:
        if len(lines) == 1:
            self.note(f"{self._row_word} {lines[0]} skipped as {what}")
        elif lines:
            self.note(f"{self._row_word}s {min(lines)} to {max(lines)} skipped as {what}")

    def place(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, {self._row_word} {line}"

    def error(self, problem: str, line: int | None = None) -> DataError:
        return DataError(f"{self.place(line)}: {problem}")

    def setting(self, key: str, value: str | list[str] | None = None) -> str:
        """A setting as this user types it: in Python, or on the command line."""
        if self.form == "memory":
            return key if value is None else f"{key}={json.dumps(value, ensure_ascii=False)}"
        if not isinstance(value, list):
            return f"data.{key}" if value is None else f"data.{key}={value}"
        items = (item if item.isidentifier() else f'"{item}"' for item in value)
        return f"'data.{key}=[{','.join(items)}]'"

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise self.error(f"there are {width:,} columns, and the limit is {MAX_COLUMNS:,}.")

    def check_unpacked(self, size: int) -> None:
        if size > MAX_UNPACKED:
            raise self.error(f"it unpacks to over {MAX_UNPACKED / 1e9:g} GB, which is the limit.")

    @property
    def _row_word(self) -> str:
        return "line" if self.form == "text" else "row"


def pandas_index(schema: Any) -> list[str]:
    """The columns in which an Arrow schema says that pandas stored its index."""
    stored = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", ())
    return [name for name in stored if isinstance(name, str)]


class Strays(DataError):
    """Cells of one column that do not have its type. A frame names those of all its columns."""

    MOST_LISTED = 20  # more than these are no marks for missing values

    def __init__(self, first: str, marks: Sequence[str] = ()) -> None:
        super().__init__(first)
        self.marks = marks

    @classmethod
    def summed_up(cls, found: dict[str, "Strays"], origin: Origin) -> DataError:
        (name, first), *_ = found.items()
        marks = list(dict.fromkeys(mark for strays in found.values() for mark in strays.marks))
        are_few = len(marks) <= cls.MOST_LISTED
        message = f"{first}. "
        if others := [f'"{mark[:60]}"' for mark in marks[1 : None if are_few else 3]]:
            columns = ", ".join(f'"{column}"' for column in found)
            message += f"Also unread in {columns}: {', '.join(others)}{'.' if are_few else ', …'} "
        if name in marks:
            return DataError(f"{message}If a second table starts there, set data.lines.")
        as_missing = origin.setting(
            "missing_marks", [*(origin.dialect.missing_marks or ()), *marks]
        )
        return DataError(
            f"{message}Correct it, "
            + f"call it missing with {as_missing}, " * are_few
            + f"or fit it as categories with {origin.setting('categories', list(found))}."
        )
