"""Seeking the target's minimum or maximum, by expected improvement under the fit's posterior."""

from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError
from modelspec.data.rows import Examples
from modelspec.data.thinning import equal_inputs, without_copies
from modelspec.fitting.posteriors import posterior_of
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.model.uncertainty import Uncertainty
from modelspec.terms.term import Combinations
from modelspec.theory.inputs import Inputs

MOST_RUNS = 200  # each is chosen as if the earlier ones came out as predicted, which wears thin
MOST_FREEDOM = (
    30  # the tails are then nearly Gaussian, but do not underflow and leave all runs tied
)
ROUNDING = 1e-14  # of the largest variance


@dataclass(frozen=True)
class Prospects:
    """For the chosen `rows`: the `predicted` target, and each run's expected `improvement` on the
    best before it. At first that is `best`, the best fitted value of a measured row."""

    rows: Integers
    predicted: Floats
    improvement: Floats
    best: float


def has_enough_targets(inputs: Inputs) -> bool:
    """Whether they leave something to tell a trend from noise."""
    rows = inputs.measured
    return len(np.unique(rows.x, axis=0)) > rows.x.shape[1] + 2 and bool(np.ptp(rows.y))


def uncertainty_of(spec: Specification, inputs: Inputs) -> Uncertainty:
    examples = Examples.of(without_copies(inputs.measured), spec.seed)
    estimate = select(spec, inputs.schema, examples)
    if len(estimate.predictor.response.outputs) > 1:
        raise ConfigError("loss.tau: an optimum is that of one quantile, not of several.")
    posterior = posterior_of(estimate, examples.sample, False)
    posterior.check()
    return Uncertainty(inputs.schema, estimate.predictor, posterior)


def seek(uncertainty: Uncertainty, inputs: Inputs, n: int, sign: float) -> Prospects:
    """`sign` is 1 for a maximum, and −1 for a minimum. The work is on the scale of the scores."""
    if n > MOST_RUNS:
        raise ConfigError(
            f"n: got {n:,}; an optimum is sought by {MOST_RUNS} runs at a time at most."
        )
    predictor, x = uncertainty.predictor, inputs.candidates
    response, fitted = predictor.response, predictor.scores(inputs.measured.x)
    sign *= np.sign(np.mean(response.slopes(fitted)))  # a link may fall
    leader = int(np.argmax(sign * fitted))
    slope = np.abs(response.slopes(fitted[leader])).item()
    noise = uncertainty.forecast(inputs.measured.x[[leader]]).noise.item() / slope**2
    means, best = sign * predictor.scores(x)[:, 0], sign * fitted[leader, 0]
    variances = first = uncertainty.at(x, 0)
    least = ROUNDING * first.max() + 1e-300
    rows, gains, factors = np.zeros(n, dtype=int), np.zeros(n), np.zeros((n, len(x)))
    # A run is worth repeating only where repeats are known to differ.
    distinct = without_copies(inputs.measured).x
    points, done = np.split(equal_inputs(np.vstack([x, distinct]))[0], [len(x)])
    is_noisy = len(np.unique(done)) < len(done)
    is_spent = np.isin(points, done) & (not is_noisy)
    freedom = min(len(distinct) - 1, MOST_FREEDOM)
    for place in range(n):
        variances = np.maximum(variances, least)
        own, total = _improvement(means - best, np.sqrt(variances), freedom), variances + noise
        # Under noise, a run tells little where the curve is already known better than that.
        worth = own * variances / (total + np.sqrt(noise * total))
        row = rows[place] = int(np.where(is_spent & ~is_spent.all(), -1, worth).argmax())
        gains[place], best = slope * own[row], max(best, means[row])
        is_spent |= (points == points[row]) & (not is_noisy)
        if place + 1 < n:
            covariances = _covariances(uncertainty, x, first, row) - factors[:, row] @ factors
            factors[place] = covariances / np.sqrt(total[row])
            variances = variances - factors[place] ** 2
    values = predictor.point(np.vstack([inputs.measured.x[leader], x[rows]]))
    return Prospects(rows, values[1:], gains, float(values[0]))


def _covariances(uncertainty: Uncertainty, x: Floats, variances: Floats, row: int) -> Floats:
    """Of each candidate's score with one's, from the variances of their differences."""
    pairs = np.stack(np.broadcast_arrays(x, x[row]), axis=1)
    apart = uncertainty.of(Combinations(pairs, np.tile([1.0, -1], (len(x), 1))), 0)
    return np.asarray((variances + variances[row] - apart) / 2)


def _improvement(lead: Floats, deviation: Floats, freedom: int) -> Floats:
    """E max(lead + deviation T, 0), for Student's T, since the deviation is an estimate."""
    from scipy.stats import t

    z = np.clip(lead / deviation, -1e30, 1e30)
    tail = (freedom + z**2) / (freedom - 1) * t.pdf(z, freedom)
    return np.asarray(deviation * (z * t.cdf(z, freedom) + tail))
