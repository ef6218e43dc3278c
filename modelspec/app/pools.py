"""The candidates of `task=suggest`: from a file, from ranges, or from a known function's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelspec.app.study import KnownSource, input_names
from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.schema import Schema, readings_of
from modelspec.data.sources.known import even_points
from modelspec.tables import Dialect, read_table
from modelspec.tables.frames import Frame, as_frame, match_name
from modelspec.tables.origin import Origin
from modelspec.tables.relevance import examine, is_index

POINTS = 10_000
GRID_LEVELS = {1: 201, 2: 101, 3: 21}
LEVELS = 21
REACHES, NEAR_POINTS = (0.1, 0.02, 0.004), 300  # of the ranges, around a row; and points for each


@dataclass(frozen=True)
class Pool:
    """A table, of which the columns `inputs` are the model's.

    `test` is the test distribution, where the candidates do not stand for it.
    """

    table: Frame
    inputs: list[str]
    test: Frame | None = None

    @property
    def frame(self) -> Frame:
        return self.table.select(self.inputs)

    def written(self, schema: Schema) -> Any:
        """Numbers are written anew, since the file's decimal mark may not be the output's."""
        cells, readings = self.table.verbatim(), readings_of(schema.inputs)
        for name, column in self.table.read(readings).columns.items():
            if readings[name].kind == "number" and not readings[name].is_category:
                cells[match_name(name, self.inputs)] = column
        return cells


def pool_in_file(path: Path, dialect: Dialect, wanted: Sequence[str] | None) -> Pool:
    """Its inputs are the columns that tell something, among the `wanted` ones if there are any."""
    table, reasons = read_table(path, dialect, mentions=wanted or ()), dict[str, str | None]()
    for name in (name for name in table.columns if not is_index(table, name)):
        if wanted is not None and match_name(name, wanted) is None:
            reasons[name] = "not a measured input"
        else:
            _, reason = examine(
                table.select([name]), name, bool(match_name(name, dialect.categories or ()))
            )
            # The measured rows may differ in a column that is constant here.
            reasons[name] = None if wanted is not None and reason == "constant" else reason
    left_out = ", ".join(f'"{name}" ({reason})' for name, reason in reasons.items() if reason)
    if all(reasons.values()):
        raise DataError(f"No column of {path.name} can be an input: {left_out}.")
    table.origin.note(*[f"left out {left_out}"] * bool(left_out))
    return Pool(table, [name for name, reason in reasons.items() if not reason])


def pool_in_range(ranges: Mapping[str, tuple[float, float]], are_test_inputs: bool) -> Pool:
    """Round values, with the error uniform over the box. Candidates that must themselves stand
    for the test inputs fill the box evenly."""
    low, high = np.array(list(ranges.values())).T

    def frame_at(cube: Floats) -> Frame:
        return _frame(list(ranges), low * (1 - cube) + high * cube, "task.range")

    even = frame_at(even_points(POINTS, len(ranges)))
    if are_test_inputs:
        return Pool(even, list(ranges))
    lattice = frame_at(_lattice(len(ranges)))
    # 0.30000000000000004 is no setting to ask of anyone.
    digits = 12 - np.floor(np.log10(high - low)).astype(int)
    rounded = {
        name: np.round(column, places) + 0.0
        for (name, column), places in zip(lattice.columns.items(), digits, strict=True)
    }
    return Pool(as_frame(rounded, origin=lattice.origin), list(ranges), even)


def refined(pool: Pool, centres: Floats) -> Pool:
    """A range's pool with finer points around these, since an optimum lies between a grid's."""
    x = np.column_stack([pool.table.columns[name] for name in pool.inputs])
    low, high = x.min(axis=0), x.max(axis=0)
    offsets = (2 * even_points(NEAR_POINTS, len(low)) - 1) * (high - low)
    near = np.vstack([centre + reach * offsets for centre in centres for reach in REACHES])
    digits = 3 - np.floor(np.log10(high - low)).astype(int)
    near = np.column_stack(list(map(np.round, near.T, digits))).clip(low, high)
    x = np.vstack([x, near[np.isfinite(near).all(axis=1)] + 0.0])
    return Pool(_frame(pool.inputs, x, pool.table.origin.name), pool.inputs)


def pool_of_source(source: KnownSource) -> Pool:
    names = input_names(source)
    return Pool(_frame(names, source.integration_points(), "the candidates"), names)


def _lattice(dimensions: int) -> Floats:
    """In the unit cube: a whole grid, or a part of one that favours the faces and corners."""
    if levels := GRID_LEVELS.get(dimensions):
        return np.indices([levels] * dimensions).reshape(dimensions, -1).T / (levels - 1)
    stretched = np.clip(2 * even_points(POINTS, dimensions) - 0.5, 0, 1)
    return np.asarray(np.unique(np.round(stretched * (LEVELS - 1)), axis=0) / (LEVELS - 1))


def _frame(names: Sequence[str], x: Floats, origin: str) -> Frame:
    return as_frame(dict(zip(names, x.T, strict=True)), origin=Origin(origin))
