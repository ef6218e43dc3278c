"""Tables in workbooks."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from modelspec.core.errors import suggestion
from modelspec.tables.cells import Cells, Origin
from modelspec.tables.layout import Layout, Row, head
from modelspec.tables.margins import without_footer
from modelspec.tables.spelling import MISSING_VALUES, canonical

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(origin: Origin) -> Iterator[tuple[list[str], Cells]]:
    """The header's cells, with all the rows."""
    origin.row_word = "row"
    grids = _load(origin)
    texts = {name: _rows(grid) for name, grid in grids.items()}
    layouts = {name: Layout(origin, head(rows)) for name, rows in texts.items() if rows}
    if not layouts:
        raise origin.error("the sheet is empty.")
    # Of the sheets that have the user's columns, the first that holds a table.
    chosen = max(layouts, key=lambda name: (layouts[name].merit[:2], bool(layouts[name].body)))
    if len(layouts) > 1:
        origin.note(f'sheet "{chosen}" of {len(layouts)} (data.sheet chooses another)')
    layout = layouts[chosen]
    header = layout.adopt()
    body = [row for row in texts[chosen] if row.line >= layout.body[0].line]
    names = [str(position) for position in range(layout.width)]
    block = without_footer(origin, Cells.of_rows(body, names))
    stored = zip(*(grids[chosen][line - 1] for line in block.lines), strict=True)
    columns = [_typed(*pair) for pair in zip(stored, block.cells.columns, strict=True)]
    yield header, Cells(pa.table(columns, names=names), block.lines)


def _load(origin: Origin) -> dict[str, list[list[Any]]]:
    """The cells of each sheet that may be meant, from its first row and first filled column."""
    grids: dict[str, list[list[Any]]] = {}
    try:
        with origin.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name in _candidates(origin, book.sheet_names):
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                top, _ = sheet.start or (0, 0)
                grids[name] = [[] for _ in range(top)] + sheet.to_python()
    except (CalamineError, OSError) as error:
        raise origin.error(f"the workbook cannot be read: {error}.") from None
    return grids


def _candidates(origin: Origin, names: list[str]) -> list[str]:
    wanted = origin.dialect.sheet
    if wanted is None:
        return names
    if named := [name for name in names if canonical(name) == canonical(str(wanted))]:
        return named
    if isinstance(wanted, int) and wanted <= len(names):
        return [names[wanted - 1]]
    raise origin.error(f'data.sheet: no sheet "{wanted}". {suggestion(str(wanted), names)}')


def _rows(grid: list[list[Any]]) -> list[Row]:
    rows = (Row(line, [_text(value) for value in values]) for line, values in enumerate(grid, 1))
    return [row for row in rows if row.filled]


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value / timedelta(hours=1)
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _typed(values: tuple[Any, ...], texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers that the sheet stores as numbers stay so: no decimal mark is in doubt."""
    numbers = [value if type(value) in (int, float) else None for value in values]
    others = {str(v) for v, number in zip(values, numbers, strict=True) if number is None}
    if set(numbers) == {None} or not set(map(canonical, others)) <= MISSING_VALUES:
        return texts
    return pa.chunked_array([numbers], pa.float64())
