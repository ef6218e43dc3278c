"""Candidates, measured rows and test inputs, all encoded alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError
from modelspec.data.dataset import Missing, Needs
from modelspec.data.given import dataset_from
from modelspec.data.rows import Rows
from modelspec.data.schema import Schema, Variable
from modelspec.tables.frames import Column, Frame, as_frame, match_name


@dataclass(frozen=True)
class Inputs:
    """`measured` may be empty. With no `test`, the candidates are the test distribution."""

    schema: Schema
    candidates: Floats
    measured: Rows
    has_targets: bool
    test: Floats | None

    @classmethod
    def given(
        cls,
        candidates: Any,
        measured: Any = None,
        y: Any = None,
        weights: Any = None,
        test_inputs: Any = None,
        formulas: Sequence[str] | None = None,
        missing: Missing = "fill",
    ) -> "Inputs":
        if measured is None and (y is not None or weights is not None):
            raise ConfigError("measured: y and weights belong to measured rows; give those too.")
        offered = frame_named(candidates, None, "candidates")
        names = list(offered.columns)
        formulas = [formulas] if isinstance(formulas, str) else formulas or names
        variables = [Variable.find(text, names, "inputs", offered.origin) for text in formulas]
        done = None if measured is None else frame_named(measured, names, "measured")
        test = None if test_inputs is None else frame_named(test_inputs, names, "test_inputs")

        # One schema for all, since a level may occur in only one of them.
        frames = [frame for frame in (offered, done, test) if frame is not None]
        used = dict.fromkeys(name for variable in variables for name in variable.columns)
        index = np.concatenate([frame.index for frame in frames])
        pooled = Frame({name: _joined(name, frames) for name in used}, index)
        zeros = np.zeros(len(pooled))
        schema = dataset_from(pooled, zeros, None, formulas, None, "fill", Needs()).schema

        x = schema.encode(offered)
        if np.isnan(x).any():
            row, column = np.argwhere(np.isnan(x))[0]
            name = schema.inputs[column].name
            raise DataError(f'{offered.place(row)}, column "{name}": a candidate needs this value.')
        rows = unmeasured(x[:0])
        if done is not None:
            targets = np.zeros(len(done)) if y is None else y
            dataset = dataset_from(done, targets, weights, formulas, None, missing, Needs())
            if dataset.schema.target.levels is not None:
                raise DataError(f'The target "{dataset.schema.target.name}" must hold numbers.')
            rows = dataset.examples.gathered()
            rows = rows.but(x=schema.encode(done)[rows.index])
        return cls(schema, x, rows, y is not None, None if test is None else schema.encode(test))

    @property
    def everywhere(self) -> Rows:
        """All the inputs at which the basis will be evaluated."""
        parts = [self.candidates, self.measured.x, *([] if self.test is None else [self.test])]
        return unmeasured(np.vstack(parts))


def unmeasured(x: Floats) -> Rows:
    index = np.arange(len(x))
    return Rows(np.asfortranarray(x), np.zeros(len(x)), np.ones(len(x)), index)


def frame_named(table: Any, names: Sequence[str] | None, argument: str) -> Frame:
    """`as_frame`, with messages that name the argument."""
    try:
        frame = as_frame(table, names)
    except DataError as error:
        raise DataError(f"{argument}: {str(error).removeprefix('X: ')}") from None
    if not len(frame):
        raise DataError(f"{argument}: there are no rows.")
    return frame if frame is table else Frame(frame.columns, frame.index, argument)


def _joined(name: str, frames: Sequence[Frame]) -> Column:
    parts, kinds = [], {}
    for frame in frames:
        if (found := match_name(name, frame.columns)) is None:
            raise DataError(f'{frame.origin} lacks the input "{name}", which the candidates have.')
        parts.append(frame.columns[found])
        kinds[{"O": "labels", "M": "dates"}.get(parts[-1].dtype.kind, "numbers")] = frame.origin
    if len(kinds) > 1:
        found = ", but ".join(f"{kind} in {origin}" for kind, origin in kinds.items())
        raise DataError(f'Column "{name}" holds {found}.')
    return np.concatenate(parts)
