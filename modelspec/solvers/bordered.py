"""The Gram matrix beside a large category, whose own block is diagonal.

With that block D, the border C and the corner A, all that is dense is A − CᵀD⁻¹C. So the work
grows in proportion to the levels, and not as their cube.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.limits import require_memory
from modelspec.core.linalg import root_of_inverse, squared_lengths


@dataclass(frozen=True)
class _Parted:
    """A square matrix that treats the coefficients in `span` apart from the others."""

    span: slice

    __array_ufunc__ = None  # so that NumPy leaves `v @ matrix` to us

    def _parts(self, v: Floats) -> tuple[Floats, Floats]:
        return np.delete(v, self.span, axis=0), v[self.span]

    def _merged(self, others: Floats, levels: Floats) -> Floats:
        return np.concatenate([others[: self.span.start], levels, others[self.span.start :]])

    def __len__(self) -> int:
        raise NotImplementedError

    def __matmul__(self, v: Floats) -> Floats:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        require_memory(40.0 * len(self) ** 2, "A matrix of all the levels", "Use solver=auto.")
        return self @ np.eye(len(self))


@dataclass(frozen=True)
class Bordered(_Parted):
    corner: Floats
    border: Floats
    inner: Floats

    def __len__(self) -> int:
        return len(self.corner) + len(self.inner)

    def diagonal(self) -> Floats:
        return self._merged(self.corner.diagonal(), self.inner)

    def __matmul__(self, v: Floats) -> Floats:
        others, levels = self._parts(v)
        return self._merged(
            self.corner @ others + self.border.T @ levels,
            self.border @ others + (levels.T * self.inner).T,
        )

    def __iadd__(self, other: Self) -> Self:
        for part in ("corner", "border", "inner"):
            np.add(getattr(self, part), getattr(other, part), out=getattr(self, part))
        return self

    def __add__(self, other: Self) -> Self:
        return (self * 1.0).__iadd__(other)

    def __mul__(self, factor: float) -> Self:
        corner, border, inner = (part * factor for part in (self.corner, self.border, self.inner))
        return replace(self, corner=corner, border=border, inner=inner)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Self:
        return self * (1 / divisor)


@dataclass(frozen=True)
class BorderedRoot(_Parted):
    """W with W Wᵀ the inverse. A level's column has only its `own` entry, and the other
    coefficients' columns are `shared`."""

    shared: Floats
    own: Floats

    def __len__(self) -> int:
        return len(self.own)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    def diagonal(self) -> Floats:
        return self._merged(self._parts(self.shared)[0].diagonal(), self.own[self.span])

    def __getitem__(self, others: slice) -> Floats:
        return self.shared[others]

    def __matmul__(self, v: Floats) -> Floats:
        return self.shared @ self._parts(v)[0] + (v.T * self.own).T

    def __rmatmul__(self, v: Floats) -> Floats:
        return self._merged(v @ self.shared, (v * self.own)[self.span])

    def __mul__(self, factor: float) -> Self:
        return replace(self, shared=self.shared * factor, own=self.own * factor)


@root_of_inverse.register
def _root(matrix: Bordered, shift: Floats) -> BorderedRoot:
    outer, own = matrix._parts(shift)
    own = (matrix.inner + own) ** -0.5
    rooted = matrix.border * own[:, None]
    root = root_of_inverse(matrix.corner - rooted.T @ rooted, outer)
    leaning = rooted @ -root
    leaning *= own[:, None]
    return BorderedRoot(matrix.span, matrix._merged(root, leaning), matrix._merged(0 * outer, own))


@squared_lengths.register
def _squared_lengths(root: BorderedRoot) -> Floats:
    return squared_lengths(root.shared) + root.own**2
