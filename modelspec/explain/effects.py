"""How the fitted function changes along one input, while the others stay at typical values."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.data.schema import UNSEEN
from modelspec.model.fitted import FittedModel, check_level
from modelspec.tables.frames import as_frame, match_name
from modelspec.terms.term import Combinations, Term

GRID = 200


@dataclass(frozen=True)
class Effect:
    """`change` is f at each of the `values` of `input`, less f at its median.

    It is in the units of the scores, and n × k for several outputs. `lower` and `upper` are its
    pointwise confidence band, where the model has standard errors.
    """

    input: str
    values: NDArray[Any]
    change: Floats
    lower: Floats | None
    upper: Floats | None

    @property
    def ratio(self) -> Floats:
        """Under a log link, or for log odds: the factor that the change multiplies by."""
        with np.errstate(over="ignore"):
            return np.exp(self.change)


def effect_of(
    model: FittedModel, name: str, values: Any = None, level: float | None = 0.95
) -> Effect:
    """With no `level`, it has no band."""
    check_level(0.5 if level is None else level)
    expansion = model.predictor.expansion
    column, layout = _find(model, name)
    variable, terms = model.schema.inputs[column], [term for term, _ in layout]
    if values is None and variable.levels is not None:
        values = np.array(variable.levels, dtype=object)
        codes: Floats = np.arange(len(values), dtype=float)
    elif values is None:
        values = codes = _grid(model, column, terms)
    else:
        # For an input such as log(x), the values are those of the formula.
        codes = variable.but(formula=None).encode(as_frame({variable.name: values}))
    x = np.tile(expansion.fill, (len(codes) + 1, 1))
    x[1:, column] = codes
    if is_grouping := any(term.varies_by == column for term in terms):
        x[0, column] = UNSEEN  # which has the common curve
    if not terms:
        return Effect(variable.name, np.asarray(values), np.zeros(len(codes)), None, None)
    phi, contrast = expansion.but(terms=terms).design(x), np.zeros((len(codes), expansion.size))
    contrast[:, np.r_[*(span for _, span in layout)]] = phi[1:] - phi[0]
    change = contrast @ model.predictor.coefficients
    is_whole = len(terms) == sum(column in term.columns for term in expansion.terms)
    is_whole = is_whole and not is_grouping
    if level is None or (errors := _errors(model, x, contrast, is_whole)) is None:
        return Effect(variable.name, np.asarray(values), _squeezed(change), None, None)
    margin = model.uncertainty.posterior.critical(level) * errors
    return Effect(
        variable.name,
        np.asarray(values),
        *map(_squeezed, (change, change - margin, change + margin)),
    )


def _errors(model: FittedModel, x: Floats, contrast: Floats, is_whole: bool) -> Floats | None:
    """Of the change from the first row of x to each other, in all terms or in the contrast's."""
    if not model.has_errors:
        return None
    if is_whole:
        pairs = Combinations(
            np.stack(np.broadcast_arrays(x[1:], x[:1]), axis=1), np.tile([1.0, -1], (len(x) - 1, 1))
        )
        outputs = range(len(model.predictor.response.outputs))
        return np.asarray(np.sqrt([model.uncertainty.of(pairs, output) for output in outputs]).T)
    with suppress(ConfigError):  # a large kernel has no covariance of coefficients
        roots = model.uncertainty.posterior.covariance_roots()
        return np.column_stack([np.linalg.norm(contrast @ root, axis=1) for root in roots])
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


def _grid(model: FittedModel, column: int, terms: list[Term]) -> Floats:
    """The training range, or one period where the effect only repeats over it."""
    low, high = model.account.low[column], model.account.high[column]
    periods = {term.geometry.get("period", np.inf) for term in terms if not term.is_absence}
    if len(periods) == 1 and (period := periods.pop()) < (high - low) / 2:
        low, high = 0, period
    return np.asarray(np.linspace(low, high, GRID))
