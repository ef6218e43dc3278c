"""A column before it has a type."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import DataError
from modelspec.tables.origin import Origin, Strays


@dataclass(frozen=True)
class Cells:
    """`values` is an Arrow array, and `lines` has the line of each value."""

    name: str
    values: Any
    lines: Integers
    origin: Origin

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, missing: Collection[str]) -> Self:
        """As text without stray spaces, and null where one of the `missing` marks stands."""
        try:
            text = pc.utf8_trim_whitespace(self.values.cast(pa.string()))
        except pa.ArrowException:
            problem = f"holds {self.values.type}, not numbers, dates or text. Leave it out."
            raise self.origin.error(f'column "{self.name}" {problem}') from None
        lower = pc.ascii_lower if "".join(missing).isascii() else pc.utf8_lower
        is_missing = pc.is_in(lower(text), pa.array(list(missing), pa.string()))
        return replace(self, values=pc.if_else(is_missing, None, text))

    def distinct(self) -> tuple[Self, Integers]:
        """Each value once, with its first line; and each cell's position there, or −1 if null."""
        coded = pc.dictionary_encode(self.values).combine_chunks()
        codes = np.asarray(coded.indices.fill_null(-1))
        lines = np.empty(len(coded.dictionary) + 1, dtype=int)
        lines[codes[::-1]] = self.lines[::-1]
        return replace(self, values=coded.dictionary, lines=lines[:-1]), codes

    def error(self, wrong: Mask, problem: str) -> DataError:
        """Blame the first of the wrong cells."""
        first = int(wrong.argmax())
        message = f'"{str(self.values[first])[:60]}" in column "{self.name}" {problem}'
        return self.origin.error(message, int(self.lines[first]))

    def refuse_strays(self, wrong: Mask, expected: str) -> None:
        if wrong.any():
            marks = self.values.filter(wrong)[: Strays.MOST_LISTED + 1].to_pylist()
            raise Strays(str(self.error(wrong, f"is not {expected}")), marks)


def floats(text: Any) -> Floats | None:
    """The values, if all are numbers as a computer writes them."""
    try:
        # A cast that fails is slow, so the first cells are tried alone.
        text[:100].cast(pa.float64())
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def matches(text: Any, pattern: str) -> Mask:
    found = pc.match_substring_regex(text, f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False), dtype=bool)


def parts(text: Any, pattern: str) -> dict[str, Any]:
    """The pattern's named groups, which are null where a cell does not match."""
    found = pc.extract_regex(text, f"^(?:{pattern})")
    return {field.name: pc.struct_field(found, field.name) for field in found.type}
