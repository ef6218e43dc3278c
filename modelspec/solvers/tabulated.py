"""A design in which a category is one integer a row, and a spline an integer and four numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np

from modelspec.core import linalg
from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.data.rows import BLOCK_ROWS, SAMPLE_ROWS, Extent
from modelspec.solvers.bordered import Bordered, BorderedRoot
from modelspec.solvers.lookups import FEW_COLUMNS, Located, Lookup
from modelspec.solvers.operator import Operator, Standardised
from modelspec.solvers.wide import Wide
from modelspec.terms.expansion import BLOCK_CELLS, Expansion, filled_in
from modelspec.terms.term import Table, Term

ROWS_A_VALUE = 8  # at least, or the table is nearly as large as the columns
MOST_VALUES = 150  # beyond its functions: two such inputs have fewer pairs than a block's rows
OFF_CENTRE = 15  # deviations from zero: the Gram matrix of such inputs loses under three digits
# Measured in nanoseconds: for a row, a product of two dense columns, the making of one, and the sum
# of one by case; and for a block, the handling of a pair of tables.
PRODUCT_COST, COLUMN_COST, SCATTER_COST, PAIR_COST = 0.026, 3.0, 0.25, 60_000


@dataclass(frozen=True)
class Tabulated(Operator):
    """The dense `values` and then the `lookups` have the columns of Φ that are listed in `order`.

    If it `is_bordered`, the first lookup is a large category, whose own block stays diagonal.
    """

    order: Integers
    lookups: list[Lookup]
    is_bordered: bool

    @classmethod
    def join(cls, blocks: Sequence[Any]) -> Any:
        lookups = [
            replace(own[0], rows=Located.join([lookup.rows for lookup in own]))
            for own in zip(*(block.lookups for block in blocks), strict=True)
        ]
        return replace(blocks[0], values=np.vstack([b.values for b in blocks]), lookups=lookups)

    @property
    def size(self) -> int:
        return len(self.order)

    @property
    def width(self) -> int:
        return super().size + sum(2 * lookup.table.width for lookup in self.lookups)

    @cached_property
    def _spans(self) -> list[slice]:
        """In `order`: of the values, and of each lookup."""
        edges = np.cumsum([0, self.values.shape[1], *(lookup.size for lookup in self.lookups)])
        return [slice(*ends) for ends in pairwise(edges.tolist())]

    def __getitem__(self, chosen: Mask | Integers | slice) -> Self:
        lookups = [lookup[chosen] for lookup in self.lookups]
        return replace(self, values=self.values[chosen], lookups=lookups)

    def __matmul__(self, v: Floats) -> Floats:
        own, *others = (v[self.order[span]] for span in self._spans)
        result = self.lookups[0].times(others[0])
        for lookup, part in zip(self.lookups[1:], others[1:], strict=True):
            result += lookup.times(part)
        return result + self.values @ own if len(own) else result

    def __rmatmul__(self, v: Floats) -> Floats:
        columns = np.ascontiguousarray(np.atleast_2d(v).T)
        result = np.empty((self.size, columns.shape[1]))
        parts = [self.values.T @ columns, *(lookup.totals(columns) for lookup in self.lookups)]
        result[self.order] = np.vstack(parts)
        return result.T.reshape(*v.shape[:-1], self.size)

    def gram(self, w: Floats) -> Any:
        if not self.is_bordered:
            return self._gram(w)
        (levels, *lookups), own = self.lookups, self.order[self._spans[1]]
        order = np.delete(self.order, self._spans[1]).argsort().argsort()
        border = np.empty((levels.size, len(order)))
        border[:, order] = np.hstack([
            levels.totals(self.values * w[:, None]),
            *(levels.cross(lookup, lookup.weighted(w)) for lookup in lookups),
        ])  # fmt: skip
        corner = replace(self, order=order, lookups=lookups)._gram(w)
        return Bordered(slice(own[0], own[-1] + 1), corner, border, levels.totals(w[:, None])[:, 0])

    def _gram(self, w: Floats) -> Floats:
        gram, (dense, *spans) = np.empty((self.size, self.size)), self._spans
        gram[dense, dense] = linalg.gram(self.values, w)
        values = self.values * w[:, None]
        weights = (one.weighted(w) for one in self.lookups)
        parts = list(zip(self.lookups, spans, weights, strict=True))
        for one, span, weighted in parts:
            gram[span, span] = one.square(w, weighted)
            if values.size:
                gram[span, dense] = one.totals(values)
                gram[dense, span] = gram[span, dense].T
        for (one, span, _), (other, far, weighted) in combinations(parts, 2):
            gram[span, far] = one.cross(other, weighted)
            gram[far, span] = gram[span, far].T
        places = self.order.argsort()
        return gram.take(places, axis=0).take(places, axis=1)

    def variances(self, root: Any) -> Floats:
        if not isinstance(root, BorderedRoot):
            return super().variances(root)
        return super().variances(root.shared) + self @ root.own**2

    def dense(self) -> Floats:
        phi = np.empty((len(self), self.size), order="F")
        phi[:, self.order] = np.hstack([self.values, *(one.dense() for one in self.lookups)])
        return phi


@dataclass(frozen=True)
class _Entry:
    """A table for some `places` of Φ. Its case is that of each input, as the digits of a number."""

    places: Integers
    table: Table
    digits: list[tuple[int, Table]]

    def at(self, x: Floats) -> Lookup:
        (column, first), *others = self.digits
        cases, powers = first.locate(x[:, column])
        for column, table in others:
            cases = cases * table.cases + table.locate(x[:, column])[0]
        return Lookup(self.table, len(self.places), Located(cases, powers))

    def joined(self, other: "_Entry") -> "_Entry":
        """With a row for each pair of cases."""
        own, far = np.asarray(self.table.rows), np.asarray(other.table.rows)
        rows = np.hstack([own.repeat(len(far), axis=0), np.tile(far, (len(own), 1))])
        table = replace(self.table, cases=len(rows), rows=rows)
        return _Entry(np.append(self.places, other.places), table, self.digits + other.digits)

    def with_constant(self) -> "_Entry":
        """With the intercept, which is the first column of Φ."""
        ones = np.arange(self.table.slots) % self.table.width == 0
        table = replace(self.table, rows=np.column_stack([ones, np.asarray(self.table.rows)]))
        return _Entry(np.append(0, self.places), table, self.digits)


@dataclass(frozen=True)
class Structure:
    """What spares a problem its dense Gram matrix: a category that is `eliminated`, or few rows."""

    eliminated: Term | None = None
    is_wide: bool = False


class Tabulation:
    """Which terms are looked up in tables: those that make the Gram matrix cheapest."""

    def __init__(self, expansion: Expansion, extent: Extent, structure: Structure) -> None:
        eliminated, self.is_wide = structure.eliminated, structure.is_wide
        self.fill = expansion.fill if extent.missing.any() else None
        self.is_bordered, columns = eliminated is not None, np.arange(expansion.size)
        self.lines, entries = None if self.is_wide else _lines(expansion, extent), {}
        is_dense = self.is_wide or self.lines is not None
        for term, span in [] if is_dense else _worthwhile(expansion, extent, eliminated):
            if table := _table(term, extent):
                entries[span.start] = _Entry(columns[span], table, [(term.columns[0], table)])
        self.dense = [(term, span) for term, span in expansion.layout if span.start not in entries]
        listed = list(entries.values())
        self.entries = listed[: self.is_bordered] + _merged(listed[self.is_bordered :], extent)
        host = next((k for k, one in enumerate(self.entries) if one.table.rows is not None), None)
        if expansion.has_intercept and host is not None:
            self.entries[host], self.dense = self.entries[host].with_constant(), self.dense[1:]
        places = [*(columns[span] for _, span in self.dense), *(e.places for e in self.entries)]
        self.order, self.rest = np.concatenate(places), sum(t.size for t, _ in self.dense)

    @property
    def width(self) -> int:
        """How many numbers a row takes."""
        return self.rest + sum(2 * entry.table.width for entry in self.entries)

    @property
    def block_rows(self) -> int:
        """Each block pays for every pair of tables, so narrow rows come in longer blocks."""
        longest = BLOCK_ROWS * max(1, 64 // self.width) if self.entries else BLOCK_ROWS
        return max(1, min(longest, BLOCK_CELLS // self.width))

    def operator(self, x: Floats) -> Operator:
        filled = x if self.fill is None else filled_in(x, self.fill)
        if self.lines is not None:
            return Standardised(filled, self.lines)
        values, start = np.empty((len(x), self.rest), order="F"), 0
        for term, _ in self.dense:
            term.write(x if term.sees_missing else filled, values[:, start : start + term.size])
            start += term.size
        if not self.entries:
            return Wide(values) if self.is_wide else Operator(values)
        values = values if self.rest <= FEW_COLUMNS else np.ascontiguousarray(values)
        return Tabulated(values, self.order, [e.at(filled) for e in self.entries], self.is_bordered)


def _lines(expansion: Expansion, extent: Extent) -> Floats | None:
    """The table of a `Standardised` operator, where many rows make a copy costly."""
    terms, inputs = expansion.terms, len(extent.low)
    is_plain = len(terms) == 2 and expansion.has_intercept and terms[1].columns == [*range(inputs)]
    if not (is_plain and extent.count > SAMPLE_ROWS and (found := terms[1].standardisation)):
        return None
    table = np.diag(np.append(1, 1 / found[1]))
    table[0, 1:] = -found[0] / found[1]
    return table if np.abs(table[0]).max() < OFF_CENTRE else None


def _worthwhile(
    expansion: Expansion, extent: Extent, eliminated: Term | None
) -> list[tuple[Term, slice]]:
    """The eliminated term first, and then those that save the most."""
    found = [(term, span, w) for term, span in expansion.layout if (w := _width(term, extent))]
    found.sort(key=lambda one: (one[0] is not eliminated, -one[0].size / (one[2] + 1)))
    if not found:
        return []
    sizes, widths = np.cumsum([(0, 0), *((term.size, w) for term, _, w in found)], axis=0).T
    count, rest = np.arange(len(sizes)), expansion.size - sizes
    costs = (
        PRODUCT_COST * rest**2
        + COLUMN_COST * (rest + widths)
        + SCATTER_COST * (widths * rest + (widths + 1.5 * count) ** 2 / 2)
        + PAIR_COST * count * (count + 3) / 2 / min(extent.count, BLOCK_ROWS)
    )
    return [(term, span) for term, span, _ in found[: max(costs.argmin(), eliminated is not None)]]


def _width(term: Term, extent: Extent) -> int:
    """Of the table that it would have, or 0."""
    if len(term.columns) != 1 or term.sees_missing or term.is_process:
        return 0
    return 1 if _has_few_values(term, extent) else table.width if (table := term.table) else 0


def _has_few_values(term: Term, extent: Extent) -> bool:
    column = term.columns[0]
    cases = np.inf
    if extent.is_whole[column]:
        cases = extent.high[column] - extent.low[column] + 1
    elif column in extent.distinct:
        cases = len(extent.distinct[column])
    most = min(extent.count / ROWS_A_VALUE, MOST_VALUES + term.size)
    return bool(0 < cases <= most)


def _table(term: Term, extent: Extent) -> Table | None:
    if (own := term.table) and (own.width == 1 or not _has_few_values(term, extent)):
        return own
    column = term.columns[0]
    if extent.is_whole[column]:
        values = np.arange(extent.low[column], extent.high[column] + 1)
        locate = partial(_counted_from, values[0])
    else:
        locate = partial(_found_among, values := extent.distinct[column])
    x = np.zeros((len(values), len(extent.low)))
    x[:, column] = values
    with np.errstate(all="ignore"):  # a formula may be undefined at a value that no row has
        rows = np.ascontiguousarray(term.design(x))
    is_usable = np.isfinite(rows).all()
    return Table(len(rows), 1, rows, locate) if is_usable else None


def _counted_from(low: float, values: Floats) -> tuple[Integers, None]:
    return (values - low if low else values).astype(int), None


def _found_among(distinct: Floats, values: Floats) -> tuple[Integers, None]:
    return distinct.searchsorted(values), None


def _merged(entries: list[_Entry], extent: Extent) -> list[_Entry]:
    """The narrowest first, with small tables joined into one."""
    merged: list[_Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.table.width, entry.table.cases)):
        pair = [one.table for one in (*merged[-1:], entry)]
        is_plain = merged and all(table.width == 1 and table.rows is not None for table in pair)
        is_small = is_plain and (pair[0].cases * pair[1].cases) ** 2 <= min(extent.count, 100_000)
        merged.append(merged.pop().joined(entry) if is_small else entry)
    return merged
