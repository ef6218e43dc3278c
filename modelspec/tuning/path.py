"""The lasso's strength under L2: each fold follows the path down from where all terms are zero."""

from collections.abc import Callable

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.solvers.active_set import lasso
from modelspec.solvers.design import Block, Design, Moments

RATIO, MAX_STEPS = 0.7, 70  # between two strengths; the last is within rounding of none
PATIENCE, HOPELESS = 4, 1.03  # steps past the best, of which two are enough at such a loss


def best_on_path(
    design: Design, folds: list[tuple[Mask, Mask]], top: float, diagonal: Callable[[float], Floats]
) -> tuple[float, Floats]:
    """The strength below `top` that has the least held-out error, and one fold's fit near it."""
    rows = design.whole
    tested = [rows[tests] for _, tests in folds]
    moments = [_moments(design, fold[0], own) for fold, own in zip(folds, tested, strict=True)]
    # A strength must outweigh the noise in a gradient, which grows as √n.
    shares = [np.sqrt(rows.w @ trains / rows.w.sum()) for trains, _ in folds]
    fits: list[Floats] = [np.zeros(design.size)] * len(folds)
    errors, first = list[float](), []
    for step in range(MAX_STEPS):
        own = diagonal(top * RATIO**step)
        fits = [lasso(m, share * own, a) for m, share, a in zip(moments, shares, fits, strict=True)]
        misses = (t.w @ t.residuals(a) ** 2 for t, a in zip(tested, fits, strict=True))
        errors.append(float(sum(misses)))
        first.append(fits[0])
        best = int(np.argmin(errors))
        if step - best >= (2 if errors[-1] > HOPELESS * errors[best] else PATIENCE):
            break
    return top * RATIO ** (best + _vertex(errors, best)), first[best]


def _moments(design: Design, trains: Mask, tested: Block) -> Moments:
    """Of a fold's training rows: from those of the few others, where that is all of them."""
    if trains.sum() + len(tested) == design.count >= design.size:
        return design.moments - Moments.of(tested.phi, tested.y, tested.w)
    rows = design.whole[trains]
    return Moments.of(rows.phi, rows.y, rows.w)


def _vertex(errors: list[float], best: int) -> float:
    """Of the parabola through the best error and its neighbours, in steps from the best."""
    if not 0 < best < len(errors) - 1:
        return 0.0
    before, at, after = errors[best - 1 : best + 2]
    return (before - after) / (2 * (before - 2 * at + after) or 1)
