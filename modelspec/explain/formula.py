"""A model as a formula whose numbers survive copying."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.term import INTERCEPT
from modelspec.explain.centring import centre_polynomials, scales_of
from modelspec.explain.functions import Function, functions_of

if TYPE_CHECKING:
    from modelspec.model import Model

MOST_COEFFICIENTS = 30
WIDTH = 88
FEWEST_DIGITS, RELIABLE_DIGITS, ALL_DIGITS = 4, 15, 17
NEGLIGIBLE = 1e-3  # of the fit's mean error, or of a classifier's unit score
ROUNDING = 1e-13  # of the predictions: what an exact fit's coefficients are uncertain by

_WRITABLE = {"power", "sin", "cos", "level", "missing"}


def formula(model: "Model") -> list[str] | None:
    """Its lines, or None where it is long or its functions have no names that people know."""
    expansion, coefficients = model.predictor.expansion, model.predictor.coefficients
    if expansion.size * coefficients.shape[1] > MOST_COEFFICIENTS:
        return None
    table, known = expansion.readable(coefficients), functions_of(model)
    if any(factor["kind"] not in _WRITABLE for name in table for factor in known[name][1]):
        return None
    reach = {name: _reach(known[name][1], model) for name in table}
    digits, legend = _digits(table, reach, model), []
    if digits > RELIABLE_DIGITS and (scales := scales_of(expansion)):
        centred = centre_polynomials(expansion).readable(coefficients)
        if (fewer := _digits(centred, reach, model)) < digits - 1:
            table, digits = centred, fewer
            legend = [_definition(name, *scale) for name, scale in scales.items()]
    noise = _rounding(model) / len(table)
    lines = []
    for place, subject in enumerate(_subjects(model)):
        addends = [
            _addend(row[place], _operand(name, model), digits)
            for name, row in table.items()
            if not abs(row[place]) * reach.get(name, 1.0) < noise and row[place]
        ]
        lines += _wrapped(subject, addends)
    return lines + legend


def _reach(function: Function, model: "Model") -> float:
    """The function's largest size over the training range."""
    sizes = np.maximum(-model.account.low, model.account.high).tolist()
    by_name = dict(zip(model.inputs, sizes, strict=True))
    # Multiplied out, since a power would raise where a product overflows to infinity.
    return float(prod(by_name[f["input"]] for f in function for _ in range(f.get("power", 0))))


def _digits(table: Mapping[str, Floats], reach: Mapping[str, float], model: "Model") -> int:
    """The fewest for which Σ |rounding of αᵢ| · max |φᵢ| is negligible. Powers of t reach 1."""
    allowed = max(NEGLIGIBLE * _error(model), _rounding(model))
    sizes = np.nan_to_num([reach.get(name, 1.0) for name in table])
    exact = np.array(list(table.values()))
    for digits in range(FEWEST_DIGITS, ALL_DIGITS):
        copied = np.reshape([float(f"{value:.{digits}g}") for value in exact.flat], exact.shape)
        with np.errstate(over="ignore"):
            if (sizes @ np.abs(copied - exact)).max() <= allowed:
                return digits
    return ALL_DIGITS


def _error(model: "Model") -> float:
    """The mean training error, in the units of the formula's left side."""
    if model.classes:
        return 1.0
    typical, step = model.predictor.constant, 1e6 * _rounding(model)
    with np.errstate(all="ignore"):
        ends = model.schema.target.decode(np.array([typical - step, typical + step]))
        error = (model.account.metrics["train_mae"] or 0.0) * 2 * step / abs(ends[1] - ends[0])
    return float(error) if np.isfinite(error) else 0.0


def _rounding(model: "Model") -> float:
    # The well-conditioned functions are of order 1, so their coefficients size the predictions.
    return ROUNDING * float(np.abs(model.predictor.coefficients).max())


def _subjects(model: "Model") -> list[str]:
    target, outputs = model.schema.target.name, model.predictor.outputs
    if classes := model.classes:
        if model.predictor.link == "softmax":
            return [f"log(P[{output}] / P[{classes[0]}])" for output in outputs]
        return [f"score[{output}]" for output in outputs]
    return [f"{target}|{output}" for output in outputs] if len(outputs) > 1 else [target]


def _operand(name: str, model: "Model") -> str:
    is_formula = any(v.name == name and v.formula for v in model.schema.inputs)
    return f"({name})" if is_formula and set(name) & set("+-") else name


def _addend(value: float, name: str, digits: int) -> str:
    number = f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"
    return number if name == INTERCEPT else f"{number}*{name}"


def _definition(name: str, centre: float, radius: float) -> str:
    shift = f"{'+' if centre < 0 else '-'} {abs(centre)!r}".removesuffix(".0")
    return f"where t({name}) = ({name} {shift}) / {radius!r}".removesuffix(".0")


def _wrapped(subject: str, addends: list[str]) -> list[str]:
    first, *others = addends or ["+ 0"]
    lines = [f"{subject} = {first[0].strip('+')}{first[2:]}"]
    for addend in others:
        if len(lines[-1]) + len(addend) >= WIDTH:
            lines.append("   ")
        lines[-1] += f" {addend}"
    return lines
