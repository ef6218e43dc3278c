"""A space-filling design, for when there is no model to plan by.

Runs repel each other, and the more the closer they are in any one input, as in a maximum projection
design. So they fill the whole space, and also that of the few inputs which may turn out to matter.
"""

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError
from modelspec.theory.inputs import Inputs

MOST_RUNS, POOL = 2_000, 10_000  # each run is compared with each candidate of the pool, in seconds
SWEEPS = 3  # in which each run may move; later ones gain little
STEEPEST = 8  # the repulsion's power: with more, far runs would be lost in rounding


def spread(inputs: Inputs, n: int, random: Generator) -> Integers:
    """The rows of n candidates, which keep away from the measured rows too."""
    if n > MOST_RUNS:
        raise ConfigError(f"n: got {n:,}; a space-filling design has at most {MOST_RUNS:,} runs.")
    pool = random.permutation(len(inputs.candidates))[:POOL]
    x, measured = inputs.candidates[pool], inputs.measured.some(MOST_RUNS, 0).x
    spans = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    is_category = np.array([variable.levels is not None for variable in inputs.schema.inputs])
    # Runs must share an input's value once there are more runs than values.
    values = np.array([len(np.unique(column)) for column in x.T])
    spacing, power = 1 / np.minimum(n + len(measured), values), min(2 * len(spans), STEEPEST)

    def repulsion(run: Floats) -> Floats:
        gaps = np.where(is_category, x != run, np.nan_to_num(np.abs(x - run) / spans, nan=1))
        return np.asarray(np.exp(-power * np.log1p(gaps / spacing).mean(axis=1)))

    total, rows = sum(map(repulsion, measured), np.zeros(len(x))), np.zeros(n, dtype=int)
    for sweep in range(1 + SWEEPS):
        for place in range(n):
            if sweep:
                total -= repulsion(x[rows[place]])
            rows[place] = total.argmin()
            total += repulsion(x[rows[place]])
    return np.sort(pool[rows])
