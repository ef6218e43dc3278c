"""Measurements in a file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from modelspec.core.errors import ConfigError
from modelspec.core.limits import fits_in_memory
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.roles import Choices, Text, dataset_of
from modelspec.data.scan import ParquetScan, Scan
from modelspec.data.shards import Runner
from modelspec.data.sources.source import Source
from modelspec.tables import Dialect, read_table
from modelspec.tables.files import origin_of
from modelspec.tables.origin import TO_PARQUET

ROOM_PER_CELL = 80  # bytes: twice what a cell takes as it is read, typed, encoded and expanded
MOST_BYTES_HASHED = 256e6


class File(Source, Dialect, Choices, kind="file"):
    """A table: CSV, TSV, text, xlsx or Parquet."""

    path: Text
    """The file, which may be compressed."""
    test_path: Text | None = None
    """A second file with the same columns, whose rows give the held-out error."""

    def anchored(self, folder: Path) -> Self:
        paths = {"path": self.path, "test_path": self.test_path}
        return self.but(**{k: str(folder / Path(p).expanduser()) for k, p in paths.items() if p})

    def load(self, needs: Needs) -> Dataset:
        return self._read(needs, None)

    def stream(self, needs: Needs, runner: Runner) -> Dataset:
        if not self._is_parquet(path := Path(self.path)):
            raise ConfigError(
                f"engine={runner.kind} reads Parquet, which {path.name} is not. "
                f"{TO_PARQUET.format(path)}"
            )
        return self._read(needs, runner)

    def is_better_streamed(self) -> bool:
        if not self._is_parquet(Path(self.path)):
            return False
        from modelspec.tables.parquet import count_cells, find_parts

        paths = filter(self._is_parquet, (Path(p) for p in (self.path, self.test_path) if p))
        cells = sum(count_cells(find_parts(path, origin_of(path, self))) for path in paths)
        return not fits_in_memory(ROOM_PER_CELL * cells)

    def digest(self, dataset: Dataset) -> str:
        """Of large Parquet data only each file's end is hashed, where its footer sums it up."""
        path, total = Path(self.path), hashlib.sha256()
        parts = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        sizes = [part.stat().st_size for part in parts]
        share = min(1, MOST_BYTES_HASHED / sum(sizes)) if self._is_parquet(path) else 1
        for part, size in zip(parts, sizes, strict=True):
            with part.open("rb") as stream:
                stream.seek(int(size * (1 - share)))
                hashlib.file_digest(stream, lambda: total)
        return total.hexdigest()[:16]

    def _read(self, needs: Needs, runner: Runner | None) -> Dataset:
        mentions = self.mentions + [m for m in (needs.groups, needs.order) if isinstance(m, str)]
        dataset = dataset_of(self._scan(Path(self.path), mentions, runner), self, needs)
        if not self.test_path:
            return dataset
        other = self.but(lines=None)._scan(
            Path(self.test_path), mentions + dataset.schema.columns, runner
        )
        return dataset.but(test=dataset.alike(other))

    def _scan(self, path: Path, mentions: Sequence[str], runner: Runner | None) -> Scan:
        if runner and self._is_parquet(path):
            return ParquetScan(path, origin_of(path, self, mentions), runner)
        return Scan(read_table(path, self, mentions=mentions))

    def _is_parquet(self, path: Path) -> bool:
        return origin_of(path, self).form == "parquet"
