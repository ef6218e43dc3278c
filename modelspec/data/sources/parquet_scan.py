"""Parquet data that is read anew in each pass.

All blocks must read a column in one way, and the first rows may mislead: in sorted data a column
starts out constant or empty, and a label may first appear, or be spelled otherwise, at the end. So
one pass counts the distinct cells of such columns, and a miniature of each stands for the whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from modelspec.core.limits import MAX_COEFFICIENTS
from modelspec.data.rows import BLOCK_ROWS
from modelspec.data.shards import Runner, Shards
from modelspec.tables import Dialect, Table
from modelspec.tables.cells import Cells, Origin
from modelspec.tables.frames import Frame
from modelspec.tables.margins import name_columns
from modelspec.tables.parquet import BLOCK_CELLS, find_pieces, header_of
from modelspec.tables.schema import ColumnTypes

MOST_DISTINCT = MAX_COEFFICIENTS  # no category has more levels
MINIATURE_ROWS = 2_000


class ParquetScan:
    def __init__(
        self, path: Path, dialect: Dialect, mentions: Sequence[str], runner: Runner
    ) -> None:
        self._origin, self._runner = Origin(path, dialect, mentions), runner
        self._pieces = find_pieces(self._origin)
        if not self._pieces:
            raise self._origin.error("the table has column names but no rows.")
        stored, first = self._pieces[0].schema, next(iter(self._pieces[0]))
        named = name_columns(self._origin, header_of(stored), first)
        self._fields = {name: stored.field(position) for position, name in named.items()}
        self._head = _renamed(
            list(self._fields), replace(first, cells=first.cells.select([*named]))
        )
        self._schema = ColumnTypes(self._origin, self._head)
        self._previews: dict[str, Table] = {}
        self._readers: dict[str, ColumnTypes] = {}
        self.names, self.lines = self._schema.names, range(1, self._pieces[-1].lines.stop)

    @property
    def notes(self) -> list[str]:
        return self._origin.notes

    def preview(self, names: Sequence[str]) -> Mapping[str, Table]:
        found = {name: self._schema.find(name) for name in names}
        new = [name for name in dict.fromkeys(found.values()) if name not in self._previews]
        head = Table(self._head, self._schema)
        doubtful = [name for name in new if self._is_text(name) or head.uninformative(name)]
        counted = self._blocks(doubtful).reduce(_count_cells, _merge_counts) if doubtful else {}
        for name in new:
            if name in counted:
                miniature = _miniature(name, counted[name])
                self._readers[name] = self._reader(name, miniature)
                self._previews[name] = Table(miniature, self._readers[name])
            else:
                # A reader travels to workers with its evidence, and a typed column needs none.
                nothing = pa.table({name: pa.array([], self._fields[name].type)})
                self._readers[name] = self._reader(name, Cells(nothing, np.arange(0)))
                self._previews[name] = head
        return {name: self._previews[own] for name, own in found.items()}

    def frames(self, names: Sequence[str]) -> Shards[Frame]:
        for name, table in self.preview(names).items():
            table.column(name)  # settles how it is read, before any block does
        readers = {own: self._readers[own] for own in map(self._schema.find, names)}
        return self._blocks(list(readers)).map(partial(_typed, readers, self._origin.path.name))

    def _blocks(self, names: list[str]) -> Shards[Cells]:
        schema = pa.schema([self._fields[name] for name in names])
        rows = max(1, min(BLOCK_ROWS, 4 * BLOCK_CELLS // len(names)))
        pieces = [replace(piece, schema=schema, block_rows=rows) for piece in self._pieces]
        return Shards[Cells](self._runner, pieces).map(partial(_renamed, names))

    def _is_text(self, name: str) -> bool:
        kind = self._fields[name].type
        return name in self._schema.categories or not (
            pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_nested(kind)
        )

    def _reader(self, name: str, evidence: Cells) -> ColumnTypes:
        declared = (name,) if name in self._schema.categories else None
        dialect = self._origin.dialect.but(categories=declared)
        return ColumnTypes(replace(self._origin, dialect=dialect), evidence)


def _renamed(names: list[str], block: Cells) -> Cells:
    return Cells(block.cells.rename_columns(names), block.lines)


def _typed(readers: Mapping[str, ColumnTypes], origin: str, block: Cells) -> Frame:
    columns = {name: reader.read(name, block) for name, reader in readers.items()}
    return Frame(columns, block.lines - 1, origin, block.lines)


def _count_cells(block: Cells) -> dict[str, pa.Table]:
    counts, ones = {}, np.ones(len(block), dtype=int)
    for name, cells in zip(block.cells.column_names, block.cells.columns, strict=True):
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.string())
        counts[name] = _distinct(pa.table({"cell": cells, "count": ones, "line": block.lines}))
    return counts


def _merge_counts(left: dict[str, pa.Table], right: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return {name: _distinct(pa.concat_tables([left[name], right[name]])) for name in left}


def _distinct(counts: pa.Table) -> pa.Table:
    """The earliest distinct cells, each with its count and its first line."""
    totals = counts.group_by("cell", use_threads=False).aggregate(
        [("count", "sum"), ("line", "min")]
    )
    totals = totals.select(["cell", "count_sum", "line_min"]).rename_columns(counts.column_names)
    return totals.take(np.argsort(np.asarray(totals["line"]))[:MOST_DISTINCT])


def _miniature(name: str, counts: pa.Table) -> Cells:
    """Every cell at least once, and the common ones in proportion."""
    sizes = np.where(np.asarray(counts["cell"].is_valid()), np.asarray(counts["count"]), 1)
    scale = min(1, max(MINIATURE_ROWS, 5 * len(sizes)) / sizes.sum())
    repeats = np.repeat(np.arange(len(sizes)), np.ceil(scale * sizes).astype(int) - 1)
    # In order first, so that an error names the earliest row; then mixed, as the rows would be.
    picks = np.concatenate([np.arange(len(sizes)), np.random.default_rng(0).permutation(repeats)])
    return Cells(pa.table({name: counts["cell"].take(picks)}), np.asarray(counts["line"])[picks])
