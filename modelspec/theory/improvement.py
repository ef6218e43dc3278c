"""Seeking the target's minimum or maximum, by the expected improvement under the fit's posterior."""

from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError
from modelspec.data.rows import Examples
from modelspec.fitting.posteriors import posterior_of
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.model.uncertainty import Uncertainty
from modelspec.terms.term import Combinations
from modelspec.theory.inputs import Inputs

MOST_RUNS = 200  # each is chosen as if the earlier ones came out as predicted, which wears thin
FAR = (
    -1e3
)  # deviations: from here the improvement's formula loses its digits, and a series is exact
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
    examples = Examples.of(inputs.measured, spec.seed)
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
    for place in range(n):
        logs = _log_improvement(means - best, np.sqrt(variances := np.maximum(variances, least)))
        # Under noise, a run tells little where the curve is already known better than that.
        total = variances + noise
        row = rows[place] = np.argmax(logs + np.log(variances / (total + np.sqrt(noise * total))))
        gains[place], best = slope * np.exp(logs[row]), max(best, means[row])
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


def _log_improvement(lead: Floats, deviation: Floats) -> Floats:
    """log E max(lead + deviation Z, 0), which still ranks the candidates where that underflows."""
    from scipy.special import erfcx, ndtr

    z = np.clip(lead / deviation, -1e100, 1e100)
    log_density, behind = -(z**2) / 2 - np.log(2 * np.pi) / 2, np.clip(z, FAR, 0)
    share = 1 + behind * np.sqrt(np.pi / 2) * erfcx(-behind / np.sqrt(2))
    below = log_density + np.log(np.where(z < FAR, np.minimum(z, FAR) ** -2.0, share))
    above = np.log(np.maximum(z * ndtr(z) + np.exp(log_density), 1e-300))
    return np.asarray(np.log(deviation) + np.where(z < 0, below, above))
