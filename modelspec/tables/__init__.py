"""Tables as people save them: delimited text, spreadsheets and Parquet.

A source (`delimited`, `sheets`, `parquet`) yields blocks of cells as the file has them. A `Table`
gives a column its type only when asked. Importing this package loads no file library.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from modelspec.tables.dialect import Dialect
from modelspec.tables.spelling import canonical
from modelspec.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Dialect", "Table", "canonical", "read_table", "read_tables", "write_table"]


def read_table(path: Path, dialect: Dialect, *, mentions: Sequence[str] = ()) -> Table:
    """The whole table. `mentions`, column names or expressions over them, help to find it."""
    from modelspec.tables.reading import read_whole

    return read_whole(path, dialect, mentions)


def read_tables(
    path: Path, dialect: Dialect, *, mentions: Sequence[str] = (), rows: int
) -> Iterator[Table]:
    """The table in chunks of at most `rows` rows, which all read a column in the same way."""
    from modelspec.tables.reading import read_chunks

    return read_chunks(path, dialect, mentions, rows)


def write_table(frames: Iterable["pd.DataFrame"], path: Path) -> None:
    """Write the frames as one CSV, TSV or Parquet file, which appears whole or not at all."""
    from modelspec.tables.writing import write

    write(frames, path)
