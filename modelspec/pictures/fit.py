"""The fitted function over the data, for one or two inputs, or for each level of `basis.by`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.colors import ListedColormap, Normalize

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import UNSEEN
from modelspec.explain.intervals import confidence_interval, prediction_band
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import (
    DATA,
    FIT,
    PALETTE,
    TRUTH,
    Axes,
    Panel,
    colour,
    entry,
    short,
)

CURVE_POINTS, SURFACE_POINTS = 1_000, 70
SURFACE_ROWS, TRUTH_ROWS, BARRED_ROWS = 500, 4_000, 500
LEVEL_POINTS, MOST_LEVELS, MOST_ALONG = 100, 100, 4
LEVEL = 0.95


def fit_panels(model: FittedModel, rows: Rows | None, truth: Rows | None) -> list[Panel]:
    scene, inputs = _Scene(model, rows, truth), model.schema.inputs
    numbers = [j for j, variable in enumerate(inputs) if variable.levels is None]
    groups = [t.varies_by for t in model.predictor.expansion.terms if t.varies_by is not None]
    if groups and numbers and len(model.predictor.response.outputs) == 1:
        return [partial(scene.curves_by_level, groups[0], j) for j in numbers[:MOST_ALONG]]
    if len(inputs) == 1:
        return [scene.class_curves if model.classes else scene.curve]
    if len(inputs) > 2:
        return []
    if model.classes:
        return [scene.regions]
    for group, variable in enumerate(inputs):
        if 0 < len(variable.levels or []) <= len(PALETTE) and inputs[1 - group].levels is None:
            return [partial(scene.curves_by_level, group, 1 - group)]
    return scene.surfaces()


@dataclass(frozen=True)
class _Scene:
    model: FittedModel
    rows: Rows | None
    truth: Rows | None

    def curve(self, axes: Axes) -> None:
        model, grid = self.model, self._grid(0, CURVE_POINTS)
        response = model.predictor.response
        scores, outputs = response.means(model.predictor.scores(grid[:, None])), response.outputs
        is_category = model.schema.inputs[0].levels is not None
        style = {"linestyle": "", "marker": "_", "ms": 16, "mew": 2.5} if is_category else {}
        if self.rows:
            sheet.dots(axes, self._placed(self.rows, 0), self._own(self.rows.y))
        for place, values in enumerate(self._own(scores).T):
            label = outputs[place] if len(outputs) > 1 else "fit"
            axes.plot(grid, values, color=colour(place), label=label, **style)
        if self.truth:
            truth = self.truth.some(TRUTH_ROWS, 0)
            truth = truth[np.argsort(truth.x[:, 0])]
            color = TRUTH if len(outputs) == 1 else DATA
            axes.plot(truth.x[:, 0], self._own(truth.y), "--", color=color, label="truth")
        if model.account.config["loss"]["kind"] == "linf":
            self._shade(
                axes, grid[:, None], 0, self._band(scores[:, 0]), 0.18, "largest training error"
            )
        elif len(outputs) == 1:
            self._prediction_band(axes, grid[:, None])
            self._confidence_band(axes, grid[:, None], 0, FIT, f"{LEVEL:.0%} confidence")
        self._error_bars(axes, 0)
        self._name(axes, 0, short(model.schema.subject.decoded_name, 32))
        if len(axes.get_legend_handles_labels()[1]) > 1:
            sheet.legend(axes)

    def curves_by_level(self, group: int, along: int, axes: Axes) -> None:
        """Any other inputs stay at their medians, and the rows are then left out."""
        model, variable = self.model, self.model.schema.inputs[group]
        levels, is_whole = variable.levels or [], len(model.inputs) == 2
        is_few, rows = len(levels) <= len(PALETTE), self.rows if is_whole else None
        is_grouped = any(term.varies_by == group for term in model.predictor.expansion.terms)

        def line(code: float) -> Floats:
            x = np.tile(
                model.predictor.expansion.fill, (CURVE_POINTS if is_few else LEVEL_POINTS, 1)
            )
            x[:, along], x[:, group] = self._grid(along, len(x)), code
            return x

        codes = range(0, len(levels), -(-len(levels) // MOST_LEVELS))
        for place, code in enumerate(codes):
            if rows:
                own = rows[rows.x[:, group] == code]
                sheet.dots(axes, own.x[:, along], self._heights(own.y), colour(place), len(rows))
            x, label = line(code), entry(levels[code]) if is_few else ""
            axes.plot(
                x[:, along], self._middle(x), color=colour(place), lw=1 + is_few / 2, label=label
            )
        if is_grouped:
            x = line(UNSEEN)
            axes.plot(x[:, along], self._middle(x), "--", color="black", lw=2.2, label="common")
        for code in codes if not is_grouped else ():
            self._confidence_band(axes, line(code), along, colour(code))
        if is_whole:
            self._error_bars(axes, along)
        response = model.predictor.response
        quantity = model.schema.subject.decoded_name
        if model.classes:
            quantity = f"{response.curves(np.zeros((1, 1)))[0]} of {response.outputs[0]}"
        if "train_brier" in model.metrics:
            axes.set_yticks(np.linspace(0, 1, 5))
        self._name(axes, along, short(quantity, 32))
        sheet.title(
            axes, f"Fit for each {short(variable.name)}" + ", at median inputs" * (not is_whole)
        )
        sheet.legend(axes)

    def class_curves(self, axes: Axes) -> None:
        predictor, grid = self.model.predictor, self._grid(0, CURVE_POINTS)
        quantity, curves = predictor.response.curves(predictor.scores(grid[:, None]))
        names = (self.model.classes or [])[-curves.shape[1] :]
        first = len(self.model.classes or []) - len(names)  # two classes may share one score
        style = "-" if self.model.schema.inputs[0].levels is None else "o"
        for code, (name, values) in enumerate(zip(names, curves.T, strict=True), first):
            axes.plot(grid, values, style, color=colour(code), linewidth=2, label=entry(name))
            if [str(name)] == predictor.response.outputs:
                self._confidence_band(axes, grid[:, None], 0, colour(code))
        if self.rows:
            # Each class has a strip of its rows under the curves.
            step = 0.2 * (np.ptp(curves) or 1) / (first + len(names))
            for code in range(first + len(names)):
                x = self._placed(self.rows[self.rows.y == code], 0)
                strip = np.full(len(x), curves.min() - step * (code + 1))
                sheet.dots(axes, x, strip, colour(code), len(self.rows))
        if quantity == "probability":
            axes.set_yticks(np.linspace(0, 1, 5))
        self._name(axes, 0, quantity)
        sheet.title(axes, f"Fit of {short(self.model.schema.target.name)}")
        sheet.legend(axes)

    def regions(self, axes: Axes) -> None:
        predictor, classes = self.model.predictor, self.model.classes or []
        across, up, x = self._mesh(2 * SURFACE_POINTS)
        codes = predictor.point(x).reshape(len(up), -1)
        colours = ListedColormap([colour(code) for code in range(len(classes))])
        axes.pcolormesh(across, up, codes, cmap=colours, vmin=0, vmax=len(classes) - 1, alpha=0.2)
        for code, name in enumerate(classes):
            if self.rows:
                own = self.rows[self.rows.y == code]
                places = self._placed(own, 0), self._placed(own, 1)
                sheet.dots(axes, *places, colour(code), len(self.rows))
            axes.plot([], [], "o", color=colour(code), label=entry(name))
        self._name_plane(axes, f"Predicted and observed {short(self.model.schema.target.name)}")
        sheet.legend(axes)

    def surfaces(self) -> list[Panel]:
        """The fit with the rows on it, and the truth beside it, all on one scale of colours."""
        across, up, x = self._mesh(SURFACE_POINTS)
        heights = self._middle(x).reshape(len(up), -1)
        # Corners far from any row may run wild, so the rows set the scale where there are any.
        known = self.truth or self.rows
        sizes = self._own(known.y) if known else heights
        sizes = sizes if np.isfinite(sizes).any() else heights
        scale = Normalize(*np.quantile(sizes[np.isfinite(sizes)], [0.005, 0.995]))

        def surface(axes: Axes, values: Floats, title: str) -> None:
            mesh = axes.pcolormesh(across, up, values, norm=scale)
            self._name_plane(axes, title)
            axes.figure.colorbar(mesh, ax=axes, fraction=0.1, pad=0.03).ax.tick_params(labelsize=8)

        def fitted(axes: Axes) -> None:
            surface(axes, heights, f"Fit of {short(self.model.schema.subject.decoded_name)}")
            if self.rows:
                rows = self.rows.some(SURFACE_ROWS, 0)
                places, rim = (self._placed(rows, 0), self._placed(rows, 1)), {"ec": "w", "lw": 0.4}
                axes.scatter(*places, 16, self._own(rows.y), norm=scale, **rim)

        def true(axes: Axes) -> None:
            assert self.truth
            surface(axes, self._own(_nearest(self.truth, x)).reshape(heights.shape), "Truth")

        return [fitted, true] if self.truth else [fitted]

    def _prediction_band(self, axes: Axes, x: Floats) -> None:
        """With an exposure, for the rate over the rows' median one."""
        size, label = 1.0, f"{LEVEL:.0%} prediction"
        if self.model.schema.exposure:
            size = float(np.median(self.rows.sizes)) if self.rows else size
            label += f", exposure {size:.3g}"
        if self.model.noise:
            self._shade(axes, x, 0, prediction_band(self.model, x, LEVEL, None, size), 0.12, label)

    def _confidence_band(
        self, axes: Axes, x: Floats, column: int, color: str, label: str = ""
    ) -> None:
        if self.model.has_errors and len(self.model.predictor.response.outputs) == 1:
            low, high = confidence_interval(self.model, x, LEVEL)
            self._shade(axes, x, column, (low[:, 0], high[:, 0]), 0.28, label, color)

    def _shade(
        self,
        axes: Axes,
        x: Floats,
        column: int,
        ends: tuple[Floats, Floats],
        alpha: float,
        label: str,
        color: str = FIT,
    ) -> None:
        """A band is cut off where it would flatten what is drawn already."""
        bottom, top = axes.dataLim.intervaly
        reach = max(top - bottom, np.nanmedian(np.nan_to_num(ends[1] - ends[0], posinf=0)))
        low, high = np.clip(ends, bottom - reach, top + reach)
        style = {"color": color, "alpha": alpha, "linewidth": 0, "label": label}
        if self.model.schema.inputs[column].levels is None:
            axes.fill_between(x[:, column], low, high, **style)
        else:
            axes.bar(x[:, column], high - low, 0.5, low, **style)
            axes.use_sticky_edges = False

    def _error_bars(self, axes: Axes, column: int) -> None:
        """One stated standard uncertainty to each side."""
        model, rows = self.model, self.rows
        if rows and model.schema.sigma and model.noise:
            sigma = rows.relative_weights ** (-model.noise.weight_power / 2)
            ends = model.schema.target.decode_range(rows.y - sigma, rows.y + sigma, rows.y)
            some = slice(None, None, 1 + len(rows) // BARRED_ROWS)
            bars = (values[some] for values in (self._placed(rows, column), *ends))
            axes.vlines(*bars, color=DATA, linewidth=0.8, alpha=0.6, zorder=1)

    def _band(self, scores: Floats) -> tuple[Floats, Floats]:
        model, rows = self.model, self.rows
        if model.schema.target.formula and rows and len(rows) == model.account.rows["used"]:
            # The largest error was minimised before the transform was undone.
            half = np.abs(rows.y - model.predictor.scores(rows.x)[:, 0]).max()
            return model.schema.target.decode_range(scores - half, scores + half, scores)
        half = model.account.metrics["train_max"] or 0.0
        return self._own(scores) - half, self._own(scores) + half

    def _grid(self, column: int, count: int) -> Floats:
        if (levels := self.model.schema.inputs[column].levels) is not None:
            return np.arange(len(levels), dtype=float)
        low, high = self.model.account.low[column], self.model.account.high[column]
        return np.asarray(
            np.linspace(low, high, count) if low < high else np.linspace(low - 1, low + 1, count)
        )

    def _mesh(self, count: int) -> tuple[Floats, Floats, Floats]:
        across, up = self._grid(0, count), self._grid(1, count)
        return across, up, np.column_stack([part.ravel() for part in np.meshgrid(across, up)])

    def _middle(self, x: Floats) -> Floats:
        predictor = self.model.predictor
        if self.model.classes:
            return predictor.response.smooth(predictor.scores(x))[:, 0]
        return self._own(predictor.point(x))

    def _heights(self, y: Floats) -> Floats:
        """Of rows among such curves. A class's row is at 1 if it is the positive one."""
        if not (classes := self.model.classes):
            return self._own(y)
        positive = list(map(str, classes)).index(self.model.predictor.response.outputs[0])
        return np.where(y == positive, 1.0, 0.0)

    def _own(self, values: Floats) -> Floats:
        return self.model.schema.target.decode(values)

    def _placed(self, rows: Rows, column: int) -> Floats:
        return sheet.scattered(rows.x[:, column], self.model.schema.inputs[column])

    def _name(self, axes: Axes, column: int, quantity: str) -> None:
        sheet.title(axes, "Fit")
        sheet.name_axis(axes.xaxis, self.model.schema.inputs[column])
        axes.set_ylabel(quantity)

    def _name_plane(self, axes: Axes, title: str) -> None:
        sheet.title(axes, title)
        for axis, variable in zip((axes.xaxis, axes.yaxis), self.model.schema.inputs, strict=True):
            sheet.name_axis(axis, variable)


def _nearest(rows: Rows, points: Floats) -> Floats:
    """The target of the row nearest to each point, or NaN where none is near."""
    from scipy.spatial import KDTree

    span = np.ptp(points, axis=0) + np.finfo(float).tiny
    _, nearest = KDTree(rows.x / span).query(points / span, distance_upper_bound=0.08)
    return np.asarray(np.append(rows.y, np.nan)[nearest])
