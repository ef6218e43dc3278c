"""Tables in a Parquet file, or in a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyarrow import dataset
from pyarrow.parquet import ParquetFile

from modelspec.data.tables.cells import Block, Origin

SUFFIXES = (".parquet", ".parq", ".pq")
BLOCK_CELLS = 1 << 20


def read_parquet(origin: Origin) -> Iterator[tuple[list[str], Block]]:
    """The columns' names, with each block of rows."""
    origin.row_word = "row"
    with _open(origin) as files:
        schema, start = files.schema, 1
        # Unnamed, an index is judged by its values, as it is in a text file.
        header = ["" if name == "__index_level_0__" else name for name in schema.names]
        for part in files.get_fragments():
            partition = dataset.get_partition_keys(part.partition_expression)
            # A dataset's own scanner reads ahead of a slow consumer without bound.
            with ParquetFile(part.path, pre_buffer=False, buffer_size=1 << 16) as file:
                if {*file.schema_arrow.names, *partition} != set(schema.names):
                    raise origin.error(f"{part.path} has other columns than {files.files[0]}.")
                for batch in file.iter_batches(max(1, BLOCK_CELLS // len(header))):
                    cells = pa.Table.from_batches([batch])
                    for name in partition.keys() - set(cells.column_names):
                        cells = cells.append_column(name, pa.repeat(partition[name], len(batch)))
                    if cells.column_names != schema.names:
                        cells = cells.select(schema.names)
                    yield header, Block(cells.cast(schema), np.arange(start, start + len(batch)))
                    start += len(batch)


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
