"""How much faster a forecast's error grows with its horizon than the posterior expects."""

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Schema

FAR, ROUNDS = 2.5, 60  # deviations; and enough rounds to grow from rounding to any error
FEWEST_TIMES = 24  # half of them must train the first trial forecast
EVEN_SHARE, EVEN_STEP = 0.9, 0.15  # a series may have gaps, and months differ by a tenth


def time_input(schema: Schema, sample: Rows) -> int | None:
    """The input that rises with the stated order of time. With none stated, that of a series."""
    if sample.time is not None:
        x = sample.x[sample.time.argsort(kind="stable")]
        steps = np.diff(x, axis=0)
        counts = np.count_nonzero(steps, axis=0) * (steps >= 0).all(axis=0)
        return int(counts.argmax()) if counts.max() > 1 else None
    times = {
        column: len(np.unique(values))
        for column, (variable, values) in enumerate(zip(schema.inputs, sample.x.T, strict=True))
        if not variable.levels
        and np.isfinite(values).all()
        and (variable.is_date or _is_evenly_stepped(values))
    }
    finest = max(times, key=times.__getitem__, default=None)
    return finest if finest is not None and times[finest] >= FEWEST_TIMES else None


def _is_evenly_stepped(values: Floats) -> bool:
    """Whether they count the rows off, as years or sample numbers do, in either direction."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if not steps.any() or steps.min() < 0:
        return False
    sizes = steps[steps > 0] / np.median(steps[steps > 0])
    return bool(np.mean(np.abs(sizes - 1) < EVEN_STEP) >= EVEN_SHARE)


def drift_rates(squares: Floats, variances: Floats, horizon: Floats) -> Floats:
    """a and b such that variances + a h + b h² best explain the squared errors, in proportion.

    Each doubling of the horizon has the same say, or the many far rows would drown the near ones.
    """
    from scipy.optimize import nnls

    powers, rates = np.column_stack([horizon, horizon**2]), np.zeros(2)
    say = np.where(horizon > 0, horizon, np.inf) ** -0.5
    for _ in range(ROUNDS):
        expected = variances + powers @ rates + 1e-12 * squares.mean() + 1e-300
        # A few forecasts that ran away must not decide the width of all.
        excess, weights = np.minimum(squares, FAR**2 * expected) - variances, say / expected
        rates = (rates + nnls(powers * weights[:, None], excess * weights)[0]) / 2
    return rates
