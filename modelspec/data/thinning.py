"""Fewer rows that tell as much, for tuning."""

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.data.rows import Examples, Rows, lottery

PATCH_ROWS = 8  # enough neighbours to show how close rows differ, in many separate places


def in_patches(rows: Rows, count: int, resolvable: float, seed: int) -> Rows:
    """At most `count` rows, as random ones with their nearest neighbours among `resolvable` rows.

    A plain sample is sparser than the data, and so hides what happens between close rows. But a
    sample that is denser than the model can resolve would tune it too finely.
    """
    rows = rows.some(max(count, int(resolvable)), seed)
    if len(rows) <= count:
        return rows
    from scipy.spatial.distance import cdist

    x, is_taken = _standardised(rows.x), np.zeros(len(rows), dtype=bool)
    for anchor in lottery(rows.index, seed).argsort()[: count // PATCH_ROWS]:
        distances = np.where(is_taken, np.inf, cdist(x[[anchor]], x, "sqeuclidean")[0])
        is_taken[distances.argpartition(PATCH_ROWS - 1)[:PATCH_ROWS]] = True
    return rows[is_taken]


def spread_out(points: Floats, count: int, seed: int) -> list[int]:
    """Up to `count` distinct points, each drawn in proportion to its distance from those before."""
    from scipy.spatial.distance import cdist

    chosen, distances = [0], np.full(len(points), np.inf)
    for draw in lottery(np.arange(count - 1), seed):
        np.minimum(distances, cdist(points[chosen[-1:]], points)[0], out=distances)
        cumulative = distances.cumsum()
        if not cumulative[-1]:
            break
        chosen.append(int(cumulative.searchsorted(draw * cumulative[-1], side="right")))
    return chosen


def without_copies(rows: Rows) -> Rows:
    """Rows that share their inputs and all have one target, merged into one with their weight.

    Such rows are most often copies. As measurements, they would prove that there is no noise.
    """
    group, first, is_alike = _groups(rows)
    is_kept = ~is_alike[group] | (first[group] == np.arange(len(rows)))
    if is_kept.all():
        return rows

    def summed(values: Floats) -> Floats:
        return np.where(is_alike[group], np.bincount(group, values)[group], values)

    counts = summed(rows.repeats)
    exposure = None if rows.exposure is None else summed(rows.repeats * rows.exposure) / counts
    return rows.but(w=summed(rows.w), counts=counts, exposure=exposure)[is_kept]


def original_share(examples: Examples) -> float:
    """The share of the observations that are not copies."""
    rows, counts = examples.sample, examples.sample.repeats
    if any(np.diff(np.sort(rows.x[:, column])).min(initial=1) > 0 for column in (0, -1)):
        return float(len(rows) / counts.sum())
    group, _, is_alike = _groups(rows)
    return float((is_alike.sum() + counts @ ~is_alike[group]) / counts.sum())


def equal_inputs(x: Floats) -> tuple[Integers, Integers]:
    """Each row's group of equal rows, and each group's first row."""
    mixers = (lottery(np.arange(x.shape[1]), 0) * 2**62).astype(np.int64) | 1
    bits = np.where(np.isnan(x), np.nan, x + 0.0).view(np.int64)
    hashes = (bits ^ (bits >> 31)) @ mixers
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    return group, first


def _groups(rows: Rows) -> tuple[Integers, Integers, Mask]:
    """Each row's group of equal inputs; each group's first row, and whether its targets agree."""
    group, first = equal_inputs(rows.x)
    return group, first, np.bincount(group, rows.y != rows.y[first][group]) == 0


def _standardised(x: Floats) -> Floats:
    x = np.nan_to_num(x - np.fmin.reduce(x))
    return np.ascontiguousarray(x / (x.std(axis=0) + 1e-300))
