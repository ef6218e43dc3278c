"""A table whose columns get their types when they are first asked for."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from modelspec.core.errors import DataError
from modelspec.tables.relevance import IDENTIFIER_NAME, is_measured, why_uninformative

if TYPE_CHECKING:
    import pandas as pd

    from modelspec.tables.cells import Cells
    from modelspec.tables.schema import ColumnTypes


class Table:
    """Rows of a file. `lines` holds each row's line, or its row in a sheet or in Parquet."""

    def __init__(
        self, block: "Cells", schema: "ColumnTypes", reread: Callable[[], "Cells"] | None = None
    ) -> None:
        """`reread` gives the file's own cells, where `block` has kept only their values."""
        self.names = list(schema.names)
        self.lines = block.lines
        self._block = block
        self._schema = schema
        self._reread = reread
        self._columns: dict[str, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def notes(self) -> list[str]:
        """What was assumed about the file and the columns read so far, open doubts first."""
        return self._schema.origin.notes

    def column(self, name: str) -> NDArray[Any]:
        """Floats with NaN, datetime64 with NaT, or objects (bool or str) with None."""
        name = self._schema.find(name)
        if name not in self._columns:
            self._columns[name] = self._schema.read(name, self._block)
        return self._columns[name]

    def uninformative(self, name: str) -> str | None:
        """Why a column is no input: "identifier", "free text", "constant", "empty"; or None."""
        name = self._schema.find(name)
        is_declared = name in self._schema.categories
        # Identifiers mix digits and letters freely, so they are known before they are typed.
        may_identify = not is_declared and IDENTIFIER_NAME.search(name)
        if may_identify and self._schema.is_mostly_distinct(name, self._block):
            with suppress(DataError):
                if is_measured(self.column(name)):
                    return None
            return "identifier"
        return why_uninformative(self.column(name), is_declared=is_declared)

    def verbatim(self) -> "pd.DataFrame":
        """The cells as the file has them, row names included."""
        import pandas as pd

        block = self._reread() if self._reread else self._block
        return block.cells.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
