"""What a logged model takes and gives: the columns of its signature, and a made-up row."""

from contextlib import suppress
from typing import Any

import numpy as np

from modelspec.data.schema import Variable, columns_of, readings_of
from modelspec.model.fitted import FittedModel
from modelspec.tables.reading import Reading
from modelspec.terms.expansion import filled_in

_OUTPUT_TYPES = {"b": "boolean", "i": "long", "f": "double"}
# A server reads a CSV request with pandas, which takes each of these for an empty cell.
BLANK_IN_CSV = frozenset([
    "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "None", "NULL", "null",
    "NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
])  # fmt: skip


def interface_of(model: FittedModel) -> dict[str, Any]:
    """A column's type is `any`, so that the model reads it as it reads a file's.

    MLflow's `double` would refuse integers, its `datetime` a time zone, and its `string` a pandas
    category. But only `string` keeps a server from reading the label 02134 as a number.
    """
    schema = model.schema
    needed = [*schema.inputs, *filter(None, [schema.exposure])]
    optional = filter(None, [schema.weights, schema.sigma])
    required = list(dict.fromkeys([*schema.columns, *columns_of(needed)]))
    codes = [v.name for v in schema.inputs if any(map(_is_easily_misread, v.levels or ()))]
    inputs = [
        {"name": name, "type": "string" if name in codes else "any", "required": name in required}
        for name in dict.fromkeys([*required, *columns_of(optional)])
    ]
    return {"inputs": inputs, "outputs": _outputs(model), "example": _example(model, needed)}


def _is_easily_misread(label: Any) -> bool:
    with suppress(ValueError):
        return isinstance(label, str) and (label in BLANK_IN_CSV or float(label) is not None)
    return False


def _outputs(model: FittedModel) -> list[dict[str, Any]]:
    if model.classes:
        kind = _OUTPUT_TYPES.get(np.array(model.classes).dtype.kind, "string")
        return [{"name": "prediction", "type": kind}]
    outputs = model.predictor.response.outputs
    names = outputs if len(outputs) > 1 else ["prediction"]
    return [{"name": name, "type": "double"} for name in names]


def _example(model: FittedModel, needed: list[Variable]) -> dict[str, Any]:
    """No row of the data: the model's first made-up one, with medians in place of blanks."""
    # Columns that only meet in a formula get distinct values, which spare it a 0 / 0.
    names = dict.fromkeys([*model.schema.columns, *columns_of(needed)])
    row: dict[str, Any] = {name: 1 / (1 + place) for place, name in enumerate(names)}
    made_up = filled_in(model.background[:1], model.predictor.expansion.fill)[0]
    pairs = zip(model.schema.inputs, made_up, strict=True)
    for variable, value in sorted(pairs, key=lambda pair: not pair[0].formula):
        if variable.levels:
            label = variable.levels[int(value)]
            row[variable.name] = variable.levels[0] if label is None else label
        elif variable.decoded_name in row:
            row[variable.decoded_name] = float(f"{variable.decode(np.array([value]))[0]:.6g}")
    for name, reading in readings_of(needed).items():
        if reading.kind in ("date", "boolean") and not reading.is_category:
            row[name] = _date(reading) if reading.kind == "date" else True
    return row


def _date(reading: Reading) -> str:
    return reading.start or f"{int(np.mean(reading.span or 2000)):04}-07-01"
