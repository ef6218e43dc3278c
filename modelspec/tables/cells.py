"""Cells before they have a type, and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import DataError
from modelspec.core.notes import Doubt
from modelspec.tables.dialect import Dialect

SAMPLE_SIZE = 500


@dataclass
class Origin:
    """A file, what the user said about it, and what has been assumed while reading it."""

    path: Path
    dialect: Dialect
    mentions: Sequence[str]
    row_word: str = "line"
    separator: str = ""
    _notes: dict[str, None] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return sorted(self._notes, key=lambda note: not isinstance(note, Doubt))

    def note(self, phrase: str) -> None:
        self._notes[phrase] = None

    def note_skipped(self, lines: Sequence[int], what: str) -> None:
        if len(lines) == 1:
            self.note(f"{self.row_word} {lines[0]} skipped as {what}")
        elif lines:
            self.note(f"{self.row_word}s {min(lines)} to {max(lines)} skipped as {what}")

    def error(self, problem: str, line: int | None = None) -> DataError:
        place = f", {self.row_word} {line}" if line else ""
        return DataError(f"{self.path.name or self.path}{place}: {problem}")


@dataclass(frozen=True)
class Cells:
    """Consecutive rows of a file, with the line on which each starts."""

    cells: pa.Table
    lines: Integers

    def __len__(self) -> int:
        return len(self.lines)

    def slice(self, start: int, stop: int) -> Self:
        lines = self.lines[start:stop]
        return type(self)(self.cells.slice(start, len(lines)), lines)

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.cells.columns]

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        cells = pa.concat_tables([block.cells for block in blocks])
        return cls(cells, np.concatenate([block.lines for block in blocks]))

    @classmethod
    def of_rows(cls, rows: Sequence[tuple[int, list[str]]], names: Sequence[str]) -> Self:
        """From (line, cells) pairs, each with at least a cell for every name."""
        columns = [pa.array([row[j] for _, row in rows], pa.string()) for j in range(len(names))]
        return cls(pa.table(columns, names=names), np.array([line for line, _ in rows], dtype=int))


@dataclass(frozen=True)
class Text:
    """A column of text without stray spaces, and null where a value is missing."""

    name: str
    cells: pa.ChunkedArray
    lines: Integers
    origin: Origin

    @cached_property
    def sample(self) -> list[str]:
        return spread(self.cells)

    @cached_property
    def floats(self) -> Floats | None:
        """The values, if all are numbers as a computer writes them."""
        try:
            # A cast that fails is slow, so the first cells are tried alone.
            self.cells[:100].cast(pa.float64())
            return np.array(self.cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None

    def error(self, wrong: Mask, problem: str) -> DataError:
        """Blame the first of the wrong cells."""
        first, count = int(wrong.argmax()), int(wrong.sum())
        value = self.cells[first].as_py()[:60]
        others = f" (and {count - 1} more like it)" if count > 1 else ""
        message = f'"{value}" in column "{self.name}"{others} {problem}'
        return self.origin.error(message, int(self.lines[first]))

    def refuse_strays(self, is_read: Mask, expected: str, hint: str = "") -> None:
        """Stop if a cell holds something that could not be read."""
        stray = to_mask(self.cells.is_valid()) & ~is_read
        if stray.any():
            value = self.cells[int(stray.argmax())].as_py()[:60]
            raise self.error(
                stray,
                f"is not {expected}. Correct it, {hint}call it missing with "
                f"{_list_setting('missing_marks', value)}, or read the column as categories "
                f"with {_list_setting('categories', self.name)}.",
            )


def spread(cells: pa.ChunkedArray) -> list[str]:
    """Some of the filled cells, from all over the column."""
    filled = cells.drop_null()
    if len(filled) <= SAMPLE_SIZE:
        return list(filled.to_pylist())
    # At random, since a fixed stride could fall in step with a designed experiment.
    picks = np.random.default_rng(0).integers(len(filled), size=SAMPLE_SIZE)
    return [filled[pick].as_py() for pick in picks.tolist()]


def to_mask(flags: pa.ChunkedArray) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)


def matches(cells: pa.ChunkedArray, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _list_setting(key: str, item: str) -> str:
    return f"'data.{key}=[{item}]'" if item.isidentifier() else f"'data.{key}=[\"{item}\"]'"
