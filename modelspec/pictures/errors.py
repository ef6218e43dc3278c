"""How predictions miss: against the observations, and as residuals."""

from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.statistics import WILD_SHARE
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import DATA, FIT, MOST_LABELS, TRUTH, Axes, Panel, short

MOST_INPUTS = 4
MOSTLY = 0.7  # of the rows are zero, if events are rare
RESIDUAL = "observed − predicted"
BINS, ROWS_A_BIN = 12, 15  # fewer rows would show only their noise


def error_panels(model: FittedModel, rows: Rows | None) -> list[Panel]:
    """On held-out rows, or else on the given ones."""
    target, held_out = model.schema.target, model.assessment
    if held_out and len(held_out.observed):
        x, observed, predicted = held_out.x, held_out.observed, held_out.predicted
        source = "Held-out"
    elif rows and (known := rows[~np.isnan(rows.y)]):
        x, source = known.x, "Training"
        observed, predicted = (
            target.decode(values) * known.sizes for values in (known.y, model.predictor.point(x))
        )
    else:
        return []
    name = short(target.decoded_name, 20)
    worst = [row for row in (held_out.worst if held_out else []) if row["predicted"] is not None]
    panels: list[Panel] = [partial(_agreement, observed, predicted, worst, name, source)]
    # Single rows of rare events show nothing, so those are drawn as means of all the rows at hand.
    is_rare = np.mean(observed == 0) > MOSTLY and len(x) >= BINS * ROWS_A_BIN
    if is_rare and held_out and held_out.splits:
        x = np.vstack([split.rows.x for split in held_out.splits])
        observed, predicted = (
            np.concatenate([split.measures[key] for split in held_out.splits])
            for key in ("observed", "predicted")
        )
    residuals, along = observed - predicted, [(Variable(name=f"predicted {name}"), predicted)]
    legible = [j for j, v in enumerate(model.schema.inputs) if len(v.levels or []) <= MOST_LABELS]
    along += [(model.schema.inputs[j], x[:, j]) for j in _most_patterned(x, residuals, legible)]
    draw = _mean_residuals if is_rare else _residuals
    return [*panels, *(partial(draw, *pair, residuals, source) for pair in along)]


@np.errstate(over="ignore", invalid="ignore")  # a wild prediction has no square
def _most_patterned(x: Floats, residuals: Floats, columns: list[int]) -> list[int]:
    """The inputs whose bins explain the most of the residuals, where one wild row is no pattern."""
    residuals = residuals.clip(*np.nanquantile(residuals, [WILD_SHARE, 1 - WILD_SHARE]))

    def explained(column: int) -> float:
        _, means, counts = _binned(x[:, column], residuals)
        return float(counts @ means**2 - len(means) * np.mean(residuals**2))

    return sorted(columns, key=explained, reverse=True)[:MOST_INPUTS]


def _binned(x: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
    """Each bin's mean input, mean residual and number of rows, but for bins of very few."""
    is_known = np.isfinite(x) & np.isfinite(residuals)
    x, residuals = x[is_known], residuals[is_known]
    is_few = len(np.unique(x)) <= MOST_LABELS
    bins = (
        np.unique(x, return_inverse=True)[1] if is_few else sheet.bins_of(x, np.ones(len(x)), BINS)
    )
    counts = np.bincount(bins).astype(float)
    table = np.array([np.bincount(bins, x) / counts, np.bincount(bins, residuals) / counts, counts])
    places, means, counts = table[:, counts >= min(ROWS_A_BIN, len(x) // BINS // 2)]
    return places, means, counts


def _agreement(
    observed: Floats,
    predicted: Floats,
    worst: list[dict[str, Any]],
    name: str,
    source: str,
    axes: Axes,
) -> None:
    sheet.dots(axes, predicted, observed)
    rings = ([row[key] for row in worst] for key in ("predicted", "observed"))
    axes.plot(*rings, "o", color=TRUTH, fillstyle="none", markersize=8)
    middle = np.nanmedian(observed)
    axes.axline((middle, middle), slope=1, color=FIT, linewidth=1.2)
    axes.set(xlabel=f"predicted {name}", ylabel=f"observed {name}")
    sheet.title(axes, f"{source} predictions" + ", worst in rings" * bool(worst))


def _residuals(variable: Variable, x: Floats, residuals: Floats, source: str, axes: Axes) -> None:
    has_means = variable.levels is None and len(x) >= BINS * ROWS_A_BIN
    points = (sheet.scattered(x, variable), residuals)
    sheet.dots(axes, *(points[::-1] if variable.levels else points))
    if has_means:
        axes.plot(*_binned(x, residuals)[:2], color=TRUTH, linewidth=1.5)
    _frame(axes, variable, f"{source} residuals" + ", with local means" * has_means)


def _mean_residuals(
    variable: Variable, x: Floats, residuals: Floats, source: str, axes: Axes
) -> None:
    """Of each bin or level, with two standard errors to each side."""
    places, means, counts = _binned(x, residuals)
    margins = 2 * np.sqrt(np.maximum(_binned(x, residuals**2)[1] - means**2, 0) / counts)
    if variable.levels:
        axes.errorbar(means, places, xerr=margins, fmt="o", color=DATA)
    else:
        axes.errorbar(places, means, margins, fmt="o", color=DATA)
    _frame(axes, variable, f"{source} mean residuals")


def _frame(axes: Axes, variable: Variable, title: str) -> None:
    """A category's levels stand one under the other, where their names can be read."""
    (axes.axvline if variable.levels else axes.axhline)(0, color=FIT, linewidth=1.2)
    if variable.levels:
        sheet.title(axes, f"{title}: {short(variable.name, 13)}")
        sheet.name_rows(axes, np.arange(len(variable.levels), dtype=float), variable.levels)
        axes.locator_params(nbins=3, axis="x")
        axes.set_xlabel(RESIDUAL)
    else:
        sheet.title(axes, title)
        sheet.name_axis(axes.xaxis, variable)
        axes.set_ylabel(RESIDUAL)
