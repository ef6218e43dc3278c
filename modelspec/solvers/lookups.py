"""A term's columns as B T, where each row of B has one or a few entries, and T is a small table.

A block of the Gram matrix then follows from sums at each pair of cases, and costs the same however
many functions the terms have.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.data.rows import Parallel
from modelspec.terms.term import Table

FEW_COLUMNS = 3  # are added up faster one by one than by a sparse matrix
FEW_PAIRS, PAIRS_A_ROW = 200_000, 8  # of slots: the sums at more of them are mostly zero


@dataclass(frozen=True)
class Located(Parallel):
    """Each row's case in a table, and the `powers` that its rows there are weighed by."""

    cases: Integers
    powers: Floats | None


@dataclass(frozen=True)
class Lookup:
    table: Table
    size: int
    rows: Located

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, rows=self.rows[chosen])

    def times(self, v: Floats) -> Floats:
        """Its columns times v."""
        table = self.table
        if table.rows is None:
            by_case = np.concatenate([v, np.zeros((table.cases - self.size, *v.shape[1:]))])
        else:
            by_case = table.rows @ v
        if self.rows.powers is None:
            return by_case.take(self.rows.cases, axis=0)
        return np.asarray(self._by_rows @ by_case)

    def totals(self, columns: Floats) -> Floats:
        """Its columns, transposed, times these n × k."""
        if self.rows.powers is None and columns.shape[1] <= FEW_COLUMNS:
            sums = [np.bincount(self.rows.cases, own, self.table.cases) for own in columns.T]
            return self._reduced(np.reshape(sums, (-1, self.table.cases)).T)
        return self._reduced(self._by_columns @ columns)

    def dense(self) -> Floats:
        return self.times(np.eye(self.size))

    def weighted(self, w: Floats) -> Floats:
        """B's entries times the weights, as `cross` takes them."""
        if (powers := self.rows.powers) is None:
            return w
        return powers if (w == 1).all() else np.einsum("ij,i->ij", powers, w)

    def square(self, w: Floats, weighted: Floats) -> Floats:
        """Its own block of the Gram matrix."""
        if self.rows.powers is not None:
            return self.cross(self, weighted)
        sums, rows = np.bincount(self.rows.cases, w, self.table.cases), self.table.rows
        return np.diag(sums[: self.size]) if rows is None else (rows.T * sums) @ rows

    def cross(self, other: "Lookup", weighted: Floats) -> Floats:
        """Its block with another, which is no narrower, and whose entries are `weighted`."""
        own, cases, width = self.table.slots, other.table.cases, other.table.width
        if own * cases * width > max(FEW_PAIRS, PAIRS_A_ROW * len(weighted)):
            return self._reduced(other._reduced(self._pairs(other, weighted).T).T)
        if width == 1:
            sums = np.bincount(self.rows.cases + other.rows.cases * own, weighted, own * cases)
        else:
            shifts = other._repeated if self.table.width == width else other._cases_times(self)
            sums = self._sparse(self._slots + shifts * np.int32(own), own * cases) @ weighted
        sums = sums.reshape(cases, own, width).swapaxes(1, 2).reshape(-1, own)
        return self._reduced(other._reduced(sums).T)

    def _pairs(self, other: "Lookup", weighted: Floats) -> Any:
        """The sums at the pairs of slots that occur, as a sparse matrix."""
        from scipy.sparse import csr_array

        entries = weighted.ravel(), other._slots, other._entries[1]
        return self._by_columns.tocsr() @ csr_array(entries, other._by_rows.shape)

    def _reduced(self, sums: Any) -> Floats:
        """Tᵀ times a row for each slot."""
        if (rows := self.table.rows) is not None:
            return np.asarray((sums.T @ rows).T)
        return np.asarray((sums if isinstance(sums, np.ndarray) else sums.toarray())[: self.size])

    def _cases_times(self, other: "Lookup") -> Integers:
        """Its cases, once for each entry of the other's B."""
        return self._spread(np.arange(self.table.cases).repeat(other.table.width))

    def _spread(self, by_case: Integers) -> Integers:
        """Each row's part of these, which have equally many for each case."""
        parts = by_case.astype(np.int32).reshape(self.table.cases, -1)
        return parts.take(self.rows.cases, axis=0).ravel()

    @cached_property
    def _repeated(self) -> Integers:
        return self._cases_times(self)

    @cached_property
    def _slots(self) -> Integers:
        """Of B's entries."""
        return self._spread(np.arange(self.table.slots))

    @cached_property
    def _entries(self) -> tuple[Floats, Integers]:
        """B's, and where each row's start."""
        count, powers = len(self.rows), self.rows.powers
        starts = np.arange(0, count * self.table.width + 1, self.table.width, dtype=np.int32)
        return np.ones(count) if powers is None else powers.ravel(), starts

    def _sparse(self, slots: Integers, count: int) -> Any:
        from scipy.sparse import csc_array

        return csc_array((self._entries[0], slots, self._entries[1]), (count, len(self.rows)))

    @cached_property
    def _by_columns(self) -> Any:
        return self._sparse(self._slots, self.table.slots)

    @cached_property
    def _by_rows(self) -> Any:
        return self._by_columns.T
