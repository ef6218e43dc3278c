"""Calibrating prediction intervals on held-out residuals.

Each residual is standardised by the variance that its own fit predicted for it. A small additive
model of their size follows the local noise. What is left is nearly alike everywhere, and its order
statistics give the interval, as in conformal prediction. With enough rows they are taken in bands
of the prediction, as far as the noise's shape clearly varies too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.bases.families import Splines
from modelspec.bases.products import Additive
from modelspec.core import statistics
from modelspec.core.arrays import Floats, Integers
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Parallel, Rows
from modelspec.data.schema import UNSEEN, Schema, Variable
from modelspec.fitting.covariance import EVIDENCE
from modelspec.fitting.drift import drift_rates, time_input
from modelspec.fitting.learning import learn
from modelspec.fitting.specification import Specification
from modelspec.model.fitted import FittedModel
from modelspec.model.noise import Drift, Noise
from modelspec.model.predictor import Predictor
from modelspec.model.uncertainty import Uncertainty
from modelspec.objective.losses import L2
from modelspec.tuning.criteria import FEWEST_PERIODS
from modelspec.tuning.validation import leave_one_out_residuals

TEXTBOOK_ROWS = 100  # up to here the 5% tails hold five rows each, and say less than Student's t
KEPT_RESIDUALS = 5_000
ROWS_A_BAND, MOST_BANDS = 500, 10  # a band's 90% then holds to within about 1.3%
SKEW_ROWS = 50  # so many residuals are half believed where they differ from their mirror image
ROWS_FOR_LOCAL_NOISE, ROWS_AN_INPUT = 50, 40  # a size from so many rows is known to about a fifth
MOST_INPUTS, MOST_LEVELS = 50, 30  # beyond these the size's model would cost more than the fit
SMALLEST_SIZE = 0.05  # of the typical residual: those near zero would dominate the logarithms
SCORING_ROUNDS, FAR_SIZE = 4, 4.0  # Gaussian noise exceeds four mean sizes once in 700 rows
BEYOND = 1.0  # in its logarithm, by which a new row's size may pass those of the held-out ones
TIED_SHARE, TIED_ROWS = 0.01, 3  # at the target's very end, they show that it can go no further


@dataclass(frozen=True)
class HeldOut(Parallel):
    """Rows with what a fit that never saw them predicted. `ends` are its inputs' highest values."""

    rows: Rows
    centre: Floats
    curve: Floats
    noise: Floats
    ends: Floats

    @classmethod
    def of(cls, rows: Rows, uncertainty: Uncertainty, train: Examples) -> "HeldOut":
        x = rows.x.copy()
        for column, variable in enumerate(uncertainty.schema.inputs):
            if variable.levels and len(train.sample) == len(train):
                x[~np.isin(x[:, column], train.sample.x[:, column]), column] = UNSEEN
        with np.errstate(all="ignore"):  # a wild row has an infinite variance
            found = uncertainty.forecast(x)
        return cls(
            rows, found.centre, found.curve, found.noise, np.tile(train.extent.high, (len(x), 1))
        )


def calibrate(
    spec: Specification,
    dataset: Dataset,
    model: FittedModel,
    find: Callable[[], list[HeldOut]],
    forecast: Callable[[int], list[HeldOut]],
) -> Noise | None:
    """If they are needed, `find` gives held-out rows, and `forecast` some ahead along an input."""
    schema, sample, loss = dataset.schema, dataset.examples.sample, spec.loss.simplest()
    power, centre = 2 / loss.degree, model.predictor.point(sample.x)
    relative = sample.relative_weights**-power
    features = np.column_stack([sample.x, centre, np.zeros(len(sample))])
    is_category = [variable.levels is not None for variable in schema.inputs] + [False, False]
    noise = Noise(
        low=np.where(is_category, -1e9, np.nan_to_num(np.fmin.reduce(features))),
        high=np.where(is_category, 1e9, np.nan_to_num(np.fmax.reduce(features))),
        weight_power=power,
        **_ends(schema.target, dataset.examples),
    )
    if np.ptp(relative) > 0 or relative[0] != 1:
        spread, _ = _smoothed(schema, sample.but(x=features), np.log(relative), spec.seed, False)
        spread.coefficients[0] += np.log(np.mean(relative / np.exp(spread.point(features))))
        noise = noise.but(spread=spread)
    is_exact = schema.sigma or not (
        model.uncertainty.posterior.priors
        or spec.constraints
        or spec.penalty.kind in ("ridge", "lasso")
    )
    is_few = dataset.examples.extent.observations <= TEXTBOOK_ROWS
    is_independent = sample.group is None and sample.time is None
    if loss.is_squared and model.has_errors and is_exact and is_few and is_independent:
        return noise
    if not (held_out := find()):
        return None
    noise = noise.but(is_positive=bool(schema.target.decode(sample.y).min() >= 0))
    found = _calibrated(noise, schema, HeldOut.join(held_out), dataset.examples, spec.seed)
    if found is None or sample.time is not None or (column := time_input(schema, sample)) is None:
        return found
    # Rows that were held out among the others say nothing of those past the end of a series.
    if not (ahead := forecast(column)):
        return found
    return found.but(drift=_drift(found, schema, HeldOut.join(ahead), column, model, sample))


