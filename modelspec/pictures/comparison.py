"""The runs of a sweep side by side."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from modelspec.fitting.metrics import HIGHER_IS_BETTER
from modelspec.pictures import sheet
from modelspec.pictures.sheet import FIT, Sheet, short

MOST_RUNS = 40
OTHERS = "#a9bdd6"
ROW, LETTER, BARS = 0.28, 0.075, 4.8  # inches


def save_comparison(
    names: Sequence[str], values: Sequence[float | None], metric: str, path: Path
) -> Path:
    return compare(names, values, metric).write(Path(path))


def compare(names: Sequence[str], values: Sequence[float | None], metric: str) -> Sheet:
    """A bar for each run, the best first. Runs with no value come last."""
    runs = list(zip(names, values, strict=True))
    scored = sorted(((n, v) for n, v in runs if v is not None and isfinite(v)), key=lambda r: r[1])
    if metric in HIGHER_IS_BETTER:
        scored.reverse()
    unscored = [name for name, value in runs if value is None or not isfinite(value)]
    labels = [short(name, 70) for name in [*(name for name, _ in scored), *unscored][:MOST_RUNS]]
    sizes = [value for _, value in scored[:MOST_RUNS]]
    left, height = 0.4 + LETTER * max(map(len, labels), default=0), ROW * max(len(labels), 2)
    figure = Sheet(figsize=(left + BARS + 0.4, height + 1.15), dpi=100)
    axes = sheet.add_axes(figure, left, 0.65, BARS, height)
    # One run that went wild must not shrink the others to nothing: its bar is cut short.
    longest = min(sizes[-1], 5 * sizes[(len(sizes) - 1) // 2] or sizes[-1]) if sizes else 0.0
    if sizes and metric in HIGHER_IS_BETTER:
        longest = max(sizes[0], 0.0)
    for place in range(len(labels)):
        length, text = 0.0, "no value"
        if place < len(sizes):
            length = min(max(sizes[place], 0.0), longest)
            text = f"{'… ' * (length < sizes[place])}{sizes[place]:.4g}"
            axes.barh(place, length, height=0.7, color=OTHERS if place else FIT)
        axes.text(length, place, f" {text}", va="center", fontsize=9)
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set(xlim=(0, 1.22 * longest or 1), ylim=(max(len(labels), 2) - 0.4, -0.6), xlabel=metric)
    sheet.title(
        axes,
        f"Best {len(labels)} of {len(runs)} runs"
        if len(labels) < len(runs)
        else "Runs, best first",
    )
    figure.keep_text_plain()
    return figure
