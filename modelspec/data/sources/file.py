"""Measurements in a file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator

from modelspec.data.dataset import Dataset, Missing, Needs, assign_roles, build, cut
from modelspec.data.frames import Frame
from modelspec.data.schema import Schema, Variable
from modelspec.data.sources.source import Source
from modelspec.data.tables import Dialect, Table, read_table
from modelspec.data.tables.dialect import Texts
from modelspec.errors import ConfigError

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
    """For a missing input: `fill` it with the median and fit an offset, `drop` the row, or `error`."""
    test_path: Text | None = None
    """A second file with the same columns, whose rows give the held-out error."""

    def anchored(self, folder: Path) -> Self:
        paths = {"path": self.path, "test_path": self.test_path}
        return self.but(**{k: str(folder / Path(p).expanduser()) for k, p in paths.items() if p})

    def load(self, needs: Needs) -> Dataset:
        name = Path(self.path).name
        mentions = [self.target, *(self.inputs or ()), self.weights, needs.key]
        table = read_table(Path(self.path), self, mentions=[text for text in mentions if text])
        if not self.target:
            raise ConfigError(
                f"data.target: name the column to predict. {name} has: {', '.join(table.names)}."
            )

        def find(text: str, setting: str) -> Variable:
            return Variable.find(text, table.names, setting, name)

        target = find(self.target, "data.target")
        weights = find(self.weights, "data.weights") if self.weights else None
        key = find(needs.key, "evaluation") if needs.key else None
        excluded = [find(text, "data.exclude") for text in self.exclude or ()]
        if self.inputs is None:
            excluded += [target, *([key] if key and needs.key_is_group else [])]
            excluded += [weights] if weights and not weights.formula else []
            inputs, notes = _default_inputs(table, excluded)
        else:
            inputs, notes = [find(text, "data.inputs") for text in self.inputs], []
            inputs = [variable for variable in inputs if variable not in excluded]
        used = [variable for variable in (target, *inputs, weights, key) if variable]
        frame = frame_of(table, used, name)
        roles = assign_roles(frame, needs, target, inputs, weights, key, self.missing)
        dataset = build(roles, cut(frame), name, needs.seed)
        dataset = dataset.but(notes=table.notes + notes, lines=table.lines)
        return (
            dataset.but(test=self._test_rows(dataset, Path(self.test_path)))
            if self.test_path
            else dataset
        )

    def digest(self, dataset: Dataset) -> str:
        path, total = Path(self.path), hashlib.sha256()
        for part in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if part.is_file():
                with part.open("rb") as stream:
                    hashlib.file_digest(stream, lambda: total)
        return total.hexdigest()[:16]

    def dialect_for(self, schema: Schema) -> Dialect:
        """How to read more rows for a fitted schema: its categories stay categories."""
        labels = [v.name for v in (*schema.inputs, schema.target) if _has_words(v)]
        return self.but(categories=(*(self.categories or ()), *labels))

    def _test_rows(self, dataset: Dataset, path: Path) -> Dataset:
        schema, weights = dataset.schema, dataset.roles.weights
        used = [*schema.inputs, schema.target, *([weights] if weights else [])]
        mentions = [column for variable in used for column in variable.columns]
        table = read_table(path, self.dialect_for(schema), mentions=mentions)
        test = dataset.alike(cut(frame_of(table, used, path.name)), path.name)
        dataset.notes.extend(f"in {path.name}, {note}" for note in table.notes)
        return test.but(lines=table.lines)


def frame_of(table: Table, variables: Sequence[Variable], origin: str) -> Frame:
    """The columns that these variables read."""
    names = dict.fromkeys(column for variable in variables for column in variable.columns)
    columns = {name: table.column(name) for name in names}
    return Frame(columns, np.arange(len(table)), origin, table.lines)


def _has_words(variable: Variable) -> bool:
    return any(isinstance(level, str) for level in variable.levels or [])


def _default_inputs(table: Table, excluded: list[Variable]) -> tuple[list[Variable], list[str]]:
    taken = {column for variable in excluded for column in variable.columns}
    reasons = {name: table.uninformative(name) for name in table.names if name not in taken}
    inputs = [Variable(name=name) for name, reason in reasons.items() if not reason]
    left_out = [f'"{name}" ({reason})' for name, reason in reasons.items() if reason]
    return inputs, [f"left out {', '.join(left_out)}"] if left_out else []
