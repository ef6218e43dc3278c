"""Writing a table that a spreadsheet can open safely."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from modelspec.core.disk import open_atomically
from modelspec.core.errors import DataError
from modelspec.tables.parquet import SUFFIXES

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
# A signed number, with or without a unit, and a dash for a missing value compute nothing.
HARMLESS = re.compile(
    r"\s*([-+][$€£]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?([%$€£]|°?[^\W\d]*)|[-+]inf|-+|\+)\s*", re.I
)
PLAIN = r"(-?[\d.]+$|\w|$)"  # in brackets, as pandas 2.2 anchors only the first choice


def write(frames: Iterable[pd.DataFrame], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (*SEPARATORS, *SUFFIXES):
        raise DataError(f"{path}: a table is written as .csv, .tsv or .parquet; end it in one.")
    with open_atomically(path) as file:
        if suffix in SEPARATORS:
            _write_text(frames, file, SEPARATORS[suffix])
        else:
            _write_parquet(frames, file)


def _write_text(frames: Iterable[pd.DataFrame], file: IO[bytes], separator: str) -> None:
    for number, frame in enumerate(frames):
        safe = pd.concat([_defuse_column(column) for _, column in frame.items()], axis=1)
        header = [_defuse(str(name)) for name in frame.columns] if number == 0 else False
        # Only with this line end does the writer quote a bare carriage return too.
        safe.to_csv(file, sep=separator, index=False, header=header, lineterminator="\r\n")


def _write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    # A column of objects that starts out all missing has no type yet, and can only be text.
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _defuse_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    # Arrow clears a whole column of ordinary text far faster than Python does cell by cell.
    if column.dtype == pd.ArrowDtype(pa.string()) and column.str.match(PLAIN).all():
        return column
    return column.astype(object).map(_defuse)


def _defuse(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and FORMULA.match(cell) and not HARMLESS.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
