"""The design matrix Φ as an operator. Solvers use no more of it, so it may have any structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from modelspec.core import linalg
from modelspec.core.arrays import Floats
from modelspec.data.rows import Parallel


@dataclass(frozen=True)
class Operator(Parallel):
    """Φ v is `phi @ v`, Φᵀv is `v @ phi`, and `phi[rows]` are chosen rows."""

    values: Floats

    __array_ufunc__ = None  # so that NumPy leaves `v @ phi` to us

    @classmethod
    def join(cls, blocks: Sequence["Operator"]) -> Any:
        return blocks[0] if len(blocks) == 1 else cls(np.vstack([b.values for b in blocks]))

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    @property
    def width(self) -> int:
        """How many numbers a row takes."""
        return self.size

    def __matmul__(self, v: Floats) -> Floats:
        # Stored by columns, as Φ is.
        return (v.T @ self.values.T).T

    def __rmatmul__(self, v: Floats) -> Floats:
        return v @ self.values

    def gram(self, w: Floats) -> Any:
        """Φᵀ diag(w) Φ."""
        return linalg.gram(self.values, w)

    def variances(self, root: Any) -> Floats:
        """Each row's |φ root|²."""
        return linalg.squared_lengths(self @ root)

    def dense(self) -> Floats:
        return self.values


@dataclass(frozen=True)
class Standardised(Operator):
    """An intercept and straight lines, whose `values` are the inputs themselves and no copy.

    Φ is [1, values] times the `table`.
    """

    table: Floats

    @classmethod
    def join(cls, blocks: Sequence[Any]) -> Any:
        values = np.vstack([block.values for block in blocks]) if blocks[1:] else blocks[0].values
        return cls(values, blocks[0].table)

    @property
    def size(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: Any) -> Self:
        return self.but(values=Operator(self.values)[chosen].values)

    def __matmul__(self, v: Floats) -> Floats:
        raw = self.table @ v
        result = super().__matmul__(raw[1:])
        result += raw[0]
        return result

    def __rmatmul__(self, v: Floats) -> Floats:
        return np.concatenate([v.sum(axis=-1, keepdims=True), v @ self.values], -1) @ self.table

    def gram(self, w: Floats) -> Floats:
        raw = np.empty((self.size, self.size))
        raw[0] = raw[:, 0] = np.append(w.sum(), w @ self.values)
        raw[1:, 1:] = super().gram(w)
        return self.table.T @ raw @ self.table

    def dense(self) -> Floats:
        return self @ np.eye(self.size)
