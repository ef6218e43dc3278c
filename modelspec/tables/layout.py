"""Where a table stands among titles, comments, units and totals.

The table is the run of equally long rows that holds most values, and its header is the row above
that names most of what the user mentioned. Nothing here knows any program's format.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count, groupby

from modelspec.tables.dates import CLOCK, DATE, DURATION
from modelspec.tables.numbers import CURRENCY, QUANTITY, proven_decimals
from modelspec.tables.origin import Origin
from modelspec.tables.spelling import MISSING_VALUES, canonical, count_mentions, tidy

HEAD_ROWS = 1_000  # longer than the preamble of any instrument
HEAD_CELLS = 20_000
RUNS_TRIED = 5
LONGEST_VALUE = 64
VALUE = re.compile(f"{QUANTITY.pattern}|{DATE}|{CLOCK}|{DURATION}")
SURE_UNIT = re.compile(rf"\(.*\)|\[.*\]|{CURRENCY}|%|°[CF]?|[kcmµ]?[gms]|-+")
TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average)\s*:?")


@dataclass
class Row:
    line: int
    cells: list[str]
    is_comment: bool = False

    @cached_property
    def filled(self) -> dict[int, str]:
        return {place: cell.strip() for place, cell in enumerate(self.cells) if cell.strip()}

    @cached_property
    def values(self) -> set[int]:
        """The places of numbers, dates and times."""
        return {
            place
            for place, cell in self.filled.items()
            if len(cell) < LONGEST_VALUE and VALUE.fullmatch(cell)
        }


def layouts(origin: Origin, rows: Sequence[Row], separator: str = "") -> list["Layout"]:
    """The likeliest readings of the first rows. `separator` is empty for a sheet."""
    origin.check_width(max((len(row.cells) for row in rows), default=0))
    first = origin.dialect.first_line
    sizes = accumulate(len(row.cells) * (row.line >= first) for row in rows)
    rows = [r for r, n in zip(rows, sizes, strict=True) if n <= max(HEAD_CELLS, 9 * len(r.cells))]
    data = [row for row in rows if row.filled and not row.is_comment and row.line >= first]
    runs = [list(run) for width, run in groupby(data, lambda r: r.values and len(r.cells)) if width]
    runs.sort(key=lambda run: -sum(len(row.values) for row in run))
    if data and not runs:  # a table of words alone starts at its first full row
        width = Counter(len(row.cells) for row in reversed(data)).most_common(1)[0][0]
        full = [row for row in data if len(row.cells) == width]
        runs = [[max(full, key=lambda row: min(len(row.filled), max(2, width - 1)))]]
    return [Layout(origin, rows, data, run, separator) for run in runs[:RUNS_TRIED]]


@dataclass
class Layout:
    """`data` are those of the `rows` that may belong to the table."""

    origin: Origin
    rows: Sequence[Row]
    data: Sequence[Row]
    run: Sequence[Row]
    separator: str

    @property
    def merit(self) -> tuple[float, ...]:
        """How much this looks like the table that the user means. Higher is better."""
        values, header = sum(len(row.values) for row in self.run), self.header
        mentions = count_mentions(self.origin.mentions, header.cells if header else [])
        is_named = bool(header and self._names(header) and values and not self._is_numbered)
        return mentions, is_named, len(self.run[0].cells) > 1, values

    @cached_property
    def header(self) -> Row | None:
        declared = self.origin.dialect.header
        if declared is not None and declared is not True:
            return next((row for row in self.rows if declared and row.line == declared), None)
        # Of a header that is repeated, the first counts.
        above = {tuple(r.cells): r for r in reversed(self.rows) if r.line <= self.run[0].line}
        best = max(above.values(), key=self._claim)
        if any(self._claim(best)[:2]) or declared:
            return best if any(self._claim(best)[:2]) else self.run[0]
        # Names that are too few or too many are a fault, and must not pass for a title.
        lists = (r for r in self.data if r.line == self.run[0].line - 1 and len(r.filled) > 1)
        expects_names = self.separator not in ("", " ") and not self._is_numbered
        return next((row for row in lists if expects_names and not row.values), None)

    def adopt(self) -> tuple[list[str | None], int, int]:
        """The columns' names (None for an empty one), the cells in a row, and the first line."""
        origin, header, width = self.origin, self.header, len(self.run[0].cells)
        if origin.dialect.header and not header:
            raise origin.error(f"data.header={origin.dialect.header} points at no row of names.")
        if header is None:
            origin.note("no header, so the columns are x0, x1, …")
            top = next(r for r in self.data if r is self.run[0] or self._is_like_the_run(r))
            names, taken = [f"x{place}" for place in range(width)], [top.line - 1]
        elif names := self._names(header):
            top, taken = header, [header.line, *self._units(header)]
        else:
            raise origin.error(
                f"the header has {len(header.cells)} names, but the rows have {width} cells. Quote "
                "any value that holds the separator, or set data.separator or data.header.",
                header.line,
            )
        above = [row.line for row in self.rows if row.filled and row.line < top.line]
        origin.note_skipped(above, "a title or comments")
        origin.note_skipped(taken[1:], "units")
        last = max(*taken, origin.dialect.first_line - 1)
        if not (body := [row for row in self.rows if row.line > last and not row.is_comment]):
            raise origin.error("the table has column names but no rows.")
        cells = (row.filled[j] for row in body for j in row.values & self.value_columns)
        origin.decimals = proven_decimals(cells)
        if any(row.values and len(row.cells) == len(top.cells) < width for row in body):
            width = len(top.cells)  # the longer rows end in separators or remarks
        return self._distinct(names[: max(width, len(top.cells))], body), width, body[0].line

    def end(self, last_rows: Iterable[Row], width: int) -> int | None:
        """The last line of data, if notes or totals follow it. The rows come from the end up."""
        footer: list[int] = []
        sure = 0  # how many of those lines are surely no data
        for row in (row for row in last_rows if row.filled and not row.is_comment):
            if footer and footer[-1] > row.line + 1:
                sure = len(footer)  # an empty line sets them apart
            place, label = next(iter(row.filled.items()))
            is_misplaced = place in self.value_columns
            is_new = not any(label in r.cells for r in self.data if r.line < row.line)
            if len(row.cells) != width:
                is_note = is_misplaced or not row.values & self.value_columns
            else:
                is_note = bool(TOTAL.fullmatch(label)) or (
                    len(row.filled) == 1 < width and " " in label
                )
                is_note &= is_misplaced or not self.origin.keeps_rows
            is_suspect = (is_note or is_misplaced) and is_new and self._is_word(label)
            if not is_suspect or row.line <= self.run[0].line:
                break
            footer.append(row.line)
            sure = len(footer) if is_note else sure
        self.origin.note_skipped(footer[:sure], "totals or notes")
        return [*footer, row.line][sure] if sure else None

    @cached_property
    def value_columns(self) -> set[int]:
        """The columns that hold mostly values. The run's first row may be the header."""
        rows, votes = self.run[len(self.run) > 1 :], Counter[int]()
        for row in rows:
            votes.update(row.values)
            votes.subtract(j for j in row.filled.keys() - row.values if self._is_word(row.cells[j]))
        return {place for row in rows for place in row.values if votes[place] >= 0}

    @cached_property
    def _is_numbered(self) -> bool:
        return any(re.search(r"\bx\d+\b", mention) for mention in self.origin.mentions)

    @cached_property
    def _worded_lines(self) -> list[int]:
        return [row.line for row in self.rows if row.filled and not row.values]

    def _claim(self, row: Row) -> tuple[float, ...]:
        """How much a row looks like the header. Titles and names of groups leave cells empty."""
        names = self._names(row)[: len(self.run[0].cells)]
        words = set(filter(self._is_word, names))
        holds_names = bool(self._words(names) if self.value_columns else names)
        is_title = len(row.filled) == 1 and len(self.run[0].filled) > 2
        # A comment is the header only just above the rows, and unless the user expects none.
        is_remark = row.is_comment and (self._is_numbered or row.line < self.run[0].line - 1)
        # Of the block of words that is nearest to the rows, the first: units follow the names.
        block = row.line - bisect_left(self._worded_lines, row.line)
        is_header = holds_names and not (is_title or is_remark)
        mentions = count_mentions(self.origin.mentions, row.cells)
        return mentions, is_header, not row.is_comment, len(words), block, -row.line

    def _names(self, row: Row) -> list[str]:
        """The row's cell for each column, or none if it cannot be the run's header."""
        cells = row.cells
        if self.separator == " " and len(cells) > len(self.run[0].cells):
            # A tag such as "Data:" names no column, and a unit in brackets belongs to its name.
            cells = re.split(r"\0(?![(\[])", re.sub(r"^(\W+|\w+:)\0", "", "\0".join(cells)))
            cells = [cell.replace("\0", " ") for cell in cells]
        lacking = len(self.run[0].cells) - len(cells)
        if lacking <= 0:  # spare names have empty columns, unless a name holds the separator
            is_split = self.separator == " " or any(cell.startswith(" ") for cell in cells)
            return [] if is_split and any(map(tidy, cells[len(cells) + lacking :])) else cells
        if all(max(other.filled) < len(cells) for other in self.run):
            return cells + [""] * lacking
        if max(self.value_columns, default=0) < len(cells) > 1 and any(
            other.values and len(other.cells) == len(cells) for other in self.data
        ):
            return cells  # the longer rows end in remarks
        # Row names have no cell in the header, but an unquoted decimal comma looks the same.
        first = [other.cells[0] for other in self.run]
        are_names = "".join(first).isdigit() or 0 not in self.value_columns
        is_split = self.separator == "," and "".join(self.run[0].cells[-2:]).isdigit()
        is_corner = lacking == 1 < len(cells) and len(set(first)) == len(first) and are_names
        return ["", *cells] if is_corner and not is_split and row is self.data[0] else []

    def _units(self, header: Row) -> list[int]:
        """The lines of words under the header. One bare word among numbers is a stray instead."""
        lines = []
        for row in (row for row in self.data if row.line > header.line and self.value_columns):
            words = self._words(row.cells)
            are_units = len(words) > 1 or any(map(SURE_UNIT.fullmatch, words))
            recurs = any(
                cell in r.cells
                for r in self.run
                for cell in row.filled.values()
                if self._is_word(cell)
            )
            if row.values or not are_units or recurs:
                break
            lines.append(row.line)
        return lines

    def _distinct(self, header: list[str], body: list[Row]) -> list[str | None]:
        """A name of its own for each column. That of row names is ""."""
        written, names = Counter(map(tidy, header)), dict[str | int, None]()
        for place, name in enumerate(map(tidy, header)):
            if not name:
                cells = [row.filled[place] for row in body if place in row.filled]
                is_index = not place and (0 not in self.value_columns or "".join(cells).isdigit())
                if not cells or is_index:
                    names[name if cells else place] = None
                    continue
            elif written[name] > 1 and count_mentions(self.origin.mentions, [name]):
                raise self.origin.error(f'{written[name]} columns are named "{name}". Rename them.')
            if not name or name in names:
                options = (f"{name or f'x{place}'}_{n}".removesuffix("_1") for n in count(1))
                name = next(new for new in options if new not in names and new not in written)
                self.origin.note(f'column {place + 1} is called "{name}"')
            names[name] = None
        return [name if isinstance(name, str) else None for name in names]

    def _is_like_the_run(self, row: Row) -> bool:
        return len(row.cells) == len(self.run[0].cells) and bool(row.values & self.value_columns)

    def _is_word(self, cell: str) -> bool:
        marks = MISSING_VALUES.union(map(canonical, self.origin.dialect.missing_marks or ()))
        return not (VALUE.fullmatch(cell.strip()) or canonical(cell) in marks)

    def _words(self, cells: list[str]) -> list[str]:
        """The words that stand where the run has values."""
        placed = (cell for place, cell in enumerate(cells) if place in self.value_columns)
        return [cell.strip() for cell in placed if self._is_word(cell)]
