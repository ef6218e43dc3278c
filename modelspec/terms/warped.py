"""A kernel on learned coordinates: a monotone warp of each input, and mixtures of them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.core.registry import Record
from modelspec.core.statistics import slowed
from modelspec.data.rows import lottery
from modelspec.data.schema import Variable
from modelspec.formulas.graph import (
    COUNTER,
    Array,
    Expression,
    call,
    combination,
    entry,
    kept,
    plus,
    times,
    total,
)
from modelspec.terms.kernel import Centres, Tiles
from modelspec.terms.radial import PROFILES

WarpedName = Literal["product", "gaussian", "matern", "matern32", "exponential"]

SKETCH = 3  # coordinates that stand for a category, where distances need only be roughly right


@dataclass(frozen=True)
class Places:
    """Where rows fall in a grid: a row for each line or category, and a column for each point.

    On a line, a point lies a `fraction` of the way from its slot to the next.
    """

    slots: Integers
    fractions: Floats
    codes: Integers

    def __getitem__(self, chosen: Integers) -> "Places":
        return Places(*(part.take(chosen, axis=1) for part in vars(self).values()))

    def on_lines(self, table: Floats) -> Floats:
        table = table.astype(self.fractions.dtype)
        return table[self.slots] + self.fractions * np.diff(table)[self.slots]


class Grid(Record):
    """The slots of a table. First come the lines: each input's `knots`, and then two for each
    input that has a flag for being missing. Then each other category has a slot for each level,
    and one for an unseen level. A category of two levels is a line with the knots 0 and 1.
    """

    knots: list[Stored]
    levels: list[int]
    flagged: list[int]
    fill: Stored

    @cached_property
    def lines(self) -> list[int]:
        return [j for j, knots in enumerate(self.knots) if len(knots)]

    @cached_property
    def categories(self) -> list[int]:
        return [j for j, count in enumerate(self.levels) if count > 2]

    @cached_property
    def starts(self) -> Integers:
        """The first slot of each line, flag and category, and then the number of slots."""
        sizes = [len(self.knots[j]) for j in self.lines] + [2] * len(self.flagged)
        return np.cumsum([0, *sizes, *(self.levels[j] + 1 for j in self.categories)])

    @property
    def line_count(self) -> int:
        return len(self.lines) + len(self.flagged)

    def places(self, inputs: Floats) -> Places:
        is_missing, count = np.isnan(inputs), self.line_count
        is_unknown = is_missing | ((inputs < 0) & (np.array(self.levels) > 0))
        known = np.where(is_unknown, self.fill, inputs)
        along = np.empty((count, len(inputs)))
        for line, j in enumerate(self.lines):
            along[line] = np.interp(known[:, j], self.knots[j], np.arange(len(self.knots[j])))
        along[len(self.lines) :] = is_missing[:, self.flagged].T
        steps = np.minimum(along.astype(int), np.diff(self.starts)[:count, None] - 2)
        codes = known[:, self.categories].T + self.starts[count:-1, None]
        return Places(self.starts[:count, None] + steps, along - steps, codes.astype(np.int32, "C"))

    def line_graphs(self, inputs: Sequence[Variable], table: Floats) -> list[Expression]:
        """`Places.on_lines`, over the term's own inputs."""
        graphs: list[Expression] = []
        tables = np.split(table, self.starts[1 : self.line_count + 1])
        for j, own in zip(self.lines, tables, strict=False):
            name, knots, fill = inputs[j].name, self.knots[j], float(self.fill[j])
            if count := self.levels[j]:
                position = entry(np.interp([*range(count), fill], knots, own), "positions", name)
            else:
                x = call("missing", name, fill, name, hint=f"{name}_known")
                piece = call("piece", Array(knots, "knots"), x, hint="piece")
                run = call("-", x, entry(np.append(knots[0], knots), "starts", piece), hint="run")
                slope = entry(np.pad(np.diff(own) / np.diff(knots), 1), "slopes", piece)
                position = call("+", entry(np.append(own[0], own), "at", piece), times(slope, run))
            graphs.append(kept(position, f"u_{name}"))
        for j, (known, absent) in zip(self.flagged, tables[len(self.lines) : -1], strict=True):
            graphs.append(call("missing", inputs[j].name, float(absent), float(known), hint="flag"))
        return graphs

    @property
    def slots_by_level(self) -> list[Integers]:
        """For each category, the slot of each level and last of an unseen one."""
        starts = self.starts[self.line_count : -1]
        codes = (np.append(np.arange(self.levels[j]), int(self.fill[j])) for j in self.categories)
        return [start + own for start, own in zip(starts, codes, strict=True)]


