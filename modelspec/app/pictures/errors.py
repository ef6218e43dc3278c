"""How predictions miss: against the observations, as residuals, or class by class."""

from functools import partial

import numpy as np

from modelspec.app.pictures import sheet
from modelspec.app.pictures.sheet import FIT, MOST_LABELS, Axes, Panel, short
from modelspec.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.model import Model


def error_panels(model: Model, rows: Rows | None) -> list[Panel]:
    """On held-out rows, or else on the given ones."""
    assessment, predictor, target = model.assessment, model.predictor, model.schema.target
    observed, predicted, source = assessment.observed, assessment.predicted, "Held-out"
    counts = np.array(assessment.confusion or [])
    if not len(observed):
        if not rows or np.isnan(rows.y).all():
            return []
        scores, source = predictor.scores(rows.x), "Training"
        observed, predicted = target.decode(rows.y), target.decode(predictor.centre(scores))
        if model.classes:
            edges = np.arange(len(model.classes) + 1) - 0.5
            counts = np.histogram2d(observed, predictor.classes(scores), edges)[0].astype(int)
    if model.classes:
        return [partial(_confusion, model, counts, source)]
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


def _confusion(model: Model, counts: Floats, source: str, axes: Axes) -> None:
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
