"""The design matrix and the encoded target, in blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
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
from modelspec.solvers.tabulated import Structure, Tabulation
from modelspec.terms.expansion import Expansion

S = TypeVar("S")

RECENT = 8  # totals that are remembered: about those of one solve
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

    def pulled_back(self, slope: Floats, curvature: Any) -> tuple[Floats, Any]:
        """The gradient and the Hessian in the flattened α, from each row's in its scores."""
        gradient = ((slope.T * self.w) @ self.phi).T.ravel()
        if slope.ndim == 1:
            return gradient, self.phi.gram(self.w * curvature)
        hessian = np.empty((self.phi.size, slope.shape[1]) * 2)
        for j, k in combinations_with_replacement(range(slope.shape[1]), 2):
            block = self.phi.gram(self.w * curvature.entry(j, k))
            hessian[:, j, :, k] = hessian[:, k, :, j] = block
        return gradient, hessian.reshape(len(gradient), -1)


@dataclass
class Moments:
    """ΦᵀWΦ, ΦᵀWy and yᵀWy: all that least squares needs."""

    gram: Any
    cross: Floats
    square: float

    @classmethod
    def of(cls, phi: Operator, y: Floats, w: Floats) -> "Moments":
        return cls(phi.gram(w), (w * y) @ phi, float(w @ y**2))

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.gram - other.gram, self.cross - other.cross, self.square - other.square)

    def absorb(self, other: "Moments") -> "Moments":
        """Add in place, since a Gram matrix can be large."""
        self.gram += other.gram
        self.cross += other.cross
        self.square += other.square
        return self

    def squared_error(self, alpha: Floats) -> float:
        return float(self.square - np.vdot(alpha, 2 * self.cross - self.gram @ alpha))


class Design:
    """Rows of Φ that are all in memory."""

    _recent_loss: Loss | None = None
    _recent: dict[bytes, float]

    def __init__(self, block: Block, loss: Loss, unit_weight: float = 1.0) -> None:
        self.blocks = in_memory(*(block[span] for span in spans(len(block), BLOCK_ROWS)))
        self.count, self.size, self.width = len(block), block.phi.size, block.phi.width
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
            24.0 * self.count * self.width,
            f"Gathering {self.count:,} rows of {self.size:,} terms",
            "Use solver=auto with a built-in loss, or fewer terms.",
        )
        return Block.join(self.blocks.collect(_itself))

    def reduce(
        self, summarise: Callable[[Block], S], merge: Callable[[S, S], S] | None = None
    ) -> S:
        with blas_for(min(self.width, self.count)):
            return self.blocks.reduce(summarise, merge)

    def release(self) -> None:
        """Let go of Φ if it can be made again, as while a model waits to be asked for errors."""

    def totals(self, loss: Loss, *alphas: Floats) -> Floats:
        """The loss of each set of coefficients, in one pass unless it was found a moment ago."""
        known = self._recent if loss is self._recent_loss else {}
        keys = [alpha.tobytes() for alpha in alphas]
        if new := {key: alpha for key, alpha in zip(keys, alphas, strict=True) if key not in known}:
            known = known | dict(zip(new, self._totals(loss, [*new.values()]), strict=True))
        self._recent_loss, self._recent = loss, dict([*known.items()][-RECENT:])
        return np.array([known[key] for key in keys])

    def _totals(self, loss: Loss, alphas: Sequence[Floats]) -> Floats:
        return self.reduce(partial(_block_totals, loss, alphas), loss.combine)


class ExpandedDesign(Design):
    """Examples seen through a basis. Φ is kept if it fits, and else made anew each pass."""

    def __init__(
        self,
        examples: Examples,
        expansion: Expansion,
        posed: Subproblem,
        may_keep: bool = True,
        structure: Structure | None = None,
    ) -> None:
        self.examples, self.expansion, self.posed = examples, expansion, posed
        self.count, self.size = len(examples), expansion.size
        self.observations, self.unit_weight = (
            examples.extent.observations,
            examples.extent.unit_weight,
        )
        tabulation = self._tabulation = Tabulation(
            expansion, examples.extent, structure or Structure()
        )
        self.loss, self.width = posed.loss, tabulation.width
        self._expanded = partial(_expanded, expansion, tabulation, posed)
        self.blocks = self._lazy = examples.blocks.flat_map(self._expanded)
        is_read_once = self.loss.is_squared and self.count > SAMPLE_ROWS
        most = MOST_BYTES_KEPT_FOR_L2 if is_read_once else MOST_BYTES_KEPT
        is_shared = tabulation.lines is not None and examples.blocks.is_kept
        nbytes = 8.0 * self.count * (1 if is_shared else self.width)
        if nbytes <= most and may_keep:
            with blas_for(min(self.width, self.count)):
                self.blocks = self.blocks.kept(nbytes)

    @property
    def sample(self) -> Design:
        return self if len(self.examples.sample) == self.count else self._sampled

    def reposed(self, posed: Subproblem) -> "ExpandedDesign":
        """The same Φ, for a residual loss that centres and scales the target in its own way."""
        other, own = copy(self), self.posed
        other.release()
        other.posed, other.loss = posed, posed.loss
        other._expanded = partial(_expanded, self.expansion, self._tabulation, posed)
        other.blocks = other._lazy = self.examples.blocks.flat_map(other._expanded)
        shift, factor = (own.centre - posed.centre) / posed.scale, own.scale / posed.scale
        if self.blocks.is_kept:
            other.blocks = self.blocks.map(partial(_moved, shift, factor)).kept(8.0 * self.count)
        other.moments = Moments(self.moments.gram, *other.reduce(_of_targets))
        return other

    def release(self) -> None:
        self.blocks = self._lazy
        for name in ("whole", "_sampled"):
            vars(self).pop(name, None)

    @cached_property
    def _sampled(self) -> Design:
        block = Block.join(list(self._expanded(self.examples.sample)))
        return Design(block, self.loss, self.unit_weight)

    def _totals(self, loss: Loss, alphas: Sequence[Floats]) -> Floats:
        if self.blocks.is_kept:
            return super()._totals(loss, alphas)
        summarise = partial(_row_totals, loss, self.expansion, self.posed, alphas)
        with blas_for(self.width):
            return self.examples.blocks.reduce(summarise, loss.combine)


def _itself(block: Block) -> Block:
    return block


def _moved(shift: float, factor: float, block: Block) -> Block:
    return block.but(y=block.y * factor + shift)


def _of_targets(block: Block) -> tuple[Floats, float]:
    weighted = block.w * block.y
    return weighted @ block.phi, float(weighted @ block.y)


def _moments(loss: Loss, block: Block) -> Moments:
    return Moments.of(block.phi, block.y, loss.squared_weights(block.w))


def _encoded(expansion: Expansion, posed: Subproblem, rows: Rows) -> tuple[Floats, Floats | None]:
    """A block's `y` and `offset`."""
    y, offset = posed.encode(rows.y), expansion.offset(rows.x)
    if offset is None or not posed.loss.is_residual:
        return y, offset
    return y - offset / posed.scale, None


def _expanded(
    expansion: Expansion, tabulation: Tabulation, posed: Subproblem, rows: Rows
) -> Iterator[Block]:
    for span in spans(len(rows), tabulation.block_rows):
        part = rows[span]
        y, offset = _encoded(expansion, posed, part)
        yield Block(
            tabulation.operator(part.x),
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
