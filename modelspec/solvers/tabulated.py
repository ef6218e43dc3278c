"""A design in which a term of one input with few distinct values is one integer a row.

Such a term's columns are the rows of a small table. So a block of the Gram matrix follows from the
total weight at each pair of values, and costs the same however many functions the terms have.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from modelspec.core import linalg
from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.solvers.operator import Operator
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.term import Term

FEWEST_ROWS = 2_000  # on fewer, the bookkeeping costs more than it saves
ROWS_A_VALUE = 8  # at least, or the table is nearly as large as the columns
PROBE, DISTINCT = 512, 0.8  # rows, and the share of them that differ where values are too many
FEW_COLUMNS = 4  # are added up faster one by one than by a sparse matrix
# What one row costs, in products of two dense columns: to count a pair of values, and to add up a
# dense column by value.
PAIR_COST, SCATTER_COST = 150, 25


@dataclass(frozen=True)
class Lookup:
    """The columns at `places` are the rows of `table` at `codes`."""

    places: Integers
    codes: Integers
    table: Floats

    def totals(self, columns: Floats) -> Floats:
        """Its columns, transposed, times these n × k."""
        from scipy.sparse import csc_array

        values, rows = len(self.table), len(columns)
        if columns.shape[1] <= FEW_COLUMNS:
            sums = np.transpose([np.bincount(self.codes, own, values) for own in columns.T])
        else:
            sums = (
                csc_array((np.ones(rows), self.codes, np.arange(rows + 1)), (values, rows))
                @ columns
            )
        return np.asarray(self.table.T @ sums)

    def cross(self, other: "Lookup", w: Floats) -> Floats:
        rows, columns = len(self.table), len(other.table)
        if rows * columns <= len(w):
            counts = np.bincount(self.codes * columns + other.codes, w, rows * columns)
            return np.asarray(self.table.T @ counts.reshape(rows, columns) @ other.table)
        if len(self.places) < len(other.places):
            return other.cross(self, w).T
        return self.totals(other.table.take(other.codes, axis=0) * w[:, None])

    def joined(self, other: "Lookup") -> "Lookup":
        """With a row for each pair of values."""
        rows, columns = len(self.table), len(other.table)
        table = np.hstack([self.table.repeat(columns, axis=0), np.tile(other.table, (rows, 1))])
        return Lookup(
            np.append(self.places, other.places), self.codes * columns + other.codes, table
        )


@dataclass(frozen=True)
class Tabulated(Operator):
    """`values` has the dense columns, which are those at `places`."""

    places: Integers
    lookups: list[Lookup]

    @property
    def size(self) -> int:
        return len(self.places) + sum(len(lookup.places) for lookup in self.lookups)

    def __getitem__(self, chosen: Mask | Integers | slice) -> Self:
        lookups = [replace(lookup, codes=lookup.codes[chosen]) for lookup in self.lookups]
        return replace(self, values=self.values[chosen], lookups=lookups)

    def __matmul__(self, v: Floats) -> Floats:
        result = self.values @ v[self.places]
        for lookup in self.lookups:
            result += (lookup.table @ v[lookup.places]).take(lookup.codes, axis=0)
        return result

    def __rmatmul__(self, v: Floats) -> Floats:
        columns = np.ascontiguousarray(np.atleast_2d(v).T)
        result = np.empty((columns.shape[1], self.size))
        result[:, self.places] = columns.T @ self.values
        for lookup in self.lookups:
            result[:, lookup.places] = lookup.totals(columns).T
        return result.reshape(*v.shape[:-1], self.size)

    def gram(self, w: Floats) -> Floats:
        gram, weighted = np.empty((self.size, self.size)), self.values * w[:, None]

        def put(rows: Integers, columns: Integers, block: Floats) -> None:
            gram[rows[:, None], columns], gram[columns[:, None], rows] = block, block.T

        put(self.places, self.places, linalg.gram(self.values, w))
        for one in self.lookups:
            totals = np.bincount(one.codes, w, len(one.table)).astype(float)
            put(one.places, one.places, linalg.gram(one.table, totals))
            put(one.places, self.places, one.totals(weighted))
        for one, other in combinations(self.lookups, 2):
            put(one.places, other.places, one.cross(other, w))
        return gram

    def dense(self) -> Floats:
        phi = np.empty((len(self), self.size), order="F")
        phi[:, self.places] = self.values
        for lookup in self.lookups:
            phi[:, lookup.places] = lookup.table[lookup.codes]
        return phi


def operator_of(expansion: Expansion, x: Floats) -> Operator:
    """Φ at these rows, in the form whose Gram matrix costs less."""
    if len(x) < FEWEST_ROWS:
        return Operator(expansion.design(x))
    filled, columns = filled_in(x, expansion.fill), np.arange(expansion.size)
    found = [_lookup(term, columns[span], filled) for term, span in expansion.layout]
    dense = [placed for placed, own in zip(expansion.layout, found, strict=True) if not own]
    lookups: list[Lookup] = []
    for lookup in sorted(filter(None, found), key=lambda lookup: len(lookup.table)):
        is_small = lookups and (len(lookups[-1].table) * len(lookup.table)) ** 2 <= len(x)
        lookups.append(lookups.pop().joined(lookup) if is_small else lookup)
    count, rest = len(lookups), sum(term.size for term, _ in dense)
    cost = rest**2 + SCATTER_COST * count * rest + PAIR_COST * count * (count + 1) / 2
    if not (lookups and dense) or cost > expansion.size * (expansion.size + SCATTER_COST):
        return Operator(expansion.design(x))
    values = Expansion(terms=[term for term, _ in dense], fill=expansion.fill).design(x)
    places = np.concatenate([columns[span] for _, span in dense])
    return Tabulated(
        values if rest <= FEW_COLUMNS else np.ascontiguousarray(values), places, lookups
    )


def _lookup(term: Term, places: Integers, x: Floats) -> Lookup | None:
    if len(term.columns) != 1 or term.sees_missing or term.is_process:
        return None
    values = x[:, term.columns[0]]
    low, width = values.min(), np.ptp(values)
    if width <= 2 * term.size and ((codes := (values - low).astype(int)) + low == values).all():
        distinct = low + np.arange(width + 1)  # as for a category, with no sorting
    else:
        probe = values[:: len(values) // PROBE]
        if term.size <= FEW_COLUMNS or len(np.unique(probe)) > DISTINCT * len(probe):
            return None
        distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) > len(x) // ROWS_A_VALUE:
        return None
    rows = np.zeros((len(distinct), x.shape[1]))
    rows[:, term.columns[0]] = distinct
    with np.errstate(all="ignore"):  # a formula may be undefined at a value that no row has
        table = np.ascontiguousarray(term.design(rows))
    return Lookup(places, codes, table) if np.isfinite(table).all() else None
