"""A short cut for a large text file that holds nothing but plain numbers."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from modelspec.tables.cells import Cells, Origin

WORTHWHILE_BYTES = 1 << 22


def read_plain_numbers(origin: Origin, first: Cells) -> Cells | None:
    """All rows as floats, from where the `first` block starts; None if any needs more care."""
    dialect = origin.dialect
    needs_text = dialect.categories or dialect.decimal_mark == ","
    if needs_text or origin.separator in ("", " ") or origin.path.stat().st_size < WORTHWHILE_BYTES:
        return None
    names, start = first.cells.column_names, int(first.lines[0])
    try:
        with pa.OSFile(str(origin.path)) as file:
            cells = csv.read_csv(
                file,
                csv.ReadOptions(column_names=names, skip_rows=start - 1),
                csv.ParseOptions(delimiter=origin.separator, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.float64()), null_values=[""]
                ),
            )
    except pa.ArrowInvalid:
        return None
    is_filled = np.any([np.asarray(column.is_valid()) for column in cells.columns], axis=0)
    lines = start + np.flatnonzero(is_filled)
    return Cells(cells if is_filled.all() else cells.filter(is_filled), lines)
