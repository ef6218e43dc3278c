import pytest

from modelspec.tables import Dialect, read_table


@pytest.fixture
def read(tmp_path):
    """Read a table from the given text or bytes."""

    def read(content, *mentions, **settings):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Dialect.resolve(settings, "data"), mentions=mentions)

    return read


@pytest.fixture
def column(read):
    """Read the given cells as the column "v" of a table."""

    def column(cells, **settings):
        rows = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells))
        return read(f"n\tv\n{rows}", "v", **settings).column("v")

    return column
