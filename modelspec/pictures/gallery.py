"""Which pictures a model has: a file for each in a run, or all on one figure in a notebook."""

from pathlib import Path
from typing import Any

import numpy as np

from modelspec.core.errors import DataError
from modelspec.core.threads import blas_for
from modelspec.data.rows import SAMPLE_ROWS, Rows
from modelspec.explain.intervals import exposures, sigmas
from modelspec.model.fitted import FittedModel
from modelspec.pictures.classes import class_panels
from modelspec.pictures.effects import effect_panels, interaction_panels
from modelspec.pictures.errors import error_panels
from modelspec.pictures.fit import fit_panels
from modelspec.pictures.sheet import Panel, Sheet, arrange
from modelspec.tables.frames import as_frame


def draw(model: FittedModel, rows: Rows | None, truth: Rows | None = None) -> dict[str, Sheet]:
    """Those that apply: fit, effects, interactions, errors, confusion, roc and calibration.

    `rows` is a bounded sample of the training rows, and `truth` has noiseless ones.
    """
    with blas_for():
        groups = _panels(model, rows, truth)
        return {
            name: arrange(own, name == "fit" and len(own) == 1)
            for name, own in groups.items()
            if own
        }


def save_pictures(
    model: FittedModel, rows: Rows | None, truth: Rows | None, folder: Path
) -> list[Path]:
    sheets = draw(model, rows, truth)
    return [sheet.write(Path(folder, f"{name}.png")) for name, sheet in sheets.items()]


def overview(
    model: FittedModel, table: Any = None, y: Any = None, sigma: Any = None, exposure: Any = None
) -> Sheet:
    rows = rows_of(model, table, y, sigma, exposure)
    with blas_for():
        panels = [panel for group in _panels(model, rows, None).values() for panel in group]
        if not panels:
            raise DataError("This model has nothing to draw without rows. Give X and y.")
        return arrange(panels, len(panels) == 1)


def _panels(model: FittedModel, rows: Rows | None, truth: Rows | None) -> dict[str, list[Panel]]:
    return {
        "fit": fit_panels(model, rows, truth),
        "effects": effect_panels(model, rows),
        "interactions": interaction_panels(model),
        **(class_panels(model, rows) if model.classes else {"errors": error_panels(model, rows)}),
    }


def rows_of(
    model: FittedModel, table: Any = None, y: Any = None, sigma: Any = None, exposure: Any = None
) -> Rows | None:
    """`y` is in the units of `predict`. Without it, the table may hold the target."""
    if table is None:
        if y is not None:
            raise DataError("X: give the inputs too, to draw y over them.")
        return None
    frame, target = as_frame(table, model.schema.columns), model.schema.target
    if isinstance(y, str) or (y is None and set(target.columns) <= set(frame.columns)):
        observed = target.encode(frame)
    elif y is None:
        observed = np.full(len(frame), np.nan)
    else:
        given = target if target.decoded_name in target.columns else target.but(formula=None)
        observed = given.encode(as_frame({target.decoded_name: y}))
    if len(observed) != len(frame):
        raise DataError(f"y: got {len(observed)} values for the {len(frame)} rows of X.")
    rows = Rows(model.schema.encode(frame), observed, np.ones(len(frame)), frame.index)
    if not np.isnan(observed).all():
        sizes = rows.w * exposures(model.schema, frame, exposure)
        rows = rows.but(w=sizes, exposure=sizes)
        rows = rows.but(y=observed / np.where(sizes > 0, sizes, np.nan))
    if model.schema.sigma and model.noise:
        own = sigmas(model.schema, frame, sigma)
        own = target.deviations(np.nan * rows.w if own is None else own, observed)
        rows = rows.but(w=np.where(own > 0, own, np.nan) ** (-2 / model.noise.weight_power))
    return rows.some(SAMPLE_ROWS, 0)
