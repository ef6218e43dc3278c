"""Panels on a figure, and the marks that all of them share.

The layout is fixed in inches, because a layout engine would draw everything twice.
"""

import warnings
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from modelspec.core.arrays import Floats, Integers
from modelspec.core.disk import write_atomically
from modelspec.data.schema import Variable

Axes = Any
Panel = Callable[[Axes], None]

FIT, TRUTH, DATA = "#1f63b5", "#d9531e", "#3c4450"
PALETTE = (FIT, TRUTH, "#2a9461", "#8d5bb8", "#c79a00", "#1aa3b8", "#d0508f", "#7a5238", "#6b7280")
LEFT, RIGHT, BELOW, ABOVE = 0.95, 0.25, 0.8, 0.48
LARGE, SMALL = (7.0, 4.5), (4.5, 3.5)  # a panel by itself, and one that a page sets beside others
MOST_LABELS = 12
LEVEL_LETTERS, WIDEST_LEVEL = 18, 1.5
LETTER_INCHES = 0.0077  # the mean width of a small letter, for each point of its size


class Sheet(Figure):
    """A figure that a notebook shows without pyplot."""

    panels = "1 1"
    """How many it has, and how many in a row. Its file says so too, for a page to cut it up."""

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        with warnings.catch_warnings():
            # A letter that the font lacks is drawn as a box, which says enough.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            FigureCanvasAgg(self).print_png(
                buffer, metadata={"Panels": self.panels}, pil_kwargs={"compress_level": 1}
            )
        return buffer.getvalue()

    def write(self, path: Path) -> Path:
        write_atomically(path, self._repr_png_())
        return path

    def keep_text_plain(self) -> None:
        """A name such as `$ in, $ out` is no formula, but the powers on a log axis are."""
        powers = {
            tick.label1
            for axes in self.axes
            for axis in (axes.xaxis, axes.yaxis)
            if axis.get_scale() == "log"
            for tick in (*axis.get_major_ticks(), *axis.get_minor_ticks())
        }
        for text in self.findobj(Text):
            text.set_parse_math(text in powers)


