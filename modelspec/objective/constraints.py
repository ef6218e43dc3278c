"""Shape constraints, as linear inequalities `A α ≥ 0` that hold for every input value."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import Schema
from modelspec.objective.responses import Response
from modelspec.tables.frames import match_name
from modelspec.terms.expansion import Expansion

Shape = Literal["increasing", "decreasing", "convex", "concave"]
Shapes = Shape | Annotated[list[Shape], Field(min_length=1, max_length=2)]

_ORDER_AND_SIGN = {
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}


def inequalities(
    shapes: Mapping[str, Shapes],
    schema: Schema,
    expansion: Expansion,
    response: Response,
    y: Floats,
) -> Floats:
    """A, with rows of unit length. Each term that reads the input takes the shape by itself."""
    rows: list[Floats] = [np.zeros((0, expansion.size))]
    for name, given in shapes.items():
        column, wanted = _column(name, schema), [given] if isinstance(given, str) else given
        if len({_ORDER_AND_SIGN[shape][0] for shape in wanted}) < len(wanted):
            raise ConfigError(f"constraints.{name}: give one direction and one curvature at most.")
        rise, bend = response.decoding_signs(schema.target, y)
        for shape in wanted:
            # Where g turns a score into a prediction, (g∘f)″ = g″ f′² + g′ f″.
            order, sign = _ORDER_AND_SIGN[shape]
            if not rise or (order == 2 and bend not in (0, sign)):
                raise ConfigError(
                    f"constraints.{name}: the fit is of {response.scale(schema.target)}, where no "
                    f"shape keeps the predictions {shape}. Fit the target itself with a loss "
                    "such as l2, or drop the constraint."
                )
            rows.append(sign * rise * _derivative_rows(name, column, order, expansion))
    return np.vstack(rows)


def curved_columns(shapes: Mapping[str, Shapes], schema: Schema) -> tuple[int, ...]:
    """Those that must be convex or concave."""
    curved = [name for name, given in shapes.items() if {"convex", "concave"} & {*np.ravel(given)}]
    return tuple(_column(name, schema) for name in curved)


def _derivative_rows(name: str, column: int, order: int, expansion: Expansion) -> Floats:
    rows: list[Floats] = [np.zeros((0, expansion.size))]
    for term, span in (placed for placed in expansion.layout if column in placed[0].columns):
        if (local := term.derivative_signs(column, order)) is None:
            way_out = "Use basis=linear, or basis=additive with splines, on a numeric input."
            raise ConfigError(
                f'constraints.{name}: the term "{term.label}" cannot guarantee a shape. '
                + (way_out if term.varies_by is None else "Drop it, or drop basis.by.")
            )
        rows.append(np.zeros((len(local), expansion.size)))
        rows[-1][:, span] = local / np.linalg.norm(local, axis=1, keepdims=True)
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
