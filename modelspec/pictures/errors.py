"""How predictions miss: against the observations, as residuals, or class by class."""

from functools import partial

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import FIT, MOST_LABELS, Axes, Panel, short


def error_panels(model: FittedModel, rows: Rows | None) -> list[Panel]:
    """On held-out rows, or else on the given ones."""
    target, held_out = model.schema.target, model.assessment
    if held_out and held_out.confusion:
        return [partial(_confusion, model, np.array(held_out.confusion), "Held-out")]
    if held_out and len(held_out.observed):
        observed, predicted, source = held_out.observed, held_out.predicted, "Held-out"
    elif rows and not np.isnan(rows.y).all():
        observed, predicted = target.decode(rows.y), target.decode(model.predictor.point(rows.x))
        source = "Training"
    else:
        return []
    if model.classes:
        counts = np.histogram2d(observed, predicted, np.arange(len(model.classes) + 1) - 0.5)[0]
        return [partial(_confusion, model, counts.astype(int), source)]
    name = short(target.decoded_name)
    return [partial(draw, observed, predicted, name, source) for draw in (_agreement, _residuals)]


def _agreement(observed: Floats, predicted: Floats, name: str, source: str, axes: Axes) -> None:
    sheet.dots(axes, predicted, observed)
    middle = np.nanmedian(observed)
    axes.axline((middle, middle), slope=1, color=FIT, linewidth=1.2)
    axes.set(xlabel=f"predicted {name}", ylabel=f"observed {name}")
    sheet.title(axes, f"{source} predictions")


def _residuals(observed: Floats, predicted: Floats, name: str, source: str, axes: Axes) -> None:
    sheet.dots(axes, predicted, observed - predicted)
    axes.axhline(0, color=FIT, linewidth=1.2)
    axes.set(xlabel=f"predicted {name}", ylabel="observed − predicted")
    sheet.title(axes, f"{source} residuals")


def _confusion(model: FittedModel, counts: Floats, source: str, axes: Axes) -> None:
    """Shaded by the share of each observed class, so that a rare class shows as well."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if len(counts) <= MOST_LABELS:
        style = {"ha": "center", "va": "center", "fontsize": 11 if len(counts) <= 5 else 7}
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{counts[row, column]:,}", color=color, **style)
    target = model.schema.target
    sheet.name_axis(axes.xaxis, target.but(name=f"predicted {target.name}"))
    sheet.name_axis(axes.yaxis, target.but(name=f"observed {target.name}"))
    sheet.title(axes, f"{source} confusion matrix")