@dataclass(frozen=True)
class Points:
    """Laid out as the loops over distances take them."""

    positions: Floats
    codes: Integers
    lengths: Floats

    def __getitem__(self, span: slice) -> "Points":
        return Points(*(np.ascontiguousarray(part[:, span]) for part in vars(self).values()))


class KernelPart(Record):
    """amplitude · k(q). At a line's slot its `table` has a position, and at a level's, a length.

    Each row of `mixing` makes a further coordinate: it has a weight for each line's standard
    position, and then a shift for each level.
    """

    function: WarpedName
    amplitude: float
    table: Stored
    mixing: Stored

    @property
    def is_squared(self) -> bool:
        return self.function != "product"

    def points(self, places: Places, standard: Floats) -> Points:
        """`standard` has the points' standard positions."""
        positions, lengths = places.on_lines(self.table), self.table[places.codes]
        if self.mixing.size:
            shifts = self.mixing[:, places.codes - len(self.table)].sum(axis=1)
            positions = np.vstack([positions, self.mixing[:, : len(standard)] @ standard + shifts])
        lengths = lengths**2 if self.is_squared else lengths
        kind = standard.dtype
        return Points(positions.astype(kind, "C"), places.codes, lengths.astype(kind, "C"))

    def distances(self, near: Points, far: Points) -> Floats:
        from modelspec.terms.distances import add_distances

        out = np.zeros((near.positions.shape[1], far.positions.shape[1]), near.positions.dtype)
        add_distances(out, self.is_squared, *vars(near).values(), *vars(far).values())
        return out


