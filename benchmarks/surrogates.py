"""Noise-free test functions of computer experiments, on the unit cube."""

import numpy as np
from scipy.stats import qmc

BRANIN_MINIMUM = 0.397887357729738
BOREHOLE_RANGES = np.array([
    [0.05, 0.15], [100, 50_000], [63_070, 115_600], [990, 1_110],
    [63.1, 116], [700, 820], [1_120, 1_680], [9_855, 12_045],
])  # fmt: skip


def branin(cube):
    a, b = 15 * cube[:, 0] - 5, 15 * cube[:, 1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def ishigami(cube):
    a, b, c = np.pi * (2 * cube.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def borehole(cube):
    low, high = BOREHOLE_RANGES.T
    well, radius, upper, top, lower, bottom, length, conductivity = (low + (high - low) * cube).T
    spread = np.log(radius / well)
    resistance = 1 + 2 * length * upper / (spread * well**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (top - bottom) / (spread * resistance)


def design(runs, inputs, seed):
    return qmc.LatinHypercube(inputs, seed=seed).random(runs)
