"""Which function each coefficient multiplies, as plain data in the user's units."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.families import Factor
from modelspec.bases.families.levels import Levels
from modelspec.bases.families.polynomial import Powers
from modelspec.bases.families.radial import Bumps
from modelspec.bases.families.spline import Spline
from modelspec.bases.families.trigonometric import Harmonics
from modelspec.bases.kernel.term import Centres
from modelspec.bases.linear import Slopes
from modelspec.bases.network.term import Units
from modelspec.bases.product import Product
from modelspec.bases.term import INTERCEPT, Gap, Intercept, Term
from modelspec.data.schema import Variable
from modelspec.errors import ConfigError

if TYPE_CHECKING:
    from modelspec.model import Model

Function = list[dict[str, Any]]
"""The product of these factors. With none, it is the constant 1."""


def coefficient_table(model: "Model") -> list[dict[str, Any]]:
    predictor, known = model.predictor, functions_of(model)
    values = predictor.expansion.readable(predictor.coefficients)
    try:
        errors = model.standard_errors
    except ConfigError:  # only least squares has them
        errors = {}
    return [
        {
            "name": name,
            "term": known[name][0],
            **({"output": output} if len(predictor.outputs) > 1 else {}),
            "value": float(row[place]) + 0.0,
            "standard_error": errors.get(name),
            "factors": known[name][1],
        }
        for place, output in enumerate(predictor.outputs)
        for name, row in values.items()
    ]


def functions_of(model: "Model") -> dict[str, tuple[str, Function]]:
    """For each coefficient's name, the label of its term and its function."""
    known: dict[str, tuple[str, Function]] = {INTERCEPT: (INTERCEPT, [])}
    for term in model.predictor.expansion.terms:
        for name, function in _functions(term, model):
            known.setdefault(name, (term.label, function))
    return known


def knots_of(model: "Model") -> dict[str, Floats]:
    return {label: f.knots.copy() for label, f in _lone_factors(model) if isinstance(f, Spline)}


def centres_of(model: "Model") -> dict[str, Floats]:
    return {label: part.centres.copy() for label, part in _radial_parts(model)}


def widths_of(model: "Model") -> dict[str, Floats]:
    return {label: part.widths.copy() for label, part in _radial_parts(model)}


def _lone_factors(model: "Model") -> Iterator[tuple[str, Factor]]:
    for term in model.predictor.expansion.terms:
        if isinstance(term, Product) and len(term.factors) == 1:
            yield term.label, term.factors[0]


def _radial_parts(model: "Model") -> Iterator[tuple[str, Bumps | Centres]]:
    yield from ((label, f) for label, f in _lone_factors(model) if isinstance(f, Bumps))
    yield from ((t.label, t) for t in model.predictor.expansion.terms if isinstance(t, Centres))


def _functions(term: Term, model: "Model") -> Iterator[tuple[str, Function]]:
    inputs = [model.schema.inputs[column] for column in term.columns]
    match term:
        case Intercept():
            return
        case Gap():
            fill = float(model.predictor.expansion.fill[term.columns[0]])
            yield term.label, [{"kind": "missing", "input": inputs[0].name, "fill": fill}]
        case Slopes():
            for name, variable in zip(term.names, inputs, strict=True):
                yield name, [{"kind": "power", "input": variable.name, "power": 1}]
        case Product():
            margins = [_margin(f, v) for f, v in zip(term.factors, inputs, strict=True)]
            for choice in product(*(margin.items() for margin in margins)):
                name = "*".join(name for name, _ in choice if name)
                yield name or INTERCEPT, [factor for name, factor in choice if name]
        case Centres():
            yield from zip(_names(term), _kernels(term, inputs), strict=True)
        case Units():
            yield from zip(_names(term), _units(term, inputs), strict=True)
        case _:
            yield from ((name, [{"kind": term.kind}]) for name in _names(term))


def _names(term: Term) -> list[str]:
    return term.readable(np.zeros((term.size, 1)))[0]


def _margin(factor: Factor, variable: Variable) -> dict[str, dict[str, Any]]:
    """A factor's readable functions by name, where "" is the constant."""
    names = [name for name in factor.readable()[0] if name]
    details: list[dict[str, Any]]
    match factor:
        case Powers():
            details = [{"kind": "power", "power": k + 1} for k in range(factor.degree)]
        case Harmonics():
            periods = [factor.period / (k + 1) for k in range(factor.degree)]
            details = [{"kind": kind, "period": p} for p in periods for kind in ("sin", "cos")]
        case Levels():
            # The first level has no coefficient when the others are read against it.
            codes = factor.codes[factor.size - len(names) :]
            details = [{"kind": "level", "level": (variable.levels or [])[c]} for c in codes]
        case Bumps():
            pairs = zip(factor.centres.tolist(), factor.widths.tolist(), strict=True)
            details = [{"kind": "bump", "centre": c, "width": w} for c, w in pairs]
        case Spline():
            details = _b_splines(factor)
        case _:
            details = [{"kind": factor.kind}] * len(names)
    named = zip(names, details, strict=True)
    return {"": {}} | {n: {"kind": d["kind"], "input": variable.name} | d for n, d in named}


def _b_splines(spline: Spline) -> list[dict[str, Any]]:
    """`knots` is the whole knot vector. A periodic function may wrap, and is then two B-splines."""
    inner, degree, count = spline.knots, spline.degree, len(spline.mixing)
    before, after = inner[[0] * degree], inner[[-1] * degree]
    if spline.is_periodic:
        before, after = inner[-degree - 1 : -1] - spline.span, inner[1 : degree + 1] + spline.span
    shared: dict[str, Any] = {
        "kind": "spline",
        "degree": degree,
        "knots": np.r_[before, inner, after].tolist(),
    }
    shared |= {"period": spline.span} if spline.is_periodic else {}
    total = len(inner) + degree - 1
    return [shared | {"indices": list(range(j, total, count))} for j in range(count)]


def _kernels(term: Centres, inputs: list[Variable]) -> Iterator[Function]:
    def by_input(values: Floats) -> dict[str, float]:
        return {v.name: value for v, value in zip(inputs, values.tolist(), strict=True)}

    shared: dict[str, Any] = {
        "kind": "kernel",
        "function": term.function,
        "width": by_input(term.widths),
    }
    if term.function == "polynomial":
        shared |= {"degree": term.degree, "origin": by_input(term.origin)}
    if term.amplitudes.any():
        shared |= {
            "joint": term.joint,
            "amplitude": by_input(term.amplitudes),
            "spread": by_input(term.spreads),
        }
    for point in term.centres.tolist():
        centre = {
            v.name: value if v.levels is None else v.levels[int(value)]
            for v, value in zip(inputs, point, strict=True)
        }
        yield [shared | {"centre": centre}]


def _units(term: Units, inputs: list[Variable]) -> Iterator[Function]:
    """tanh(bias + Σ weightⱼ xⱼ). A category has a weight for each level, as [level, weight]."""
    starts = np.cumsum(np.maximum(term.levels, 1))
    for unit in term.hidden:
        *parts, (bias,) = np.split(unit, starts)
        weights: dict[str, Any] = {}
        for variable, part, origin, spread in zip(
            inputs, parts, term.origin, term.spreads, strict=True
        ):
            if variable.levels is None:
                weights[variable.name] = float(part[0] / spread)
                bias -= weights[variable.name] * origin
            else:
                weights[variable.name] = list(zip(variable.levels, part.tolist(), strict=True))
        yield [{"kind": "tanh", "bias": float(bias), "weight": weights}]