class Warped(Centres, kind="warped_kernel"):
    """The sum of the `parts`, and `trend` times the inner product of the first one's positions.

    Past an input's knots its positions stay level. There the prior gains a like process, on the
    distance past the knots, of which the training rows tell nothing.
    """

    grid: Grid
    standard: Stored
    """At each slot of a line, a position that depends on the inputs alone."""
    parts: list[KernelPart]
    trend: float

    @property
    def sees_missing(self) -> bool:
        return True

    def tiles(self, inputs: Floats, others: Floats) -> Tiles:
        near = self._points(inputs)
        far = near if others is inputs else self._points(others)
        return lambda span: self._between([points[span] for points in near], far)

    def covariance(self, inputs: Floats) -> Floats:
        covariance, lines = super().covariance(inputs), self.grid.lines
        low, high = np.reshape([self.grid.knots[j][[0, -1]] for j in lines], (-1, 2)).T
        values = np.where(np.array(self.levels)[lines] > 0, low, inputs[:, lines])
        excess = np.nan_to_num((values - values.clip(low, high)) / (high - low))
        if not excess.any():
            return covariance
        excess = np.vstack([np.zeros(len(lines)), slowed(excess)]).T
        starts, none = self.grid.starts[: len(lines) + 1], np.zeros((0, len(inputs) + 1))
        points = []
        for part in self.parts:
            own, standard = (
                t[starts[1:] - 1] - t[starts[:-1]] for t in (part.table, self.standard)
            )
            mixed = np.linalg.norm(part.mixing[:, : len(lines)], axis=0) if part.mixing.size else 0
            spans = np.hypot(own, mixed * standard)
            points.append(
                Points(np.ascontiguousarray(excess * spans[:, None]), none.astype(np.int32), none)
            )
        beyond = self._between(points, points)
        return np.asarray(
            covariance + beyond[1:, 1:] - beyond[:1, 1:] - beyond[1:, :1] + beyond[0, 0]
        )

    def coordinates(self, inputs: Floats) -> Floats:
        rows = []
        for part, points in zip(self.parts, self._points(inputs), strict=True):
            lengths = part.table[points.codes]
            draws = [lottery(points.codes, stream) * 2 - 1 for stream in range(SKETCH)]
            own = [points.positions, *(lengths * draw for draw in draws)]
            rows += [np.sqrt(part.amplitude) * np.vstack(own)]
        return np.ascontiguousarray(np.vstack(rows).T)

    def graph_with(self, inputs: Sequence[Variable], centres: Floats) -> Expression:
        addends, categories = [], self._categories(inputs)
        for part, far in zip(self.parts, self._points(centres), strict=True):
            near = self._position_graphs(part, inputs)
            pairs = [(u, entry(c, "c", COUNTER)) for u, c in zip(near, far.positions, strict=True)]
            apart = [call("-", *pair) for pair in pairs]
            apart = [call("^", d, 2.0) if part.is_squared else call("abs", d) for d in apart]
            for (name, slots), codes, lengths in zip(
                categories, far.codes, far.lengths, strict=True
            ):
                length = kept(
                    entry(part.table[slots] ** (1 + part.is_squared), "lengths", name), "length"
                )
                is_same = call(
                    "equals", entry(slots, "slots", name), entry(codes, "codes", COUNTER)
                )
                both = plus(length, entry(lengths, "lengths", COUNTER))
                apart.append(call("*", both, call("-", 1.0, is_same)))
            addends.append(times(part.amplitude, PROFILES[part.function].graph(total(apart))))
            if part is self.parts[0]:
                addends.append(times(self.trend, total(times(*pair) for pair in pairs)))
        return total(addends)

    def coordinate_graphs(self, inputs: Sequence[Variable]) -> list[Expression]:
        graphs = []
        for part in self.parts:
            sketch = [
                entry(part.table[slots] * (lottery(slots, stream) * 2 - 1), "sketch", name)
                for stream in range(SKETCH)
                for name, slots in self._categories(inputs)
            ]
            own = [*self._position_graphs(part, inputs), *sketch]
            graphs += [times(part.amplitude**0.5, graph) for graph in own]
        return graphs

    def _categories(self, inputs: Sequence[Variable]) -> list[tuple[str, Integers]]:
        names = [inputs[self.columns[j]].name for j in self.grid.categories]
        return list(zip(names, self.grid.slots_by_level, strict=True))

    def _position_graphs(self, part: KernelPart, inputs: Sequence[Variable]) -> list[Expression]:
        own = [inputs[column] for column in self.columns]
        graphs, standard = (self.grid.line_graphs(own, t) for t in (part.table, self.standard))
        for row in part.mixing if part.mixing.size else ():
            shifts = [
                entry(row[slots - len(part.table)], "shifts", name)
                for name, slots in self._categories(inputs)
            ]
            mixed = combination(row[: len(standard)].tolist(), standard)
            graphs.append(kept(total([mixed, *shifts]), "mixed"))
        return graphs

    def described(self, inputs: Sequence[Variable]) -> dict[str, Any]:
        return {"kind": self.kind}

    @property
    def geometry(self) -> dict[str, Any]:
        return {"centres": self.centres}

    def warps(self, inputs: Sequence[Variable]) -> list[dict[str, Any]]:
        """Each part as users read it. docs/using-a-model.md has the formula."""
        grid, own, parts = self.grid, [inputs[column] for column in self.columns], []
        names = [own[j].name for j in grid.lines] + [
            f"{own[j].name}[missing]" for j in grid.flagged
        ]
        knots = [grid.knots[j] for j in grid.lines] + [np.arange(2.0)] * len(grid.flagged)
        spans = [slice(*ends) for ends in pairwise(grid.starts)]
        width = len(names) + grid.starts[-1] - grid.starts[len(names)]
        for place, part in enumerate(self.parts):
            mixing, lines, levels = part.mixing.reshape(-1, width), {}, {}
            for k, (name, span) in enumerate(zip(names, spans, strict=False)):
                mixed = np.outer(self.standard[span], mixing[:, k : k + 1])
                lines[name] = {"knots": knots[k], "positions": part.table[span], "mixed": mixed}
            for j, span in zip(grid.categories, spans[len(names) :], strict=True):
                mixed = mixing[:, np.arange(span.start, span.stop) - len(part.table)].T
                levels[own[j].name] = {"lengths": part.table[span], "mixed": mixed}
            shared = {"function": part.function, "amplitude": part.amplitude}
            parts.append(
                shared | {"trend": self.trend * (not place), "lines": lines, "levels": levels}
            )
        return parts

    def _points(self, inputs: Floats) -> list[Points]:
        places = self.grid.places(inputs)
        standard = places.on_lines(self.standard)
        return [part.points(places, standard) for part in self.parts]

    def _between(self, near: list[Points], far: list[Points]) -> Floats:
        values = (self.trend * near[0].positions.T) @ far[0].positions
        for part, own, others in zip(self.parts, near, far, strict=True):
            values += part.amplitude * PROFILES[part.function](part.distances(own, others))
        return values
