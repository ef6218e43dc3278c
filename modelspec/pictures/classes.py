"""How a classifier does: class by class, at every threshold, and in its probabilities."""

from dataclasses import dataclass

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import DATA, MOST_LABELS, PALETTE, Axes, Panel, colour, entry

MOST_BINS, ROWS_A_BIN = 10, 30  # a share of so many rows is known to about a tenth


def class_panels(model: FittedModel, rows: Rows | None) -> dict[str, list[Panel]]:
    """On held-out rows, or else on the given ones. A loaded model has only its confusion matrix."""
    held_out, judged = model.assessment, None
    if held_out and len(held_out.observed):
        judged = _Judged(model, held_out.observed, held_out.scores, held_out.w, "Held-out")
    elif rows and not (held_out and held_out.confusion) and (known := rows[rows.y >= 0]):
        judged = _Judged(model, known.y, model.predictor.scores(known.x), known.w, "Training")
    if held_out and held_out.confusion:
        counts, source = np.array(held_out.confusion), "Held-out"
    elif judged:
        counts, source = judged.confusion(), judged.source
    else:
        return {}
    panels: dict[str, list[Panel]] = {
        "confusion": [lambda axes: _confusion(model, counts, source, axes)]
    }
    if judged and len(model.classes or []) <= len(PALETTE):
        panels["roc"] = [judged.roc]
        panels["calibration"] = [judged.calibration] * ("train_brier" in model.metrics)
    return panels


@dataclass(frozen=True)
class _Judged:
    model: FittedModel
    observed: Floats
    scores: Floats
    w: Floats
    source: str

    def confusion(self) -> Floats:
        response = self.model.predictor.response
        edges = np.arange(len(self.model.classes or []) + 1) - 0.5
        predicted = response.point(response.means(self.scores))
        return np.histogram2d(self.observed, predicted, edges)[0].astype(int)

    def roc(self, axes: Axes) -> None:
        for code, name, values in self._classes():
            rates = statistics.roc(values, self.observed == code, self.w)
            label = f"{entry(name)}: AUC {np.trapezoid(rates[1], rates[0]):.3f}"
            axes.plot(*rates, color=colour(code), linewidth=2, label=label)
        axes.set(xlabel="false positive rate", ylabel="true positive rate")
        self._finish(axes, 1.0, "ROC curve")

    def calibration(self, axes: Axes) -> None:
        """The class's share in bins of equal weight, with its standard error."""
        top, count = 0.0, int(np.clip(len(self.w) // ROWS_A_BIN, 2, MOST_BINS))
        for code, name, chances in self._classes():
            bins = sheet.bins_of(chances, self.w, count)
            totals = np.bincount(bins, self.w)
            predicted, observed = (
                np.bincount(bins, self.w * values) / totals
                for values in (chances, self.observed == code)
            )
            errors = np.sqrt(predicted * (1 - predicted) * np.bincount(bins, self.w**2)) / totals
            axes.errorbar(
                predicted, observed, errors, fmt="o-", color=colour(code), label=entry(name)
            )
            top = max(top, predicted.max(), observed.max())
        axes.set(xlabel="predicted probability", ylabel="observed share")
        self._finish(axes, min(1.1 * top, 1), "calibration")

    def _classes(self) -> list[tuple[int, object, Floats]]:
        """Each class's code, name, and probabilities or scores. Of two, only the positive one's."""
        response, classes = self.model.predictor.response, self.model.classes or []
        curves = response.curves(self.scores)[1].T
        return [
            (code, classes[code], values)
            for code, values in enumerate(curves, len(classes) - len(curves))
            if (len(classes) > 2 or str(classes[code]) in response.outputs)
        ]

    def _finish(self, axes: Axes, top: float, title: str) -> None:
        axes.plot([0, top], [0, top], "--", color=DATA, linewidth=0.8)
        sheet.title(axes, f"{self.source} {title}")
        axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= 1.001 * top])
        sheet.legend(axes)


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
