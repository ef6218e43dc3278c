"""How predictions miss: against the observations, and as residuals."""

from functools import partial

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import FIT, TRUTH, Axes, Panel, short

MOST_INPUTS = 4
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
    name, residuals = short(target.decoded_name), observed - predicted
    along = [(Variable(name=f"predicted {name}"), predicted)]
    along += [(model.schema.inputs[j], x[:, j]) for j in _most_patterned(x, residuals)]
    return [
        partial(_agreement, observed, predicted, name, source),
        *(partial(_residuals, *pair, residuals, source) for pair in along),
    ]


def _most_patterned(x: Floats, residuals: Floats) -> list[int]:
    """The inputs whose bins explain the most of the residuals, in their own order."""

    def explained(column: int) -> float:
        _, means, counts = _binned(x[:, column], residuals)
        return float(counts @ means**2 - len(means) * np.mean(residuals**2))

    with np.errstate(over="ignore", invalid="ignore"):  # a wild prediction has no square
        return sorted(sorted(range(x.shape[1]), key=explained, reverse=True)[:MOST_INPUTS])


def _binned(x: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
    """Each bin's mean input, mean residual and number of rows."""
    is_known = np.isfinite(x) & np.isfinite(residuals)
    x, residuals = x[is_known], residuals[is_known]
    bins = sheet.bins_of(x, np.ones(len(x)), BINS)
    counts = np.bincount(bins).astype(float)
    return np.bincount(bins, x) / counts, np.bincount(bins, residuals) / counts, counts


def _agreement(observed: Floats, predicted: Floats, name: str, source: str, axes: Axes) -> None:
    sheet.dots(axes, predicted, observed)
    middle = np.nanmedian(observed)
    axes.axline((middle, middle), slope=1, color=FIT, linewidth=1.2)
    axes.set(xlabel=f"predicted {name}", ylabel=f"observed {name}")
    sheet.title(axes, f"{source} predictions")


def _residuals(variable: Variable, x: Floats, residuals: Floats, source: str, axes: Axes) -> None:
    sheet.dots(axes, sheet.scattered(x, variable), residuals)
    axes.axhline(0, color=FIT, linewidth=1.2)
    has_means = variable.levels is None and len(x) >= BINS * ROWS_A_BIN
    if has_means:
        axes.plot(*_binned(x, residuals)[:2], color=TRUTH, linewidth=1.5)
    axes.set_ylabel("observed − predicted")
    sheet.name_axis(axes.xaxis, variable)
    sheet.title(axes, f"{source} residuals" + ", with local means" * has_means)
