"""What an exported function says of itself: where it is valid, and how far it errs."""

from typing import Any

import numpy as np

from modelspec.core.errors import ConfigError
from modelspec.export.program import Program
from modelspec.formulas.graph import evaluate
from modelspec.model.fitted import FittedModel
from modelspec.model.ranges import column_ranges

PROBES = 20_000
ON_THE_ENDS = 0.01  # the share of the probes at each end of an input's range
MOST_LABELS = 12
USELESS = 0.01  # of the largest result


def rounding_error(model: FittedModel, program: Program, precision: str) -> float:
    """The largest distance between the program at this precision and the model, over its range."""
    random, ranges = np.random.default_rng(0), column_ranges(model)
    names = {argument.column: argument.name for argument in program.arguments}
    labels = {argument.column: argument.labels for argument in program.arguments}

    def shares() -> Any:
        return np.clip(random.uniform(-ON_THE_ENDS, 1 + ON_THE_ENDS, PROBES), 0, 1)

    columns = {column: known.at(shares()) for column, known in ranges.items()}
    # A column of unknown range is never read for its value, as its formulas are drawn instead.
    given = {name: columns.get(column, np.zeros(PROBES)) for column, name in names.items()}
    x = np.empty((PROBES, len(model.inputs)))
    with np.errstate(all="ignore"):
        for place, variable in enumerate(model.schema.inputs):
            low, high = model.account.low[place], model.account.high[place]
            if variable.levels is not None:
                x[:, place] = codes = random.integers(len(variable.levels), size=PROBES)
                given[names[variable.name]] = np.array(labels[variable.name], object)[codes]
            elif set(variable.columns) <= set(ranges):
                x[:, place] = evaluate(variable.expression, columns)
            else:
                x[:, place] = given[program.formulas[place]] = low + (high - low) * shares()
        exact = model.schema.target.decode(model.predictor.point(x))
        computed = program.run(given, np.float32 if precision == "float" else np.float64)
        is_defined = np.isfinite(x).all(axis=1) & np.isfinite(exact)
        error = float(np.max(np.abs(computed - exact), where=is_defined, initial=0))
    if not error <= USELESS * np.max(np.abs(exact), where=is_defined, initial=0):
        harm = f"loses up to {error:.2g} to rounding" if np.isfinite(error) else "overflows"
        remedy = "Export as double." if precision == "float" else "Fit a lower degree, or splines."
        raise ConfigError(f"Cannot export this model: it {harm} in {precision}. {remedy}")
    return error


def valid_ranges(model: FittedModel, program: Program) -> list[str]:
    """A line for each argument, and for each formula whose range those lines do not imply."""
    ranges, inputs, lines = column_ranges(model), model.schema.inputs, []
    for argument in program.arguments:
        column, users = argument.column, [v for v in inputs if argument.column in v.columns]
        if argument.labels is not None:
            known = [f'"{label}"' for label in argument.labels if label is not None]
            listed = ", ".join(known[:MOST_LABELS]) + ", ..." * (len(known) > MOST_LABELS)
            text = f"one of {listed}, spelled exactly; any other counts as unseen"
        elif column in ranges:
            text = "from {:.10g} to {:.10g}".format(*ranges[column].ends)
        else:
            text = "within the ranges of its formulas" if users else "not used"
        text += ", in years such as 2024.5" * any(v.is_date and not v.formula for v in users)
        start = next((v.readings[column].start for v in users if column in v.readings), None)
        text += f", in seconds since {start}" * bool(start)
        has_gaps = any(v.levels is None and v.name in model.account.filled for v in users)
        text += ", or NaN if missing" * has_gaps
        origin = f' ("{column}")' * (argument.name != column)
        lines.append(f"{argument.name}{origin}: {text}")
    for variable, low, high in zip(inputs, model.account.low, model.account.high, strict=True):
        if variable.formula and (len(variable.columns) > 1 or variable.columns[0] not in ranges):
            lines.append(f"{variable.name}: from {low:.10g} to {high:.10g}")
    return lines


def errors(model: FittedModel, precision: str, rounding: float) -> list[str]:
    sides = {"held out": model.metrics["test_max"], "in training": model.metrics["train_max"]}
    known = {side: error for side, error in sides.items() if error is not None}
    own = max(known.values(), default=np.inf)
    lines = [
        "the model's largest: " + ", ".join(f"{e:.5g} {side}" for side, e in known.items()),
        f"rounding in {precision}: up to {rounding:.2g}, measured at {PROBES:,} points",
        f"together: about {own + rounding:.3g}, in the units of {model.schema.target.decoded_name}",
    ]
    if rounding > own:
        lines.append("rounding outweighs the model's own error")
    return lines
