"""Python's tables and columns as cells: Arrow arrays, or NumPy's own where they hold numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.core.errors import DataError


def named_columns(table: Any, names: Sequence[str] | None = None) -> list[tuple[Any, Any]] | None:
    """The names and columns of a table or a series, or None for an array."""
    if isinstance(table, Mapping) or (hasattr(table, "iloc") and table.ndim == 2):
        first = next((column for _, column in table.items() if hasattr(column, "iloc")), None)
        return [(name, aligned(column, first, str(name))) for name, column in table.items()]
    if fields := getattr(getattr(table, "dtype", None), "names", None):
        return [(name, table[name]) for name in fields]
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        import pyarrow as pa

        return list(zip((table := pa.table(table)).column_names, table.columns, strict=True))
    if hasattr(table, "iloc") and names and all(name in table.index for name in names):
        return [(name, [table[name]]) for name in names]  # one row of a DataFrame
    name = getattr(table, "name", None)
    return [(name, table)] if name and isinstance(name, str) else None


def array_columns(table: Any, names: Sequence[str] | None, what: str) -> list[tuple[Any, Any]]:
    """An array's columns take `names`, or `x0`, `x1`, …; a 1-D array is one column."""
    if _is_typed(table):
        columns = [table]
    elif (array := _as_array(table, what)).ndim > 2:
        raise DataError(f"{what}: got shape {array.shape}; it must be rows × inputs.")
    else:
        is_one_row = array.ndim < 2 and names is not None and 1 < len(names) == array.size
        columns = list(
            array.T if array.ndim == 2 else array.reshape((-1, 1) if is_one_row else (1, -1))
        )
    return by_position(columns, names, what)


def by_position(
    columns: list[Any], names: Sequence[str] | None, what: str
) -> list[tuple[Any, Any]]:
    names = names or [f"x{number}" for number in range(len(columns))]
    if len(names) != len(columns):
        wanted = f"the model takes {len(names)}: {', '.join(names)}"
        raise DataError(f"{what}: got {len(columns)} columns; {wanted}.")
    return list(zip(names, columns, strict=True))


def aligned(values: Any, table: Any, name: str) -> Any:
    """A pandas series, in the order of the table's index."""
    if not (hasattr(values, "iloc") and hasattr(table, "iloc")) or values.index.equals(table.index):
        return values
    if values.index.is_unique and table.index.isin(values.index).all():
        return values.reindex(table.index)
    raise DataError(
        f"{name}: its index does not match that of the other columns. Give them one index, or "
        "pass its `.to_numpy()` to pair the rows by position."
    )


def as_cells(values: Any, name: str) -> Any:
    """Numbers stay in NumPy, where Arrow would hold the same bytes and take long to import."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if not _is_typed(values):
        values = _as_array(values, name)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise DataError(f"{name}: got shape {values.shape}; it must be one column.")
        if values.dtype.kind in "biuf":
            return values
    return to_arrow(values)


def to_arrow(values: Any) -> Any:
    import pyarrow as pa

    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        cells = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array(values)
        if "string_view" not in str(
            cells.type
        ):  # which Polars gives, and few of Arrow's kernels take
            return cells
        is_coded = pa.types.is_dictionary(cells.type)
        return cells.cast(pa.dictionary("int32", "string") if is_coded else pa.string())
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        cells = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
        kind = getattr(cells.type, "value_type", cells.type)
        # Among dates, Arrow would drop the time of a datetime.
        is_lossy = pa.types.is_date(kind) and getattr(values, "dtype", None) == np.dtype(object)
        if not (is_lossy or isinstance(kind, pa.BaseExtensionType)):
            return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    import pandas as pd

    # Mixed or unusual objects are read as a text file would have them.
    text = pa.chunked_array(
        [[None if pd.isna(v) is True else str(v).encode(errors="replace") for v in values]],
        "string",
    )
    return text.dictionary_encode() if str(values.dtype) == "category" else text


def _is_typed(values: Any) -> bool:
    """Whether a column has a type that NumPy lacks: one of pandas' own, Arrow's or Polars'."""
    if hasattr(values, "iloc"):
        return values.ndim == 1 and not isinstance(values.dtype, np.dtype)
    is_arrow = hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")
    return (is_arrow or hasattr(values, "isna")) and not hasattr(values, "columns")


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if hasattr(values, "nnz"):
        raise DataError(f"{name}: a sparse matrix is not supported. Pass its `.toarray()`.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name}: its rows differ in length.") from None
    kind = array.dtype.kind
    if kind == "c":
        raise DataError(f"{name}: complex numbers are not supported.")
    if kind in "US":  # from a list of numbers and words, NumPy makes all of them words
        array = np.asarray(values, dtype=object)
    elif kind in "mM":  # Arrow has no unit above the second
        array = array.astype(np.promote_types(array.dtype, f"{kind}8[s]"), copy=False)
    if np.any(mask := getattr(values, "mask", False) if isinstance(values, np.ndarray) else False):
        gap = np.array(None, array.dtype if kind in "mM" else float if kind in "iuf" else object)
        return np.where(mask, gap, array)
    return array
