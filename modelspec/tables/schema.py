"""What each column of a file holds: decided once, on first use, and held for every chunk."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.core.errors import DataError, suggestion
from modelspec.tables.cells import Cells, Origin, Text
from modelspec.tables.dates import find_dates
from modelspec.tables.labels import Labels, find_booleans
from modelspec.tables.numbers import Numbers, find_numbers, proven_decimals, quantity
from modelspec.tables.spelling import MISSING_LABELS, MISSING_VALUES, canonical

INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")


class Reader(Protocol):
    def read(self, text: Text) -> NDArray[Any]: ...


class ColumnTypes:
    """The columns of a file, as its `first` block shows them."""

    def __init__(self, origin: Origin, first: Cells) -> None:
        self.origin = origin
        self._first = first
        self._readers: dict[str, Reader] = {}
        self._marks = [canonical(mark) for mark in origin.dialect.missing_marks or ()]
        self.names: list[str] = [
            name for name in first.cells.column_names if not self._is_index(name)
        ]
        if len(self.names) < first.cells.num_columns:
            origin.note("the index column is left out")
        declared = origin.dialect.categories or ()
        self.categories = {self.find(name, "data.categories: ") for name in declared}

    def find(self, name: str, setting: str = "") -> str:
        """The column that a name means, in any letter case."""
        if name in self.names:
            return name
        alike = [known for known in self.names if canonical(known) == canonical(name)]
        if len(alike) == 1:
            return alike[0]
        hint = suggestion(name, self.names)
        raise DataError(f'{setting}no column "{name}" in {self.origin.path.name}. {hint}')

    def read(self, name: str, block: Cells) -> NDArray[Any]:
        cells = block.cells[name]
        if name not in self.categories and (values := _native(cells)) is not None:
            return self._without_marks(values)
        text = self._text(name, block)
        if name not in self._readers:
            evidence = text if block is self._first else self._text(name, self._first)
            if not (evidence.sample or text.sample or name in self.categories):
                return Numbers().read(text)
            self._readers[name] = self._choose(evidence if evidence.sample else text)
        reader = self._readers[name]
        if isinstance(reader, Labels):
            text = self._text(name, block, self._missing_labels(name))
        return self._without_marks(reader.read(text))

    def is_mostly_distinct(self, name: str, block: Cells) -> bool:
        """Whether nine in ten of a column's cells differ, whatever their type."""
        cells = self._text(name, block).cells.drop_null()
        return bool(pc.count_distinct(cells).as_py() > 0.9 * len(cells) > 1)

    def _choose(self, text: Text) -> Reader:
        if text.name not in self.categories and (
            reader := find_booleans(text)
            or find_dates(text)
            or find_numbers(text, lambda: self._decimal_marks)
        ):
            return reader
        labels = Labels()
        labels.learn(self._text(text.name, self._first, self._missing_labels(text.name)))
        return labels

    def _text(self, name: str, block: Cells, missing: frozenset[str] = MISSING_VALUES) -> Text:
        cells = block.cells[name]
        try:
            cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        except pa.ArrowException:
            raise self.origin.error(
                f'column "{name}" holds {cells.type}, not numbers, dates or text. '
                f"Leave it out with 'data.exclude=[{name}]'."
            ) from None
        lower = pc.ascii_lower if "".join(self._marks).isascii() else pc.utf8_lower
        is_missing = pc.is_in(lower(cells), pa.array([*missing, *self._marks]))
        if pc.any(is_missing).as_py():
            cells = pc.if_else(is_missing, None, cells)
        return Text(name, cells, block.lines, self.origin)

    def _missing_labels(self, name: str) -> frozenset[str]:
        """Among codes such as EU and AS, NA is North America or Namibia."""
        codes = self._text(name, self._first.slice(0, 1000), MISSING_LABELS).sample
        are_codes = len(set(codes)) > 1 and all(re.fullmatch("[A-Z]{2}", code) for code in codes)
        return MISSING_LABELS - {"na"} if are_codes else MISSING_LABELS

    def _without_marks(self, values: NDArray[Any]) -> NDArray[Any]:
        """A mark of -999 also means -999.0."""
        for mark in self._marks if values.dtype.kind == "f" else ():
            with suppress(ValueError):
                values = np.where(values == float(mark), np.nan, values)
        return values

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that the file's columns of numbers prove."""
        marks: set[str] = set()
        top = self._first.slice(0, 1000)
        for name in set(self.names) - self.categories:
            if pa.types.is_string(top.cells[name].type):
                cells = self._text(name, top).sample
                if 2 * sum(bool(quantity(cell)) for cell in cells) > len(cells):
                    marks.update(mark for mark, _ in proven_decimals(cells).most_common(1))
        return marks

    def _is_index(self, name: str) -> bool:
        is_mentioned = bool(name) and name in self.origin.mentions
        return bool(INDEX_NAME.fullmatch(name)) and not is_mentioned


def _native(cells: pa.ChunkedArray) -> NDArray[Any] | None:
    """The values of a column whose file gives it a type, or None for text."""
    kind = cells.type
    if pa.types.is_boolean(kind):
        return np.array(cells.to_pylist(), dtype=object)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return np.array(cells.cast(pa.float64(), safe=False))
    if pa.types.is_decimal(kind):
        return np.array(cells.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return np.array(cells.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_duration(kind):
        return np.asarray(np.asarray(cells) / np.timedelta64(1, "h"))
    return None
