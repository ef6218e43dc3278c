"""Additive and tensor bases: one-input families, added up or multiplied."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations
from math import comb

import numpy as np
from pydantic import Field, PositiveInt

from modelspec.bases.basis import Basis, Learned, Training
from modelspec.bases.deviations import Grouped
from modelspec.bases.families import Factor, Family, Splines
from modelspec.bases.families.levels import levels_of
from modelspec.core.errors import ConfigError
from modelspec.terms.product import Product
from modelspec.terms.term import Term

MAX_TENSOR = 5_000
# How many functions the automatic sizes add up to. REML's cost grows as the cube of their sum.
MAIN_EFFECTS, INTERACTIONS = 200, 900
FEWEST_FOR_A_CURVE, MOST_FOR_A_MARGIN = 10, 12


class Composition(Basis):
    family: Family = Field(default_factory=Splines)
    """The functions of each single input."""

    @property
    def title(self) -> str:
        return f"{self.kind} {self.family.title}"

    @property
    def is_smoothed(self) -> bool:
        return self.family.is_smoothed

    def _factors(self, training: Training, max_size: int | None = None) -> list[Factor]:
        """A factor for each input that varies. `max_size` binds one whose size is automatic."""
        max_size = max_size or max(FEWEST_FOR_A_CURVE, MAIN_EFFECTS // max(len(training.axes), 1))
        factors = (
            levels_of(axis, training, self.family.is_smoothed)
            if axis.is_category
            else self.family.factor(axis, training, max_size)
            for axis in training.axes
        )
        return [factor for factor in factors if factor and factor.size]


class Additive(Composition, Grouped, kind="additive"):
    """A sum of one curve for each input: cheap and easy to read, with no interactions."""

    def learn(self, training: Training) -> Learned:
        training, deviations = self._split(training, self.family.is_smoothed)
        terms = [product_of([factor], training) for factor in self._factors(training)]
        return Learned([*terms, *deviations], self)


class Tensor(Composition, kind="tensor"):
    """Every product of one function for each input: flexible, for few inputs."""

    interactions: PositiveInt | None = None
    """The most inputs in one product. By default, all."""
    total_degree: PositiveInt | None = None
    """The highest sum of degrees in one product. By default, no limit."""

    @property
    def title(self) -> str:
        return super().title + (f", {self.interactions} at a time" if self.interactions else "")

    def learn(self, training: Training) -> Learned:
        inputs = len(training.axes)
        highest = min(inputs, self.interactions or inputs, self.total_degree or inputs)
        by_size: dict[int | None, list[Factor]] = {}
        margins = []
        for order in range(1, highest + 1):
            max_size = _margin_size(training, order, highest)
            if max_size not in by_size:
                by_size[max_size] = self._factors(training, max_size)
            margins.append(by_size[max_size])
        self._check_size(margins, inputs)
        terms: list[Term] = [
            product_of(factors, training, self.total_degree)
            for order, margin in enumerate(margins, start=1)
            for factors in combinations(margin, order)
        ]
        return Learned(terms, self)

    def _check_size(self, margins: Sequence[Sequence[Factor]], inputs: int) -> None:
        size = 1
        for order, margin in enumerate(margins, start=1):
            size += _count(margin, order, self.total_degree)
            if size > MAX_TENSOR and inputs > 100:  # the whole count would take long
                break
        if size > MAX_TENSOR:
            raise ConfigError(
                f"basis=tensor on {inputs} inputs has {'over ' * (inputs > 100)}{_large(size)} "
                f"terms, and the limit is {MAX_TENSOR:,}. Limit the interactions "
                "(basis.interactions=2) or the degree (basis.total_degree), or use basis=additive "
                "or basis=kernel."
            )


def product_of(
    factors: Sequence[Factor], training: Training, total_degree: int | None = None
) -> Product:
    term = Product(
        label="*".join(factor.name for factor in factors),
        columns=[factor.column for factor in factors],
        factors=list(factors),
        total_degree=total_degree,
    )
    if not training.is_sparse:
        return term
    columns, shares = term.design(training.sample.x), training.sample.w / training.sample.w.sum()
    shift = (columns[0] + shares @ (columns - columns[0])) * training.intercept
    spread = np.sqrt(shares @ (columns - shift) ** 2)
    return term.but(shift=shift, scale=np.where(spread > 0, spread, 1))


def _margin_size(training: Training, order: int, highest: int) -> int | None:
    """The size of each margin of an interaction, so that all of them stay within `INTERACTIONS`."""
    if order == 1:
        return None
    # Few rows cannot determine more functions than about half their number.
    total = min(INTERACTIONS, int(100 + training.extent.observations / 2))
    for_each_term = total / ((highest - 1) * comb(len(training.axes), min(order, 20)))
    return min(MOST_FOR_A_MARGIN, max(2, 1 + int(for_each_term ** (1 / order))))


def _count(factors: Sequence[Factor], order: int, total_degree: int | None) -> int:
    """How many products take `order` of the factors, in integers that cannot overflow."""
    ways = Counter({(0, 0): 1})  # by the number of factors taken, and their total degree
    for factor in factors:
        degrees = Counter(factor.degrees.tolist()) if total_degree else {0: factor.size}
        for (taken, total), count in list(ways.items()):
            for degree, functions in degrees.items():
                if taken < order and total + degree <= (total_degree or 0):
                    ways[taken + 1, total + degree] += count * functions
    return sum(count for (taken, _), count in ways.items() if taken == order)


def _large(count: int) -> str:
    if count < 10**9:
        return f"{count:,}"
    mantissa, exponent = f"{Decimal(count):.1e}".split("e+")
    return f"{mantissa} × 10^{exponent}".removeprefix("1.0 × ")
