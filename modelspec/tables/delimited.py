"""Tables in text files: CSV, TSV, and columns parted by spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from modelspec.core.arrays import Integers
from modelspec.core.threads import in_threads
from modelspec.tables.cells import matches
from modelspec.tables.dialect import SEPARATORS
from modelspec.tables.frames import Frame
from modelspec.tables.layout import HEAD_ROWS, Layout, Row, layouts
from modelspec.tables.origin import Origin
from modelspec.tables.text import Piece, held, open_text, pieces_of

COMMENT = re.compile(r"^#+(?: (?!of )(.*))?$", re.MULTILINE)


def read_delimited(path: Path, origin: Origin, is_whole: bool) -> Iterator[Frame]:
    with open_text(path, origin) as stream:
        pieces = pieces_of(stream, origin)
        layout, piece = _find_layout(pieces, origin)
        names, width, start = layout.adopt()
        splitter = _Splitter(layout, names, width)
        is_large = is_whole and not piece.ends_file and held([piece], path, origin, width)
        if is_large and (frame := splitter.floats(path, start)):
            yield frame
            return
        pieces = chain([piece.between(start, piece.last)], pieces)
        yield from in_threads(
            splitter.parse, held(pieces, path, origin, width) if is_whole else pieces
        )


def _find_layout(pieces: Iterator[Piece], origin: Origin) -> tuple[Layout, Piece]:
    """From the first lines, and those around the first of `data.lines`; and the piece with that."""
    said, head = origin.dialect, list[tuple[int, str]]()
    for piece in pieces:
        lines = (p for p in enumerate(io.StringIO(piece.text), piece.first) if p[1].strip("\n "))
        near = (
            p for p in lines if min(p[0], said.first_line - p[0]) < HEAD_ROWS or p[0] == said.header
        )
        head += islice(near, HEAD_ROWS + min(said.first_line, 2 * HEAD_ROWS))
        if piece.last >= said.first_line:
            break
    separators = (
        [SEPARATORS.get(said.separator, said.separator)] if said.separator else SEPARATORS.values()
    )
    found = [layout for s in separators for layout in layouts(origin, _split(head, s), s)]
    if not found or not any(re.search(r"\w", line) for _, line in head):
        raise origin.error("the file is empty" + " in data.lines" * bool(said.lines) + ".")
    layout = max(found, key=lambda layout: layout.merit)
    if layout.separator != "," and len(layout.run[0].cells) > 1:
        words = {separator: f"{name}s" for name, separator in SEPARATORS.items()}
        origin.note(f"separated by {words.get(layout.separator, layout.separator)}")
    return layout, piece


@dataclass
class _Splitter:
    """A row has `width` cells, or more where further names or a remark allow for them."""

    layout: Layout
    names: list[str | None]
    width: int

    def parse(self, piece: Piece) -> Frame:
        origin, text = self.layout.origin, self._without_footer(piece).text
        if "#" in text and COMMENT.search(text):
            text = COMMENT.sub("", text)
            origin.note("comment lines skipped")
        table, misfits = self._table(text)
        heights = np.ones(len(table), dtype=int)
        for column in table.columns if '"' in text else ():
            heights += np.asarray(pc.count_substring(column, "\n").fill_null(0))
        lines = piece.first + np.cumsum(heights) - heights
        if heights[-1] > 1 or len(table) - 1 in misfits:
            raise origin.error("a quote opens here and never closes.", lines[-1])
        for index, cells in misfits.items():
            raise origin.error(
                f"the other rows have {self.width} cells, but this has {cells}. Give every column "
                "a cell, even an empty one, and quote any value with a separator in it. If the "
                "table has ended, set data.lines.",
                lines[index],
            )
        frame = self._frame(table, lines)[:-1]
        is_empty = np.ones(len(frame), dtype=bool)
        for column in frame.columns.values():
            is_empty &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
            if not is_empty.any():
                return frame
        if origin.keeps_rows:  # a blank line is a row only in a table of one column
            blank = " *|#.*" if self.width > 1 else "#.*"
            is_empty &= matches(piece.text.split("\n"), blank)[frame.lines - piece.first]
        return frame[~is_empty]

    def floats(self, path: Path, start: int) -> Frame | None:
        """A short cut for a large file of nothing but plain numbers."""
        said = self.layout.origin.dialect
        if said.categories or said.lines or said.decimal_mark == "," or None in self.names:
            return None
        if any(re.match(r"0\d", cell) for row in self.layout.run for cell in row.cells):
            return None  # codes, whose zeros count
        types = dict.fromkeys(self.names, pa.float64())
        with suppress(pa.ArrowInvalid), pa.OSFile(str(path)) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(column_names=self.names, skip_rows=start - 1),
                arrow_csv.ParseOptions(delimiter=self.layout.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
            )
            frame = self._frame(table, start + np.arange(len(table)))
            is_filled = np.any([np.asarray(column.is_valid()) for column in table.columns], axis=0)
            return frame if is_filled.all() else frame[is_filled]
        return None

    def _frame(self, table: pa.Table, lines: Integers) -> Frame:
        columns = {n: c for n, c in zip(self.names, table.columns, strict=True) if n is not None}
        return Frame(columns, lines, lines, self.layout.origin)

    def _without_footer(self, piece: Piece) -> Piece:
        if not piece.ends_file:
            return piece
        tail = piece.text.rsplit("\n", HEAD_ROWS)[-HEAD_ROWS:-1]
        lines = zip(range(piece.last, 0, -1), reversed(tail), strict=False)
        # A line with a lone quote may end a cell that began further up, and so counts as data.
        filled = [(n, "0" if line.count('"') % 2 else line) for n, line in lines if line.strip(" ")]
        rows = (row for line in filled for row in _split([line], self.layout.separator))
        last = self.layout.end(rows, self.width) or (filled[0][0] if filled else piece.last)
        return piece.between(piece.first, last)

    def _table(self, text: str) -> tuple[pa.Table, dict[int, int]]:
        """The rows, with an empty one after them; and the length of the first that does not fit."""
        separator, count, odd = self.layout.separator, len(self.names), dict[int, str]()

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        data, keys = f"{_squeeze(text, separator)}\n".encode(), list(map(str, range(count)))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            # Rows are numbered only when a single thread reads them.
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(data), column_names=keys[: self.width]
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                include_columns=keys,
                include_missing_columns=True,
            ),
        )
        if not odd:
            return table, {}
        cells, misfits = [[""] * count] * len(odd), {}
        for place, (index, line) in enumerate(odd.items()):
            row = next(iter(_split([(0, line)], separator)), Row(0, [line]))
            is_remark = line.startswith("#") and not row.values
            # After a word, more words may be the rest of a label that holds the separator.
            is_whole = max(row.filled, default=0) < count or (
                count - 1 in self.layout.value_columns and max(row.values, default=0) < count
            )
            if row.filled and not is_remark and not (len(row.cells) > self.width and is_whole):
                misfits[index] = len(row.cells)
                break
            if is_remark or max(row.filled, default=0) >= count:
                self.layout.origin.note("remarks skipped")
            if not is_remark:
                cells[place] = (row.cells + [""] * count)[:count]
        table = pa.concat_tables([table, pa.table(list(zip(*cells, strict=True)), keys)])
        places = np.r_[np.delete(np.arange(len(table)), list(odd)), list(odd)]
        return table.take(np.argsort(places)), misfits


def _squeeze(text: str, separator: str) -> str:
    """The text without the spaces that align columns, or that stand before a quote."""
    if separator == " ":
        if '"' in text:
            text = re.sub(r'("[^"\n]*")|[ \t]+', lambda found: found[1] or " ", text)
        else:
            text = re.sub(r"  +", " ", text.replace("\t", " "))
        return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
    if '"' in text and f"{separator} " in text:
        padded = rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")'
        return re.sub(padded, lambda found: found[1] or "", text)
    return text


def _split(lines: Iterable[tuple[int, str]], separator: str) -> list[Row]:
    """A few numbered lines, as rows of any length."""
    found = [(number, line, COMMENT.match(line)) for number, line in lines]
    texts = [c[1] or "" if c else line for _, line, c in found]
    for place, (_, line, comment) in enumerate(found):
        if line.count('"') % 2 and (comment or separator == " "):  # in prose, it opens no cell
            texts[place] = texts[place].replace('"', "")
    reader = csv.reader((_squeeze(text, separator) for text in texts), delimiter=separator)
    rows, read = [], 0
    with suppress(csv.Error):  # a cell of 128 kB means a wrong separator or an open quote
        for cells in reader:
            rows.append(Row(found[read][0], cells, is_comment=bool(found[read][2])))
            read = reader.line_num
    return rows
