"""The core's whitening, for design matrices that are in memory."""

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.limits import require_memory
from modelspec.objective.losses import L2
from modelspec.solvers.design import Block, Design
from modelspec.solvers.operator import Operator
from modelspec.solvers.whitening import Whitening, whiten
from modelspec.terms.expansion import Expansion


def design_at(expansion: Expansion, x: Floats) -> Floats:
    require_memory(
        32.0 * len(x) * expansion.size,
        f"A basis of {expansion.size:,} terms at {len(x):,} points",
        "Use fewer terms or fewer points.",
    )
    return expansion.design(x)


def whitening_of(
    phi: Floats, y: Floats | None = None, w: Floats | None = None, ridge: Floats | None = None
) -> Whitening:
    """W with W Wᵀ = (Φᵀ diag(w) Φ + diag(ridge))⁻¹, and the least squares fit of y."""
    count, size = phi.shape
    y = np.zeros(count) if y is None else y
    w = np.ones(count) if w is None else w
    design = Design(Block(Operator(phi), y, w, np.arange(count)), L2())
    return whiten(design, np.zeros(size) if ridge is None else ridge, np.zeros((0, size)))


def determines(phi: Floats, whitening: Whitening, elsewhere: Floats) -> bool:
    """Whether the rows behind a whitening of Φ fix the model at the rows of `elsewhere` too."""
    if whitening.rank == phi.shape[1]:
        return True
    return whitening_of(np.vstack([phi, elsewhere])).rank <= whitening.rank


def second_moment(rows: Floats) -> Floats:
    """The mean of φφᵀ, which over test inputs is U."""
    return rows.T @ rows / len(rows)
