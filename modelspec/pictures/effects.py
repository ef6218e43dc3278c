"""Each input's effect, with its confidence band and a rug of the rows."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker

from modelspec.data.rows import Rows
from modelspec.explain.effects import Effect, effect_names, effect_of
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import DATA, Axes, Panel, colour, entry, short

MOST_PANELS = 30
OWN_SCALES = 3
FAINT = 1e-3  # of the largest effect: a scale of its own would magnify what tuning has erased
RUG_ROWS = 300
STRAY_SHARE = 0.001
LARGEST_CHANGE = 200.0  # of a logarithm: matplotlib's margins around more would overflow


def effect_panels(model: FittedModel, rows: Rows | None) -> list[Panel]:
    """In the inputs' order. Many share one scale, so that a small effect looks small."""
    effects = {name: _without_strays(model, name, rows) for name in effect_names(model)}
    largest = sorted(effects, key=lambda name: -np.ptp(effects[name].change))[:MOST_PANELS]
    shown = {name: effect for name, effect in effects.items() if name in largest}
    panels: list[Panel] = []
    rug = rows.some(RUG_ROWS, 0) if rows else None
    for name, effect in shown.items():
        is_faint = np.ptp(effect.change) < FAINT * np.ptp(effects[largest[0]].change)
        limits = _limits(list(shown.values()) if len(shown) > OWN_SCALES or is_faint else [effect])
        heading = "" if panels else _heading(model, effect, len(effects))
        panels.append(partial(_effect, model, rug, limits, name, effect, heading))
    return panels


def _without_strays(model: FittedModel, name: str, rows: Rows | None) -> Effect:
    """A few far rows, such as typos, would squeeze all the others into a corner."""
    effect = effect_of(model, name)
    if not rows or effect.values.dtype == object:
        return effect
    x = rows.x[:, model.inputs.index(effect.input)]
    x = x[(effect.values[0] <= x) & (x <= effect.values[-1])]
    if len(x) * STRAY_SHARE < 1:
        return effect
    low, high = np.quantile(x, [STRAY_SHARE, 1 - STRAY_SHARE])
    is_squeezed = 0 < high - low < 0.7 * np.ptp(effect.values)
    return (
        effect_of(model, name, np.linspace(low, high, len(effect.values)))
        if is_squeezed
        else effect
    )


def _heading(model: FittedModel, effect: Effect, count: int) -> str:
    heading = f"Largest {MOST_PANELS} of {count} effects" if count > MOST_PANELS else "Effects"
    has_bands = effect.lower is not None and effect.lower.ndim == 1
    return f"{heading}, with 95% bands" if has_bands else heading


def _limits(effects: list[Effect]) -> tuple[float, float]:
    """Room for every curve, and for as much of the bands as does not flatten them."""
    curves = np.concatenate([effect.change.ravel() for effect in effects])
    bands = [end for effect in effects for end in (effect.lower, effect.upper) if end is not None]
    reach, span = np.concatenate([curves, *map(np.ravel, bands)]), np.ptp(curves) or 1.0
    low = max(reach.min(), curves.min() - span / 2)
    high = min(reach.max(), curves.max() + span / 2)
    return float(low - 0.08 * span), float(high + 0.05 * span)


def _quantity(model: FittedModel, ratio: str | None) -> str:
    response, subject = model.predictor.response, model.schema.subject
    if not ratio:
        return f"change in {short(response.scale(subject), 26)}"
    return ratio if model.classes else f"ratio of {short(subject.decoded_name, 26)}"


def _ratio_axis(axes: Axes, limits: tuple[float, float]) -> None:
    """Logarithmic, so that halving looks as large as doubling, but with plain numbers."""
    decades = (limits[1] - limits[0]) / np.log(10)
    axes.set_yscale("log")
    steps = ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=8)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6) if decades < 1 else steps)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def _effect(
    model: FittedModel,
    rows: Rows | None,
    limits: tuple[float, float],
    name: str,
    effect: Effect,
    heading: str,
    axes: Axes,
) -> None:
    column, response = model.inputs.index(effect.input), model.predictor.response
    outputs = response.outputs
    variable = model.schema.inputs[column]
    is_category = variable.levels is not None
    x = np.arange(len(effect.values)) if is_category else effect.values
    # A class keeps the colour that it has in the other pictures.
    names = list(map(str, model.classes or outputs))
    colours = [colour(names.index(output)) for output in outputs]
    ratio = response.ratio_name(model.schema.target)

    def shown(change: Any) -> Any:
        return np.exp(np.clip(change, -LARGEST_CHANGE, LARGEST_CHANGE)) if ratio else change

    if ratio:
        _ratio_axis(axes, limits)
    axes.axhline(shown(0), color=DATA, linewidth=0.5, alpha=0.5)
    if effect.lower is not None and len(outputs) == 1:
        fill = axes.vlines if is_category else axes.fill_between
        fill(
            x,
            shown(effect.lower),
            shown(effect.upper),
            color=colours[0],
            alpha=0.25,
            linewidth=5 * is_category,
        )
    style = "-" if not is_category else "o" if len(x) <= 30 else "."
    for place, (output, change) in enumerate(
        zip(outputs, shown(effect.change).reshape(len(x), -1).T, strict=True)
    ):
        axes.plot(x, change, style, color=colours[place], linewidth=2, label=entry(output))
    if is_category:
        axes.set_xlim(-0.5, len(x) - 0.5)
    elif rows:
        rug = rows.x[(x[0] <= rows.x[:, column]) & (rows.x[:, column] <= x[-1]), column]
        axes.plot(
            rug, np.full(len(rug), shown(limits[0])), "|", color=DATA, markersize=10, alpha=0.35
        )
    axes.set_ylim(shown(limits))
    axes.set_ylabel(_quantity(model, ratio))
    sheet.name_axis(axes.xaxis, variable.but(name=name))
    if heading:
        sheet.title(axes, heading)
        if model.classes or len(outputs) > 1:
            sheet.legend(axes)
