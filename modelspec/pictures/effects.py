"""Each input's effect, with its confidence band and a rug of the rows."""

from functools import partial

import numpy as np

from modelspec.data.rows import Rows
from modelspec.explain.effects import Effect, effect_names, effect_of
from modelspec.model.fitted import FittedModel
from modelspec.pictures import sheet
from modelspec.pictures.sheet import DATA, FIT, Axes, Panel, colour, entry, short

MOST_PANELS = 30
OWN_SCALES = 3
RUG_ROWS = 300
STRAY_SHARE = 0.001


def effect_panels(model: FittedModel, rows: Rows | None) -> list[Panel]:
    """In the inputs' order. Many share one scale, so that a small effect looks small."""
    effects = {name: _without_strays(model, name, rows) for name in effect_names(model)}
    largest = sorted(effects, key=lambda name: -np.ptp(effects[name].change))[:MOST_PANELS]
    shown = {name: effect for name, effect in effects.items() if name in largest}
    panels: list[Panel] = []
    rug = rows.some(RUG_ROWS, 0) if rows else None
    for name, effect in shown.items():
        limits = _limits(list(shown.values()) if len(shown) > OWN_SCALES else [effect])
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
    return heading if effect.lower is None else f"{heading}, with 95% bands"


def _limits(effects: list[Effect]) -> tuple[float, float]:
    """Room for every curve, and for as much of the bands as does not flatten them."""
    curves = np.concatenate([effect.change.ravel() for effect in effects])
    bands = [end for effect in effects for end in (effect.lower, effect.upper) if end is not None]
    reach, span = np.concatenate([curves, *map(np.ravel, bands)]), np.ptp(curves) or 1.0
    low = max(reach.min(), curves.min() - span / 2)
    high = min(reach.max(), curves.max() + span / 2)
    return float(low - 0.08 * span), float(high + 0.05 * span)


def _effect(
    model: FittedModel,
    rows: Rows | None,
    limits: tuple[float, float],
    name: str,
    effect: Effect,
    heading: str,
    axes: Axes,
) -> None:
    column, outputs = model.inputs.index(effect.input), model.predictor.response.outputs
    variable = model.schema.inputs[column]
    is_category = variable.levels is not None
    x = np.arange(len(effect.values)) if is_category else effect.values
    axes.axhline(0, color=DATA, linewidth=0.5, alpha=0.5)
    if effect.lower is not None and len(outputs) == 1:
        fill = axes.vlines if is_category else axes.fill_between
        fill(x, effect.lower, effect.upper, color=FIT, alpha=0.25, linewidth=5 * is_category)
    # A class keeps the colour that it has in the other pictures.
    first = len(model.classes or outputs) - len(outputs)
    style = "-" if not is_category else "o" if len(x) <= 30 else "."
    for place, (output, change) in enumerate(
        zip(outputs, effect.change.reshape(len(x), -1).T, strict=True)
    ):
        axes.plot(x, change, style, color=colour(first + place), linewidth=2, label=entry(output))
    if is_category:
        axes.set_xlim(-0.5, len(x) - 0.5)
    elif rows:
        rug = rows.x[(x[0] <= rows.x[:, column]) & (rows.x[:, column] <= x[-1]), column]
        axes.plot(rug, np.full(len(rug), limits[0]), "|", color=DATA, markersize=10, alpha=0.35)
    axes.set_ylim(limits)
    axes.set_ylabel(f"change in {short(model.predictor.response.scale(model.schema.subject), 26)}")
    sheet.name_axis(axes.xaxis, variable.but(name=name))
    if heading:
        sheet.title(axes, heading)
        if model.classes or len(outputs) > 1:
            sheet.legend(axes)