def arrange(panels: Sequence[Panel], is_large: bool = False) -> Sheet:
    count = len(panels)
    columns = min(count, 3 if count <= 12 else 4 if count <= 16 else 5)
    rows = -(-count // columns)
    width, height = LARGE if is_large else SMALL
    sheet = Sheet(figsize=(columns * width, rows * height), dpi=100)
    sheet.panels = f"{count} {columns}"
    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        corner = (column * width + LEFT, (rows - 1 - row) * height + BELOW)
        panel(add_axes(sheet, *corner, width - LEFT - RIGHT, height - BELOW - ABOVE))
    sheet.keep_text_plain()
    return sheet


def add_axes(sheet: Sheet, left: float, bottom: float, width: float, height: float) -> Axes:
    axes = sheet.add_axes(
        np.array([left, bottom, width, height]) / np.tile(sheet.get_size_inches(), 2)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=6 if width > SMALL[0] else 4, axis="x")
    axes.locator_params(nbins=6, axis="y")
    axes.ticklabel_format(scilimits=(-3, 6))  # longer numbers would reach the label, or each other
    # Given places spare matplotlib from measuring every tick to find them.
    axes.xaxis.set_label_coords(0.5, -0.45 / height)
    axes.yaxis.set_label_coords(-0.76 / width, 0.5)
    return axes


def name_rows(axes: Axes, places: Floats, levels: Sequence[Any]) -> None:
    """Levels one under the other, in a margin that is as wide as their names need."""
    labels, box = [short(level, LEVEL_LETTERS) for level in levels], axes.get_position()
    widest = max(map(_inches_a_point, labels))
    size = min(9 if len(labels) <= MOST_LABELS else 8, WIDEST_LEVEL / widest)
    more = max(0, 0.2 + size * widest - LEFT) / axes.figure.get_figwidth()
    axes.set_position([box.x0 + more, box.y0, box.width - more, box.height])
    axes.set_yticks(places, labels, fontsize=size)
    axes.set_ylim(places[-1] + 0.6, -0.6)
    title(axes, axes.get_title("left"), more / (box.width - more))


def title(axes: Axes, text: str, overhang: float = 0.0) -> None:
    """Above a scale such as 1e7, and smaller if it would reach the next panel."""
    room = (1 + overhang) * axes.bbox.width / axes.figure.dpi + RIGHT / 2
    size = min(11, room / _inches_a_point(text))
    axes.set_title(text, loc="left", fontsize=size, x=-overhang, y=1, pad=17)


def _inches_a_point(text: str) -> float:
    """About how wide it is. Capitals take a third more room than small letters do."""
    wide = sum(0.3 * letter.isupper() + 0.6 * (letter in "MWmw…") for letter in text)
    return LETTER_INCHES * (len(text) + wide + 1)


def legend(axes: Axes) -> None:
    """In space made above the marks, so that it hides none. Colours that repeat get no legend."""
    labels = axes.get_legend_handles_labels()[1]
    if not 0 < len(labels) <= len(PALETTE):
        return
    width, height = axes.bbox.size / axes.figure.dpi
    columns = max(1, int(width / (0.55 + 0.065 * max(map(len, labels)))))
    share = min(0.5, (0.1 + 0.2 * -(-len(labels) // columns)) / height)
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(axes.get_ylim())
    axes.set_ylim(scale.inverted().transform([low, low + (high - low) / (1 - share)]))
    spacing = {"borderaxespad": 0.2, "columnspacing": 1.2, "handlelength": 1.5}
    axes.legend(loc="upper left", ncols=columns, fontsize=9, frameon=False, **spacing)


def entry(label: Any) -> str:
    """For a legend, which would skip a label that starts with an underscore."""
    return f" {short(label, 20)}"


def colour(place: int) -> str:
    return PALETTE[place % len(PALETTE)]


def dots(axes: Axes, x: Floats, y: Floats, color: str = DATA, among: int = 0) -> None:
    """Smaller and fainter as they, or all that they are `among`, grow many: density still shows."""
    crowd = max(1.0, (among or len(x)) / 150)
    size, alpha = max(3, 8 * crowd**-0.22), max(0.15, 0.65 * crowd**-0.27)
    axes.plot(x, y, ".", color=color, markersize=size, markeredgewidth=0, alpha=alpha, zorder=1)


def scattered(values: Floats, variable: Variable) -> Floats:
    """A category's codes spread a little, so that its rows do not hide each other."""
    if variable.levels is None:
        return values
    return values + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))


def bins_of(values: Floats, w: Floats, count: int) -> Integers:
    """For each value, one of up to `count` bins of about equal weight. Equal values share one."""
    places = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(places, w)
    middles = (totals.cumsum() - totals / 2) / (totals.sum() or 1)
    return np.unique((middles * count).astype(int), return_inverse=True)[1][places]


def name_axis(axis: Any, variable: Variable) -> None:
    axis.set_label_text(short(variable.name, 32) + " (years)" * variable.is_date)
    if variable.levels is not None:
        name_ticks(axis, variable.levels)
    elif variable.is_date:
        axis.get_major_formatter().set_useOffset(False)


def name_ticks(axis: Any, levels: Sequence[Any]) -> None:
    places = range(0, len(levels), -(-len(levels) // MOST_LABELS))
    labels = [short(levels[place], 10) for place in places]
    inches = axis.axes.bbox.width / axis.figure.dpi
    if axis.axis_name == "y":
        axis.set_ticks(places, labels, fontsize=8)
        axis.set_label_coords(-0.78 / inches, 0.5)
    elif max(map(len, labels)) * len(labels) <= 10 * inches:
        axis.set_ticks(places, labels, fontsize=9)
    else:
        axis.set_ticks(places, labels, fontsize=8, rotation=35, ha="right", rotation_mode="anchor")
        axis.set_label_coords(0.5, -0.6 * axis.figure.dpi / axis.axes.bbox.height)


def short(label: Any, longest: int = 24) -> str:
    """On one line, and cut in the middle, since long names often differ only at their ends."""
    text = "missing" if label is None else " ".join(str(label).split())
    head = longest // 2
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"
