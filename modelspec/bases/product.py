"""A term whose functions are products of one function for each of its inputs."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from modelspec.arrays import Floats, Integers, Stored
from modelspec.bases.basis import Training
from modelspec.bases.expansion import group_of
from modelspec.bases.families.family import Factor
from modelspec.bases.term import INTERCEPT, Roughness, Term


class Product(Term, kind="product"):
    factors: list[Factor]
    total_degree: NonNegativeInt | None = None
    shift: Stored | None = None
    scale: Stored | None = None
    """With `shift`, what standardises plain columns."""
    prefix: str = ""

    @cached_property
    def picks(self) -> Integers:
        """size × factors: which function of each factor goes into each product."""
        picks, degrees = np.zeros((1, 0), dtype=int), np.zeros(1)
        for factor in self.factors:
            sums = degrees[:, None] + factor.degrees
            old, new = np.nonzero(sums <= (self.total_degree or np.inf))
            picks, degrees = np.column_stack([picks[old], new]), sums[old, new]
        return picks

    @property
    def size(self) -> int:
        return len(self.picks)

    def fill(self, x: Floats, out: Floats) -> None:
        first, *others = (factor.functions(x[:, factor.column]) for factor in self.factors)
        out[:] = first[:, self.picks[:, 0]] if others else first[:, : self.size]
        for functions, picks in zip(others, self.picks.T[1:], strict=True):
            out *= functions[:, picks]
        if self.shift is not None and self.scale is not None:
            out -= self.shift
            out /= self.scale

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        factor = self.factors[0]
        if len(self.factors) == 1 and self.scale is None and self.size == factor.size:
            return factor.combined(x[:, factor.column], coefficients)
        return super().values(x, coefficients)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        # Extended precision, because the powers of an input far from zero cancel heavily.
        values = coefficients.astype(np.longdouble)
        if self.scale is not None:
            values /= self.scale[:, None]
        table: Any = np.zeros(
            (*(factor.size for factor in self.factors), values.shape[1]), values.dtype
        )
        table[tuple(self.picks.T)] = values
        reached = np.zeros(table.shape[:-1], dtype=bool)
        reached[tuple(self.picks.T)] = True
        names = []
        for axis, factor in enumerate(self.factors):
            own_names, conversion = factor.readable()
            if len(self.factors) > 1:  # a formula needs its brackets once it is multiplied
                operand = getattr(factor, "operand", factor.name)
                own_names = [operand if name == factor.name else name for name in own_names]
            names.append(own_names)
            table = np.moveaxis(np.tensordot(conversion, table, (1, axis)), 0, axis)
            reached = np.moveaxis(np.tensordot(conversion != 0, reached, (1, axis)), 0, axis)
        joined = ["*".join(filter(None, parts)) or INTERCEPT for parts in product(*names)]
        kept, rows = [joined[place] for place in np.flatnonzero(reached)], table[reached]
        if self.shift is None or not self.shift.any():
            return kept, rows
        return [INTERCEPT, *kept], np.vstack([-self.shift @ values, rows])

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
        straight = reduce(np.logical_and, (weights == 0 for _, weights in margins)).astype(float)
        group = group_of(self.label)
        parts = [Roughness(label, d, group) for label, (_, d) in zip(labels, margins, strict=True)]
        return [*parts, Roughness(f"{own} slope", straight, group, only_when_tuned=True)]

    def derivative_signs(self, column: int, order: int) -> Floats | None:
        if len(self.factors) > 1 or (rows := self.factors[0].derivative_signs(order)) is None:
            return None
        return rows[:, : self.size] / (1 if self.scale is None else self.scale)


def product_of(
    factors: Sequence[Factor], training: Training, total_degree: int | None = None
) -> Product:
    term = Product(
        label=training.prefix + "*".join(factor.name for factor in factors),
        columns=[factor.column for factor in factors],
        factors=list(factors),
        total_degree=total_degree,
        prefix=training.prefix,
    )
    if not training.plain:
        return term
    columns, shares = term.design(training.sample.x), training.sample.w / training.sample.w.sum()
    shift = (columns[0] + shares @ (columns - columns[0])) * training.intercept
    spread = np.sqrt(shares @ (columns - shift) ** 2)
    return term.but(shift=shift, scale=np.where(spread > 0, spread, 1))