def _drift(
    noise: Noise, schema: Schema, ahead: HeldOut, column: int, model: FittedModel, sample: Rows
) -> Drift | None:
    """What calibrated intervals lack to hold these forecasts."""
    from scipy.special import ndtri, stdtrit

    def deviations(x: Floats, centre: Floats, variances: Floats) -> Floats:
        low, high = noise.around(x, centre, np.sqrt(variances), 0.9)
        return np.asarray((high - low) / (2 * ndtri(0.95)))

    ahead, last = ahead[np.isfinite(ahead.centre + ahead.curve)], sample.x[:, column].argmax()
    if not len(ahead):
        return None
    rows, x = ahead.rows, sample.x[[last]]
    # Forecasts err together, and so count as a few.
    squares = ((rows.y - ahead.centre) * stdtrit(FEWEST_PERIODS, 0.95) / ndtri(0.95)) ** 2
    variances = deviations(rows.x, ahead.centre, _variances(noise, schema, ahead)) ** 2
    # Calibration will multiply the drift too, as it does a large variance at the end.
    large = np.full(1, squares.max())
    if not (scaled := float(deviations(x, model.predictor.point(x), large)[0]) ** 2):
        return None
    horizon = np.fmax(rows.x[:, column] - ahead.ends[:, column], 0)
    rates = drift_rates(squares / large, variances / large, horizon) * (large / scaled) * large
    return Drift(column=column, end=float(model.account.high[column]), rates=rates)


def _variances(noise: Noise, schema: Schema, held_out: HeldOut) -> Floats:
    """Those of the residuals, by the fits that predicted them."""
    rows = held_out.rows
    relative = (
        rows.relative_weights**-noise.weight_power
        if schema.sigma or schema.weights
        else noise.relative_variances(rows.x, held_out.centre)
    )
    return held_out.noise * relative / rows.sizes + held_out.curve


def _ends(target: Variable, examples: Examples) -> dict[str, Any]:
    sample, extent = examples.sample, examples.extent
    ends: dict[str, float | None] = {"lowest": None, "highest": None}
    values = np.array([extent.lowest_target, extent.highest_target])
    decoded = target.decode(values)
    for name, place in zip(ends, decoded.argsort(), strict=True):
        tied = np.sum(sample.y == values[place])
        if tied >= max(TIED_ROWS, TIED_SHARE * len(sample)) and (
            sample.exposure is None or not values[place]
        ):
            ends[name] = float(decoded[place])
    return ends


