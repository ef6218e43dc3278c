"""Arrays and data frames that a Python caller gives, as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from modelspec.core.errors import ConfigError, DataError
from modelspec.data.dataset import Dataset, Missing, Needs, build, cut, roles_of, typed
from modelspec.data.schema import Variable
from modelspec.tables.frames import as_column, as_frame


def dataset_from(
    table: Any,
    y: Any,
    weights: Any,
    inputs: Sequence[str] | None,
    target: str | None,
    missing: Missing,
    needs: Needs,
) -> Dataset:
    if missing not in get_args(Missing):
        raise ConfigError(f"missing: got {missing!r}; it must be 'fill', 'drop' or 'error'.")
    frame = as_frame(table)
    offered, columns = list(frame.columns), dict(frame.columns)

    def find(text: str, setting: str) -> Variable:
        return Variable.find(text, columns, setting, "X")

    def attach(values: Any, setting: str) -> Variable:
        if isinstance(values, str):
            return find(values, setting)
        name = own if isinstance(own := getattr(values, "name", None), str) else setting
        column = as_column(values, setting)
        if len(column) != len(frame):
            raise DataError(f"{setting}: got {len(column)} values for the {len(frame)} rows of X.")
        if name == own and name in columns and np.array_equal(columns[name], column):
            return Variable(name=name)  # a column of X itself, which is then no input
        while name in columns:
            name += "_"
        columns[name] = column
        return Variable(name=name)

    output = attach(y, "y")
    output = output if target is None else find(target, "target")
    weighting = None if weights is None else attach(weights, "weights")
    inputs = [inputs] if isinstance(inputs, str) else inputs
    named = None if inputs is None else [find(text, "inputs") for text in inputs]
    frame = replace(frame, columns=columns)
    roles = roles_of(find, needs, output, named, weighting, missing, offered)
    roles = typed(roles, frame, needs.classes)
    if offered[0] == "x0" and not hasattr(table, "keys"):
        # An array comes back for prediction with the columns that it has now, used or not.
        kept = [name for name in offered if name not in output.columns]
        roles = replace(roles, schema=roles.schema.but(columns=kept))
    return build(roles, cut(frame), "the data", needs.seed)
