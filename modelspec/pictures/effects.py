"""The important inputs' effects with their confidence bands, and the strongest interactions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker

from modelspec.core.arrays import Floats
from modelspec.core.wording import percent
from modelspec.data.rows import Rows
from modelspec.explain.effects import (
    COARSEST_GRID,
    Effect,
    effect_names,
    effect_of,
    grid_of,
    input_of,
    mean_probabilities,
)
from modelspec.explain.importance import importance, movements, strongest_pairs
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.levels import natural_order
from modelspec.pictures.sheet import DATA, Axes, Panel, colour, entry, short

MOST_PANELS, MOST_PAIRS, MOST_LINES = 12, 3, 4
FAINT = 0.01  # of the largest importance: a scale of its own would magnify what tuning has erased
MOST_LEVELS = 16  # as many as fit one under the other
MOST_STEPS = 40  # of an input in whole numbers, beyond which it is as good as continuous
RUG_ROWS = 300
STRAY_SHARE = 0.001
LARGEST_CHANGE = 200.0  # of a logarithm: matplotlib's margins around more would overflow

Lines = list[tuple[str, str, Floats]]
"""Each with its label, its colour and its values."""


def effect_panels(model: FittedModel, rows: Rows | None) -> list[Panel]:
    """By importance. The effect of a model's only input is the curve that `fit` shows."""
    names = effect_names(model)
    if len(model.inputs) == 1 and len(names) <= 1:
        return []
    by_input = importance(model)
    shares = {name: by_input[name if name in by_input else input_of(model, name)] for name in names}
    least = FAINT * max(shares.values(), default=0)
    shown = sorted((name for name in names if shares[name] > least), key=lambda n: -shares[n])
    plot, panels = _EffectPlot(model, rows.some(RUG_ROWS, 0) if rows else None), list[Panel]()
    for name in shown[:MOST_PANELS]:
        heading = short(name, 20)
        heading += f": importance {percent(shares[name])}" * (name in model.inputs)
        effect = effect_of(model, name, _values(model, name, rows))
        if plot.shows_chances and effect.values.dtype != object:  # each point takes a whole model
            low, high = effect.values[[0, -1]]
            effect = effect_of(
                model, name, np.linspace(low, high, min(len(effect.values), COARSEST_GRID)), None
            )
        panels.append(partial(plot.effect, name, effect, heading))
    return panels


def interaction_panels(model: FittedModel) -> list[Panel]:
    """Of two inputs, `fit` shows the interaction. Several outputs would need a picture each."""
    if len(model.inputs) <= 2 or len(model.predictor.response.outputs) > 1:
        return []
    plot = _EffectPlot(model, None)
    return [partial(plot.interaction, *pair) for pair in strongest_pairs(model)[:MOST_PAIRS]]


def _values(model: FittedModel, name: str, rows: Rows | None) -> Floats | None:
    """Where the whole range would mislead. Between a flag's two values, or between hours, there is
    nothing. And a few far rows, such as typos, would squeeze all the others into a corner."""
    if name not in model.inputs or model.schema.inputs[model.inputs.index(name)].levels:
        return None
    column = model.inputs.index(name)
    x = (rows.x if rows else model.background)[:, column]
    x, ends = x[~np.isnan(x)], np.array([model.account.low[column], model.account.high[column]])
    if np.array_equal(np.unique(x), ends):
        return ends
    if len(x) and (x % 1 == 0).all() and 1 < np.ptp(ends) <= min(MOST_STEPS, len(x) / 4):
        return np.arange(ends[0], ends[1] + 1)
    if len(x) * STRAY_SHARE < 1:
        return None
    low, high = np.quantile(x, [STRAY_SHARE, 1 - STRAY_SHARE])
    grid = grid_of(model, name)
    is_squeezed = grid[0] <= low < high <= grid[-1] and high - low < 0.7 * np.ptp(grid)
    return np.linspace(low, high, len(grid)) if is_squeezed else None


