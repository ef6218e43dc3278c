"""The design matrix Φ as an operator. Solvers use no more of it, so it may have any structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
        return blocks[0] if len(blocks) == 1 else Operator(np.vstack([b.dense() for b in blocks]))

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    def __matmul__(self, v: Floats) -> Floats:
        # Stored by columns, as Φ is.
        return (v.T @ self.values.T).T

    def __rmatmul__(self, v: Floats) -> Floats:
        return v @ self.values

    def gram(self, w: Floats) -> Floats:
        """Φᵀ diag(w) Φ."""
        return linalg.gram(self.values, w)

    def dense(self) -> Floats:
        return self.values
