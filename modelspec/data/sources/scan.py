"""A file's columns as frames, whether or not the file is ever in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from modelspec.core.arrays import Integers
from modelspec.data.dataset import cut
from modelspec.data.shards import Shards
from modelspec.tables import Dialect, Table, read_table
from modelspec.tables.frames import Frame


class Scan(Protocol):
    @property
    def names(self) -> list[str]: ...

    @property
    def lines(self) -> Integers | range: ...

    @property
    def notes(self) -> list[str]: ...

    def preview(self, names: Sequence[str]) -> Mapping[str, Table]:
        """For each column, a table that shows its type and whether it can tell anything."""

    def frames(self, names: Sequence[str]) -> Shards[Frame]:
        """All the rows of these columns."""


class WholeScan:
    """A table that is read at once."""

    def __init__(self, path: Path, dialect: Dialect, mentions: Sequence[str]) -> None:
        self._table, self._origin = read_table(path, dialect, mentions=mentions), path.name
        self.names, self.lines = self._table.names, self._table.lines

    @property
    def notes(self) -> list[str]:
        return self._table.notes

    def preview(self, names: Sequence[str]) -> Mapping[str, Table]:
        return dict.fromkeys(names, self._table)

    def frames(self, names: Sequence[str]) -> Shards[Frame]:
        columns = {name: self._table.column(name) for name in names}
        return cut(Frame(columns, np.arange(len(self.lines)), self._origin, self.lines))
