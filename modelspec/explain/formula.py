"""A model as a formula whose numbers survive copying."""

from collections.abc import Mapping

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.formulas.graph import evaluate
from modelspec.model.fitted import FittedModel
from modelspec.terms.term import INTERCEPT

MOST_COEFFICIENTS = 30
WIDTH = 88
FEWEST_DIGITS, RELIABLE_DIGITS, ALL_DIGITS = 4, 15, 17
NEGLIGIBLE = 1e-3  # of the fit's mean error, or of a classifier's unit score
ROUNDING = 1e-13  # of the predictions: what an exact fit's coefficients are uncertain by

PROBES = 300  # with a third at each end of each range, some fall on the corner that matters


def formula(model: FittedModel) -> list[str] | None:
    """Its lines, or None where it is long or its functions have no names that people know."""
    expansion, coefficients = model.predictor.expansion, model.predictor.coefficients
    if coefficients.size > MOST_COEFFICIENTS:
        return None
    table, known = expansion.readable(coefficients), expansion.functions(model.schema.inputs)
    graphs = {name: graph for name in table if (graph := known[name][1].graph) is not None}
    if len(graphs) < len(table):
        return None
    probes = _probes(model)
    largest = {
        name: np.fmax.reduce(np.abs(evaluate(graph, probes)), None) or 1.0
        for name, graph in graphs.items()
    }
    digits, legend = _digits(table, largest, model), []
    if digits > RELIABLE_DIGITS:
        centred, scales = expansion.centred()
        if (fewer := _digits(centred.readable(coefficients), largest, model)) < digits - 1:
            table, digits = centred.readable(coefficients), fewer
            legend = [_definition(name, *scale) for name, scale in scales.items()]
    noise = _rounding(model) / len(table)
    lines = []
    for place, subject in enumerate(model.predictor.response.subjects(model.schema.subject)):
        addends = [
            _addend(row[place], _operand(name, model), digits)
            for name, row in table.items()
            if not abs(row[place]) * largest.get(name, 1.0) < noise and row[place]
        ]
        lines += _wrapped(subject, addends)
    return lines + legend


def _probes(model: FittedModel) -> dict[str, Floats]:
    """Inputs at which to look for a function's largest size over the training range."""
    random, low, high = np.random.default_rng(0), model.account.low, model.account.high
    x = low + (high - low) * random.uniform(-1, 2, (PROBES, len(low))).clip(0, 1)
    return {
        v.name: random.integers(len(v.levels), size=PROBES) * 1.0 if v.levels else values
        for v, values in zip(model.schema.inputs, x.T, strict=True)
    }


def _digits(table: Mapping[str, Floats], largest: Mapping[str, float], model: FittedModel) -> int:
    """The fewest for which Σ |rounding of αᵢ| · max |φᵢ| is negligible. Powers of t reach 1."""
    allowed = max(NEGLIGIBLE * _error(model), _rounding(model))
    sizes = np.nan_to_num([largest.get(name, 1.0) for name in table])
    exact = np.array(list(table.values()))
    for digits in range(FEWEST_DIGITS, ALL_DIGITS):
        copied = np.reshape([float(f"{value:.{digits}g}") for value in exact.flat], exact.shape)
        with np.errstate(over="ignore"):
            if (sizes @ np.abs(copied - exact)).max() <= allowed:
                return digits
    return ALL_DIGITS


def _error(model: FittedModel) -> float:
    """The mean training error, in the units of the formula's left side."""
    if model.classes:
        return 1.0
    response, step = model.predictor.response, 1e6 * _rounding(model)
    with np.errstate(all="ignore"):
        ends = model.schema.target.decode(
            response.means(response.constant[0] + np.array([-step, step]))
        )
        error = (model.account.metrics["train_mae"] or 0.0) * 2 * step / abs(ends[1] - ends[0])
    return float(error) if np.isfinite(error) else 0.0


def _rounding(model: FittedModel) -> float:
    # The well-conditioned functions are of order 1, so their coefficients size the predictions.
    return ROUNDING * float(np.abs(model.predictor.coefficients).max())


def _operand(name: str, model: FittedModel) -> str:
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
