"""The quantities of an analysis, as one setting varies."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

from modelspec.app.study import Point
from modelspec.pictures.sheet import DATA, Axes, Sheet, arrange, colour, title

Curve = tuple[str, Sequence[Point]]
"""A quantity's name, and the points that hold it."""

TITLES = {
    "expected_error": "expected error",
    "bias2": "squared bias",
    "approximation_error": "approximation error",
    "estimation_bias2": "squared bias, less the approximation error",
    "cramer_rao": "Cramér-Rao bound",
    "efficiency": "efficiency: bound / variance",
}
MARKERS = "osD^vP"
DEEPEST = 1e-7  # of a panel's largest value: a log scale stops there, and marks what lies below


def draw_curves(points: Sequence[Point], over: str, show: Sequence[str]) -> Sheet:
    """Each quantity has its own panel when lines are compared, and else its own line."""
    panels: dict[tuple[str, str], dict[str, Curve]] = {}
    for name in show:
        for panel, line in dict.fromkeys((point.panel, point.line) for point in points):
            own = [point for point in points if (point.panel, point.line) == (panel, line)]
            quantity = TITLES.get(name, name)
            curves = panels.setdefault((panel, quantity if line else ""), {})
            curves[line or quantity] = (name, own)
    sheet = arrange(
        [partial(_panel, *key, over, curves) for key, curves in panels.items()], len(panels) == 1
    )
    sheet.panels = "1 1"  # they share one legend, so a page must not part them
    handles, labels = sheet.axes[0].get_legend_handles_labels()
    sheet.legend(handles, labels, loc="lower center", ncols=len(labels), frameon=False, borderpad=0)
    sheet.keep_text_plain()
    return sheet


def _panel(heading: str, quantity: str, over: str, curves: Mapping[str, Curve], axes: Axes) -> None:
    x = _place_values(axes, [point.value for point in next(iter(curves.values()))[1]])
    heights = np.array([_series(*curve) for curve in curves.values()])
    top = np.nanmax(heights, initial=0)
    positive = heights[heights > DEEPEST * top]
    floor = positive.min() / 3 if top else 0.0
    is_log = bool(top) and top > 15 * floor
    for place, (label, (name, points)) in enumerate(curves.items()):
        y, error = heights[place], np.nan_to_num(_series(f"{name}_se", points))
        is_below = (y < floor) & is_log
        y = np.where(is_below, np.nan, y)
        # Ever smaller marks, so that curves which coincide all show.
        style = {"color": colour(place), "markersize": 9 - 2.5 * (place % 3)}
        axes.plot(x, y, marker=MARKERS[place % len(MARKERS)], label=label, **style)
        axes.plot(x[is_below], np.full(is_below.sum(), floor), "v", fillstyle="none", **style)
        low = np.maximum(y - error, y / 3)
        axes.fill_between(x, low, y + error, color=colour(place), alpha=0.2, linewidth=0)
    if is_log and (heights < floor).any():
        axes.text(x[-1], 1.4 * floor, "below the scale", ha="right", fontsize=9, color=DATA)
    if is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if top < 100 * floor else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(bottom=0)
    axes.set(xlabel=over, ylabel=quantity if heading else "")
    title(axes, heading or quantity)


def _series(name: str, points: Sequence[Point]) -> Any:
    return np.array([point.metrics.get(name) for point in points], dtype=float)


def _place_values(axes: Axes, values: Sequence[Any]) -> Any:
    """Numbers stand where they belong, on a log scale if they multiply. Names stand in a row."""
    are_numbers = not any(isinstance(value, str) for value in values)
    x = np.array(values if are_numbers else range(len(values)), dtype=float)
    if x.min() > 0 and np.median(x) < 0.4 * x.max():
        axes.set_xscale("log")
        axes.set_xticks([], minor=True)
    labels = [f"{value:g}" if are_numbers else str(value) for value in values]
    stride = 1 + len(x) // 14
    axes.set_xticks(x[::stride], labels[::stride])
    return x
