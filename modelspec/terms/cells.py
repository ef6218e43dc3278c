"""A kernel on many rows: a few centres for the whole, and in each cell that cell's own rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.core.registry import Record
from modelspec.core.threads import in_threads
from modelspec.data.schema import Variable
from modelspec.formulas.graph import (
    COUNTER,
    SO_FAR,
    Expression,
    call,
    combination,
    entry,
    kept,
    looped,
    plus,
    times,
)
from modelspec.terms.kernel import Centres
from modelspec.terms.term import BasisFunction, Roughness, Term

TIE = 1e-9  # a point that lies on a threshold must not be sent on by its rounding
AXIS_ROWS = 2_000  # enough to find the direction in which a cell is longest


class Tree(Record):
    """Node i sends a point to node 2i + 2 if its product with `directions`ᵢ is above `thresholds`ᵢ,
    and else to node 2i + 1. The nodes after the last that has a direction are the cells."""

    directions: Stored
    thresholds: Stored

    @classmethod
    def grown(cls, points: Floats, depth: int) -> tuple["Tree", list[Integers]]:
        """Each node is halved across its longest axis. With it come each cell's points."""
        nodes, directions, thresholds = [np.arange(len(points))], [], []
        for node in range(2**depth - 1):
            own = points[nodes[node]]
            some = own[:: 1 + len(own) // AXIS_ROWS]
            axis = np.linalg.eigh(np.atleast_2d(np.cov(some.T)))[1][:, -1]
            directions.append(axis * np.sign(axis[np.abs(axis).argmax()]))
            along, half = own @ directions[-1], len(own) // 2
            order = along.argsort(kind="stable")
            thresholds.append(along[order[half - 1 : half + 1]].mean())
            nodes += np.split(nodes[node][order], [half])
        tree = cls(directions=np.array(directions), thresholds=np.array(thresholds))
        return tree, [*nodes[2**depth - 1 :]]

    def cells(self, points: Floats) -> Integers:
        nodes, inner = np.zeros(len(points), dtype=int), len(self.thresholds)
        for _ in range(inner.bit_length()):
            along = np.einsum("ij,ij->i", points, self.directions[nodes])
            nodes = 2 * nodes + 1 + (along > self.thresholds[nodes] + TIE)
        return nodes - inner

    def graph(self, point: list[Expression]) -> Expression:
        """The cell of a point."""
        if not (inner := len(self.thresholds)):
            return call("index", 0.0, hint="cell")
        node, depth = call("index", SO_FAR, hint="node"), float(inner.bit_length())
        axes = [entry(weights, "directions", node) for weights in self.directions.T]
        along = combination(axes, [kept(coordinate, "coordinate") for coordinate in point])
        is_above = call("above", along, entry(self.thresholds + TIE, "thresholds", node))
        child = plus(plus(times(2.0, SO_FAR), 1.0), is_above)
        leaf = call("fold", 0.0, depth, depth, child, hint="leaf")
        return call("index", plus(leaf, -float(inner)), hint="cell")


class CellKernel(Term, kind="cells"):
    """In cell c the centres are those of `kernel`, and then the `rows` between two of the `edges`.

    The coefficients are those of each cell in turn.
    """

    kernel: Term
    tree: Tree
    rows: Stored
    edges: list[int]

    is_process = True

    @property
    def sees_missing(self) -> bool:
        return self.kernel.sees_missing

    @property
    def size(self) -> int:
        return len(self.rows) + (len(self.edges) - 1) * self.kernel.size

    @property
    def work(self) -> int:
        return self.size // (len(self.edges) - 1)

    @property
    def is_local(self) -> bool:
        return True

    def write(self, x: Floats, out: Floats) -> None:
        cells, out[:] = self.neighbourhoods(x), 0
        for cell in np.unique(cells):
            out[cells == cell, self._span(cell)] = self._term(cell).design(x[cells == cell])

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        cells, result = self.neighbourhoods(x), np.empty((len(x), *coefficients.shape[1:]))
        list(
            in_threads(partial(self._fill, x, cells, coefficients, result), np.unique(cells), False)
        )
        return result

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [f"{self.label}[{number + 1}]" for number in range(self.size)], coefficients

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        functions = (
            BasisFunction([*function.factors, {"kind": "cell", "cell": cell}])
            for cell in range(len(self.edges) - 1)
            for function in self._term(cell).functions(inputs).values()
        )
        return dict(zip(self.names, functions, strict=True))

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        kernel, cell = self._kernel, self.tree.graph(self._kernel.coordinate_graphs(inputs))
        weights = [alpha[self._span(number)] for number in range(len(self.edges) - 1)]
        shared = entry([own[: kernel.size] for own in weights], "shared_weights", cell, COUNTER)
        local = entry(np.hstack([own[kernel.size :] for own in weights]), "weights", COUNTER)
        start, stop = (
            call("index", entry(edges, "edges", cell), hint="edge")
            for edges in (self.edges[:-1], self.edges[1:])
        )
        return plus(
            looped(times(shared, kernel.graph_with(inputs, kernel.centres)), kernel.size),
            looped(
                times(local, kernel.graph_with(inputs, self.rows)),
                int(np.diff(self.edges).max()),
                (start, stop),
            ),
        )

    @property
    def geometry(self) -> dict[str, Any]:
        return self.kernel.geometry | {"centres": self.rows}

    def warps(self, inputs: Sequence[Variable]) -> list[dict[str, Any]]:
        return self.kernel.warps(inputs)

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), self.alias)]

    def neighbourhoods(self, x: Floats) -> Integers:
        return self.tree.cells(self._kernel.coordinates(x[:, self.columns]))

    def neighbourhood(self, number: int) -> tuple[Centres, slice]:
        span = slice(*self.edges[number : number + 2])
        return self._kernel.but(centres=self.rows[span]), span

    @property
    def _kernel(self) -> Centres:
        assert isinstance(self.kernel, Centres)
        return self.kernel

    def _term(self, cell: int) -> Centres:
        own = self.neighbourhood(cell)[0].centres
        return self._kernel.but(centres=np.vstack([self._kernel.centres, own]))

    def _span(self, cell: int) -> slice:
        return slice(*(self.edges[c] + c * self.kernel.size for c in (cell, cell + 1)))

    def _fill(self, x: Floats, cells: Integers, weights: Floats, out: Floats, cell: int) -> None:
        out[cells == cell] = self._term(cell).values(x[cells == cell], weights[self._span(cell)])
