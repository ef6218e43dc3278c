"""Named test functions, on [−1, 1] in each input, and the laws of inputs and of noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats


@dataclass(frozen=True)
class Known:
    """`formula` takes n × d inputs. It needs `dimensions` of them, and ignores any more,
    unless it `grows` to take them all."""

    formula: Callable[[Floats], Floats]
    dimensions: int
    grows: bool = False


def _franke(x: Floats) -> Floats:
    u, v = 4.5 * (x[:, :2].T + 1)
    return np.asarray(
        0.75 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4)
        + 0.75 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10)
        + 0.5 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
        - 0.2 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)
    )


def _friedman(x: Floats) -> Floats:
    a, b, c, d, e = (x[:, :5].T + 1) / 2
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


def _waves(x: Floats) -> Floats:
    j = np.arange(x.shape[1])
    return np.asarray(np.sin((j % 5 + 1) * np.pi * (x + 1) / 2 + j).sum(axis=1))


FUNCTIONS = {
    "line": Known(lambda x: 1 + 2 * x[:, 0], 1),
    "quadratic": Known(lambda x: 1 - x[:, 0] + x[:, 0] ** 2, 1),
    "cubic": Known(lambda x: 0.5 - x[:, 0] + 0.5 * x[:, 0] ** 2 + 2 * x[:, 0] ** 3, 1),
    "sine": Known(lambda x: np.sin(np.pi * x[:, 0]), 1),
    "sinc": Known(lambda x: np.sinc(3 * x[:, 0]), 1),
    "runge": Known(lambda x: 1 / (1 + 25 * x[:, 0] ** 2), 1),
    "step": Known(lambda x: 1.0 * (x[:, 0] > 0), 1),
    "franke": Known(_franke, 2),
    "friedman": Known(_friedman, 5),
    "waves": Known(_waves, 3, grows=True),
    "ridge": Known(lambda x: np.sin(2 * x.sum(axis=1) / np.sqrt(x.shape[1])), 3, grows=True),
}

OUTLIER_SHARE = 0.1
OUTLIER_DEVIATIONS = 20

NOISES: dict[str, Callable[[Generator, int], Floats]] = {
    "gaussian": lambda random, n: random.standard_normal(n),
    "uniform": lambda random, n: random.uniform(-(3**0.5), 3**0.5, n),
    "laplace": lambda random, n: random.laplace(0, 0.5**0.5, n),
    "student": lambda random, n: random.standard_t(3, n) / 3**0.5,
    "outliers": lambda random, n: (
        random.standard_normal(n)
        * np.where(random.random(n) < OUTLIER_SHARE, OUTLIER_DEVIATIONS, 1)
    ),
}
"""Each has deviation 1; for `outliers`, the ordinary rows have."""


def even_points(count: int, dimensions: int) -> Floats:
    """Points that fill the unit cube evenly, for integration: Roberts's additive recurrence."""
    if dimensions == 1:
        return (np.arange(count)[:, None] + 0.5) / count
    ratio = 2.0
    for _ in range(50):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1
