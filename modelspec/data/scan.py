"""A table's rows, whether or not they are ever all in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelspec.core.arrays import Integers, Mask
from modelspec.data.rows import BLOCK_ROWS, blocks_of
from modelspec.data.shards import Runner, Shards, in_memory
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.origin import Origin
from modelspec.tables.reading import Reading

Pick = Callable[[Frame], Mask]


class Scan:
    """A table in memory. `head` has all its columns, and at least its first rows."""

    def __init__(self, head: Frame) -> None:
        self.head, self.count = head, len(head)
        self.lines: Integers | range | None = None if head.origin.form == "memory" else head.lines

    def selected(self, names: Iterable[str]) -> Frame:
        """Those of the head. It keeps them, since a column can take long to become cells."""
        frame = self.head.select(names)
        own = {name: cells for name, cells in frame.columns.items() if name in self.head.columns}
        self.head = replace(self.head, columns={**self.head.columns, **own})
        return frame

    def picked(self, names: Sequence[str], pick: Pick) -> Frame:
        """Some rows of these columns, not yet read."""
        return _picked(pick, self.selected(names))

    def frames(self, readings: Mapping[str, Reading]) -> Shards[Frame]:
        """All the rows of these columns, read."""
        frame = self.selected(readings).read(readings)
        if len(frame) <= BLOCK_ROWS:
            return in_memory(frame)
        return in_memory(*(frame[span] for span in blocks_of(len(frame), len(readings) - 1)))


class ParquetScan(Scan):
    """Parquet data, of which each pass reads anew the columns that it needs."""

    def __init__(self, path: Path, origin: Origin, runner: Runner) -> None:
        from modelspec.tables.parquet import find_parts

        self._parts, self._runner = find_parts(path, origin), runner
        self.head, self.count = next(iter(self._parts[0])), self._parts[-1].lines.stop - 1
        self.lines = range(1, self.count + 1)

    def picked(self, names: Sequence[str], pick: Pick) -> Frame:
        return Frame.join(self._blocks(names).collect(partial(_picked, pick)))

    def frames(self, readings: Mapping[str, Reading]) -> Shards[Frame]:
        return self._blocks(list(readings)).map(partial(Frame.read, readings=readings))

    def _blocks(self, names: Sequence[str]) -> Shards[Frame]:
        import pyarrow as pa

        stored = self._parts[0].schema
        own = [match_name(name, stored.names) for name in self.head.select(names).columns]
        schema = pa.schema(map(stored.field, own))
        rows = min(BLOCK_ROWS, 4 * self._parts[0].block_rows * len(stored) // len(schema))
        parts = [replace(part, schema=schema, block_rows=rows) for part in self._parts]
        return Shards(self._runner, parts)


def _picked(pick: Pick, block: Frame) -> Frame:
    chosen = pick(block)
    return block if chosen.all() else block[chosen]
