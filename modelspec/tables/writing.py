"""Writing a table that a spreadsheet can open safely."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from modelspec.core.disk import open_atomically
from modelspec.core.errors import DataError
from modelspec.core.threads import in_threads
from modelspec.tables.parquet import SUFFIXES

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
# A signed number, with or without a unit, and a dash for a missing value compute nothing.
HARMLESS = re.compile(
    r"\s*([-+][$€£]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?([%$€£]|°?[^\W\d]*)|[-+]inf|-+|\+)\s*", re.I
)
PLAIN = r'^(-?[\d.]+(e-?\d+)?|\w[^,"\t\r\n]*|)$'  # it needs neither quotes nor defusing
LINE_END = "\r\n"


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
    """Arrow's own writer would quote every text, and pandas' takes many times as long."""

    def lines(numbered: tuple[int, pd.DataFrame]) -> Any:
        number, frame = numbered
        names = [pd.Series([str(name)] * (number == 0), dtype=object) for name in frame.columns]
        columns = [
            pa.chunked_array([_spelled(name, separator), _spelled(column, separator)])
            for name, (_, column) in zip(names, frame.items(), strict=True)
        ]
        rows = pc.binary_join_element_wise(*columns, _text(separator)).combine_chunks()
        whole = pa.LargeListArray.from_arrays([0, len(rows)], rows)
        return pc.binary_join(whole, _text(LINE_END))[0].as_buffer()

    for text in filter(len, in_threads(lines, enumerate(frames), uses_blas=False)):
        file.writelines([text, LINE_END.encode()])


def _spelled(column: pd.Series, separator: str) -> Any:
    """Each cell as it stands in the file."""
    is_float = str(column.dtype) in ("float64", "double[pyarrow]")
    # Past this size Arrow writes an exponent, even for a whole number.
    is_number = column.dtype.kind in "iu" or (is_float and not (column.abs() >= 1e10).any())
    if not (is_number or pd.api.types.is_string_dtype(column)):
        column = column.astype(object).map(str, na_action="ignore")
    cells = pa.chunked_array([pa.array(column, from_pandas=True)]).combine_chunks()
    has_whole = is_float and is_number and pc.any(pc.equal(cells, pc.floor(cells))).as_py()
    cells = cells.cast(pa.large_string()).fill_null("")
    if has_whole:  # or a reader would take the column for integers
        cells = pc.replace_substring_regex(cells, r"^-?\d+$", r"\0.0")
    # Arrow clears a whole column of ordinary text far faster than Python does cell by cell.
    if is_number or pc.all(pc.match_substring_regex(cells, PLAIN), min_count=0).as_py():
        return cells
    distinct = cells.dictionary_encode()
    texts = [_quoted(_defuse(text), separator) for text in distinct.dictionary.to_pylist()]
    return pa.array(texts, pa.large_string()).take(distinct.indices)


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())


def _quoted(text: str, separator: str) -> str:
    is_bare = not any(mark in text for mark in (separator, '"', *LINE_END))
    return text if is_bare else '"' + text.replace('"', '""') + '"'


def _write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    # A column of objects that starts out all missing has no type yet, and can only be text.
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _defuse(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not HARMLESS.fullmatch(text) else text
