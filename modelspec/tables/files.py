"""From a path to frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from modelspec.core.errors import DataError, suggestion
from modelspec.tables.dialect import Dialect
from modelspec.tables.frames import Frame
from modelspec.tables.origin import Form, Origin

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path, dialect: Dialect, *, mentions: Sequence[str] = ()) -> Frame:
    """The whole table. `mentions`, column names or formulas over them, help to find it."""
    return Frame.join(list(_blocks(path, origin_of(path, dialect, mentions), is_whole=True)))


def read_tables(
    path: Path, dialect: Dialect, *, mentions: Sequence[str] = (), rows: int
) -> Iterator[Frame]:
    """Every row, even an empty one, in chunks of at most `rows`."""
    origin = origin_of(path, dialect, mentions)
    origin.keeps_rows = True
    for block in _blocks(path, origin, is_whole=False):
        yield from (block[start : start + rows] for start in range(0, len(block), rows))


def origin_of(path: Path, dialect: Dialect, mentions: Sequence[str] = ()) -> Origin:
    return Origin(path.name or str(path), dialect, _form(path), mentions)


def _blocks(path: Path, origin: Origin, is_whole: bool) -> Iterator[Frame]:
    if origin.form == "parquet":
        from modelspec.tables.parquet import read_parquet as read
    elif origin.form == "workbook":
        from modelspec.tables.sheets import read_sheet as read
    else:
        from modelspec.tables.delimited import read_delimited as read
    blocks = filter(len, read(path, origin, is_whole))
    if (first := next(blocks, None)) is None:
        raise origin.error("the table has column names but no rows.")
    yield first
    yield from blocks


def _form(path: Path) -> Form:
    """Programs export text under any name, so a file's first bytes have the last word."""
    try:
        if path.is_dir():
            return "parquet"
        if path.exists() and not path.is_file():
            raise DataError(f"{path}: this is a pipe or a device. Save the table to a file first.")
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
        hint = hint if hint.startswith("Did") else f"Looked in {path.parent.resolve()}."
        raise DataError(f"{path}: no such file. {hint}") from None
    except OSError as error:
        raise DataError(f"{path}: the file cannot be read: {error.strerror}.") from None
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") and path.suffix.lower() in WORKBOOK_SUFFIXES:
        return "workbook"
    return "parquet" if start == b"PAR1" else "text"
