"""A design with far more columns than rows, whose Gram matrix is left as a product."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.limits import require_memory
from modelspec.core.linalg import root_of_inverse, squared_lengths
from modelspec.solvers.operator import Operator


@dataclass(frozen=True)
class Rooted:
    """MᵀM, where `columns` has a row for each column of M."""

    columns: Floats

    def __len__(self) -> int:
        return len(self.columns)

    def diagonal(self) -> Floats:
        return squared_lengths(self.columns)

    def __matmul__(self, v: Floats) -> Floats:
        used = np.flatnonzero(v)
        return np.asarray(self.columns @ (v[used] @ self.columns[used]))

    def __add__(self, other: "Rooted") -> "Rooted":
        return Rooted(np.hstack([self.columns, other.columns]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        what = f"A matrix of all {len(self):,} terms"
        require_memory(40.0 * len(self) ** 2, what, "Use a stronger penalty, or fewer terms.")
        return self.columns @ self.columns.T


@dataclass(frozen=True)
class Wide(Operator):
    def gram(self, w: Floats) -> Rooted:
        return Rooted(np.ascontiguousarray(self.values.T * np.sqrt(w)))


@root_of_inverse.register
def _root(gram: Rooted, shift: Floats) -> Any:
    return root_of_inverse(np.asarray(gram), shift)


def principal(gram: Any, chosen: Any) -> Floats:
    """The rows and columns of a Gram matrix at these places."""
    if isinstance(gram, Rooted):
        own = gram.columns[chosen]
        return np.asarray(own @ own.T)
    return np.asarray(gram.take(chosen, axis=0).take(chosen, axis=1))
