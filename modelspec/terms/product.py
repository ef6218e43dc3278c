"""A term whose functions are products of one function for each of its inputs."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Array, Expression, call, combination, times
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import INTERCEPT, BasisFunction, Combinations, Roughness, Table, Term


class Product(Term, kind="product"):
    factors: list[Factor]
    total_degree: NonNegativeInt | None = None
    chosen: list[list[NonNegativeInt]] | None = None
    """The only products that it has, each by the places of its factors' functions."""
    shift: Stored | None = None
    scale: Stored | None = None
    """With `shift`, what standardises its columns for a sparse penalty."""
    is_deviation: bool = False
    """Whether it has each level's deviation from a common curve."""

    @cached_property
    def picks(self) -> Integers:
        """size × factors: which function of each factor goes into each product."""
        if self.chosen:
            return np.array(self.chosen)
        if len(self.factors) == 1 and not self.total_degree:
            return np.arange(self.factors[0].size)[:, None]
        picks, degrees = np.zeros((1, 0), dtype=int), np.zeros(1)
        for factor in self.factors:
            sums = degrees[:, None] + factor.degrees
            old, new = np.nonzero(sums <= (self.total_degree or np.inf))
            picks, degrees = np.column_stack([picks[old], new]), sums[old, new]
        return picks

    @property
    def size(self) -> int:
        return len(self.picks)

    def write(self, x: Floats, out: Floats) -> None:
        first, *others = (factor.design(x[:, factor.column]) for factor in self.factors)
        out[:] = first[:, self.picks[:, 0]] if others or self.chosen else first[:, : self.size]
        for functions, picks in zip(others, self.picks.T[1:], strict=True):
            out *= functions[:, picks]
        if self.shift is not None and self.scale is not None:
            out -= self.shift
            out /= self.scale

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        if factor := self._curve:
            return factor.combined(x[:, factor.column], coefficients)
        return super().values(x, coefficients)

    def averaged(self, x: Floats, kept: list[int], others: Floats, coefficients: Floats) -> Floats:
        """The mean of each product is that of its other factors, times the kept ones."""
        own, rest = np.ones((len(x), self.size)), np.ones((len(others), self.size))
        for factor, picks in zip(self.factors, self.picks.T, strict=True):
            rows, products = (x, own) if factor.column in kept else (others, rest)
            products *= factor.design(rows[:, factor.column])[:, picks]
        own *= rest.mean(axis=0)
        if self.shift is not None and self.scale is not None:
            own = (own - self.shift) / self.scale
        return own @ coefficients

    def reaching(self, coefficients: Floats, root: Callable[[], Floats]) -> Self:
        factor = self._curve
        return self.but(factors=[factor.reaching(coefficients, root)]) if factor else self

    def forgone(self, x: Floats, coefficients: Floats) -> Floats | float:
        factor = self._curve
        return factor.forgone(x[:, factor.column], coefficients) if factor else 0.0

    @property
    def table(self) -> Table | None:
        return self._curve.table if self._curve else None

    @property
    def least_ridge(self) -> Floats | float:
        return self._curve.least_ridge if self._curve else 0.0

    @property
    def _curve(self) -> Factor | None:
        """Its one factor, if its functions are that factor's own."""
        factor = self.factors[0]
        is_own = len(self.factors) == 1 and self.scale is None and self.size == factor.size
        return factor if is_own else None

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        table, constant = self._table(coefficients)
        reached = np.zeros(table.shape[:-1], dtype=bool)
        reached[tuple(self.picks.T)] = True
        for axis, factor in enumerate(self.factors):
            conversion = factor.readable()[1]
            table = np.moveaxis(np.tensordot(conversion, table, (1, axis)), 0, axis)
            reached = np.moveaxis(np.tensordot(conversion != 0, reached, (1, axis)), 0, axis)
        names = [_joined(parts) for parts in product(*map(self._names, self.factors))]
        kept, rows = [names[place] for place in np.flatnonzero(reached)], table[reached]
        if self.shift is None or not self.shift.any():
            return kept, rows
        return [INTERCEPT, *kept], np.vstack([constant, rows])

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        margins = [
            dict(zip(filter(None, self._names(f)), f.described(inputs[f.column]), strict=True))
            for f in self.factors
        ]
        functions = {}
        for choice in product(*([("", BasisFunction([], 1.0)), *m.items()] for m in margins)):
            names, parts = zip(*choice, strict=True)
            graphs = [part.graph for part in parts]
            graph = None if None in graphs else reduce(times, graphs)
            functions[_joined(names)] = BasisFunction([f for p in parts for f in p.factors], graph)
        return functions

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression | None:
        forms = [form for f in self.factors if (form := f.form(inputs[f.column]))]
        if len(forms) < len(self.factors):
            return None
        table, constant = self._table(alpha[:, None])
        return combination([float(constant[0]), 1.0], [1.0, _nested(forms, table[..., 0], [])])

    def unexplained(self, wanted: Combinations) -> Floats | float:
        factor, ones = self.factors[0], np.ones(1)
        if len(self.factors) > 1 or factor.unexplained(ones, ones) is None:
            return 0.0
        column = factor.column
        return wanted.variances(
            lambda a, b: np.asarray(factor.unexplained(a[..., column], b[..., column]))
        )

    def centred(self) -> tuple[Self, dict[str, tuple[float, float]]]:
        factors, scales = zip(*(factor.centred() for factor in self.factors), strict=True)
        return self.but(factors=list(factors)), {k: v for own in scales for k, v in own.items()}

    @property
    def varies_by(self) -> int | None:
        return self.columns[0] if self.is_deviation else None

    @property
    def geometry(self) -> dict[str, Any]:
        return self.factors[0].geometry if len(self.factors) == 1 else {}

    def _table(self, coefficients: Floats) -> tuple[Any, Floats]:
        """The coefficients with an axis for each factor, and the constant that `shift` adds."""
        # Extended precision, because the powers of an input far from zero cancel heavily.
        values = coefficients.astype(np.longdouble)
        if self.scale is not None:
            values /= self.scale[:, None]
        table = np.zeros((*(f.size for f in self.factors), values.shape[1]), values.dtype)
        table[tuple(self.picks.T)] = values
        return table, -(np.zeros(self.size) if self.shift is None else self.shift) @ values

    def _names(self, factor: Factor) -> list[str]:
        names = [self.prefix * factor.is_numbered + name for name in factor.readable()[0]]
        # A formula needs its brackets once it is multiplied.
        operand = getattr(factor, "operand", factor.name) if len(self.factors) > 1 else factor.name
        return [operand if name == factor.name else name for name in names]

    def roughness(self) -> list[Roughness]:
        """One part along each factor, and one for the products that are straight along all."""
        margins = [
            (factor.name, factor.roughness[picks])
            for factor, picks in zip(self.factors, self.picks.T, strict=True)
            if factor.roughness is not None
        ]
        if not margins:
            return []
        # Three-way and higher terms are many and weakly determined, so they share strengths.
        own = self.label if len(self.factors) < 3 else f"{self.prefix}interactions"
        labels = [own if len(self.factors) == 1 else f"{own} along {name}" for name, _ in margins]
        straight = reduce(np.logical_and, (d == 0 for _, d in margins)).astype(float)
        parts = [
            Roughness(label, d, self.alias, is_reported=self.is_deviation)
            for label, (_, d) in zip(labels, margins, strict=True)
        ]
        return [*parts, Roughness(f"{own} slope", straight, self.alias, only_when_tuned=True)]

    def derivative_signs(self, column: int, order: int) -> Floats | None:
        if len(self.factors) > 1 or (rows := self.factors[0].derivative_signs(order)) is None:
            return None
        return rows[:, self.picks[:, 0]] / (1 if self.scale is None else self.scale)


def _joined(names: Sequence[str]) -> str:
    return "*".join(filter(None, names)) or INTERCEPT


def _nested(forms: list[Form], table: Floats, cases: list[Expression]) -> Expression:
    """A series in the first form, whose coefficients are series in the others.

    `table` has an axis for each of the `cases` so far, and then one for each form.
    """
    if not table.any():
        return 0.0
    if not forms:
        return call("at", Array(table.astype(float), "c"), *cases) if cases else float(table)
    form, converted = forms[0], np.tensordot(forms[0].conversion, table, (2, len(cases)))
    if form.case:
        converted, cases = converted.swapaxes(0, 1), [form.case, *cases]
    terms = [_nested(forms[1:], part, cases) for part in (converted if form.case else converted[0])]
    if not form.base:
        return combination(terms, form.functions)
    return times(form.factor, call(form.series, form.base, *terms))
