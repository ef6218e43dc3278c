"""Where a table stands among titles, comments and units, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from modelspec.tables.cells import Origin
from modelspec.tables.dates import DATE_OR_CLOCK
from modelspec.tables.numbers import CURRENCY, quantity
from modelspec.tables.spelling import MISSING_VALUES, canonical, count_mentions, tidy

HEAD_ROWS = 200
HEAD_CELLS = 20_000
SURE_UNIT = re.compile(rf"\(.*\)|\[.*\]|{CURRENCY}|%|°[CF]?|[kcmµ]?[gms]")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a date or a time, and so hardly a column's name."""
    return bool(quantity(cell.strip()) or DATE_OR_CLOCK.fullmatch(cell.strip()))


@dataclass
class Layout:
    """One reading of a file's first rows, none of them empty.

    `comments` are rows that stood behind a "#", where NumPy and gnuplot put the header.
    """

    origin: Origin
    rows: Sequence[Row]
    comments: Sequence[Row] = ()

    @cached_property
    def width(self) -> int:
        """The usual number of cells in a row. Rows without a value are likely prose."""
        rows = [row for row in self.rows if any(map(is_value, row.cells))] or self.rows
        counts = Counter(len(row.cells) for row in rows)
        overall = Counter(len(row.cells) for row in self.rows)
        return max(counts, key=lambda width: (counts[width], overall[width], width))

    @cached_property
    def header(self) -> Row | None:
        declared = self.origin.dialect.header
        if declared is False:
            return None
        if declared is not None and declared is not True:
            return next((row for row in (*self.rows, *self.comments) if row.line == declared), None)
        top = [row for row in self.rows if row.line <= self._first_data.line and self._spans(row)]
        above = [row for row in self.comments if row.line < self._first_data.line]
        commented = [row for row in above if len(row.cells) == self.width]
        named = [row for row in top if self._mentions(row) or self._holds_names(row)]
        named += [row for row in commented if self._mentions(row)]
        if named:
            return max(named, key=self._claim)
        if declared:
            return max(top, key=lambda row: len(row.filled), default=None)
        if commented and commented[-1] is above[-1] and not self._expects_no_header:
            return commented[-1] if self._holds_names(commented[-1]) else None
        return None

    @cached_property
    def body(self) -> list[Row]:
        if not self.header:
            first = next(row for row in self.rows if row is self._first_data or self._opens(row))
            return [row for row in self.rows if row.line >= first.line]
        below = [row for row in self.rows if row.line > self.header.line]
        return below[1:] if len(below) > 1 and self._holds_units(below[0], below[1:]) else below

    @property
    def merit(self) -> tuple[float, ...]:
        """How much this looks like the table that the user means. Higher is better."""
        regular = [row for row in self.body if len(row.cells) == self.width]
        cells = [cell for row in regular for cell in row.filled]
        names_every_column = self.header is not None and len(self.header.cells) == self.width > 1
        return (
            self._mentions(self.header) if self.header else 0,
            self.width > 1 and len(regular) >= 0.6 * len(self.body),
            names_every_column and bool(self._value_columns),
            sum(map(is_value, cells)) / max(sum(len(row.filled) for row in self.body), 1),
            self.width > 1,
        )

    def adopt(self) -> list[str]:
        """Note what this layout skips and assumes, and give the header's cell for each column."""
        origin, header = self.origin, self.header
        if not header and origin.dialect.header:
            raise origin.error(f"data.header={origin.dialect.header} points at no row of names.")
        if not self.body:
            raise origin.error("the table has column names but no rows.")
        start = (header or self.body[0]).line
        above = [row.line for row in (*self.rows, *self.comments) if row.line < start]
        origin.note_skipped(above, "a title or comments")
        between = [row.line for row in self.rows if start < row.line < self.body[0].line]
        origin.note_skipped(between, "units")
        if not header:
            self._refuse_misfit_header(start)
            origin.note("no header, so the columns are x0, x1, …")
            return [f"x{position}" for position in range(self.width)]
        if self._lacks_corner(header):
            return ["", *header.cells]
        if not self._spans(header):
            raise self._misfit(header)
        return (header.cells + [""] * self.width)[: self.width]

    def _claim(self, row: Row) -> tuple[float, ...]:
        """How much a row looks like the header. Titles and names of groups leave cells empty."""
        words = {cell for cell in row.filled if not is_value(cell)}
        # An empty line parts details of an export from the table; units follow the names.
        empty_lines_above = row.line - sum(other.line < row.line for other in self.rows)
        return self._mentions(row), len(words), empty_lines_above, -row.line

    @property
    def _expects_no_header(self) -> bool:
        by_position = any(re.search(r"\bx\d+\b", mention) for mention in self.origin.mentions)
        return by_position or self.origin.dialect.header is False

    def _refuse_misfit_header(self, start: int) -> None:
        """Names that are too few or too many are a fault, and must not pass for a title."""
        for row in () if self._expects_no_header else self.rows:
            is_list = len(row.filled) > 1 and self.origin.separator not in ("", " ")
            if row.line < start and (self._mentions(row) or (is_list and row.line == start - 1)):
                raise self._misfit(row)

    def _misfit(self, header: Row) -> Exception:
        return self.origin.error(
            f"the header has {len(header.cells)} names, but the rows have {self.width} cells. "
            "Quote any value that holds the separator, or set data.separator or data.header.",
            header.line,
        )

    @cached_property
    def _regular(self) -> list[Row]:
        return [row for row in self.rows if len(row.cells) == self.width]

    @cached_property
    def _value_columns(self) -> list[int]:
        """The columns that hold mostly values, judged below any title."""
        lower = self._regular[len(self._regular) // 3 :]
        return [
            position
            for position in range(self.width)
            if 0
            < sum(is_value(row.cells[position]) for row in lower)
            >= sum(self._is_word(row.cells[position]) for row in lower)
        ]

    @cached_property
    def _first_data(self) -> Row:
        """The first row that is surely data; in a table of words alone, the first full one."""
        fullest = max(len(row.filled) for row in self._regular)
        if not self._value_columns:
            return next(row for row in self._regular if len(row.filled) >= fullest - (fullest > 2))
        rows = (row for row in self._regular if self._opens(row) and not self._words(row))
        return next((row for row in rows if 2 * len(row.filled) > fullest), self._regular[-1])

    def _opens(self, row: Row) -> bool:
        cells = row.cells
        return len(cells) == self.width and any(is_value(cells[j]) for j in self._value_columns)

    def _is_word(self, cell: str) -> bool:
        marks = map(canonical, self.origin.dialect.missing_marks or ())
        return not (is_value(cell) or canonical(cell) in MISSING_VALUES or canonical(cell) in marks)

    def _words(self, row: Row) -> list[str]:
        """The words that a row has where the others have values."""
        cells = [""] * self._lacks_corner(row) + row.cells + [""] * self.width
        return [cells[j] for j in self._value_columns if self._is_word(cells[j])]

    def _mentions(self, row: Row) -> float:
        return count_mentions(self.origin.mentions, row.cells)

    def _holds_names(self, row: Row) -> bool:
        if len(row.filled) == 1 and len(self._first_data.filled) > 2:
            return False
        counts_columns = row.filled == [str(j) for j in range(len(row.filled))]
        is_from_pandas = counts_columns and not row.cells[0].strip()
        return not self._value_columns or bool(self._words(row)) or is_from_pandas

    def _holds_units(self, row: Row, below: list[Row]) -> bool:
        """One bare word in a column of numbers is a stray, which must be reported."""
        words = self._words(row)
        if not words or any(map(is_value, row.cells)):
            return False
        later = {cell for other in below for cell in other.filled if self._is_word(cell)}
        return (len(words) > 1 or bool(SURE_UNIT.fullmatch(words[0].strip()))) and later.isdisjoint(
            row.filled
        )

    def _spans(self, row: Row) -> bool:
        """Whether a row could name every column, give or take separators at the end."""
        if len(row.cells) >= self.width:
            return not any(map(tidy, row.cells[self.width :]))
        unnamed = (cell for other in self._regular for cell in other.cells[len(row.cells) :])
        return not any(map(tidy, unnamed)) or self._lacks_corner(row)

    def _lacks_corner(self, row: Row) -> bool:
        """R's write.table gives the column of row names no cell in the header."""
        if not len(row.cells) == self.width - 1 > 1 or row is not self.rows[0]:
            return False
        names, *_, last_but_one, last = zip(*(other.cells for other in self._regular), strict=True)
        are_names = all(map(str.isdigit, names)) or not all(map(is_value, names))
        # An unquoted decimal comma also makes one cell too many.
        may_be_split = self.origin.separator == "," and "".join(last_but_one + last).isdigit()
        return are_names and len(set(names)) == len(names) and any(last) and not may_be_split


def head(rows: Sequence[Row]) -> list[Row]:
    """As many of the first filled rows as it takes to judge a layout."""
    filled = [row for row in rows[:HEAD_ROWS] if row.filled]
    widest = max((len(row.cells) for row in filled), default=1)
    return filled[: max(20, HEAD_CELLS // widest)]
