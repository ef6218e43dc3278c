"""Tables in a Parquet file, or in a folder of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import dataset
from pyarrow.parquet import FileMetaData, ParquetFile, read_metadata, read_schema

from modelspec.core.errors import DataError
from modelspec.core.limits import require_memory
from modelspec.tables.frames import Frame
from modelspec.tables.origin import Origin, pandas_index

SUFFIXES = (".parquet", ".parq", ".pq")
LOGS = ("_delta_log", ".hoodie", "metadata/version-hint.text")  # they say which files are current
BLOCK_CELLS = 1 << 20
PART_ROWS = 50_000
MEMORY_PER_CELL = 16


@dataclass(frozen=True)
class Part:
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
    origin: Origin

    def __len__(self) -> int:
        """The number of blocks."""
        return -(-len(self.lines) // self.block_rows)

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self._blocks()
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.path}: the Parquet data cannot be read: {error}") from None

    def _blocks(self) -> Iterator[Frame]:
        status, start = Path(self.path).stat(), self.lines.start
        if status.st_size != self.file_size:
            raise DataError(f"{self.path}: the file has changed since it was first read.")
        footer = _footer(self.path, status.st_size, status.st_mtime_ns)
        # A dataset's own scanner reads ahead of a slow consumer without bound.
        with ParquetFile(self.path, metadata=footer, pre_buffer=False, buffer_size=1 << 16) as file:
            stored = set(self.schema.names).intersection(file.schema_arrow.names)
            for batch in file.iter_batches(
                self.block_rows, self.groups, [*stored], use_threads=False
            ):
                columns, lines = {}, np.arange(start, start := start + len(batch))
                for name, kind in zip(self.schema.names, self.schema.types, strict=True):
                    cells = (
                        batch[name]
                        if name in stored
                        else pa.repeat(self.partition.get(name), len(batch))
                    )
                    columns[name] = pa.chunked_array([cells.cast(kind, safe=False)])
                yield Frame(columns, lines - 1, lines, self.origin)


def read_parquet(path: Path, origin: Origin, is_whole: bool) -> Iterator[Frame]:
    parts = find_parts(path, origin)
    size = MEMORY_PER_CELL * count_cells(parts) * is_whole
    require_memory(size, f"Reading {path.name}", "Use engine=stream, which reads it in blocks.")
    return (block for part in parts for block in part)


def find_parts(path: Path, origin: Origin) -> list[Part]:
    """All the rows and columns, from the files' footers alone."""
    parts, start = [], 1
    try:
        files = _files(path, origin)
        keys = dict.fromkeys(re.findall("([^/]+)=[^/]*/", " /".join(files.values())), pa.string())
        hive = dataset.HivePartitioning(pa.schema(keys))
        schemas = [read_schema(file) for file in files]
        # A column that any file holds as a dictionary is one in all.
        coded = {f.name: f for one in schemas for f in one if pa.types.is_dictionary(f.type)}
        wide = {n: f.with_type(pa.dictionary("int32", f.type.value_type)) for n, f in coded.items()}
        alike = [pa.schema(wide.get(field.name, field) for field in one) for one in schemas]
        schema = pa.unify_schemas(alike, promote_options="permissive")
        if max(map(len, schemas)) < len(schema):
            raise origin.error("its files have different columns, and none has them all.")
        origin.index = pandas_index(schemas[0])
        schema = pa.schema([*schema, *(key for key in hive.schema if key.name not in schema.names)])
        origin.check_width(len(schema))
        for file, within in files.items():
            partition = dataset.get_partition_keys(hive.parse(within))
            size, block_rows = Path(file).stat().st_size, BLOCK_CELLS // max(1, len(schema))
            for groups, rows in _runs(read_metadata(file)):
                lines, start = range(start, start + rows), start + rows
                parts.append(Part(file, size, groups, lines, partition, schema, block_rows, origin))
    except (pa.ArrowException, OSError) as error:
        raise origin.error(f"the Parquet data cannot be read: {error}") from None
    if not parts:
        raise origin.error("the table has column names but no rows.")
    return parts


def count_cells(parts: list[Part]) -> int:
    return sum(len(part.lines) * len(part.schema) for part in parts)


def _files(path: Path, origin: Origin) -> dict[str, str]:
    """Each file of data, with its path within the folder."""
    if log := next((name for name in LOGS if (path / name).exists()), None):
        raise origin.error(f"only its {log} knows which rows are current. Export it to Parquet.")
    files = {}
    for file in map(Path, dataset.dataset(path.resolve(), pa.schema([]), "parquet").files):
        with file.open("rb") as stream:
            if file.suffix.lower() in SUFFIXES or stream.read(4) == b"PAR1":
                files[str(file)] = file.relative_to(path.resolve()).as_posix()
            else:
                origin.note("files that are not Parquet are skipped")
    if not files:
        raise origin.error("this is a folder with no Parquet files. Name the table's file.")
    return files


def _runs(footer: FileMetaData) -> Iterator[tuple[range, int]]:
    """Row groups, with the small ones joined, and their number of rows."""
    first, rows = 0, 0
    for group in range(footer.num_row_groups):
        rows += footer.row_group(group).num_rows
        if rows >= PART_ROWS or (rows and group == footer.num_row_groups - 1):
            yield range(first, group + 1), rows
            first, rows = group + 1, 0


@lru_cache(maxsize=2)
def _footer(path: str, *version: int) -> FileMetaData:
    """A footer lists every row group, so each part of a file must not parse it again."""
    return read_metadata(path)
