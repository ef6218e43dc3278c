"""What a fit has left in its residuals: a pattern along one input, or an interaction of several.

`pulls` are n × k: each row's weighted slopes of the loss, which under L2 are its residuals.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from modelspec.bases.basis import Axis
from modelspec.core.arrays import Floats

CLIP = 3.0  # root mean squares, so that no few rows make a pattern or hide one
CERTAIN = 5.0  # standard errors, which chance does not reach on a thousand inputs
MATERIAL = 0.15  # of the residuals' variance, in a pattern that is worth more functions
PROBES = 4  # functions of an input, whose products stand for its interactions
MOST_ROWS, MOST_INPUTS = 5_000, 100  # on which the search for interactions takes milliseconds
FALSE_ALARMS = 0.05  # the chance that any of the products which are tried passes by luck


@dataclass(frozen=True)
class Interaction:
    """Among the axes at `places`. It explains about this `share` of the residuals' variance."""

    places: tuple[int, ...]
    share: float
    chance: float


def has_pattern(axis: Axis, pulls: Floats) -> bool:
    """Whether the residuals at neighbouring values are alike."""
    if len(np.unique(axis.values)) <= CERTAIN**2:
        return False
    sums = _clipped(_by_value(axis, pulls)[1])
    correlation = np.sum(sums[:, 1:] * sums[:, :-1]) / (np.sum(sums**2) or 1)
    return bool(correlation > max(MATERIAL, CERTAIN / np.sqrt(sums.shape[1])))


def places_of_pattern(axis: Axis, pulls: Floats, count: int) -> Floats:
    """Up to `count` of the input's values, as dense as the residuals near them are large."""
    values, sums = _by_value(axis, pulls)
    sizes = sum(np.abs(np.convolve(row, [1, 2, 1])[1:-1]) for row in sums)
    total = np.maximum(sizes - np.median(sizes), 0).cumsum()
    return np.unique(values[total.searchsorted((np.arange(count) + 0.5) / count * total[-1])])


def interactions(
    axes: list[Axis], pulls: Floats, pairs: list[tuple[int, ...]] | None = None
) -> list[Interaction]:
    """The clearest first: of any two inputs, and of each of the `pairs` with a third.

    Each is a score test on products of `_probes`, whose variances are those of the rows themselves.
    """
    from scipy.special import chdtrc

    step = 1 + len(pulls) // MOST_ROWS
    pulls = _clipped(pulls[::step] - pulls[::step].mean(axis=0))
    probes = np.stack([_probes(axis, step) for axis in axes], axis=1)
    # An input that interacts changes the residuals' size.
    sizes = np.square(pulls).sum(axis=1)
    sway = np.square(np.einsum("n,ndp->dp", sizes, probes)).sum(axis=1)
    owners = [(j,) for j in np.sort(np.argsort(-sway, kind="stable")[:MOST_INPUTS]).tolist()]
    singles = probes[:, [j for (j,) in owners]]
    both = [(probes[:, j, :2, None] * probes[:, k, None, :2]) for j, k in pairs or []]
    others = np.concatenate([singles, *(b.reshape(-1, 1, PROBES) for b in both)], axis=1)
    squares, counts = _score_tests(singles, others, pulls)
    tried = {
        tuple(sorted({*one, *other})): (squares[j, k], counts[j, k])
        for j, one in enumerate(owners)
        for k, other in enumerate([*owners, *(pairs or [])])
        if one[0] not in other and counts[j, k]
    }
    chances = [chdtrc(tests, square) for square, tests in tried.values()]
    found = [
        Interaction(places, float(square - tests) / pulls.size, float(chance))
        for (places, (square, tests)), chance in zip(tried.items(), chances, strict=True)
        if chance < FALSE_ALARMS / len(tried)
    ]
    return sorted(found, key=lambda one: (one.chance, -one.share))


def _by_value(axis: Axis, pulls: Floats) -> tuple[Floats, Floats]:
    """The distinct values, and k rows of the pulls there, scaled to have one variance."""
    values, places, counts = np.unique(axis.values, return_inverse=True, return_counts=True)
    return values, np.array([np.bincount(places, column) for column in pulls.T]) / np.sqrt(counts)


def _score_tests(left: Floats, right: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """For each owner of probes on the left and on the right: a χ², and its degrees of freedom."""
    shape, squares, counts = (*left.shape[1:], *right.shape[1:]), 0.0, 0.0
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    for column in pulls.T:
        weighted = left.T * column
        variances = (weighted**2 @ right**2).reshape(shape)
        squares += (weighted @ right).reshape(shape) ** 2 / np.maximum(variances, 1e-300)
        counts += variances > 0
    return np.sum(squares, axis=(1, 3)), np.sum(counts, axis=(1, 3))


def _probes(axis: Axis, step: int) -> Floats:
    """Orthonormal, or zero: polynomials in a number's rank, or a category's commonest levels."""
    _, places, counts = np.unique(axis.values[::step], return_inverse=True, return_counts=True)
    size = min(PROBES, len(counts) - 1)
    if axis.is_category:
        table = np.arange(len(counts))[:, None] == np.argsort(-counts, kind="stable")[:size]
    else:
        table = legvander((2 * counts.cumsum() - counts) / len(places) - 1, size)[:, 1:]
    roots = np.sqrt(counts / len(places))[:, None]
    table = np.linalg.qr(roots * np.column_stack([np.ones(len(counts)), table]))[0] / roots
    return np.pad(table[:, 1:], [(0, 0), (0, PROBES - size)])[places]


def _clipped(values: Floats) -> Floats:
    most = CLIP * np.sqrt(np.mean(values**2))
    return values.clip(-most, most)
