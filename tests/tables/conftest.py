import pytest

from modelspec.tables import Dialect, read_table
from modelspec.tables.frames import match_name
from modelspec.tables.labels import Labels, find_levels
from modelspec.tables.relevance import examine, is_index


class Seen:
    """A frame, with each column read as a fit would read it."""

    def __init__(self, frame):
        self.frame, self.lines, self.notes = frame, frame.lines, frame.origin.notes
        self.names = [name for name in frame.columns if not is_index(frame, name)]

    def examined(self, name):
        is_category = match_name(name, self.frame.origin.dialect.categories or ())
        return examine(self.frame.select([name]), name, bool(is_category))

    def column(self, name):
        reading, _ = self.examined(name)
        values = self.frame.read({name: reading}).columns[name]
        if not isinstance(values, Labels):
            return values.tolist()
        levels, _ = find_levels(values.counts(), reading)
        return [levels[place] for place in values.positions(levels)]


@pytest.fixture(scope="session")
def opened():
    def opened(path, *mentions, **settings):
        return Seen(read_table(path, Dialect.resolve(settings, "data"), mentions=mentions))

    return opened


@pytest.fixture
def read(tmp_path, opened):
    """Read a table from the given text or bytes."""

    def read(content, *mentions, name="t.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return opened(tmp_path / name, *mentions, **settings)

    return read


@pytest.fixture
def column(read):
    """Read the given cells as the column "v" of a table."""

    def column(cells, **settings):
        rows = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells))
        return read(f"n\tv\n{rows}", "v", **settings).column("v")

    return column
