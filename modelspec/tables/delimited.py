"""Tables in text files: CSV, TSV, and columns parted by spaces."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from modelspec.tables.cells import Cells, Origin
from modelspec.tables.decoding import open_text
from modelspec.tables.dialect import SEPARATORS
from modelspec.tables.layout import HEAD_ROWS, Layout, Row, head, is_value
from modelspec.tables.margins import without_empty_rows, without_footer

PIECE_CHARACTERS = 1 << 21
COMMENT = re.compile(r"^(?:#+(?: (?!of )(.*))?|```\w*)$", re.MULTILINE)
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
CONTROL = re.compile("[\0-\x08\x0e-\x19]")


def read_delimited(origin: Origin) -> Iterator[tuple[list[str], Cells]]:
    """The header's cells, with each block of rows."""
    with open_text(origin) as stream:
        pieces = _pieces(stream)
        first, is_last = next(pieces)
        first = first.removeprefix("\ufeff")
        layout = _find_layout(origin, first)
        header = layout.adopt()
        line = layout.body[0].line
        carried = ""
        for piece, is_final in chain([(first.split("\n", line - 1)[-1], is_last)], pieces):
            text = carried + piece
            block, misfits, end = _parse(origin, text, line, layout.width)
            lines = text.count("\n")
            # A quoted cell may run on into the next piece.
            carried = text.split("\n", end - line)[-1] if end < line + lines else ""
            if carried and (is_final or end == line):
                raise origin.error("a quote opens here and never closes.", end)
            line = end
            block = _settle_misfits(origin, without_empty_rows(block), misfits, is_final)
            yield header, without_footer(origin, block) if is_final else block


def _pieces(stream: IO[str]) -> Iterator[tuple[str, bool]]:
    """Whole lines, and whether they are the last. The last piece is long enough for any footer."""
    piece = stream.read(PIECE_CHARACTERS) + stream.readline()
    while len(following := stream.read(PIECE_CHARACTERS) + stream.readline()) > PIECE_CHARACTERS:
        if not following.endswith("\n"):
            break
        yield piece, False
        piece = following
    yield (piece + following).rstrip("\x1a").removesuffix("\n") + "\n", True


def _find_layout(origin: Origin, text: str) -> Layout:
    if len(CONTROL.findall(text[:4096])) > max(2, len(text[:4096]) / 50):
        raise origin.error("this is a binary file. Give a CSV, xlsx or Parquet file.")
    declared = origin.dialect.separator
    if announced := SEPARATOR_LINE.match(text):
        declared, text = declared or announced[1], text[announced.end() - 1 :]
    lines: list[str] = []
    comments: dict[int, str] = {}
    filled = 0
    for number, line in enumerate(io.StringIO(text), 1):
        if comment := COMMENT.match(line):
            comments[number], line = comment[1] or "", "\n"
        lines.append(line)
        if (filled := filled + bool(line.strip())) > HEAD_ROWS:
            break
    layouts = []
    for separator in [SEPARATORS.get(declared, declared)] if declared else SEPARATORS.values():
        if rows := head([row for row in _split("".join(lines), separator) if row.filled]):
            remarks = [Row(n, _cells(remark, separator)) for n, remark in comments.items()]
            layouts.append(Layout(replace(origin, separator=separator), rows, remarks))
    # Under its own separator a row of bare separators is empty; under the others it is a word.
    if not layouts or not re.search(r"\w", "".join(lines)):
        raise origin.error("the file is empty.")
    layout = max(layouts, key=lambda layout: layout.merit)
    origin.separator = layout.origin.separator
    if origin.separator != "," and layout.width > 1:
        names = {character: f"{name}s" for name, character in SEPARATORS.items()}
        origin.note(f"separated by {names.get(origin.separator, origin.separator)}")
    return layout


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


def _split(text: str, separator: str) -> Iterator[Row]:
    """A few rows, of any length."""
    reader = csv.reader(io.StringIO(_squeeze(text, separator)), delimiter=separator)
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        # A cell of 128 kB means a wrong separator or an open quote; the rows so far will do.
        return


def _cells(line: str, separator: str) -> list[str]:
    return next(_split(line, separator), Row(0, [line])).cells


def _parse(origin: Origin, text: str, line: int, width: int) -> tuple[Cells, list[Row], int]:
    """The rows that have `width` cells, the other rows, and the first line left unread."""
    if "#" in text or "`" in text:
        text, count = COMMENT.subn("", text)
        if count:
            origin.note("comment lines skipped")
    misfits: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        misfits[row.number - 1] = row.text
        return "skip"

    # The last row is this empty line, or else the row whose open quote swallowed it.
    data = (_squeeze(text, origin.separator) + "\n").encode()
    names = [str(position) for position in range(width)]
    cells = arrow_csv.read_csv(
        pa.BufferReader(data),
        # Rows are numbered only when a single thread reads them.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=origin.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    heights = np.ones(cells.num_rows + len(misfits), dtype=int)
    fits = np.ones(len(heights), dtype=bool)
    fits[list(misfits)] = False
    if '"' in text:
        heights[fits] += sum(np.asarray(pc.count_substring(c, "\n")) for c in cells.columns)
        for index, row in misfits.items():
            heights[index] += row.count("\n")
    starts = line + np.cumsum(heights) - heights
    misfits.pop(len(heights) - 1, None)
    block = Cells(cells, starts[fits]).slice(0, int(fits[:-1].sum()))
    others = [Row(int(starts[i]), _cells(row, origin.separator)) for i, row in misfits.items()]
    return block, others, int(starts[-1])


def _settle_misfits(origin: Origin, block: Cells, misfits: list[Row], is_final: bool) -> Cells:
    """Keep rows that only have spare separators, skip remarks, and refuse the rest."""
    width = block.cells.num_columns
    kept, footer = [], []
    for row in filter(lambda row: row.filled, misfits):
        is_below = is_final and len(block) and row.line > block.lines[-1]
        is_prose = not is_value(row.filled[0]) and 2 * sum(map(is_value, row.cells)) < len(
            row.cells
        )
        if len(row.cells) > width and not Row(0, row.cells[width:]).filled:
            kept.append(row)
        elif row.filled[0].startswith("#") and is_prose:
            origin.note("comment lines skipped")
        elif is_below and is_prose:
            footer.append(row.line)
        else:
            raise origin.error(
                f"the other rows have {width} cells, but this has {len(row.cells)}. Give every "
                "column a cell, even an empty one, and quote any value with a separator in it.",
                row.line,
            )
    origin.note_skipped(footer, "notes")
    if not kept:
        return block
    block = Cells.join([block, Cells.of_rows(kept, block.cells.column_names)])
    order = np.argsort(block.lines)
    return Cells(block.cells.take(order), block.lines[order])
