"""Monte Carlo over the noise, for learners that are not linear in the targets."""

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats
from modelspec.core.limits import require_memory
from modelspec.core.progress import progress
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.theory.experiment import Experiment


def simulated_errors(
    spec: Specification, experiment: Experiment, repeats: int, random: Generator
) -> Floats:
    """Repeats × test points: f̂ − f, from the whole of a fit, tuning included, on fresh noise."""
    shape = (repeats, len(experiment.test_y))
    require_memory(24.0 * repeats * shape[1], f"Simulating {repeats:,} fits", "Use fewer repeats.")
    errors = np.empty(shape)
    for repeat in progress(range(repeats), "Simulating"):
        noise = experiment.noise.draw(random, len(experiment.rows))
        predictor = select(spec, experiment.schema, experiment.observed(noise, spec.seed)).predictor
        errors[repeat] = predictor.point(experiment.test_x) - experiment.test_y
    return errors


def split(errors: Floats) -> tuple[float, float, dict[str, float]]:
    """The squared bias and the variance, with the jackknife's standard errors.

    The mean m of R errors is noisy itself, so ‖m‖² overstates the squared bias by variance / R.
    """
    count, mean = len(errors), errors.mean(axis=0)
    deviations = errors - mean
    spreads, leanings = np.mean(deviations**2, axis=1), deviations @ mean / len(mean)
    variance = spreads.sum() / (count - 1)
    bias2 = np.mean(mean**2) - variance / count

    # The same two without each repeat in turn, but for the constant ‖m‖².
    rest = count - 1
    variances = (spreads.sum() - spreads * count / rest) / (rest - 1)
    biases = spreads / rest**2 - 2 * leanings / rest - variances / rest
    left_out = {"bias2": biases, "variance": variances, "expected_error": biases + variances}
    standard_errors = {
        name: float(np.std(values) * np.sqrt(rest)) for name, values in left_out.items()
    }
    return max(float(bias2), 0.0), float(variance + min(bias2, 0)), standard_errors
