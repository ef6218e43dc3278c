"""From a path to tables."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from modelspec.core.errors import DataError, suggestion
from modelspec.core.limits import require_memory
from modelspec.tables import parquet, sheets
from modelspec.tables.cells import Cells, Origin
from modelspec.tables.decoding import text_size
from modelspec.tables.delimited import read_delimited
from modelspec.tables.dialect import Dialect
from modelspec.tables.margins import name_columns
from modelspec.tables.plain import read_plain_numbers
from modelspec.tables.schema import ColumnTypes
from modelspec.tables.table import Table

# A table is held as the file's cells and as typed values.
MEMORY_PER_TEXT_BYTE = 4
MEMORY_PER_PARQUET_CELL = 16
MEMORY_PER_WORKBOOK_BYTE = 40


def read_whole(path: Path, dialect: Dialect, mentions: Sequence[str]) -> Table:
    origin = Origin(path, dialect, mentions)
    _require_room(origin)
    blocks = _blocks(origin)
    first = next(blocks)
    if numbers := read_plain_numbers(origin, first):
        return Table(
            numbers, ColumnTypes(origin, numbers), lambda: Cells.join(list(_blocks(origin)))
        )
    whole = Cells.join([first, *blocks])
    return Table(whole, ColumnTypes(origin, whole))


def read_chunks(
    path: Path, dialect: Dialect, mentions: Sequence[str], rows: int
) -> Iterator[Table]:
    origin = Origin(path, dialect, mentions)
    if format_of(origin) == "workbook":
        _require_room(origin)
    blocks = _blocks(origin)
    first = next(blocks)
    schema = ColumnTypes(origin, first)
    for block in chain([first], blocks):
        for start in range(0, len(block), rows):
            yield Table(block.slice(start, start + rows), schema)


def _blocks(origin: Origin) -> Iterator[Cells]:
    """At least one block, none of them empty, with the columns named."""
    sources = {
        "text": read_delimited,
        "workbook": sheets.read_sheet,
        "parquet": parquet.read_parquet,
    }
    names: dict[int, str] = {}
    for header, block in sources[format_of(origin)](origin):
        if len(block):
            names = names or name_columns(origin, header, block)
            yield Cells(
                block.cells.select(list(names)).rename_columns(list(names.values())), block.lines
            )
    if not names:
        raise origin.error("the table has column names but no rows.")


def format_of(origin: Origin) -> str:
    """Programs export text under any name, so a file's first bytes have the last word."""
    path = origin.path
    try:
        if path.is_dir():
            return "parquet"
        if path.exists() and not path.is_file():
            raise origin.error("this is a pipe or a device. Save the table to a file first.")
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
        hint = hint if hint.startswith("Did") else f"Looked in {path.parent.resolve()}."
        raise DataError(f"{path}: no such file. {hint}") from None
    except OSError as error:
        raise DataError(f"{path}: the file cannot be read: {error.strerror}.") from None
    if start == b"PAR1":
        return "parquet"
    is_packed = start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    return "workbook" if is_packed and path.suffix.lower() in sheets.SUFFIXES else "text"


def how_to_convert(path: Path) -> str:
    return (
        "Convert it to Parquet, which is read in blocks: "
        f"duckdb -c \"COPY (FROM '{path}') TO 'table.parquet'\""
    )


def _require_room(origin: Origin) -> None:
    match format_of(origin):
        case "parquet":
            size = MEMORY_PER_PARQUET_CELL * parquet.count_cells(origin)
            alternative = "Use engine=stream, which reads it in blocks."
        case "workbook":
            size = MEMORY_PER_WORKBOOK_BYTE * origin.path.stat().st_size
            alternative = "Save the sheet as CSV."
        case _:
            size = MEMORY_PER_TEXT_BYTE * text_size(origin)
            alternative = how_to_convert(origin.path)
    require_memory(size, f"Reading {origin.path.name}", alternative)
