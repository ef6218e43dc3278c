"""The inner loops of a warped kernel. They are compiled on first use, and imported no sooner.

Arrays have a row for each coordinate, and a column for each point. Two unlike levels of a category
are as far apart as their two lengths together.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from modelspec.core.arrays import Floats, Integers


def _compiled(function: Callable[..., None]) -> Any:
    try:
        return numba.njit(fastmath=True, nogil=True, cache=True)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(fastmath=True, nogil=True)(function)


@_compiled
def add_distances(
    out: Floats,
    squared: bool,
    positions: Floats,
    codes: Integers,
    lengths: Floats,
    far_positions: Floats,
    far_codes: Integers,
    far_lengths: Floats,
) -> None:
    for i in range(out.shape[0]):
        for k in range(len(positions)):
            here = positions[k, i]
            for j in range(out.shape[1]):
                apart = abs(here - far_positions[k, j])
                out[i, j] += apart * apart if squared else apart
        for k in range(len(codes)):
            code, length = codes[k, i], lengths[k, i]
            for j in range(out.shape[1]):
                out[i, j] += (length + far_lengths[k, j]) * np.float32(code != far_codes[k, j])


@_compiled
def pull_back(
    slopes: Floats,
    squared: bool,
    positions: Floats,
    codes: Integers,
    on_positions: Floats,
    on_lengths: Floats,
) -> None:
    """From the symmetric slopes in the distances among the points, half of those in each point."""
    for i in range(len(slopes)):
        for k in range(len(positions)):
            here, total = positions[k, i], np.float32(0)
            for j in range(len(slopes)):
                apart = here - positions[k, j]
                side = np.float32(apart > 0) - np.float32(apart < 0)
                total += slopes[i, j] * (apart + apart if squared else side)
            on_positions[k, i] = total
        for k in range(len(codes)):
            code, total = codes[k, i], np.float32(0)
            for j in range(len(slopes)):
                total += slopes[i, j] * np.float32(code != codes[k, j])
            on_lengths[k, i] = total
