"""What an exported function says of itself: where it is valid, how far it errs, what it costs."""

import numpy as np

from modelspec.export.program import Program
from modelspec.export.rounding import Rounding
from modelspec.export.steps import operations
from modelspec.model.fitted import FittedModel
from modelspec.model.ranges import column_ranges

MOST_LABELS = 12
_PLURALS = {noun: f"{noun}s" for noun in ("addition", "multiplication", "division", "comparison")}
_PLURALS["table search"] = "table searches"


def purposes(model: FittedModel, program: Program, signatures: list[str]) -> list[str]:
    readout, target = program.readout, model.schema.subject.decoded_name
    if len(program.results) == 1:
        return [f"{signatures[0]} returns {target}."]
    parts = ", ".join(map(str, readout.classes or model.predictor.response.outputs))
    lines = [f"{signatures[0]} gives the {readout.name} for {target}, in the order {parts}."]
    return lines + [f"{signature} returns the class." for signature in signatures[1:]]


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


def errors(model: FittedModel, program: Program, rounding: Rounding) -> list[str]:
    measure = "error" if model.classes else "max"
    sides = {"held out": f"test_{measure}", "in training": f"train_{measure}"}
    known = {side: e for side, key in sides.items() if (e := model.metrics.get(key)) is not None}
    own, listed = max(known.values(), default=np.inf), [f"{e:.5g} {s}" for s, e in known.items()]
    rounded = (
        f"rounding in {rounding.precision}: up to {rounding.error:.2g}"
        + f" in the {program.readout.name}" * bool(model.classes)
        + f", measured at {rounding.probes:,} points"
    )
    if model.classes:
        return [f"the model's share of wrong labels: {', '.join(listed)}", rounded]
    units = model.schema.target.decoded_name
    lines = [f"the model's largest: {', '.join(listed)}", rounded]
    lines.append(f"together: about {own + rounding.error:.3g}, in the units of {units}")
    if tolerance := model.account.tolerance:
        lines.append(
            f"the {'relative ' * tolerance.is_relative}tolerance of {tolerance.limit:g} holds: "
            f"{tolerance.error + rounding.weighted:.3g} at most"
        )
    if rounding.error > own:
        lines.append("rounding outweighs the model's own error")
    return lines


def cost(program: Program) -> str:
    """The most operations that one call takes."""
    counts = operations(program.steps)
    parts = [
        f"{counts[kind]:,} {plural if counts[kind] > 1 else kind}"
        for kind, plural in _PLURALS.items()
        if kind in counts
    ]
    parts += [f"{counts[name]:,} {name}" for name in sorted(counts.keys() - _PLURALS.keys())]
    return ", ".join(parts) or "no operation"