def _calibrated(
    noise: Noise, schema: Schema, held_out: HeldOut, examples: Examples, seed: int
) -> Noise | None:
    held_out = held_out[np.isfinite(held_out.centre + held_out.curve)]
    if not len(held_out):
        return None
    rows, centre = held_out.rows, held_out.centre
    is_stated = bool(schema.sigma or schema.weights)
    residuals, variances = rows.y - centre, _variances(noise, schema, held_out)
    if rows.time is not None and (column := time_input(schema, examples.sample)) is not None:
        horizon = np.fmax(rows.x[:, column] - held_out.ends[:, column], 0)
        rates = drift_rates(residuals**2, variances, horizon)
        noise = noise.but(
            drift=Drift(column=column, end=float(examples.extent.high[column]), rates=rates)
        )
        variances = variances + horizon * (rates[0] + rates[1] * horizon)
    # One fold's exact fit must not make its rounding errors look huge.
    deviations = np.sqrt(variances + 1e-6 * np.median(variances) + 1e-300)
    ratios = residuals / deviations
    # A row that several forecasts reach tells of its noise once, by the latest of them.
    once = np.sort(len(rows) - 1 - np.unique(rows.index[::-1], return_index=True)[1])
    if len(once) >= ROWS_FOR_LOCAL_NOISE and ratios[once].any():
        low, high = noise.low.copy(), noise.high.copy()
        low[-1], high[-1] = np.log([deviations.min(), deviations.max()])
        noise = noise.but(low=low, high=high)
        seen = rows.but(x=noise.features(rows.x, centre, deviations))
        size, left_out = _local_size(schema, seen[once], np.abs(ratios[once]), seed)
        logs = size.point(seen.x)
        sizes, ends = np.exp(logs), np.array([logs.min() - BEYOND, logs.max() + BEYOND])
        sizes[once] = left_out
        noise, ratios = noise.but(size=size, size_range=ends), ratios / sizes
    count = min(MOST_BANDS, max(1, len(rows) // ROWS_A_BAND)) if noise.drift is None else 1
    parts = np.array_split(centre.argsort(kind="stable"), count)
    kept = min(len(rows) // count, KEPT_RESIDUALS // count)
    # A new row of unknown weight may be like any row, or like any unit of weight.
    weightings = [rows.repeats, *[rows.w / rows.sizes] * (not is_stated)]
    believed = 0.0 if noise.drift else len(rows) / (len(rows) + SKEW_ROWS)
    pooled, *own = (
        _order_statistics(ratios[part], [w[part] for w in weightings], kept, believed)
        for part in [np.arange(len(rows)), *parts]
    )
    table = np.sort(pooled + _distinctness(ratios, parts, pooled) * (np.array(own) - pooled))
    table = table * _allowance(kept) if noise.drift else table
    return noise.but(bands=np.array([np.median(centre[part]) for part in parts]), ratios=table)


def _allowance(count: int) -> Floats:
    """Student's quantiles over the Gaussian's: forecasts err together, and so count as a few."""
    from scipy.special import ndtri, stdtrit

    shares = np.abs(np.arange(1, count + 1) / (count + 1) - 0.5).clip(min=1e-3) + 0.5
    return np.asarray(stdtrit(FEWEST_PERIODS, shares) / ndtri(shares))


def _distinctness(ratios: Floats, parts: Sequence[Integers], marks: Floats) -> Floats:
    """At each mark, the share of the bands' differences that is beyond chance, by χ²."""
    sizes = np.array([len(part) for part in parts])
    below = np.array([np.sort(ratios[part]).searchsorted(marks) / len(part) for part in parts])
    shares = np.average(below, axis=0, weights=sizes)
    chance = (len(parts) - 1) * shares * (1 - shares)
    return np.asarray(
        np.maximum(1 - EVIDENCE * chance / (sizes @ (below - shares) ** 2 + 1e-300), 0)
    )


def _order_statistics(
    ratios: Floats, weightings: list[Floats], count: int, believed: float
) -> Floats:
    """`count` of them: the widest under any weighting, with the `believed` share of their skew."""
    shares = np.arange(1, count + 1) / (count + 1)
    found = np.array([statistics.quantiles(ratios, w, shares) for w in weightings])
    widest = np.sort(np.where(shares < 0.5, found.min(axis=0), found.max(axis=0)))
    sizes = np.max(
        [statistics.quantiles(np.abs(ratios), w, np.abs(2 * shares - 1)) for w in weightings],
        axis=0,
    )
    return np.asarray(believed * widest + (1 - believed) * np.sign(shares - 0.5) * sizes)


def _local_size(schema: Schema, rows: Rows, sizes: Floats, seed: int) -> tuple[Predictor, Floats]:
    """A model of the sizes' logarithm, and each row's size as the others predict it.

    Logarithms of sizes near zero are very noisy. So their fit only starts Fisher's scoring for a
    scale, in which a far residual has a bounded pull.
    """
    typical = statistics.robust_deviation(sizes, rows.repeats)
    targets = np.log(sizes + SMALLEST_SIZE * typical)
    for _ in range(SCORING_ROUNDS):
        size, left_out = _smoothed(schema, rows, targets, seed, True)
        pulls = np.minimum(sizes / np.exp(left_out), FAR_SIZE)
        targets = left_out + pulls / pulls.mean() - 1 + np.log(pulls.mean())
    return size, np.exp(left_out)


def _smoothed(
    schema: Schema, rows: Rows, y: Floats, seed: int, of_size: bool
) -> tuple[Predictor, Floats]:
    """An additive model of y on the features that the rows can afford, and its left-out values."""
    inputs = [Variable(name=f"x{j}", levels=v.levels) for j, v in enumerate(schema.inputs)]
    names = [variable.name for variable in inputs if len(variable.levels or []) <= MOST_LEVELS]
    is_affordable = len(names) == 1 or (
        len(names) <= MOST_INPUTS and len(rows) >= ROWS_AN_INPUT * len(names)
    )
    names = [*(names if is_affordable else []), "prediction", *["variance"] * of_size]
    inputs += [Variable(name="prediction"), Variable(name="variance")]
    spec = Specification(
        basis=Additive(inputs=names, family=Splines(size=10 if names[3:] else 20)),
        loss=L2(),
        seed=seed,
    )
    own = Rows(
        np.asfortranarray(rows.x), y, rows.repeats, rows.index, rows.group, rows.time, rows.counts
    )
    estimate = learn(
        spec, Schema(columns=[], inputs=inputs, target=Variable(name="y")), Examples.of(own, seed)
    )
    solved = estimate.solved[0]
    left_out = np.nan_to_num(leave_one_out_residuals(solved.problem)) * solved.posed.scale
    return estimate.predictor, y - left_out