@dataclass(frozen=True)
class _EffectPlot:
    model: FittedModel
    rug: Rows | None

    def effect(self, name: str, effect: Effect, heading: str, axes: Axes) -> None:
        outputs = self.model.predictor.response.outputs
        # A class keeps the colour that it has in the other pictures.
        names = list(map(str, self.model.classes or outputs))
        changes = effect.change.reshape(len(effect.values), -1).T
        lines = [
            (entry(o), colour(names.index(o)), c) for o, c in zip(outputs, changes, strict=True)
        ]
        has_band = effect.lower is not None and len(outputs) == 1
        band = np.array([effect.lower, effect.upper]) if has_band else None
        if self.shows_chances:
            chances = enumerate(zip(names, mean_probabilities(self.model, effect).T, strict=True))
            lines = [(entry(label), colour(code), own) for code, (label, own) in chances]
        sheet.title(axes, heading)
        self._draw(axes, name, effect, lines, band)
        if len(outputs) > 1:
            sheet.legend(axes)

    def interaction(self, first: str, second: str, axes: Axes) -> None:
        """Along the input with more values, a line for each of a few of the other's."""
        along, across = sorted((first, second), key=self._richness, reverse=True)
        values = _values(self.model, along, None)
        overall = effect_of(self.model, along, values, None)
        lines, start = [], (overall.average - overall.change)[0]
        for place, (label, value) in enumerate(self._typical(across).items()):
            own = effect_of(self.model, along, overall.values, None, {across: value})
            lines.append((entry(label), colour(place), own.average - start))
        sheet.title(axes, f"{short(along, 15)}, for each {short(across, 15)}")
        self._draw(axes, along, overall, lines, None)
        sheet.legend(axes)

    def _richness(self, name: str) -> tuple[bool, int]:
        column = self.model.inputs.index(name)
        count = len(np.unique(self.model.background[:, column]))
        return count > MOST_LINES and not self.model.schema.inputs[column].levels, count

    def _typical(self, name: str) -> dict[str, Any]:
        """By label: a category's commonest levels, or a number's low, middle and high values."""
        column = self.model.inputs.index(name)
        x, levels = self.model.background[:, column], self.model.schema.inputs[column].levels
        values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if levels:
            commonest = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_LINES]])
            return {short(levels[int(code)]): levels[int(code)] for code in commonest}
        if len(values) > MOST_LINES:
            values = np.nanquantile(x, [0.1, 0.5, 0.9], method="nearest")
        return {f"{value:.5g}": value for value in values}

    def _draw(
        self,
        axes: Axes,
        name: str,
        effect: Effect,
        lines: Lines,
        band: Floats | None,
    ) -> None:
        column = self.model.inputs.index(effect.input)
        variable, x = self.model.schema.inputs[column].but(name=name), effect.values
        least = movements(self.model)[column] * (name in self.model.inputs)
        if variable.levels:
            order = natural_order(variable.levels)
            if order is None or len(order) <= MOST_LEVELS:
                self._by_level(axes, effect, order, lines, band, least)
                return
            variable, x = variable.but(levels=[x[place] for place in order]), np.argsort(order)
        is_discrete, limits = bool(variable.levels) or len(x) == 2, _limits(lines, band, least)
        self._scale(axes.yaxis, limits)
        axes.axhline(self._shown(0), color=DATA, linewidth=0.5, alpha=0.5)
        if band is not None:
            fill = axes.vlines if is_discrete else axes.fill_between
            fill(x, *self._shown(band), color=lines[0][1], alpha=0.25, linewidth=5 * is_discrete)
        style = "-" if not is_discrete else "o" if len(x) <= 30 else "."
        for label, color, change in lines:
            axes.plot(x, self._shown(change), style, color=color, linewidth=2, label=label)
        if len(x) == 2:
            axes.set(xticks=x, xlim=x + np.array([-0.5, 0.5]) * np.ptp(x))
        elif self.rug and not is_discrete:
            rug = self.rug.x[:, column]
            rug = rug[(x[0] <= rug) & (rug <= x[-1])]
            floor = np.full(len(rug), axes.get_ylim()[0])
            axes.plot(rug, floor, "|", color=DATA, markersize=10, alpha=0.35)
        sheet.name_axis(axes.xaxis, variable)

    def _by_level(
        self,
        axes: Axes,
        effect: Effect,
        order: list[int] | None,
        lines: Lines,
        band: Floats | None,
        least: float,
    ) -> None:
        """One under the other, so that their names can be read. Of many, those at either end."""
        order = order or np.argsort(-effect.change.reshape(len(effect.values), -1)[:, 0]).tolist()
        labels = [effect.values[place] for place in order]
        y: Floats = np.arange(len(order), dtype=float)
        ticks, half = y, MOST_LEVELS // 2 - 1
        if len(order) > MOST_LEVELS:
            labels[half:-half] = [f"({len(order) - 2 * half:,} more)"]
            order, ticks = order[:half] + order[-half:], y[: 2 * half + 1]
            y = np.delete(ticks, half)
        lines = [(label, color, change[order]) for label, color, change in lines]
        band = None if band is None else band[:, order]
        self._scale(axes.xaxis, _limits(lines, band, least))
        axes.axvline(self._shown(0), color=DATA, linewidth=0.5, alpha=0.5)
        if band is not None:
            axes.hlines(y, *self._shown(band), color=lines[0][1], alpha=0.25, linewidth=5)
        for label, color, change in lines:
            axes.plot(self._shown(change), y, "o", color=color, markersize=5, label=label)
        sheet.name_rows(axes, ticks, labels)

    @property
    def shows_chances(self) -> bool:
        """Of more than two classes, the odds against the first one would be hard to read."""
        return len(self.model.classes or []) > 2 and "train_brier" in self.model.account.metrics

    @property
    def _ratio(self) -> str | None:
        ratio = self.model.predictor.response.ratio_name(self.model.schema.target)
        return None if self.shows_chances else ratio

    def _shown(self, change: Any) -> Any:
        return np.exp(np.clip(change, -LARGEST_CHANGE, LARGEST_CHANGE)) if self._ratio else change

    def _scale(self, axis: Any, limits: tuple[float, float]) -> None:
        """Ratios are logarithmic, so that halving looks as large as doubling, in plain numbers."""
        model, subject, side = self.model, self.model.schema.subject, axis.axis_name
        quantity = f"change in {short(model.predictor.response.scale(subject), 22)}"
        if self.shows_chances:
            quantity, limits = "mean probability", (-0.08, 1.05)
            axis.set_ticks(np.linspace(0, 1, 5))
        if self._ratio:
            quantity = (
                self._ratio if model.classes else f"ratio of {short(subject.decoded_name, 22)}"
            )
            decades = (limits[1] - limits[0]) / np.log(10)
            axis.axes.set(**{f"{side}scale": "log"})
            steps = ticker.LogLocator(subs=(1, 2, 5) if decades < 2 else (1,), numticks=6)
            axis.set_major_locator(
                ticker.MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 0.8 else steps
            )
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(ticker.NullLocator())
        axis.axes.set(**{f"{side}lim": self._shown(limits), f"{side}label": quantity})


def _limits(lines: Lines, band: Floats | None, least: float) -> tuple[float, float]:
    """Room for every curve, and for as much of the band as does not flatten them.

    They are at `least` so far apart, so that an effect which cancels on average looks flat.
    """
    curves = np.nan_to_num([change for *_, change in lines], posinf=0, neginf=0)
    reach, span = curves if band is None else np.nan_to_num(band), np.ptp(curves) or 1.0
    low = max(reach.min(), curves.min() - span / 2)
    high = min(reach.max(), curves.max() + span / 2)
    spare = max(least - (high - low), 0) / 2
    return float(low - spare - 0.08 * span), float(high + spare + 0.05 * span)
