"""Sobol indices: the shares of the predictions' variance, when the columns vary independently."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import UNSEEN, Variable
from modelspec.explain.addends import addends_of, affordable, are_additive
from modelspec.formulas.graph import evaluate
from modelspec.model.fitted import FittedModel
from modelspec.model.ranges import column_ranges
from modelspec.objective.responses import IDENTITY
from modelspec.tables.frames import as_frame, match_name

REPEATS = 8  # independent scramblings, whose spread is the error
WORK = 5e8  # values of basis functions: several seconds
FEWEST_POINTS, MOST_POINTS = 128, 4_096  # in each repeat. The most give about three decimals

Quantile = Callable[[Floats], Floats]
"""A column's values at shares between 0 and 1."""


@dataclass(frozen=True)
class Sensitivity:
    """By column: its share of the variance alone (`first`), and with its interactions (`total`).

    The errors are the standard errors of the integration. They say nothing of the model's own.
    """

    first: dict[str, float]
    total: dict[str, float]
    first_error: dict[str, float]
    total_error: dict[str, float]


def sensitivity(model: FittedModel, ranges: Mapping[str, Any] | None) -> Sensitivity:
    quantiles = _quantiles(model, ranges or {})
    method = _of_a_sum if _is_a_sum(model) else _by_saltelli
    repeats = np.array([method(model, quantiles, seed) for seed in range(REPEATS)])
    means, errors = repeats.mean(axis=0).clip(0, 1), repeats.std(axis=0, ddof=1) / REPEATS**0.5
    return Sensitivity(*(dict(zip(quantiles, r.tolist(), strict=True)) for r in (*means, *errors)))


def _is_a_sum(model: FittedModel) -> bool:
    """Whether the prediction itself is a sum of one function for each column."""
    response, schema = model.predictor.response, model.schema
    is_score = getattr(response, "link", None) == IDENTITY and not getattr(response, "floor", False)
    is_plain = len(response.outputs) == 1 and not schema.target.formula
    is_apart = all(len(variable.columns) == 1 for variable in schema.inputs)
    return is_score and is_plain and is_apart and are_additive(addends_of(model))


@np.errstate(all="ignore")
def _of_a_sum(model: FittedModel, quantiles: Mapping[str, Quantile], seed: int) -> Floats:
    """Both indices are the variance of a column's own function, over the sum of those variances."""
    shares = (np.arange(MOST_POINTS) + (seed + 0.5) / REPEATS) / MOST_POINTS
    x = _inputs(model, quantiles, np.broadcast_to(shares[:, None], (len(shares), len(quantiles))))
    curves = {name: np.zeros(len(x)) for name in quantiles}
    for addend in addends_of(model):
        for place in addend.columns:
            curves[model.schema.inputs[place].columns[0]] += _finite(addend.values(x))[:, 0]
    variances = np.array([(curve - curve[0]).var() for curve in curves.values()])
    return np.tile(variances / (variances.sum() or 1), (2, 1))


def _by_saltelli(model: FittedModel, quantiles: Mapping[str, Quantile], seed: int) -> Floats:
    """Several outputs count by their variances."""
    from scipy.stats import qmc, sobol_indices

    count, work = len(quantiles), sum(term.work for term in model.predictor.expansion.terms)
    points = affordable(WORK, work * (count + 2) * REPEATS, FEWEST_POINTS, MOST_POINTS)
    a, b = np.split(qmc.Sobol(2 * count, seed=seed).random(points), 2, axis=1)
    mixtures = (np.where(np.arange(count) == column, b, a) for column in range(count))
    values = np.array(
        [_predictions(model, _inputs(model, quantiles, cube)).T for cube in (a, b, *mixtures)]
    )
    values -= values[0, :, :1].copy()
    variances = values[:2].var(axis=(0, 2))
    if not (varies := variances > 0).any():
        return np.zeros((2, count))
    # SciPy squeezes its results, and so fails on one output of one column. Each goes in twice.
    values, variances = np.tile(values[:, varies], (1, 2, 1)), np.tile(variances[varies], 2)
    found = sobol_indices(func={"f_A": values[0], "f_B": values[1], "f_AB": values[2:]}, n=points)
    indices = np.reshape([found.first_order, found.total_order], (2, len(variances), count))
    return np.asarray(variances @ indices / variances.sum())


def _inputs(model: FittedModel, quantiles: Mapping[str, Quantile], cube: Floats) -> Floats:
    columns = {name: at(u) for (name, at), u in zip(quantiles.items(), cube.T, strict=True)}
    return _finite(np.array([evaluate(v.expression, columns) for v in model.schema.inputs]).T)


@np.errstate(all="ignore")
def _predictions(model: FittedModel, x: Floats) -> Floats:
    """n × k, in the target's own units, or the classes' probabilities or scores."""
    response, scores = model.predictor.response, model.predictor.scores(x)
    if model.classes:
        return _finite(response.curves(scores)[1])
    return _finite(response.predictions(scores, model.schema.target).reshape(len(x), -1))


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ConfigError("ranges: the model is undefined, or overflows, in a part of them.")
    return values


def _quantiles(model: FittedModel, ranges: Mapping[str, Any]) -> dict[str, Quantile]:
    if not isinstance(ranges, Mapping):
        raise ConfigError('ranges: give them by name, as in {"speed": (5, 30)}.')
    names, given = model.schema.columns, {}
    for name, value in ranges.items():
        if (found := match_name(str(name), names)) is None:
            raise ConfigError(f'ranges: no column "{name}". {suggestion(str(name), names)}')
        given[found] = value
    categories = {v.name: v for v in model.schema.inputs if v.levels is not None}
    known = {name: own.ends for name, own in column_ranges(model).items()}
    plain = zip(model.schema.inputs, model.account.low, model.account.high, strict=True)
    known |= {v.name: np.array(ends) for v, *ends in plain if not v.formula}
    return {
        name: _of_levels(categories[name], given.get(name))
        if name in categories
        else _of_numbers(name, given.get(name, known.get(name)))
        for name in names
    }


def _of_levels(variable: Variable, labels: Any) -> Quantile:
    codes: Floats = np.arange(len(variable.levels or []), dtype=float)
    if labels is not None:
        labels = [labels] if np.isscalar(labels) else list(labels)
        codes = variable.encode(as_frame({variable.name: labels})) if labels else codes[:0]
        if not labels or UNSEEN in codes:
            raise ConfigError(
                f'ranges: got {labels} for "{variable.name}"; give some of {variable.levels}.'
            )
    return lambda shares: codes[(shares * len(codes)).astype(int)]


def _of_numbers(name: str, given: Any) -> Quantile:
    if given is None:
        raise ConfigError(f'ranges: give one for "{name}", which the model knows only in formulas.')
    if hasattr(given, "ppf"):
        return lambda shares: np.asarray(given.ppf(shares.clip(1e-12, 1 - 1e-12)))
    try:
        low, high = np.broadcast_to(np.asarray(given, dtype=float), 2)
    except (TypeError, ValueError):
        low = high = np.nan
    if not (np.isfinite([low, high]).all() and low <= high):
        raise ConfigError(
            f'ranges: got {given!r} for "{name}"; give (low, high), one number that fixes it, or a '
            "distribution from scipy.stats."
        )
    return lambda shares: low + (high - low) * shares
