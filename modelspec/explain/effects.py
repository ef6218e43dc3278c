"""How the fitted function changes along one input, on average over the others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import UNSEEN, Variable
from modelspec.explain.addends import Addend, Encoded, addends_of, affordable
from modelspec.model.fitted import FittedModel, check_level
from modelspec.tables.frames import as_frame, match_name
from modelspec.terms.term import Combinations, Term

GRID, COARSEST_GRID = 200, 25
# For an input that interacts: values of basis functions at each point of the effect and of its
# band. A costly model averages over fewer rows, and its band then errs on the wide side.
CURVE_WORK, BAND_WORK, FEWEST_ROWS, FEWEST_BAND_ROWS = 500_000, 10_000, 32, 16
GRID_WORK = 50_000  # of a term's functions times the grid's points


@dataclass(frozen=True)
class Effect:
    """`average` is the mean of f over the background, with `input` at each of the `values`. For a
    model of one input it is the curve itself. `change` is that, less its value at the median.

    Both are in the units of the scores, and n × k for several outputs. `lower` and `upper` are the
    change's pointwise confidence band, where the model has standard errors.
    """

    input: str
    values: NDArray[Any]
    change: Floats
    lower: Floats | None
    upper: Floats | None
    average: Floats

    @property
    def ratio(self) -> Floats:
        """Under a log link, or for log odds: the factor that the change multiplies by."""
        with np.errstate(over="ignore"):
            return np.exp(self.change)


def effect_of(
    model: FittedModel,
    name: str,
    values: Any = None,
    level: float | None = 0.95,
    given: Mapping[str, Any] | None = None,
) -> Effect:
    """With no `level`, it has no band."""
    check_level(0.5 if level is None else level)
    column, layout = _find(model, name)
    variable, terms = model.schema.inputs[column], [term for term, _ in layout]
    addends = [addend for addend in addends_of(model, layout) if column in addend.columns]
    others = _background(model, column, given or {})
    work = _work(addends)
    if values is None and variable.levels is not None:
        values = np.array(variable.levels, dtype=object)
        codes: Floats = np.arange(len(values), dtype=float)
    elif values is None:
        values = codes = grid_of(model, name)
    else:
        codes = _encoded(variable, values)
    x = np.tile(model.predictor.expansion.fill, (len(codes) + 1, 1))
    x[1:, column] = codes
    if is_grouping := any(term.varies_by == column for term in terms):
        x[0, column] = UNSEEN  # which has the common curve
    others[:, column] = x[0, column]
    with np.errstate(all="ignore"):
        start = model.predictor.expansion.values(others, model.predictor.coefficients).mean(axis=0)
        means = np.zeros((len(x), len(start)))
        some = others[: affordable(CURVE_WORK, work, FEWEST_ROWS, len(others))]
        rows, background = Encoded.of(model, x), Encoded.of(model, some)
        for addend in addends:
            means += addend.averaged(addend.seen(rows), [column], addend.seen(background))
    change, lower, upper = means[1:] - means[0], None, None
    if terms and level is not None and has_bands(model):
        count = affordable(BAND_WORK, work, FEWEST_BAND_ROWS, len(others)) if work else 1
        is_whole = len(terms) == sum(column in t.columns for t in model.predictor.expansion.terms)
        contrasts = _contrasts(others[:count], column, x[:, column])
        if (errors := _errors(model, contrasts, layout, is_whole and not is_grouping)) is not None:
            margin = model.uncertainty.posterior.critical(level) * errors
            lower, upper = _squeezed(change - margin), _squeezed(change + margin)
    average = _squeezed(start + change)
    return Effect(variable.name, np.asarray(values), _squeezed(change), lower, upper, average)


def has_bands(model: FittedModel) -> bool:
    """A mean over the background spans many cells of a kernel, whose covariance is not known."""
    is_local = any(term.is_local for term in model.predictor.expansion.terms)
    return model.has_errors and not (is_local and model.inputs[1:])


def _work(addends: list[Addend]) -> int:
    """Of those that must be evaluated anew for each background row."""
    return sum(addend.term.work for addend in addends if addend.columns[1:])


def mean_probabilities(model: FittedModel, effect: Effect) -> Floats:
    """Each class's, over the background, at each of an effect's values."""
    column, count = model.inputs.index(effect.input), len(effect.values)
    codes = np.arange(count) if model.schema.inputs[column].levels else effect.values
    x = np.tile(model.background, (count, 1))
    x[:, column] = codes.repeat(len(model.background))
    chances = model.predictor.response.probabilities(model.predictor.scores(x))
    return np.asarray(chances.reshape(count, len(model.background), -1).mean(axis=1))


def _encoded(variable: Variable, values: Any) -> Floats:
    """For an input such as log(x), the values are those of the formula."""
    return variable.but(formula=None).encode(as_frame({variable.name: values}))


def _background(model: FittedModel, column: int, given: Mapping[str, Any]) -> Floats:
    rows = model.background.copy()
    for name, value in given.items():
        if (found := match_name(name, model.inputs)) is None:
            raise ConfigError(f'given: no input "{name}". {suggestion(name, model.inputs)}')
        place = model.inputs.index(found)
        variable = model.schema.inputs[place]
        if place == column or np.ndim(value):
            raise ConfigError(f'given: "{name}" must be another input, with one value.')
        rows[:, place] = _encoded(variable, [value])
        if variable.levels and rows[0, place] == UNSEEN:
            raise ConfigError(f'given: "{name}" has no level {value!r}. It has {variable.levels}.')
    return rows


def _contrasts(others: Floats, column: int, codes: Floats) -> Combinations:
    """The mean over the rows at each code but the first, less their mean at the first."""
    count = len(others)
    x = np.tile(others, (len(codes) - 1, 2, 1))
    x[:, :count, column], x[:, count:, column] = codes[1:, None], codes[0]
    return Combinations(x, np.tile(np.repeat([1 / count, -1 / count], count), (len(x), 1)))


def _errors(
    model: FittedModel, contrasts: Combinations, layout: list[tuple[Term, slice]], is_whole: bool
) -> Floats | None:
    """In all terms, or in those of the layout."""
    if is_whole:
        outputs = range(len(model.predictor.response.outputs))
        return np.asarray(np.sqrt([model.uncertainty.of(contrasts, k) for k in outputs]).T)
    with suppress(ConfigError):  # a large kernel has no covariance of coefficients
        posterior, spans = model.uncertainty.posterior, [span for _, span in layout]
        variances = [
            posterior.in_terms(model.predictor.expansion, spans, contrasts, output)
            for output in range(len(posterior.covariance_roots()))
        ]
        return np.asarray(np.sqrt(posterior.dispersion * np.transpose(variances)))
    return None


def _squeezed(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


def effect_names(model: FittedModel) -> list[str]:
    """Each input that the model uses, or its terms where it has several curves of its own."""
    names = []
    for column, name in enumerate(model.inputs):
        terms = model.predictor.expansion.terms
        own = [term for term in terms if _belongs(term, column) and not term.is_absence]
        if len(own) > 1 and all(len(term.columns) == 1 for term in own):
            names += [term.label for term in own]
        elif own:
            names.append(name)
    return names


def input_of(model: FittedModel, name: str) -> str:
    """The input along which an effect of that name runs."""
    return model.inputs[_find(model, name)[0]]


def _find(model: FittedModel, name: str) -> tuple[int, list[tuple[Term, slice]]]:
    """The input's place and the terms meant: all that use an input, or those of that name.

    Under `basis.by`, a number's effect is that of the common curve.
    """
    layout = model.predictor.expansion.layout
    if (found := match_name(name, model.inputs)) is not None:
        column = model.inputs.index(found)
        return column, [(t, span) for t, span in layout if _belongs(t, column)]
    named = [(term, span) for term, span in layout if name in (term.label, term.alias)]
    columns = sorted({column for term, _ in named for column in term.columns})
    if len(columns) == 1:
        return columns[0], named
    if columns:
        inputs = ", ".join(model.inputs[column] for column in columns)
        raise ConfigError(f'name: "{name}" has several inputs. Ask for one of them: {inputs}.')
    known = dict.fromkeys([*model.inputs, *effect_names(model)])
    raise ConfigError(f'name: no input or curve "{name}". {suggestion(name, known)}')


def _belongs(term: Term, column: int) -> bool:
    return column in term.columns and term.varies_by in (None, column)


def grid_of(model: FittedModel, name: str) -> Floats:
    """The training range, or one period where the effect only repeats over it."""
    column, layout = _find(model, name)
    terms, work = [term for term, _ in layout], _work(addends_of(model, layout))
    points = int(np.clip(GRID_WORK // max(work, 1), COARSEST_GRID, GRID))
    low, high = model.account.low[column], model.account.high[column]
    periods = {term.geometry.get("period", np.inf) for term in terms if not term.is_absence}
    if len(periods) == 1 and (period := periods.pop()) < (high - low) / 2:
        low, high = 0, period
    return np.asarray(np.linspace(low, high, points))
