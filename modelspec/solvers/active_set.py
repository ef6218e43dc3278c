"""L2 with the lasso, on the few coefficients that are not zero.

Given those and their signs, the optimum solves a small linear system. A coefficient whose
gradient outweighs its penalty joins them, and one that reaches zero on the way leaves.
"""

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.core.linalg import cholesky, cholesky_solve
from modelspec.solvers.design import Moments
from modelspec.solvers.wide import principal

FEWEST_JOINING = 10  # in one round, where so many are due
STEPS_A_COEFFICIENT = 10  # each joins and leaves far less often
SLACK = 1e-10  # of a penalty, by which rounding may lift a gradient above it


def lasso(moments: Moments, diagonal: Floats, start: Floats) -> Floats:
    """The optimum, unless the columns are too nearly alike. `lower_bound` tells."""
    gram, limits, alpha = moments.gram, diagonal / 2, start.copy()
    is_free, signs = limits == 0, np.sign(start)
    joining, stalled = np.arange(0), 0
    for _ in range(STEPS_A_COEFFICIENT * (len(alpha) + FEWEST_JOINING)):
        active = np.flatnonzero(is_free | (signs != 0))
        own, right = principal(gram, active), (moments.cross - limits * signs)[active]
        goal = cholesky_solve(cholesky(own), right) if len(active) else right
        if (crosses := ~is_free[active] & (goal * signs[active] <= 0)).any():
            alpha[active], leaves = _toward(alpha[active], goal, crosses, own, right)
            signs[active[leaves]] = 0
            continue
        alpha[active] = goal
        pulls = moments.cross - gram @ alpha
        excess = np.where(is_free | (signs != 0), 0, np.abs(pulls) / (limits + is_free) - 1)
        # One that joins alone is sure to stay, but for rounding.
        stalled = stalled + 1 if len(joining) and not signs[joining].any() else 0
        if excess.max() <= SLACK or stalled > 1:
            break
        count = 1 if stalled else max(FEWEST_JOINING, len(active) // 4)
        joining = np.argsort(-excess)[: min(count, int(np.sum(excess > SLACK)))]
        signs[joining] = np.sign(pulls[joining])
    return alpha


def _toward(
    here: Floats, goal: Floats, crosses: Mask, gram: Floats, right: Floats
) -> tuple[Floats, Mask]:
    """The best of a few points on the way, with those that have crossed zero held at it."""
    lengths = np.where(crosses, here / (here - goal + ~crosses + 1e-300), np.inf)
    tried = np.array([lengths.min(), np.median(lengths[crosses]), 1.0])[:, None]
    points = np.where(lengths <= tried, 0, here + tried * (goal - here))
    best = np.sum(points * (points @ gram - 2 * right), axis=1).argmin()
    return points[best], lengths <= tried[best]


def lower_bound(moments: Moments, diagonal: Floats, alpha: Floats) -> float:
    """The dual objective at the residuals, shrunk until no gradient is above its limit."""
    pulls, limits, is_free = moments.cross - moments.gram @ alpha, diagonal / 2, diagonal == 0
    share = 1 / np.max(np.abs(pulls[~is_free]) / limits[~is_free], initial=1.0)
    along = moments.square - moments.cross @ alpha - np.abs(pulls * alpha) @ is_free
    return float(2 * share * along - share**2 * moments.squared_error(alpha))
