"""Prediction intervals from out-of-sample residuals.

A small additive model of the residuals' size gives the local noise. The residuals divided by it
are then nearly alike, and their order statistics give the interval, as in conformal prediction.
With enough rows these are taken in bands of the prediction, since the noise's shape may vary too.
"""

import numpy as np

from modelspec.bases.families import Splines
from modelspec.bases.products import Additive
from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema, Variable
from modelspec.fitting.learning import learn
from modelspec.fitting.specification import Specification
from modelspec.model.noise import Noise
from modelspec.tuning.validation import leave_one_out_residuals

KEPT_RESIDUALS = 5_000
ROWS_A_BAND = 500
MOST_BANDS = 10
ROWS_FOR_LOCAL_NOISE = 50
ROWS_AN_INPUT = 40
MOST_LEVELS = 30
SMALLEST_SIZE = 0.05  # of the typical residual: those near zero would dominate the logarithms


def calibrate(schema: Schema, rows: Rows, centre: Floats, seed: int) -> Noise:
    """From rows, and the predictions of fits that did not see them."""
    residuals, features = rows.y - centre, np.asfortranarray(np.column_stack([rows.x, centre]))
    low = np.nan_to_num(np.fmin.reduce(features))
    high = np.nan_to_num(np.fmax.reduce(features))
    is_category = [variable.levels is not None for variable in schema.inputs] + [False]
    low[is_category], high[is_category] = -1e9, 1e9
    noise, ones = None, np.ones(len(rows))
    typical = statistics.robust_deviation(residuals, ones)
    if len(rows) >= ROWS_FOR_LOCAL_NOISE and typical:
        sizes = np.log(np.abs(residuals) + SMALLEST_SIZE * typical)
        examples = Examples.of(rows.but(x=features, y=sizes, w=ones, group=None, time=None), seed)
        noise_schema, basis = _noise_model(schema, len(rows))
        estimate = learn(Specification(basis=basis, seed=seed), noise_schema, examples)
        left_out = leave_one_out_residuals(estimate.solved[0].problem)
        expected = sizes - np.nan_to_num(left_out) * estimate.solved[0].posed.back[0, 0]
        noise, residuals = estimate.predictor, residuals / np.exp(expected)
    count = min(MOST_BANDS, max(1, len(rows) // ROWS_A_BAND))
    parts = np.array_split(centre.argsort(kind="stable"), count)
    kept = min(len(rows) // count, KEPT_RESIDUALS // count)
    shares = np.arange(1, kept + 1) / (kept + 1)
    return Noise(
        size=noise,
        low=low,
        high=high,
        bands=np.array([np.median(centre[part]) for part in parts]),
        ratios=np.array([np.quantile(residuals[part], shares, method="weibull") for part in parts]),
    )


def _noise_model(schema: Schema, rows: int) -> tuple[Schema, Additive]:
    """On the prediction, and on the inputs too when there are rows enough for them."""
    inputs = [variable.but(name=f"x{place}") for place, variable in enumerate(schema.inputs)]
    names = [variable.name for variable in inputs if len(variable.levels or []) <= MOST_LEVELS]
    names = names if rows >= ROWS_AN_INPUT * len(names) and len(names) <= 50 else []
    basis = Additive(inputs=[*names, "prediction"], family=Splines(size=6 if rows < 2_000 else 10))
    inputs.append(Variable(name="prediction"))
    return Schema(columns=[], inputs=inputs, target=Variable(name="size")), basis
