"""Candidates, measured rows and test inputs, all encoded alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError
from modelspec.data.dataset import Missing, Needs
from modelspec.data.given import dataset_from
from modelspec.data.rows import Rows
from modelspec.data.schema import Schema, Variable, readings_of
from modelspec.tables.frames import Frame, as_frame
from modelspec.tables.labels import find_levels, meaning
from modelspec.tables.origin import Origin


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
        **measures: Any,
    ) -> "Inputs":
        """`measures` are the measured rows' `counts`, `sigma` or `exposure`."""
        if measured is None and any(own is not None for own in (y, weights, *measures.values())):
            raise ConfigError("measured: y and weights belong to measured rows; give those too.")
        offered = frame_named(candidates, None, "candidates")
        names = [name for name in offered.columns if name not in offered.origin.index]
        done = None if measured is None else frame_named(measured, names, "measured")
        test = None if test_inputs is None else frame_named(test_inputs, names, "test_inputs")

        # Columns are read as a fit of the measured rows would read them.
        first = offered if done is None else done
        targets, missing = np.zeros(len(first)) if y is None else y, missing if done else "fill"
        dataset = dataset_from(
            first, targets, weights, formulas or names, None, missing, Needs(), **measures
        )
        if dataset.schema.target.levels is not None:
            raise DataError(f'The target "{dataset.schema.target.name}" must hold numbers.')
        frames = [frame for frame in (offered, done, test) if frame is not None]
        schema = dataset.schema.but(
            inputs=[_leveled(v, frames) for v in dataset.schema.inputs], sigma=None
        )

        x = schema.encode(offered)
        if np.isnan(x).any():
            row, column = np.argwhere(np.isnan(x))[0]
            name = schema.inputs[column].name
            raise DataError(f'{offered.place(row)}, column "{name}": a candidate needs this value.')
        rows = unmeasured(x[:0])
        if done is not None:
            rows = dataset.examples.gathered()
            # Weights only compare the rows, and a new run is like the average one.
            unit = np.average(rows.relative_weights, weights=rows.repeats)
            rows = rows.but(x=schema.encode(done)[rows.index], w=rows.w / unit)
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
    if not len(frame := as_frame(table, names, Origin(argument))):
        raise DataError(f"{argument}: there are no rows.")
    return frame


def _leveled(variable: Variable, frames: Sequence[Frame]) -> Variable:
    """With the levels of all the tables, since one may occur in only one of them."""
    if variable.levels is None:
        return variable
    name, readings = variable.name, readings_of([variable])
    columns = [frame.read(readings).columns[name] for frame in frames]
    has_words = [any(isinstance(meaning(label), str) for label in c.labels) for c in columns]
    if any(has_words) and any(label % 1 for label in columns[0].labels if isinstance(label, float)):
        other = frames[has_words.index(True)].origin.name
        raise DataError(f'Column "{name}" holds numbers in candidates, but labels in {other}.')
    counts = sum((column.counts() for column in columns), Counter[Any]())
    return variable.but(levels=find_levels(counts, readings[name])[0])
