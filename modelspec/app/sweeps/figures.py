"""The pictures on a sweep's page."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from modelspec.app import held_out
from modelspec.app.sweeps.ranking import Standing
from modelspec.app.tracking.entry import HELD_OUT_FILE, MODEL_FILE
from modelspec.model.file import read_model
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import Axes, Sheet, arrange, colour, short

MOST_LINES = 6  # more cannot be followed by their colours
CURVE_POINTS = 400
WIDE_SPAN = 30  # values that differ by more than this factor go on a log scale
_STYLES: list[dict[str, Any]] = [
    {"ls": "-", "marker": "o", "ms": 4.5},
    {"ls": "--", "marker": "o", "ms": 4.5, "mfc": "white", "lw": 1},
]


def figures_of(rows: Sequence[Standing]) -> Iterator[tuple[str, Sheet]]:
    """With their headings. Where there is no room for all the rows, the first are drawn."""
    for key in dict.fromkeys(key for row in rows for key in row.swept):
        own = [row for row in rows if _number(row.swept.get(key)) is not None]
        metrics = _errors(own) if len({row.swept[key] for row in own}) > 1 else []
        if metrics:
            heading = "Training and held-out error" if len(metrics) > 1 else "Error"
            yield f"{heading} along {key}", arrange([partial(_along, key, metrics, own)])
    if len(fits := _fits(rows)) > 1:
        heading = "The fits" if len(fits) == len(rows) else f"The first {len(fits)} of the fits"
        yield heading, arrange([partial(_overlay, fits)])


def _number(text: str | None) -> float | None:
    try:
        return value if math.isfinite(value := float(text or "")) else None
    except ValueError:
        return None


def _errors(rows: Sequence[Standing]) -> list[str]:
    """The ranking's metric with its twin on the training rows, or the nearest pair that has one."""
    metric = rows[0].metric
    measures = [metric.partition("_")[2], "rmse", "error"]
    pairs = [[f"test_{measure}", f"train_{measure}"] for measure in measures]
    known = (p for p in [*pairs, [metric]] if all(rows[0].mean(name) is not None for name in p))
    return next(known, [])


def _along(key: str, metrics: list[str], rows: Sequence[Standing], axes: Axes) -> None:
    """A line for each setting of the rest. A search that never repeats one gets points."""
    lines: dict[str, list[Standing]] = defaultdict(list)
    for row in rows:
        rest = (f"{k.rpartition('.')[2]}={v}" for k, v in row.swept.items() if k != key)
        lines[" ".join(rest)].append(row)
    is_scattered = len(lines) > len(rows) / 2
    shown = {"": list(rows)} if is_scattered else dict(list(lines.items())[:MOST_LINES])
    styles = [style | {"ls": ""} if is_scattered else style for style in _STYLES]
    for place, (label, own) in enumerate(shown.items()):
        own = sorted(own, key=lambda row: float(row.swept[key]))
        x = [float(row.swept[key]) for row in own]
        for metric, style in zip(metrics, styles, strict=False):
            y = np.array([row.mean(metric) for row in own], dtype=float)
            axes.plot(x, y, color=colour(place), **style)
        if len(shown) > 1:
            axes.plot([], [], color=colour(place), label=f" {short(label, 36)}")
    _scale(axes)
    for label, style in zip(("held out", "training"), styles, strict=True):
        if len(metrics) > 1:
            axes.plot([], [], color=sheet.DATA, label=label, **style)
    axes.set(xlabel=key, ylabel=metrics[0].removeprefix("test_"))
    _legend(axes)


def _scale(axes: Axes) -> None:
    x, y = (np.hstack([line.get_data()[side] for line in axes.lines]) for side in (0, 1))
    for values, set_scale in ((x, axes.set_xscale), (y[np.isfinite(y)], axes.set_yscale)):
        if 0 < WIDE_SPAN * values.min() < values.max():
            set_scale("log")
    if axes.get_xscale() == "linear" and (x == np.rint(x)).all():
        axes.locator_params("x", integer=True)


def _fits(rows: Sequence[Standing]) -> list[tuple[Standing, FittedModel]]:
    """The first models, as far as they are functions of the same single input and target."""
    fits: list[tuple[Standing, FittedModel]] = []
    for row in rows[:MOST_LINES]:
        outcome = row.runs[0].outcome
        is_single = len((outcome.record or {}).get("inputs", ())) == 1
        if is_single and outcome.folder and (outcome.folder / HELD_OUT_FILE).is_file():
            fits.append((row, read_model(outcome.folder / MODEL_FILE)))
    return [fit for fit in fits if _axes_of(fit[1]) == _axes_of(fits[0][1])]


def _axes_of(model: FittedModel) -> tuple[object, ...]:
    (variable,), curve = model.schema.inputs, _curve(model, model.account.low)[0]
    return variable.name, variable.levels, curve, bool(model.schema.exposure)


def _curve(model: FittedModel, grid: np.ndarray) -> tuple[str, np.ndarray]:
    """What is drawn up the picture, with its name."""
    predictor, target = model.predictor, model.schema.target
    if model.classes:
        quantity, curves = predictor.response.curves(predictor.scores(grid[:, None]))
        return f"{quantity} of {model.classes[-1]}", curves[:, -1]
    name = model.schema.subject.name if model.schema.exposure else target.decoded_name
    return name, target.decode(predictor.point(grid[:, None]))


def _overlay(fits: list[tuple[Standing, FittedModel]], axes: Axes) -> None:
    row, first = fits[0]
    (variable,), folder = first.schema.inputs, row.runs[0].outcome.folder
    assert folder
    rows = held_out.pictured(folder)
    if len(rows["x"]) and not (first.classes or first.schema.exposure):
        sheet.dots(axes, sheet.scattered(rows["x"][:, 0], variable), rows["observed"])
    for place, (row, model) in enumerate(fits):
        grid = np.linspace(model.account.low[0], model.account.high[0], CURVE_POINTS)
        style: dict[str, Any] = {"linewidth": 1.3 if place else 2.4, "zorder": 2 if place else 3}
        if variable.levels:
            grid, style = np.arange(len(variable.levels), dtype=float), {"ls": "", "marker": "D"}
        name, values = _curve(model, grid)
        axes.plot(grid, values, color=colour(place), label=f" {short(row.name, 36)}", **style)
    sheet.name_axis(axes.xaxis, variable)
    axes.set_ylabel(short(name, 32))
    _legend(axes)


def _legend(axes: Axes) -> None:
    """Above the frame, where it hides nothing on any scale."""
    if count := len(axes.get_legend_handles_labels()[1]):
        box, lines = axes.get_position(), -(-count // 2)
        axes.set_position([box.x0, box.y0, box.width, box.height + 0.06 - 0.045 * lines])
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize=9, frameon=False)
