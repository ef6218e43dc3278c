"""The design matrix and the encoded target, in blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Any, TypeVar

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.limits import require_memory
from modelspec.core.threads import blas_for
from modelspec.data.rows import BLOCK_ROWS, SAMPLE_ROWS, Examples, Parallel, Rows, spans
from modelspec.data.shards import in_memory
from modelspec.objective.losses import Loss, Subproblem
from modelspec.solvers.operator import Operator
from modelspec.solvers.tabulated import operator_of
from modelspec.terms.expansion import Expansion

S = TypeVar("S")

MOST_BYTES_KEPT = 1.7e9  # with the solver's copies, a fit stays under 4 GB
MOST_BYTES_KEPT_FOR_L2 = 2e8  # it reads Φ once or twice


@dataclass(frozen=True)
class Block(Parallel):
    phi: Operator
    y: Floats
    w: Floats
    index: Integers
    group: Floats | None = None
    counts: Floats | None = None
    exposure: Floats | None = None
    offset: Floats | None = None
    """What laws add to the scores. Under a loss of the residual it is taken off `y` instead."""

    def scores(self, alpha: Floats) -> Floats:
        return self.phi @ alpha if self.offset is None else self.phi @ alpha + self.offset

    def residuals(self, alpha: Floats) -> Floats:
        return self.y - self.phi @ alpha

    def pulled_back(self, slope: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian in the flattened α, from each row's in its scores."""
        gradient = ((slope.T * self.w) @ self.phi).T.ravel()
        if slope.ndim == 1:
            return gradient, self.phi.gram(self.w * curvature)
        hessian = np.empty((self.phi.size, slope.shape[1]) * 2)
        for j, k in combinations_with_replacement(range(slope.shape[1]), 2):
            hessian[:, j, :, k] = hessian[:, k, :, j] = self.phi.gram(self.w * curvature[:, j, k])
        return gradient, hessian.reshape(len(gradient), -1)


@dataclass
class Moments:
    """ΦᵀWΦ, ΦᵀWy and yᵀWy: all that least squares needs."""

    gram: Floats
    cross: Floats
    square: float

    @classmethod
    def of(cls, phi: Operator, y: Floats, w: Floats) -> "Moments":
        return cls(phi.gram(w), (w * y) @ phi, float(w @ y**2))

    def absorb(self, other: "Moments") -> "Moments":
        """Add in place, since a Gram matrix can be large."""
        self.gram += other.gram
        self.cross += other.cross
        self.square += other.square
        return self

    def squared_error(self, alpha: Floats) -> float:
        return float(self.square - alpha @ (2 * self.cross - self.gram @ alpha))


class Design:
    """Rows of Φ that are all in memory."""

    def __init__(self, block: Block, loss: Loss, unit_weight: float = 1.0) -> None:
        self.blocks = in_memory(*(block[span] for span in spans(len(block), BLOCK_ROWS)))
        self.count, self.size = len(block), block.phi.size
        self.observations = float(self.count if block.counts is None else block.counts.sum())
        self.loss, self.unit_weight = loss, unit_weight

    @cached_property
    def moments(self) -> Moments:
        return self.reduce(partial(_moments, self.loss), Moments.absorb)

    @property
    def sample(self) -> "Design":
        """A bounded sample of the rows: the design itself when it is small."""
        return self

    @cached_property
    def whole(self) -> Block:
        """All the rows in one block."""
        require_memory(
            24.0 * self.count * self.size,
            f"Gathering {self.count:,} rows of {self.size:,} terms",
            "Use solver=auto with a built-in loss, or fewer terms.",
        )
        return Block.join(self.blocks.collect(_itself))

    def reduce(
        self, summarise: Callable[[Block], S], merge: Callable[[S, S], S] | None = None
    ) -> S:
        with blas_for(self.size):
            return self.blocks.reduce(summarise, merge)

    def release(self) -> None:
        """Let go of Φ if it can be made again, as while a model waits to be asked for errors."""

    def totals(self, loss: Loss, *alphas: Floats) -> Floats:
        """The loss of each set of coefficients, in one pass."""
        return self.reduce(partial(_block_totals, loss, alphas), loss.combine)


class ExpandedDesign(Design):
    """Examples seen through a basis. Φ is kept if it fits, and else made anew each pass."""

    def __init__(
        self, examples: Examples, expansion: Expansion, posed: Subproblem, may_keep: bool = True
    ) -> None:
        self.examples, self.expansion, self.posed = examples, expansion, posed
        self.count, self.size = len(examples), expansion.size
        self.observations, self.unit_weight = (
            examples.extent.observations,
            examples.extent.unit_weight,
        )
        self.loss = posed.loss
        self.blocks = self._lazy = examples.blocks.flat_map(partial(_expanded, expansion, posed))
        is_read_once = self.loss.is_squared and self.count > SAMPLE_ROWS
        most = MOST_BYTES_KEPT_FOR_L2 if is_read_once else MOST_BYTES_KEPT
        if (nbytes := 8.0 * self.count * self.size) <= most and may_keep:
            with blas_for(self.size):
                self.blocks = self.blocks.kept(nbytes)

    @property
    def sample(self) -> Design:
        return self if len(self.examples.sample) == self.count else self._sampled

    def release(self) -> None:
        self.blocks = self._lazy
        for name in ("whole", "_sampled"):
            vars(self).pop(name, None)

    @cached_property
    def _sampled(self) -> Design:
        rows = self.examples.sample
        block = Block.join(list(_expanded(self.expansion, self.posed, rows)))
        return Design(block, self.loss, self.unit_weight)

    def totals(self, loss: Loss, *alphas: Floats) -> Floats:
        if self.blocks.is_kept:
            return super().totals(loss, *alphas)
        summarise = partial(_row_totals, loss, self.expansion, self.posed, alphas)
        with blas_for(self.size):
            return self.examples.blocks.reduce(summarise, loss.combine)


def _itself(block: Block) -> Block:
    return block


def _moments(loss: Loss, block: Block) -> Moments:
    return Moments.of(block.phi, block.y, loss.squared_weights(block.w))


def _encoded(expansion: Expansion, posed: Subproblem, rows: Rows) -> tuple[Floats, Floats | None]:
    """A block's `y` and `offset`."""
    y, offset = posed.encode(rows.y), expansion.offset(rows.x)
    if offset is None or not posed.loss.is_residual:
        return y, offset
    return y - offset / posed.scale, None


def _expanded(expansion: Expansion, posed: Subproblem, rows: Rows) -> Iterator[Block]:
    for span in spans(len(rows), expansion.block_rows):
        part = rows[span]
        y, offset = _encoded(expansion, posed, part)
        yield Block(
            operator_of(expansion, part.x),
            y,
            part.w,
            part.index,
            part.group,
            part.counts,
            part.exposure,
            offset,
        )


def _totals(
    loss: Loss, score: Any, alphas: Sequence[Floats], y: Floats, offset: Floats | None, w: Floats
) -> Floats:
    scores = (score(a) if a.any() else np.zeros((len(y), *a.shape[1:])) for a in alphas)
    return np.array([loss.total(z if offset is None else z + offset, y, w) for z in scores])


def _block_totals(loss: Loss, alphas: Sequence[Floats], block: Block) -> Floats:
    return _totals(loss, block.phi.__matmul__, alphas, block.y, block.offset, block.w)


def _row_totals(
    loss: Loss, expansion: Expansion, posed: Subproblem, alphas: Sequence[Floats], rows: Rows
) -> Floats:
    score = partial(expansion.values, rows.x)
    return _totals(loss, score, alphas, *_encoded(expansion, posed, rows), rows.w)
