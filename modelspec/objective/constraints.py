"""Shape constraints, as linear inequalities `A α ≥ 0` that hold for every input value."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import Schema
from modelspec.tables.frames import match_name
from modelspec.terms.expansion import Expansion

Shape = Literal["increasing", "decreasing", "convex", "concave"]

_DERIVATIVE_AND_SIGN = {
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}


def inequalities(shapes: Mapping[str, Shape], schema: Schema, expansion: Expansion) -> Floats:
    """A, with rows of unit length. Each term that reads the input takes the shape by itself."""
    rows = [np.zeros((0, expansion.size))]
    for name, shape in shapes.items():
        column = _column(name, schema)
        derivative, sign = _DERIVATIVE_AND_SIGN[shape]
        for term, span in expansion.layout:
            if column not in term.columns:
                continue
            local = term.derivative_signs(column, derivative)
            if local is None:
                raise ConfigError(
                    f'constraints.{name}: the term "{term.label}" cannot guarantee a shape. '
                    "Use basis=linear, or basis=additive with splines, on a numeric input."
                )
            wide = np.zeros((len(local), expansion.size))
            wide[:, span] = sign * local / np.linalg.norm(local, axis=1, keepdims=True)
            rows.append(wide)
    return np.vstack(rows)


def _column(name: str, schema: Schema) -> int:
    names = [variable.name for variable in schema.inputs]
    if (found := match_name(name, names)) is None:
        raise ConfigError(f'constraints.{name}: no input "{name}". {suggestion(name, names)}')
    own = schema.inputs[names.index(found)]
    for other in schema.inputs:
        if other is not own and set(other.columns) & set(own.columns):
            raise ConfigError(
                f'constraints.{name}: the input "{other.name}" moves with it, so no shape can be '
                "guaranteed. Keep one of the two."
            )
    return names.index(found)
