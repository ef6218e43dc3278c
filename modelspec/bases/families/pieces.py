"""The knots of a spline that is to meet a tolerance with few pieces."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError

MOST_PIECES = 400  # each size that is tried is a linear programme of that many unknowns
OVER_THE_BEST = 2.0  # about what the largest error of least squares is, over the least possible
FEWEST, MOST, GROWTH = 0.9, 3.0, 1.03  # times the pieces that do not have to join; and the steps


def knots_within(
    x: Floats, y: Floats, w: Floats, degree: int, tolerance: float
) -> Iterator[Floats]:
    """Ever more inner knots, placed so that all the pieces err alike. `w` multiplies the errors."""
    order = np.argsort(x)
    breaks, shares = _separate_pieces(x[order], y[order], w[order], degree, tolerance)
    count = max(int(FEWEST * shares[-1]), 1)
    while count <= min(MOST * shares[-1] + degree, MOST_PIECES):
        yield np.interp(np.linspace(0, shares[-1], count + 1)[1:-1], shares, breaks)
        count = max(count + 1, int(GROWTH * count))


def _separate_pieces(
    x: Floats, y: Floats, w: Floats, degree: int, tolerance: float
) -> tuple[list[float], list[float]]:
    """From the left, each as long as it can be: their ends, and how many lie before each end."""
    breaks, shares, first = [x[0]], [0.0], 0

    def excess(last: int) -> float:
        rows = slice(first, last + 1)
        t = 2 * (x[rows] - x[first]) / (x[last] - x[first] or 1) - 1
        design, target = w[rows, None] * chebvander(t, degree), w[rows] * y[rows]
        residuals = target - design @ np.linalg.lstsq(design, target)[0]
        return float(np.abs(residuals).max() / OVER_THE_BEST / tolerance)

    while first < len(x) - 1:
        if len(breaks) > MOST_PIECES:
            raise ConfigError(
                f"basis.family.tolerance: got {tolerance:g}, which takes over {MOST_PIECES} "
                "pieces. Raise it or the degree, or narrow the range."
            )
        last = bisect_left(range(len(x)), True, first + 2, key=lambda row: excess(row) > 1) - 1
        # The last piece is cut short, and an error grows as the length to the power degree + 1.
        share = 1 if last < len(x) - 1 else max(excess(last) ** (1 / (degree + 1)), 0.1)
        breaks, shares, first = [*breaks, x[last]], [*shares, shares[-1] + share], last
    return breaks, shares
