"""A column before it has a type."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Integers, Mask
from modelspec.core.errors import DataError
from modelspec.tables.origin import Origin, Strays

SAMPLE_CELLS = 500
KINDS = {
    "u?int|float|double|half": "number",
    "timestamp|date": "date",
    "duration": "hours",
    "dictionary": "dictionary",
}


@dataclass(frozen=True)
class Cells:
    """`values` is an Arrow array, and `lines` has the line of each value."""

    name: str
    values: Any
    lines: Integers
    origin: Origin

    @cached_property
    def kind(self) -> str:
        """What the source says that the cells are. All else is read from its text."""
        name = str(self.values.type)
        return next((kind for start, kind in KINDS.items() if re.match(start, name)), "text")

    @cached_property
    def sample(self) -> list[str]:
        """Some filled cells: at random, since a stride could fall in step with a design."""
        if len(filled := self.values.drop_null()) > SAMPLE_CELLS:
            filled = filled.take(np.random.default_rng(0).integers(len(filled), size=SAMPLE_CELLS))
        return list(filled.to_pylist())

    def text(self, missing: Collection[str]) -> Self:
        """As text without stray spaces, and null where one of the `missing` marks stands."""
        text = pc.utf8_trim_whitespace(self._strings())
        lower = pc.ascii_lower if "".join(missing).isascii() else pc.utf8_lower
        is_missing = pc.is_in(lower(text), pa.array(list(missing), pa.string()))
        return replace(self, values=pc.if_else(is_missing, None, text))

    def distinct(self) -> tuple[Self, Integers]:
        """Each value once, with its first line; and each cell's position there, or −1 if null."""
        values = self.values
        if self.kind == "dictionary" and len(values):
            return self._used_entries()
        if self.kind in ("text", "dictionary") and values.type != pa.bool_():
            values = self._strings()
        coded = pc.dictionary_encode(values).combine_chunks()
        return self._coded(coded.dictionary, np.asarray(coded.indices.fill_null(-1)))

    def _used_entries(self) -> tuple[Self, Integers]:
        """Chunks may each have a dictionary of their own, with entries that no cell uses."""
        chunks = self.values.chunks
        entries = pa.chunked_array([chunk.dictionary for chunk in chunks])
        parts, start = [], 0
        for chunk in chunks:
            places = chunk.indices.cast(pa.int64())
            places = np.asarray(places.fill_null(-1) if places.null_count else places)
            parts.append(np.where(places < 0, -1, places + start) if start else places)
            start += len(chunk.dictionary)
        places, is_used = np.concatenate(parts), np.zeros(start + 1, dtype=bool)
        is_used[places] = True
        coded = pc.dictionary_encode(entries.filter(is_used[:-1])).combine_chunks()
        codes = np.full(start + 1, -1)
        codes[:-1][is_used[:-1]] = coded.indices.fill_null(-1)
        return self._coded(coded.dictionary, codes.take(places))

    def _coded(self, distinct: Any, codes: Integers) -> tuple[Self, Integers]:
        lines = np.empty(len(distinct) + 1, dtype=int)
        lines[codes[::-1]] = self.lines[::-1]
        return replace(self, values=distinct, lines=lines[:-1]), codes

    def error(self, wrong: Mask, problem: str) -> DataError:
        """Blame the first of the wrong cells."""
        first = int(wrong.argmax())
        message = f'"{str(self.values[first])[:60]}" in column "{self.name}" {problem}'
        return self.origin.error(message, int(self.lines[first]))

    def refuse_strays(self, wrong: Mask, expected: str) -> None:
        if wrong.any():
            marks = self.values.filter(wrong)[: Strays.MOST_LISTED + 1].to_pylist()
            raise Strays(str(self.error(wrong, f"is not {expected}")), marks)

    def _strings(self) -> Any:
        try:
            return self.values.cast(pa.string())
        except pa.ArrowException:
            problem = f"holds {self.values.type}, not numbers, dates or text. Leave it out."
            raise self.origin.error(f'column "{self.name}" {problem}') from None


def cast(text: Any, kind: pa.DataType) -> Any:
    """The values, if all are written as a computer writes them; else None."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(kind)  # a cast that fails is slow, so the first cells are tried alone
        return text.cast(kind)
    return None


def matches(text: Any, pattern: str) -> Mask:
    found = pc.match_substring_regex(text, f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False), dtype=bool)
