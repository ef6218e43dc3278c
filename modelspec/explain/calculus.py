"""Derivatives and integrals of the predictions, with standard errors by the delta method."""

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import Variable, columns_of
from modelspec.formulas.derivatives import derivative as differentiated
from modelspec.formulas.graph import evaluate
from modelspec.model.fitted import FittedModel
from modelspec.tables.frames import Frame, as_frame, match_name
from modelspec.terms.term import Combinations

STEP = 1e-3  # of an input's spread: a difference of fourth order then errs by about 1e-12
OFFSETS, STENCIL = np.array([-2.0, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12
PANELS, NODES = (
    200,
    5,
)  # of Gauss and Legendre: more than a spline has pieces, and exact to degree 9


def derivative(model: FittedModel, frame: Frame, name: str) -> tuple[Floats, Floats]:
    """n × k each, in a column, through every input that reads it. A date's unit is the year."""
    inputs, account = model.schema.inputs, model.account
    numeric = columns_of(variable for variable in inputs if variable.levels is None)
    if (column := match_name(name, numeric)) is None:
        raise ConfigError(f'derivative: no numeric column "{name}". {suggestion(name, numeric)}')
    x = model.schema.encode(frame)
    direction = np.column_stack([_slope(variable, frame, column) for variable in inputs])
    # The distance from the median to the nearer end follows a skewed input's dense part.
    middle = model.predictor.expansion.fill
    spreads = np.minimum(middle - account.low, account.high - middle)
    spreads = np.where(
        spreads > 0, spreads, np.maximum(account.high - account.low, np.abs(middle)) + 1e-300
    )
    step = STEP / np.maximum(np.max(np.abs(direction) / spreads, axis=1, keepdims=True), 1e-300)
    step = np.where(np.abs(direction).any(axis=1, keepdims=True), step, 1.0)
    points = x[:, None] + (step * OFFSETS)[:, :, None] * np.nan_to_num(direction)[:, None]
    values, errors = _combined(model, Combinations(points, STENCIL / step))
    is_unknown = np.isnan(x[:, [column in v.columns for v in inputs]]).any(axis=1, keepdims=True)
    return np.where(is_unknown, np.nan, values), np.where(is_unknown, np.nan, errors)


def integral(model: FittedModel, a: object, b: object) -> tuple[Floats, Floats]:
    """k each, over the one column from a to b."""
    inputs = model.schema.inputs
    if len(columns := columns_of(inputs)) > 1 or inputs[0].levels is not None:
        raise ConfigError(
            f"An integral needs a model of one numeric column, not of {', '.join(columns)}."
        )
    low, high = _column(inputs[0], columns[0]).values(as_frame({columns[0]: [a, b]}))
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    width = (high - low) / PANELS
    places = low + width * (np.arange(PANELS)[:, None] + (nodes + 1) / 2).ravel()
    x = np.column_stack(
        [evaluate(variable.expression, {columns[0]: places}) for variable in inputs]
    )
    if not np.isfinite(x).all():
        raise ConfigError(f"The model is undefined somewhere between {a} and {b}.")
    values, errors = _combined(
        model, Combinations(x[None], np.tile(weights * width / 2, (1, PANELS)))
    )
    return values[0], errors[0]


def _column(variable: Variable, name: str) -> Variable:
    return variable.but(
        name=name,
        formula=None,
        readings={name: variable.readings[name]} if variable.readings else {},
    )


def _slope(variable: Variable, frame: Frame, column: str) -> Floats:
    """Of an input in a column."""
    if variable.levels is not None or column not in variable.columns:
        return np.zeros(len(frame))
    columns = {name: _column(variable, name).values(frame) for name in variable.columns}
    return evaluate(differentiated(variable.expression, column), columns) * np.ones(len(frame))


def _combined(model: FittedModel, wanted: Combinations) -> tuple[Floats, Floats]:
    """Combinations of the predictions, and their errors: NaN if the model has none."""
    predictor, (count, points, inputs) = model.predictor, wanted.x.shape
    scores = predictor.expansion.values(wanted.x.reshape(-1, inputs), predictor.coefficients)

    def predicted(shift: float) -> Floats:
        values = model.schema.target.decode(predictor.response.smooth(scores + shift))
        return values.reshape(count, points, -1)

    shift = 1e-5 * (float(np.nanmedian(np.abs(scores))) or 1.0)
    slopes, errors = (predicted(shift) - predicted(-shift)) / (2 * shift), []
    # Rounded, so that where they are equal a difference of scores still cancels exactly.
    slopes = np.where(np.isclose(slopes, slopes[:, :1], rtol=1e-8, atol=0), slopes[:, :1], slopes)
    for output in range(scores.shape[1]):
        own = Combinations(wanted.x, wanted.factors * slopes[..., output])
        errors.append(
            model.uncertainty.of(own, output) if model.has_errors else np.full(count, np.nan)
        )
    return np.einsum("mq,mqk->mk", wanted.factors, predicted(0)), np.sqrt(errors).T
