"""The candidates of `task=suggest`: from a file, from ranges, or from a known function's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from modelspec.app.study import KnownSource, input_names
from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.schema import Variable
from modelspec.data.sources.file import frame_of
from modelspec.data.sources.known import even_points
from modelspec.tables import Dialect, read_table
from modelspec.tables.frames import Frame, match_name

POINTS = 10_000
GRID_LEVELS = {1: 201, 2: 101, 3: 21}
LEVELS = 21


@dataclass(frozen=True)
class Pool:
    """`frame` has the inputs, and `table` the same rows as they are to be written.

    `test` is the test distribution, where the candidates do not stand for it.
    """

    frame: Frame
    table: Any
    test: Frame | None = None
    notes: list[str] = field(default_factory=list)


def pool_in_file(path: Path, wanted: Sequence[str] | None, labels: Sequence[str]) -> Pool:
    """Its inputs are the columns that tell something, among the `wanted` ones if there are any."""
    table = read_table(path, Dialect())
    if labels := [name for name in table.names if match_name(name, labels)]:
        table = read_table(path, Dialect(categories=tuple(labels)))
    reasons = {name: table.uninformative(name) for name in table.names}
    for name, reason in reasons.items():
        if wanted is not None and match_name(name, wanted) is None:
            reasons[name] = "not a measured input"
        elif wanted is not None and reason == "constant":  # the measured rows may differ in it
            reasons[name] = None
    inputs = [Variable(name=name) for name, reason in reasons.items() if not reason]
    left_out = ", ".join(f'"{name}" ({reason})' for name, reason in reasons.items() if reason)
    if not inputs:
        raise DataError(f"No column of {path.name} can be an input: {left_out}.")
    frame = frame_of(table, inputs, path.name)
    notes = [*table.notes, *[f"left out {left_out}"] * bool(left_out)]
    # Numbers are written anew, since the file's decimal mark may not be the output's.
    numbers = {name: column for name, column in frame.columns.items() if column.dtype.kind == "f"}
    cells = table.verbatim()
    for name, column in numbers.items():
        cells[name] = column
    return Pool(frame, cells, notes=[f"In {path.name}: {note}." for note in notes])


def pool_in_range(ranges: Mapping[str, tuple[float, float]], are_test_inputs: bool) -> Pool:
    """Round values, with the error uniform over the box. Candidates that must themselves stand
    for the test inputs fill the box evenly."""
    low, high = np.array(list(ranges.values())).T

    def frame_at(cube: Floats) -> Frame:
        return _frame(list(ranges), low * (1 - cube) + high * cube, "task.range")

    even = frame_at(even_points(POINTS, len(ranges)))
    if are_test_inputs:
        return _pool(even)
    lattice = frame_at(_lattice(len(ranges)))
    # 0.30000000000000004 is no setting to ask of anyone.
    digits = 12 - np.floor(np.log10(high - low)).astype(int)
    rounded = {
        name: np.round(column, places) + 0.0
        for (name, column), places in zip(lattice.columns.items(), digits, strict=True)
    }
    return _pool(Frame(rounded, lattice.index, lattice.origin), even)


def pool_of_source(source: KnownSource) -> Pool:
    return _pool(_frame(input_names(source), source.integration_points(), "the candidates"))


def read_inputs(path: Path, like: Frame) -> Frame:
    """Another table's values of the same inputs."""
    labels = tuple(name for name, column in like.columns.items() if isinstance(column[0], str))
    table = read_table(path, Dialect(categories=labels or None), mentions=list(like.columns))
    inputs = [
        Variable.find(name, table.names, "task.test_path", path.name) for name in like.columns
    ]
    return frame_of(table, inputs, path.name)


def _lattice(dimensions: int) -> Floats:
    """In the unit cube: a whole grid, or a part of one that favours the faces and corners."""
    if levels := GRID_LEVELS.get(dimensions):
        return np.indices([levels] * dimensions).reshape(dimensions, -1).T / (levels - 1)
    stretched = np.clip(2 * even_points(POINTS, dimensions) - 0.5, 0, 1)
    return np.asarray(np.unique(np.round(stretched * (LEVELS - 1)), axis=0) / (LEVELS - 1))


def _frame(names: Sequence[str], x: Floats, origin: str) -> Frame:
    return Frame(dict(zip(names, x.T, strict=True)), np.arange(len(x)), origin)


def _pool(frame: Frame, test: Frame | None = None) -> Pool:
    import pandas as pd

    return Pool(frame, pd.DataFrame(frame.columns), test)
