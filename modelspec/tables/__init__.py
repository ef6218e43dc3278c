"""The one door for data: a file, a DataFrame or an array becomes a `Frame` of cells.

`relevance.examine` decides once how each column is read. That `Reading` stays with the model, and
reads the column again from any source. Importing this package loads no file library.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from modelspec.tables.dialect import Dialect
from modelspec.tables.files import read_table, read_tables
from modelspec.tables.spelling import canonical

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Dialect", "canonical", "read_table", "read_tables", "write_table"]


def write_table(frames: Iterable["pd.DataFrame"], path: Path) -> None:
    """Write the frames as one CSV, TSV or Parquet file, which appears whole or not at all."""
    from modelspec.tables.writing import write

    write(frames, path)
