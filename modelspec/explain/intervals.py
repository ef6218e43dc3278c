"""Predictions with their uncertainty, in the target's own units."""

from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import DataError
from modelspec.data.schema import Schema, Variable
from modelspec.model.fitted import FittedModel, check_level
from modelspec.tables.frames import Frame, as_frame, match_name


def exposures(schema: Schema, frame: Frame, given: Any) -> Floats | float:
    """What a predicted rate is multiplied by."""
    if not schema.exposure:
        if given is not None:
            raise DataError("exposure: this model was fitted without one.")
        return 1.0
    if (values := _role(schema.exposure, frame, given, "exposure")) is None:
        raise DataError(
            f'The model predicts totals over an exposure, and needs "{schema.exposure.name}". '
            "From Python, exposure= gives it too, and exposure=1 gives the rates."
        )
    return values


def sigmas(schema: Schema, frame: Frame, given: Any) -> Floats | None:
    """The rows' standard uncertainties, where they are known."""
    if given is not None and not schema.sigma:
        raise DataError("sigma: this model was fitted without one.")
    return _role(schema.sigma, frame, given, "sigma") if schema.sigma else None


def prediction_interval(
    model: FittedModel, frame: Frame, level: float, sigma: Any = None, exposure: Any = None
) -> tuple[Floats, Floats]:
    schema, x, stated = model.schema, model.schema.encode(frame), None
    if (own := sigmas(schema, frame, sigma)) is not None:
        stated = schema.target.deviations(own, model.predictor.point(x)) ** 2
    elif (
        schema.weights
        and model.noise
        and (own := _role(schema.weights, frame, None, "weights")) is not None
    ):
        stated = np.where(own > 0, own, np.nan) ** -model.noise.weight_power
    sizes = exposures(schema, frame, exposure)
    low, high = prediction_band(model, x, level, stated, np.where(np.asarray(sizes) > 0, sizes, 1))
    return low * sizes, high * sizes


def prediction_band(
    model: FittedModel, x: Floats, level: float, stated: Floats | None, exposure: Floats | float
) -> tuple[Floats, Floats]:
    """For each unit of exposure. `stated` has the rows' relative variances."""
    target, (low, high, centre) = model.schema.target, model.band(x, level, stated, exposure)
    ends = target.decode_range(low, high, centre)
    return model.noise.possible(*ends, target.decode(centre)) if model.noise else ends


def confidence_interval(model: FittedModel, x: Floats, level: float) -> tuple[Floats, Floats]:
    """n × k, for the curve itself."""
    check_level(level)
    uncertainty, predictor = model.uncertainty, model.predictor
    uncertainty.posterior.check()
    scores = predictor.expansion.values(x, predictor.coefficients)
    errors = np.sqrt([uncertainty.at(x, output) for output in range(scores.shape[1])]).T
    margin = uncertainty.posterior.critical(level) * errors
    with np.errstate(over="ignore"):
        ends = [predictor.response.smooth(scores + side * margin) for side in (-1, 1)]
    return model.schema.target.decode_range(
        np.minimum(*ends), np.maximum(*ends), predictor.response.smooth(scores)
    )


def _role(variable: Variable, frame: Frame, given: Any, name: str) -> Floats | None:
    """A role's values for new rows: those given, or else the table's own, if it has them."""
    if given is not None:
        given = given if np.ndim(given) else np.full(len(frame), given)
        values = Variable(name=name).values(as_frame({name: given}))
        if len(values) != len(frame):
            raise DataError(f"{name}: got {len(values)} values for the {len(frame)} rows of X.")
    elif all(match_name(column, frame.columns) for column in variable.columns):
        values = variable.values(frame)
    else:
        return None
    if (values < 0).any():
        row = int(np.argmax(values < 0))
        raise DataError(f"{frame.place(row)}: {name} is {values[row]:g}; it must be 0 or more.")
    return values
