"""Tables in a Parquet file, or in a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import dataset
from pyarrow.parquet import FileMetaData, ParquetFile, read_metadata

from modelspec.core.errors import DataError
from modelspec.tables.cells import Cells, Origin

SUFFIXES = (".parquet", ".parq", ".pq")
BLOCK_CELLS = 1 << 20
PIECE_ROWS = 50_000


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of one file, which any process that sees the file can read.

    `schema` has the columns to read, and `partition` the values that folders' names give to some.
    """

    path: str
    file_size: int
    groups: range
    lines: range
    partition: dict[str, Any]
    schema: pa.Schema
    block_rows: int

    def __len__(self) -> int:
        """The number of blocks."""
        return -(-len(self.lines) // self.block_rows)

    def __iter__(self) -> Iterator[Cells]:
        try:
            yield from self._blocks()
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.path}: the Parquet data cannot be read: {error}") from None

    def _blocks(self) -> Iterator[Cells]:
        status, start = Path(self.path).stat(), self.lines.start
        if status.st_size != self.file_size:
            raise DataError(f"{self.path}: the file has changed since it was first read.")
        footer = _footer(self.path, status.st_size, status.st_mtime_ns)
        # A dataset's own scanner reads ahead of a slow consumer without bound.
        with ParquetFile(self.path, metadata=footer, pre_buffer=False, buffer_size=1 << 16) as file:
            stored = [name for name in self.schema.names if name in file.schema_arrow.names]
            for batch in file.iter_batches(self.block_rows, self.groups, stored, use_threads=False):
                cells = dict(zip(batch.schema.names, batch.columns, strict=True))
                for name in set(self.schema.names) - set(stored):
                    cells[name] = pa.repeat(self.partition[name], len(batch))
                table = pa.table({name: cells[name] for name in self.schema.names})
                yield Cells(table.cast(self.schema), np.arange(start, start + len(batch)))
                start += len(batch)


def read_parquet(origin: Origin) -> Iterator[tuple[list[str], Cells]]:
    """The columns' names, with each block of rows."""
    for piece in find_pieces(origin):
        header = header_of(piece.schema)
        yield from ((header, block) for block in piece)


def header_of(schema: pa.Schema) -> list[str]:
    """Unnamed, an index is judged by its values, as it is in a text file."""
    return ["" if name == "__index_level_0__" else name for name in schema.names]


def find_pieces(origin: Origin) -> list[Piece]:
    """All the rows and columns, from the files' footers alone."""
    origin.row_word = "row"
    pieces, start = [], 1
    with _open(origin) as files:
        schema = files.schema
        block_rows = max(1, BLOCK_CELLS // max(1, len(schema)))
        for part in files.get_fragments():
            partition = dataset.get_partition_keys(part.partition_expression)
            with ParquetFile(part.path) as file:
                if {*file.schema_arrow.names, *partition} != set(schema.names):
                    raise origin.error(f"{part.path} has other columns than {files.files[0]}.")
                size = Path(part.path).stat().st_size
                for groups, rows in _runs(file.metadata):
                    lines, start = range(start, start + rows), start + rows
                    pieces.append(
                        Piece(part.path, size, groups, lines, partition, schema, block_rows)
                    )
    return pieces


def count_cells(origin: Origin) -> int:
    with _open(origin) as files:
        return int(files.count_rows() * len(files.schema))


@contextmanager
def _open(origin: Origin) -> Iterator[dataset.Dataset]:
    folder = origin.path
    paths = (
        [folder]
        if folder.is_file()
        else [
            path
            for path in sorted(folder.rglob("*"))
            if path.is_file() and path.suffix.lower() in SUFFIXES and path.name[0] not in "._"
        ]
    )
    if not paths:
        raise origin.error("this is a folder with no Parquet files. Name the table's file.")
    try:
        yield dataset.dataset(
            list(map(str, paths)),
            format="parquet",
            partitioning="hive" if folder.is_dir() else None,
            partition_base_dir=str(folder),
        )
    except (pa.ArrowException, OSError) as error:
        raise origin.error(f"the Parquet data cannot be read: {error}") from None


def _runs(footer: FileMetaData) -> Iterator[tuple[range, int]]:
    """Row groups, with the small ones joined, and their number of rows."""
    first, rows = 0, 0
    for group in range(footer.num_row_groups):
        rows += footer.row_group(group).num_rows
        if rows >= PIECE_ROWS or (rows and group == footer.num_row_groups - 1):
            yield range(first, group + 1), rows
            first, rows = group + 1, 0


@lru_cache(maxsize=2)
def _footer(path: str, *version: int) -> FileMetaData:
    """A footer lists every row group, so each piece of a file must not parse it again."""
    return read_metadata(path)
