"""Some rows of a table, from any source."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from modelspec.core.arrays import Integers
from modelspec.core.errors import DataError
from modelspec.core.threads import in_threads
from modelspec.tables.objects import array_columns, as_cells, by_position, named_columns, to_arrow
from modelspec.tables.origin import Origin, Strays, pandas_index
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import canonical, unmarked

if TYPE_CHECKING:
    import pandas as pd

    from modelspec.tables.cells import Cells

THREADED_ROWS = 20_000  # fewer are read in less time than it takes to hand them out


@dataclass(frozen=True)
class Frame:
    """`index` counts the table's rows from 0, and `lines` are the numbers that its user sees.

    The columns are the source's own objects. Those that are selected become cells, so an unused
    one costs nothing. Once the frame `is_read`, they are floats or `Labels`.
    """

    columns: Mapping[str, Any]
    index: Integers
    lines: Integers
    origin: Origin
    is_read: bool = False

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, chosen: Any) -> "Frame":
        """The rows of a slice or a mask."""
        is_mask = not isinstance(chosen, slice)
        places = np.flatnonzero(chosen) if is_mask else chosen
        columns = {
            name: cells.take(places) if is_mask and hasattr(cells, "chunks") else cells[places]
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, index=self.index[places], lines=self.lines[places])

    @classmethod
    def join(cls, blocks: Sequence["Frame"]) -> "Frame":
        """Blocks of a file, as one."""
        import pyarrow as pa

        lines = np.concatenate([block.lines for block in blocks])
        columns = {
            name: pa.chunked_array([c for b in blocks for c in b.columns[name].chunks], cells.type)
            for name, cells in blocks[0].columns.items()
        }
        return cls(columns, np.arange(len(lines)), lines, blocks[0].origin)

    def place(self, row: int) -> str:
        """Where a user finds one of these rows."""
        return self.origin.place(int(self.lines[row]))

    def select(self, names: Iterable[str]) -> "Frame":
        """The cells of these columns under these names, which match in any letter case."""
        found = {name: match_name(name, self.columns) for name in names}
        if absent := [f'"{name}"' for name, own in found.items() if own is None]:
            raise DataError(
                f"The model needs the column{'s' * (len(absent) > 1)} {', '.join(absent)}, which "
                f"{self.origin.name} lacks. Its columns are: {', '.join(list(self.columns)[:30])}."
            )
        cells = {name: as_cells(self.columns[own or name], name) for name, own in found.items()}
        return Frame(cells, self.index, self.lines, self.origin)

    def verbatim(self) -> "pd.DataFrame":
        """A file's cells as it has them."""
        import pandas as pd
        import pyarrow as pa

        return pa.table(self.columns).to_pandas(types_mapper=pd.ArrowDtype)

    def cells(self, name: str) -> "Cells":
        from modelspec.tables.cells import Cells

        return Cells(name, to_arrow(self.columns[name]), self.lines, self.origin)

    def read(self, readings: Mapping[str, Reading]) -> "Frame":
        """These columns, with their types. One refusal names all that cannot be read."""
        if self.is_read:
            return self
        frame = self.select(readings)
        each: Any = in_threads if len(self) > THREADED_ROWS else map
        columns = dict(zip(readings, each(frame._typed, readings.items()), strict=True))
        if strays := {name: found for name, found in columns.items() if isinstance(found, Strays)}:
            raise Strays.summed_up(strays, self.origin)
        return Frame(columns, self.index, self.lines, self.origin, is_read=True)

    def _typed(self, column: tuple[str, Reading]) -> Any:
        name, reading = column
        if marks := self.origin.dialect.missing_marks:
            reading = reading.but(missing=(*reading.missing, *marks))
        values = self.columns[name]
        is_plain = reading.kind in ("number", "boolean", "unknown") and not reading.is_category
        if is_plain and isinstance(values, np.ndarray):
            return unmarked(values, reading.missing)
        from modelspec.tables.columns import read_column

        try:
            return read_column(self.cells(name), reading)
        except Strays as strays:
            return strays


def match_name(name: str, names: Collection[str]) -> str | None:
    """The name itself, or the only one that differs from it in letter case or spaces alone."""
    if name in names:
        return name
    alike = [candidate for candidate in names if canonical(candidate) == canonical(name)]
    return alike[0] if len(alike) == 1 else None


def as_frame(table: Any, names: Sequence[str] | None = None, origin: Origin | None = None) -> Frame:
    """From a table of pandas, Arrow or Polars, a dictionary of columns, a series or an array.

    Columns that have no names, or are numbered from 0, take `names` in their order.
    """
    if isinstance(table, Frame):
        return table
    origin = origin or Origin("X")
    given = named_columns(table, names)
    numbered = {name: column for name, column in given or () if type(name) is int}
    if given is None:
        given, origin.is_array = array_columns(table, names, origin.name), True
    elif set(numbered) == set(range(len(given))) and not "".join(names or "").isdigit():
        in_order = [numbered[number] for number in sorted(numbered)]
        given, origin.is_array = by_position(in_order, names, origin.name), True
    columns = {str(name): column for name, column in given}
    if len(columns) < len(given):
        raise origin.error("two columns have the same name.")
    if hasattr(table, "iloc") and table.ndim == 2 and not origin.is_array:
        origin.index = [n for n in table.index.names if isinstance(n, str) and n not in columns]
        columns |= {name: table.index.get_level_values(name) for name in origin.index}
    else:
        origin.index = pandas_index(getattr(table, "schema", None))
    lengths = {len(column) if hasattr(column, "__len__") else -1 for column in columns.values()}
    if len(lengths) != 1 or -1 in lengths:
        raise origin.error("it needs at least one column, and all of the same length.")
    index = np.arange(lengths.pop())
    return Frame(columns, index, index, origin)
