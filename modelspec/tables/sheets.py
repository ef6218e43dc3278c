"""Tables in workbooks."""

import zipfile
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from modelspec.core.errors import suggestion
from modelspec.core.limits import require_memory
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.layout import HEAD_ROWS, Row, layouts
from modelspec.tables.origin import Origin
from modelspec.tables.percents import percent_cells

MEMORY_PER_CELL = 200  # as an object, as text and as a typed value
MEMORY_PER_BYTE = 6  # of unpacked XML, in which a cell takes about 35

Grid = list[list[Any]]


def read_sheet(path: Path, origin: Origin, is_whole: bool) -> Iterator[Frame]:
    try:
        grids = _grids(path, origin)
    except (CalamineError, XLRDError, CompDocError, OSError, zipfile.BadZipFile) as error:
        raise origin.error(f"the workbook cannot be read: {error}.") from None
    first, last = origin.dialect.first_line, origin.dialect.last_line
    heads = {name: list(_rows(g[:last], range(1, first + HEAD_ROWS))) for name, g in grids.items()}
    found = {name: layouts(origin, head) for name, head in heads.items()}
    best = {name: max(some, key=lambda one: one.merit) for name, some in found.items() if some}
    if not best:
        raise origin.error("the sheet is empty.")
    # Of the sheets that have the user's columns, the first that holds a table.
    chosen = max(best, key=lambda name: best[name].merit[:3])
    if len(best) > 1:
        origin.note(f'sheet "{chosen}" of {len(best)} (data.sheet chooses another)')
    grid, (names, width, start) = grids[chosen], best[chosen].adopt()
    end = last or best[chosen].end(_rows(grid, range(len(grid), 0, -1)), width) or len(grid)
    body = enumerate(grid[start - 1 : end], start)
    rows = {n: row for n, row in body if origin.keeps_rows or any(map(str.strip, map(str, row)))}
    columns = zip(names, zip(*rows.values(), strict=True), strict=False)
    typed = {name: _column(values) for name, values in columns if name is not None}
    yield Frame(typed, np.arange(len(rows)), np.array(list(rows)), origin)


def _grids(path: Path, origin: Origin) -> dict[str, Grid]:
    """The cells of each sheet that may be meant, as the sheet shows them."""
    grids, advice = {}, (f"Reading {path.name}", "Save the sheet as CSV.")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            origin.check_unpacked(size := sum(item.file_size for item in archive.infolist()))
            require_memory(MEMORY_PER_BYTE * size, *advice)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in _candidates(origin, book):
            can_merge = path.suffix.lower() != ".ods"
            sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
            bottom, right = sheet.end or (0, 0)
            require_memory(MEMORY_PER_CELL * (bottom + 1) * (right + 1), *advice)
            grid = grids[name] = sheet.to_python(skip_empty_area=False)
            for i, j in percent_cells(path, name, origin):
                if i < len(grid) and j <= right and type(grid[i][j]) in (int, float):
                    grid[i][j] = f"{_text(float(Decimal(str(grid[i][j])) * 100))}%"
            for (top, left), (low, far) in sheet.merged_cell_ranges if can_merge else ():
                # What is merged across one row alone is a title, and belongs to no one column.
                for row in grid[top : low + 1] if low > top and left <= right else ():
                    row[left : far + 1] = [grid[top][left]] * len(row[left : far + 1])
    return grids


def _candidates(origin: Origin, book: CalamineWorkbook) -> list[str]:
    wanted, names = origin.dialect.sheet, book.sheet_names
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    if wanted is None:
        return visible
    if named := match_name(str(wanted), names):
        return [named]
    if isinstance(wanted, int) and wanted <= len(visible):
        return [visible[wanted - 1]]
    raise origin.error(f'data.sheet: no sheet "{wanted}". {suggestion(str(wanted), names)}')


def _rows(grid: Grid, lines: range) -> Iterator[Row]:
    return (Row(line, list(map(_text, grid[line - 1]))) for line in lines if line <= len(grid))


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(pd.Timedelta(value) if isinstance(value, timedelta) else value).strip()
    # With a fourth decimal, 1.234 cannot pass for a thousand.
    text = repr(value).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _column(values: tuple[Any, ...]) -> pa.ChunkedArray:
    """Numbers that the sheet stores as numbers stay so."""
    if all(type(value) in (int, float) or value == "" for value in values):
        return pa.chunked_array([[None if value == "" else value for value in values]], "float64")
    return pa.chunked_array([list(map(_text, values))], pa.string())
