"""The coefficients as users read them, and the function that each multiplies."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.model.fitted import FittedModel
from modelspec.model.predictor import Predictor


@dataclass(frozen=True)
class Centred:
    """A model's coefficients, with polynomials in powers of `t(x)` = (x − centre) / radius.

    Such terms do not cancel each other. `scales` has the centre and the radius of each input.
    """

    scales: dict[str, tuple[float, float]]
    coefficients: dict[str, float]


def centred(predictor: Predictor) -> Centred:
    expansion, scales = predictor.expansion.centred()
    return Centred(scales, predictor.but(expansion=expansion).named())


def coefficient_table(model: FittedModel) -> list[dict[str, Any]]:
    expansion, outputs = model.predictor.expansion, model.predictor.response.outputs
    values, known = (
        expansion.readable(model.predictor.coefficients),
        expansion.functions(model.schema.inputs),
    )
    errors: list[dict[str, float]] = [{}] * len(outputs)
    with suppress(ConfigError):
        errors = [
            {name: error for name, error in own.items() if not np.isnan(error)}
            for own in model.errors_by_output()
        ]
    return [
        {
            "name": name,
            "term": known[name][0].label,
            **({"output": output} if len(outputs) > 1 else {}),
            "value": float(row[place]) + 0.0,
            "standard_error": errors[place].get(name),
            "factors": known[name][1].factors,
        }
        for place, output in enumerate(outputs)
        for name, row in values.items()
    ]


def geometry(predictor: Predictor, what: str) -> dict[str, Floats]:
    """The knots, centres or widths of each term that has them."""
    terms = predictor.expansion.terms
    return {term.label: term.geometry[what].copy() for term in terms if what in term.geometry}
