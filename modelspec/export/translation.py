"""From a model to a program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import tau
from typing import TYPE_CHECKING

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.families import Factor
from modelspec.bases.families.levels import Levels
from modelspec.bases.families.polynomial import Powers
from modelspec.bases.families.spline import Spline
from modelspec.bases.families.trigonometric import Harmonics
from modelspec.bases.linear import Slopes
from modelspec.bases.product import Product
from modelspec.bases.term import Gap, Intercept, Term
from modelspec.data.expressions import Expression, renamed, undoing
from modelspec.data.schema import UNSEEN
from modelspec.errors import ConfigError
from modelspec.export.names import Names
from modelspec.export.program import Argument, Labels, Program, Step, Value, call, without_unused

if TYPE_CHECKING:
    from modelspec.model import Model


@dataclass(frozen=True)
class Form:
    """A factor as code computes it: `case` picks a level or a piece, within which the factor is
    a series in the powers of `base`, or else in `waves`.

    `conversion` is cases × series × the factor's size, and takes its coefficients there.
    """

    conversion: Floats
    case: str | None = None
    base: str | None = None
    waves: Sequence[str] = ()


def translate(model: "Model", name: str) -> Program:
    if model.classes or len(model.predictor.outputs) > 1:
        what = "a classifier" if model.classes else "a model of several quantiles"
        raise ConfigError(f"Cannot export {what}: an exported function returns one number.")
    return _Translation(model, name).program()


class _Translation:
    def __init__(self, model: "Model", name: str) -> None:
        self.model, self.names, self.term = model, Names(), ""
        self.name = self.names.new(name, suffix="_model")
        self.arguments = {column: self.names.new(column) for column in model.schema.columns}
        self.total = self.names.new("y")
        self.steps: list[Step] = []
        self.formulas: dict[int, str] = {}
        self.variables: dict[object, str] = {}
        self.constant = 0.0
        self.inputs = [self._input(place) for place in range(len(model.inputs))]

    def program(self) -> Program:
        predictor, start = self.model.predictor, len(self.steps)
        for term, span in predictor.expansion.layout:
            self.term = term.label
            self._add_term(term, predictor.coefficients[span, 0])
        self.steps.insert(start, Step(self.total, float(self.constant)))
        target = self.model.schema.target
        self.term = f"from {target.name} to {target.decoded_name}"
        for step in undoing(target.expression) or []:
            self._assign(self.total, renamed(step, lambda _: self.total))
        self.steps.append(Step(self.total, self.total))
        labels = {v.name: self._labels(place) for place, v in enumerate(self.model.schema.inputs)}
        return Program(
            self.name,
            [Argument(name, column, labels.get(column)) for column, name in self.arguments.items()],
            without_unused(self.steps)[:-1],
            self.formulas,
            {search: self.names.new(f"{self.name}_{search}") for search in ("piece", "level")},
        )

    def _input(self, place: int) -> str:
        """The variable that holds an input, filled in if it is missing and was so in training."""
        variable = self.model.schema.inputs[place]
        value = renamed(variable.expression, self.arguments.__getitem__)
        if variable.formula:
            value = self.formulas[place] = self._let(variable.name, value)
        if variable.levels is None and variable.name in self.model.account.filled:
            fill = float(self.model.predictor.expansion.fill[place])
            value = self._let(f"{value}_filled", self._if_missing(place, fill, value))
        return str(value)

    def _if_missing(self, place: int, instead: float, value: Expression) -> Expression:
        columns: list[Expression] = [
            self.arguments[column] for column in self.model.schema.inputs[place].columns
        ]
        return call("missing", reduce(partial(call, "+"), columns), instead, value)

    def _labels(self, place: int) -> Labels | None:
        levels = self.model.schema.inputs[place].levels
        return None if levels is None else [None if v is None else str(v) for v in levels]

    def _add_term(self, term: Term, alpha: Floats) -> None:
        match term:
            case Intercept():
                self.constant += alpha[0]
            case Gap():
                self._add(self._if_missing(term.columns[0], float(alpha[0]), 0.0))
            case Slopes():
                slopes = (alpha / term.scale).tolist()
                for place, slope, centre in zip(term.columns, slopes, term.centre, strict=True):
                    self._add(_times(slope, _minus(self.inputs[place], centre)))
            case Product():
                self._add_product(term, alpha)
            case _:
                raise self._refusal(f"a {term.kind} term")

    def _add_product(self, term: Product, alpha: Floats) -> None:
        if len(term.factors) > 1 and any(isinstance(f, Spline) for f in term.factors):
            raise self._refusal("a spline of several inputs")
        forms = [self._form(factor) for factor in term.factors]
        if term.scale is not None and term.shift is not None:
            alpha = alpha / term.scale
            self.constant -= float(term.shift @ alpha)
        table: Floats = np.zeros([factor.size for factor in term.factors], np.longdouble)
        table[tuple(term.picks.T)] = alpha
        for form in forms:  # each takes the first axis, and appends its cases and its series
            table = np.tensordot(table, form.conversion, (0, 2))
        table = table.transpose([*range(0, table.ndim, 2), *range(1, table.ndim, 2)])
        series = table.shape[len(forms) :]
        cases = [(form.case, len(form.conversion)) for form in forms if form.case]
        numbers = table.reshape([*(count for _, count in cases), -1]).astype(float)
        is_single = numbers.shape[-1] == 1
        stored = self._let("c", numbers[..., 0] if is_single else numbers) if cases else ""

        def coefficient(places: tuple[int, ...]) -> Expression:
            flat = int(np.ravel_multi_index(places, series))
            if not numbers[..., flat].any():
                return 0.0
            if not cases:
                return float(numbers[flat])
            return call("at", stored, *(case for case, _ in cases), *[flat] * (not is_single))

        self._add(self._series(forms, coefficient, ()))

    def _series(
        self,
        forms: list[Form],
        coefficient: Callable[[tuple[int, ...]], Expression],
        places: tuple[int, ...],
    ) -> Expression:
        """The series in one factor, whose coefficients are series in the factors after it."""
        if len(places) == len(forms):
            return coefficient(places)
        form = forms[len(places)]
        if not form.base and not form.waves:
            return self._series(forms, coefficient, (*places, 0))
        name = self._variable(len(places), "p")
        total: Expression = 0.0
        for place in reversed(range(form.conversion.shape[1])):
            part = self._series(forms, coefficient, (*places, place))
            if form.base:  # Horner's rule
                value = _plus(_times(total, form.base), part)
            else:
                value = _plus(total, _times(part, form.waves[place]))
            if value not in (0.0, name):
                total = self._assign(name, value)
        return total

    def _form(self, factor: Factor) -> Form:
        x = self.inputs[factor.column]
        match factor:
            case Powers(centre=centre, radius=radius):
                base = self._shared(f"t_{x}", call("/", _minus(x, centre), radius))
                return Form(factor.in_powers_of(centre, radius)[None], base=base)
            case Harmonics(period=period):
                turned = call("*", call("fmod", x, period), tau / period)
                angle = self._shared(f"angle_{x}", turned)
                waves = [
                    self._shared(f"{wave}{k}_{x}", call(wave, _times(float(k), angle)))
                    for k in range(1, factor.degree + 1)
                    for wave in ("sin", "cos")
                ]
                return Form(np.eye(factor.size)[None], waves=waves)
            case Levels():
                labels = self._labels(factor.column) or []
                if (key := ("labels", x)) not in self.variables:
                    self._assign(self._variable(key, f"{x}_labels"), labels)
                level = self._shared(f"{x}_level", call("level", self.variables[key], x))
                codes = np.append(np.arange(len(labels)), UNSEEN)
                return Form(factor.functions(codes)[:, None], case=level)
            case Spline(span=span):
                if factor.is_periodic:
                    wrapped = call("fmod", call("+", call("fmod", x, span), span), span)
                    x = self._let(f"{x}_phase", wrapped)
                piece = self._let("piece", call("piece", self._let("knots", factor.knots), x))
                starts = self._let("starts", np.append(factor.knots[0], factor.knots))
                offset = call("/", call("-", x, call("at", starts, piece)), span)
                return Form(factor.pieces, case=piece, base=self._let(f"t_{x}", offset))
        raise self._refusal(f"made of {factor.kind}")

    def _add(self, value: Expression) -> None:
        if value != 0.0:
            self._assign(self.total, call("+", self.total, value))

    def _assign(self, name: str, value: Value) -> str:
        self.steps.append(Step(name, value, self.term))
        return name

    def _let(self, hint: str, value: Value) -> str:
        return self._assign(self.names.new(hint), value)

    def _shared(self, hint: str, value: Expression) -> str:
        """Like `_let`, but computed once for all the terms that use it."""
        return self.variables.get(value) or self._assign(self._variable(value, hint), value)

    def _variable(self, key: object, hint: str) -> str:
        if key not in self.variables:
            self.variables[key] = self.names.new(hint)
        return self.variables[key]

    def _refusal(self, what: str) -> ConfigError:
        return ConfigError(
            f'Cannot export the term "{self.term}", which is {what}. Export covers linear, '
            "polynomial and trigonometric terms, splines of one input, and categories: "
            "try basis=additive, or basis=tensor with basis/family=polynomial."
        )


def _plus(left: Expression, right: Expression) -> Expression:
    return right if left == 0.0 else left if right == 0.0 else call("+", left, right)


def _minus(x: str, centre: float) -> Expression:
    return _plus(x, -float(centre))


def _times(left: Expression, right: Expression) -> Expression:
    return 0.0 if left == 0.0 else right if left == 1.0 else call("*", left, right)
