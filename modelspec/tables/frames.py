"""Named columns as the user gave them, before any of them is encoded."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.core.arrays import Integers
from modelspec.core.errors import DataError
from modelspec.tables.spelling import canonical

Column = NDArray[Any]
"""Numbers, booleans, `datetime64`, or labels as objects with None where missing."""


@dataclass(frozen=True)
class Frame:
    """Some rows of a table. `index` counts its rows from 0; `lines` are their lines in a file."""

    columns: Mapping[str, Column]
    index: Integers
    origin: str = "the data"
    lines: Integers | None = None

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, chosen: Any) -> "Frame":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        lines = None if self.lines is None else self.lines[chosen]
        return Frame(columns, self.index[chosen], self.origin, lines)

    def place(self, row: int) -> str:
        """Where a user finds one of these rows."""
        if self.lines is None:
            return f"{self.origin}, row {self.index[row]}"
        return f"{self.origin}, line {self.lines[row]}"


def match_name(name: str, names: Collection[str]) -> str | None:
    """The name itself, or the only one that differs from it in letter case or spaces alone."""
    if name in names:
        return name
    alike = [candidate for candidate in names if canonical(candidate) == canonical(name)]
    return alike[0] if len(alike) == 1 else None


def as_frame(table: Any, names: Sequence[str] | None = None) -> Frame:
    """From a DataFrame, a dictionary of columns, a Series or an array.

    An array's columns take `names`, or `x0`, `x1`, …; a 1-D array is one column.
    """
    if isinstance(table, Frame):
        return table
    if (
        hasattr(table, "columns") and any(isinstance(name, str) for name in table.columns)
    ) or isinstance(table, Mapping):
        given = [(str(name), column) for name, column in table.items()]
    elif isinstance(getattr(table, "name", None), str):
        given = [(table.name, table)]
    else:
        given = _unnamed(table, names)
    columns = {name: as_column(values, name) for name, values in given}
    if len(columns) < len(given):
        raise DataError("X: two columns have the same name.")
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1:
        raise DataError("X: it needs at least one column, and all of the same length.")
    return Frame(columns, np.arange(lengths.pop()))


def as_column(values: Any, name: str) -> Column:
    if getattr(getattr(values, "dtype", None), "name", "") == "category":
        return _labels(np.asarray(values, dtype=object))
    if getattr(getattr(values, "dtype", None), "tz", None):
        values = values.dt.tz_convert(None)
    column = _as_array(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{name}: got shape {column.shape}; it must be one column.")
    if column.dtype.kind == "m":
        return np.asarray(column / np.timedelta64(1, "s"))
    if column.dtype.kind == "c":
        raise DataError(f"{name}: complex numbers are not supported.")
    return column if column.dtype.kind in "biufM" else _from_objects(column.astype(object), name)


def _as_array(values: Any, name: str) -> Column:
    if hasattr(values, "nnz"):
        raise DataError(f"{name}: a sparse matrix is not supported. Pass its `.toarray()`.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name}: its rows differ in length.") from None
    # From a list of numbers and words, NumPy makes all of them words.
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def _unnamed(table: Any, names: Sequence[str] | None) -> list[tuple[str, Any]]:
    array = _as_array(table, "X")
    if array.ndim > 2:
        raise DataError(f"X: got shape {array.shape}; it must be rows × inputs.")
    if array.ndim < 2:
        is_one_row = names is not None and 1 < len(names) == array.size
        array = array.reshape((1, -1) if is_one_row else (-1, 1))
    names = names or [f"x{number}" for number in range(array.shape[1])]
    if len(names) != array.shape[1]:
        raise DataError(
            f"X: got {array.shape[1]} columns; the model takes {len(names)}: {', '.join(names)}."
        )
    return list(zip(names, array.T, strict=True))


def _labels(objects: Column) -> Column:
    import pandas as pd

    return np.where(pd.isna(objects), np.array(None), objects)


def _from_objects(objects: Column, name: str) -> Column:
    import pandas as pd

    labels = _labels(objects)
    kind = pd.api.types.infer_dtype(labels)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return labels.astype(float)
    if kind in ("date", "datetime", "datetime64"):
        return np.asarray(pd.to_datetime(labels, utc=True).tz_convert(None))
    if kind not in ("string", "boolean"):
        row = next(
            k for k, label in enumerate(labels) if not isinstance(label, numbers.Real | None)
        )
        raise DataError(
            f'Row {row}, column "{name}": got {labels[row]!r}; a column holds numbers alone, '
            "or text alone. Mend the value, or make the column a pandas category."
        )
    return labels
