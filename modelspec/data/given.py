"""Arrays and tables that a Python caller gives, as a dataset."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from modelspec.core.errors import DataError
from modelspec.data.dataset import Dataset, Missing, Needs
from modelspec.data.roles import Choices, Measures, dataset_of
from modelspec.data.scan import Scan
from modelspec.tables import Dialect
from modelspec.tables.frames import as_frame
from modelspec.tables.objects import aligned, as_cells
from modelspec.tables.origin import Origin

READING_SETTINGS = ("categories", "numbers", "missing_marks", "decimal", "thousands", "date_order")
DATA_SETTINGS = (*Measures.model_fields, *READING_SETTINGS)


def dataset_from(
    table: Any,
    y: Any,
    weights: Any,
    inputs: Any,
    target: str | None,
    missing: Missing,
    needs: Needs,
    **settings: Any,
) -> Dataset:
    """The `settings` are among `DATA_SETTINGS`."""
    said = {key: settings.pop(key) for key in READING_SETTINGS if key in settings}
    frame = as_frame(table, origin=Origin("X", Dialect.resolve(said)))
    columns = dict(frame.columns)

    def attach(values: Any, role: str) -> str:
        """The name of a role's column, which is added to the table unless it is there."""
        if isinstance(values, str | int | np.integer):
            return (
                f"x{values}" if f"x{values}" in columns and frame.origin.is_array else str(values)
            )
        own = getattr(values, "name", None)
        name = str(own) if isinstance(own, Hashable) and own not in (None, "") else role
        cells = as_cells(aligned(values, table, role), role)
        if len(cells) != len(frame):
            raise DataError(f"{role}: got {len(cells)} values for the {len(frame)} rows of X.")
        if own is not None and name in columns and _are_same(as_cells(columns[name], name), cells):
            return name
        while name in columns:
            name += "_"
        columns[name] = cells
        return name

    output = attach(y, "y")
    measures = {
        role: attach(v, role)
        for role, v in ({"weights": weights} | settings).items()
        if v is not None
    }
    exclude = None if target is None or output in frame.columns else [output]
    chosen = {"target": target or output, "inputs": inputs, "exclude": exclude, "missing": missing}
    scan = Scan(replace(frame, columns=columns))
    dataset = dataset_of(scan, Choices.resolve(chosen | measures), needs)
    if (own := dataset.schema.weights) and not set(own.columns) <= set(frame.columns):
        # Weights that came as an array are not known for new rows.
        dataset = dataset.but(roles=replace(dataset.roles, schema=dataset.schema.but(weights=None)))
    return dataset


def _are_same(one: Any, other: Any) -> bool:
    one, other = np.asarray(one), np.asarray(other)
    return bool(((one == other) | ((one != one) & (other != other))).all())
