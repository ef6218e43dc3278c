"""Additive and tensor bases: one-input families, added up or multiplied."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cache, partial
from itertools import combinations, islice
from math import comb, prod
from typing import Annotated, Literal, Self, cast

import numpy as np
from pydantic import Field, PositiveInt

from modelspec.bases.basis import Axis, Basis, Declaration, Learned, Pulls, Training
from modelspec.bases.deviations import Grouped
from modelspec.bases.families import Factor, Family, Splines
from modelspec.bases.families.levels import levels_of
from modelspec.bases.patterns import interactions
from modelspec.core.errors import ConfigError
from modelspec.core.notes import Doubt, Note
from modelspec.terms.product import Product
from modelspec.terms.term import Term

MAX_TENSOR = 5_000
# How many functions the automatic sizes add up to. REML's cost grows as the cube of their sum.
MAIN_EFFECTS, INTERACTIONS = 200, 900
SMALLEST_CURVE, USUAL_CURVE, MOST_FOR_A_MARGIN = 5, 10, 12
MOST_FOR_ALL_PRODUCTS = 4  # inputs: the products of more are too many for each to get a shape
PRODUCTS_A_ROUND, CHOSEN = 10, 800  # and the functions of all that are chosen, for a few seconds
ROWS_A_FUNCTION, SMALLEST_PRODUCT, LARGEST_PRODUCT = 50, 16, 100  # of one that is chosen
STRONG = 0.1  # of the squared error, in an interaction that is worth a word


class Composition(Basis):
    family: Family = Field(default_factory=Splines)
    """The functions of each single input."""

    @property
    def title(self) -> str:
        return f"{self.kind} {self.family.title}"

    @property
    def is_smoothed(self) -> bool:
        return self.family.is_smoothed

    @property
    def takes_intercept(self) -> bool:
        return getattr(self.family, "symmetry", None) != "odd"

    @property
    def asked_tolerance(self) -> float | None:
        return getattr(self.family, "tolerance", None)

    def for_planning(self) -> Declaration | None:
        return None if getattr(self.family, "period", None) == "auto" else self

    def revisions(self, settled: Self, training: Training, pulls: Pulls) -> Iterator[Self]:
        families = settled.family.revisions(training, pulls, _curve_size(training))
        return (settled.but(family=family) for family in families)

    def _notes(self, settled: Self) -> list[Note]:
        given, found = (getattr(basis.family, "period", None) for basis in (self, settled))
        return [Note(f"period=auto found a period of {found:.6g}.")] if given == "auto" else []

    def _factors(self, training: Training, max_size: int | None = None) -> list[Factor]:
        """A factor for each input that varies. `max_size` binds one whose size is automatic."""
        factors = (self._factor(axis, training, max_size) for axis in training.axes)
        return [factor for factor in factors if factor and factor.size]

    def _factor(self, axis: Axis, training: Training, max_size: int | None) -> Factor | None:
        if axis.is_category:
            return levels_of(axis, training, self.family.is_smoothed)
        family = self.family
        if max_size and family.is_sized_by_data:
            family = family.but(size="auto")  # a curve may have grown, and its margins do not
        return family.factor(axis, training, max_size or _curve_size(training))


class Additive(Composition, Grouped, kind="additive"):
    """A sum of one curve for each input: cheap and easy to read, with no interactions."""

    def learn(self, training: Training) -> Learned:
        training, deviations = self._split(training, self.family.is_smoothed)
        settled = self.but(family=self.family.settled(training))
        terms = [product_of([factor], training) for factor in settled._factors(training)]
        return Learned([*terms, *deviations], settled, self._notes(settled))

    def doubts(self, training: Callable[[], Training], pulls: Pulls) -> list[Note]:
        axes = training().on(self.selection).axes
        found = interactions(axes, pulls()) if axes[1:] else []
        if not found or (strongest := max(found, key=lambda one: one.share)).share < STRONG:
            return []
        first, second = (axes[place].name for place in strongest.places)
        return [
            Doubt(
                f"{first} and {second} interact, which an additive model cannot follow: that is "
                f"{min(strongest.share, 1):.0%} or more of its squared error. Try basis=tensor."
            )
        ]


class Tensor(Composition, kind="tensor"):
    """Products of one function for each input: curves, and their interactions."""

    interactions: PositiveInt | None = None
    """The most inputs in one product. By default, all."""
    total_degree: PositiveInt | None = None
    """The highest sum of degrees in one product. By default, no limit."""
    products: list[Annotated[list[str], Field(min_length=2)]] | Literal["auto", "all"] = "auto"
    """The inputs that interact, such as `[[hour, weekday]]`. With an automatic size and more than
    four inputs, `auto` keeps those that the data supports. Else it takes all."""

    @property
    def title(self) -> str:
        return super().title + (f", {self.interactions} at a time" if self.interactions else "")

    def learn(self, training: Training) -> Learned:
        settled = self.but(family=self.family.settled(training))
        settled = settled.but(products=[]) if settled._chooses(training) else settled
        if isinstance(settled.products, list):
            products = [[factor] for factor in settled._factors(training)]
            products += filter(None, (settled._margins(p, training) for p in settled.products))
        else:
            margins = settled._all_margins(training)
            self._check_size(margins, len(training.axes))
            products = [[*p] for k, own in enumerate(margins, 1) for p in combinations(own, k)]
        terms = [product_of(p, training, self.total_degree) for p in products]
        return Learned([*terms], settled, self._notes(settled))

    def revisions(self, settled: Self, training: Training, pulls: Pulls) -> Iterator[Self]:
        if self.products == "auto" and isinstance(known := settled.products, list):
            more = [*islice(settled._supported(known, training, pulls), PRODUCTS_A_ROUND)]
            if more:
                return iter([settled.but(products=known + more)])
        return super().revisions(settled, training, pulls)

    def starts_as(self, simpler: Declaration) -> bool:
        return simpler == Additive(inputs=self.inputs, family=self.family)

    def taking_over(self, simpler: Basis, training: Training) -> Self | None:
        family = cast(Additive, simpler).family
        return self.but(family=family, products=[]) if self._chooses(training) else None

    def _chooses(self, training: Training) -> bool:
        is_open = self.products == "auto" and self.family.is_sized_by_data and not self.total_degree
        if not (is_open and training.has_targets):
            return False
        if len(training.axes) > MOST_FOR_ALL_PRODUCTS:
            return True
        margins = enumerate(self._all_margins(training), 1)
        return sum(_count(own, order, None) for order, own in margins) > MAIN_EFFECTS + INTERACTIONS

    def _supported(
        self, products: list[list[str]], training: Training, pulls: Pulls
    ) -> Iterator[list[str]]:
        """Further ones that the residuals show, for as long as there is room."""
        names, highest = [axis.variable.name for axis in training.axes], self.interactions or 3
        known = [tuple(sorted(map(names.index, product))) for product in products]
        room = min(CHOSEN, training.extent.observations / 2)
        room -= sum(prod(f.size for f in self._margins(p, training)) for p in products)
        for found in interactions(training.axes, pulls(), [k for k in known if len(k) == 2]):
            product = [names[place] for place in found.places]
            if found.places not in known and len(product) <= highest:
                size = prod(factor.size for factor in self._margins(product, training))
                if size <= min(room, 2 * LARGEST_PRODUCT):
                    room -= size
                    yield product

    def _margins(self, names: list[str], training: Training) -> list[Factor]:
        """Of one product. An input with few values leaves more functions to the others."""
        axes = [training.axes[training.place_of(name, "basis.products")] for name in names]
        room = training.extent.observations / ROWS_A_FUNCTION
        room, factors = min(max(room, SMALLEST_PRODUCT), LARGEST_PRODUCT), {}
        waiting = sorted(axes, key=lambda a: (not a.is_category, len(np.unique(a.values))))
        for place, axis in enumerate(waiting):
            size = min(max(3, 1 + int(room ** (1 / (len(axes) - place)))), 2 * MOST_FOR_A_MARGIN)
            if not (factor := self._factor(axis, training, size)) or not factor.size:
                return []
            factors[axis.column], room = factor, room / factor.size
        return [factors[axis.column] for axis in axes]

    def _all_margins(self, training: Training) -> list[list[Factor]]:
        """For the products of one input, of two, and so on."""
        inputs = len(training.axes)
        highest = min(inputs, self.interactions or inputs, self.total_degree or inputs)
        factors = cache(partial(self._factors, training))
        return [factors(_margin_size(training, k, highest)) for k in range(1, highest + 1)]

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
) -> Term:
    if len(factors) == 1 and (alone := factors[0].alone()):
        return alone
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


def _curve_size(training: Training) -> int:
    # Each class has its own curves, and all are solved together.
    classes = len(np.unique(training.sample.y)) if training.loss.has_classes else 0
    share = MAIN_EFFECTS // (max(len(training.axes), 1) * max(classes // 2, 1))
    return max(share, min(2 * share, USUAL_CURVE), SMALLEST_CURVE)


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
