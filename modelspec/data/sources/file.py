"""Measurements in a file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator

from modelspec.core.errors import ConfigError, DataError
from modelspec.core.limits import fits_in_memory
from modelspec.data.dataset import Dataset, Missing, Needs, Roles, build, roles_of, typed
from modelspec.data.schema import Variable, columns_of
from modelspec.data.shards import Runner
from modelspec.data.sources.scan import Scan, WholeScan
from modelspec.data.sources.source import Source
from modelspec.tables import Dialect, Table, read_tables
from modelspec.tables.dialect import Texts
from modelspec.tables.frames import Frame, match_name

ROOM_PER_CELL = 80  # bytes: twice what a cell takes as it is read, typed, encoded and expanded
MOST_BYTES_HASHED = 256e6

# YAML reads a column named 2020 as a number.
Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


class File(Source, Dialect, kind="file"):
    """A table: CSV, TSV, text, xlsx or Parquet."""

    path: Text
    """The file, which may be compressed."""
    target: Text | None = None
    """The column to predict, or a formula such as `log(price)`."""
    inputs: Texts | None = None
    """Columns and formulas. By default, every other column that can tell something."""
    exclude: Texts | None = None
    """Columns to leave out of those default inputs."""
    weights: Text | None = None
    """A column or a formula. A weight counts as repeats of its row."""
    missing: Missing = "fill"
    """For a missing input: `fill` in the median and fit an offset, `drop` the row, or `error`."""
    test_path: Text | None = None
    """A second file with the same columns, whose rows give the held-out error."""

    def anchored(self, folder: Path) -> Self:
        paths = {"path": self.path, "test_path": self.test_path}
        return self.but(**{k: str(folder / Path(p).expanduser()) for k, p in paths.items() if p})

    def load(self, needs: Needs) -> Dataset:
        return self._read(needs, None)

    def stream(self, needs: Needs, runner: Runner) -> Dataset:
        from modelspec.tables.reading import how_to_convert

        if not self._is_parquet(path := Path(self.path)):
            raise ConfigError(
                f"engine={runner.kind} reads Parquet, which {path.name} is not. "
                f"{how_to_convert(path)}"
            )
        return self._read(needs, runner)

    def is_better_streamed(self) -> bool:
        from modelspec.tables.cells import Origin
        from modelspec.tables.parquet import count_cells

        if not self._is_parquet(Path(self.path)):
            return False
        paths = filter(self._is_parquet, (Path(p) for p in (self.path, self.test_path) if p))
        cells = sum(count_cells(Origin(path, self, ())) for path in paths)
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

    def dialect_for(self, path: Path, variables: Sequence[Variable | None]) -> Dialect:
        """How to read fitted variables from another table: their categories stay categories."""
        needed = columns_of(variables)
        names = next(read_tables(path, self.but(categories=None), mentions=needed, rows=1)).names
        if absent := [f'"{name}"' for name in needed if match_name(name, names) is None]:
            raise DataError(
                f"The model needs the column{'s' * (len(absent) > 1)} {', '.join(absent)}, which "
                f"{path.name} lacks. Its columns are: {', '.join(names[:30])}."
            )
        labels = [variable.name for variable in variables if variable and _has_words(variable)]
        declared = [name for name in self.categories or () if match_name(name, names)]
        return self.but(categories=(*declared, *labels))

    def _read(self, needs: Needs, runner: Runner | None) -> Dataset:
        name = Path(self.path).name
        mentions = [self.target, *(self.inputs or ()), self.weights, needs.groups, needs.order]
        scan = self._scan(
            Path(self.path), self, [m for m in mentions if isinstance(m, str)], runner
        )
        roles, notes = self._roles(scan, needs, name)
        narrow = scan.frames(columns_of(roles.counted))
        dataset = build(roles, scan.frames(columns_of(roles.variables)), name, needs.seed, narrow)
        dataset = dataset.but(notes=scan.notes + notes, lines=scan.lines)
        if self.test_path:
            return dataset.but(test=self._test_rows(dataset, Path(self.test_path), runner))
        return dataset

    def _roles(self, scan: Scan, needs: Needs, name: str) -> tuple[Roles, list[str]]:
        if not self.target:
            raise ConfigError(
                f"data.target: name the column to predict. {name} has: {', '.join(scan.names)}."
            )

        def find(text: str, setting: str) -> Variable:
            return Variable.find(text, scan.names, setting, name)

        target = find(self.target, "data.target")
        weights = find(self.weights, "data.weights") if self.weights else None
        excluded = [find(text, "data.exclude") for text in self.exclude or ()]
        offered = [column for column in scan.names if column not in columns_of(excluded)]
        named = [
            v for text in self.inputs or () if (v := find(text, "data.inputs")) not in excluded
        ]
        inputs, notes = None if self.inputs is None else named, list[str]()
        roles = roles_of(find, needs, target, inputs, weights, self.missing, offered)
        preview = scan.preview(columns_of(roles.variables))
        if inputs is None:
            inputs, notes = _informative(roles.schema.inputs, preview)
            roles = replace(roles, schema=roles.schema.but(inputs=inputs))
        if notes and not inputs:
            raise DataError(f"{name}: no column can serve as an input; {notes[0]}.")
        # Only the columns' types count here, so they need not be equally long.
        columns = {column: preview[column].column(column) for column in columns_of(roles.variables)}
        return typed(roles, Frame(columns, np.arange(0), name), needs.classes), notes

    def _test_rows(self, dataset: Dataset, path: Path, runner: Runner | None) -> Dataset:
        schema = dataset.schema
        variables = [*schema.inputs, schema.target, dataset.roles.weights]
        used = columns_of(variables)
        scan = self._scan(path, self.dialect_for(path, variables), used, runner)
        test = dataset.alike(scan.frames(used), path.name)
        dataset.notes.extend(type(note)(f"in {path.name}, {note}") for note in scan.notes)
        return test.but(lines=scan.lines)

    def _scan(
        self, path: Path, dialect: Dialect, mentions: Sequence[str], runner: Runner | None
    ) -> Scan:
        if runner and self._is_parquet(path):
            from modelspec.data.sources.parquet_scan import ParquetScan

            return ParquetScan(path, dialect, mentions, runner)
        return WholeScan(path, dialect, mentions)

    def _is_parquet(self, path: Path) -> bool:
        from modelspec.tables.cells import Origin
        from modelspec.tables.reading import format_of

        return format_of(Origin(path, self, ())) == "parquet"


def frame_of(table: Table, variables: Sequence[Variable], origin: str) -> Frame:
    """The columns that these variables read."""
    columns = {name: table.column(name) for name in columns_of(variables)}
    return Frame(columns, np.arange(len(table)), origin, table.lines)


def _has_words(variable: Variable) -> bool:
    return any(isinstance(level, str) for level in variable.levels or [])


def _informative(
    columns: list[Variable], preview: Mapping[str, Table]
) -> tuple[list[Variable], list[str]]:
    reasons = {v.name: preview[v.name].uninformative(v.name) for v in columns}
    inputs = [variable for variable in columns if not reasons[variable.name]]
    left_out = [f'"{name}" ({reason})' for name, reason in reasons.items() if reason]
    return inputs, [f"left out {', '.join(left_out)}"] if left_out else []
