"""Sparse polynomial chaos: the few products of powers that a smooth, noise-free function needs.

Products join one at a time, each the one that lowers the squared error most. Of all the sets on
that path, and of several limits on the degree, the one with the least leave-one-out error is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, groupby
from math import comb

import numpy as np
from pydantic import PositiveInt

from modelspec.bases.basis import Basis, Learned, Training
from modelspec.bases.families.levels import levels_of
from modelspec.bases.families.polynomial import Polynomials
from modelspec.bases.products import product_of
from modelspec.core.arrays import Floats, Mask
from modelspec.core.errors import ConfigError
from modelspec.data.rows import lottery
from modelspec.terms.factor import Factor
from modelspec.terms.term import Term

MOST_PRODUCTS, MOST_CHOSEN = 2_000, 150  # to choose from, and to keep: a path then takes a moment
MOST_ROWS = 500  # that choose them. On more, a kernel does as well
DEGREE_STEP = 3  # between the limits that are tried: a lower one spares the path false starts
PATIENCE = 10  # products that may join without gain, before a path is given up
SPANNED = 1e-8  # of a product's square, beside the chosen ones: it would add only rounding
EXACT = 1e-24  # of the targets' variance
NOISE_FREE = 1e-3  # of that variance, as a leave-one-out error
FOLDS = 10

Degrees = dict[int, int]
"""One product: for the place of each of its inputs, the degree in it."""


class Chaos(Basis, kind="chaos"):
    """A sparse polynomial, for a few runs of a smooth simulation. Categories only add offsets."""

    degree: PositiveInt = 12
    """The highest sum of degrees in one product. Many inputs lower it, to 2,000 products in all."""
    interactions: PositiveInt = 3
    """The most inputs in one product."""

    reads_targets = True

    @property
    def title(self) -> str:
        return "sparse polynomial"

    @property
    def is_smoothed(self) -> bool:
        return False

    def learn(self, training: Training) -> Learned:
        levels = (levels_of(a, training, shrunk=False) for a in training.axes if a.is_category)
        offsets: list[Term] = [product_of([own], training) for own in levels if own.size]
        products, pursuit = self._pursuit(training, offsets)
        chosen, error = pursuit.best()
        terms = [*_terms([products[place] for place in chosen], training), *offsets]
        # A search takes each tuned setting to flatter the held-out error by 2/n.
        optimism = max(pursuit.honest_error(training.seed) / max(error, EXACT), 1)
        return Learned(terms, self, tuned_settings=(optimism - 1) * len(training.sample) / 2)

    def suits(self, training: Training) -> bool:
        """Whether the rows are few, independent runs that it follows almost exactly."""
        sample, axes = training.sample, training.axes
        return (
            training.loss.is_squared
            and training.intercept
            and sample.group is None
            and sample.time is None
            and 2 * FOLDS <= len(sample) <= MOST_ROWS
            and 2 <= len(axes) < len(sample) / 2
            and not any(axis.is_category for axis in axes)
            and self._pursuit(training, [])[1].best()[1] < NOISE_FREE
        )

    def _pursuit(self, training: Training, offsets: list[Term]) -> tuple[list[Degrees], "_Pursuit"]:
        places = [j for j, a in enumerate(training.axes) if not a.is_category and a.low < a.high]
        if len(places) > MOST_PRODUCTS:
            raise ConfigError(f"basis=chaos takes at most {MOST_PRODUCTS:,} inputs.")
        products = list(self._products(places))
        degrees = np.array([sum(product.values()) for product in products], dtype=int)
        rows = np.sort(lottery(training.sample.index, training.seed).argsort()[:MOST_ROWS])
        x, roots = training.sample.x[rows], np.sqrt(training.sample.w[rows])[:, None]
        factors = {j: _powers(j, int(degrees.max()), training) for j in places}
        margins = {j: factor.design(x[:, factor.column]) for j, factor in factors.items()}
        values = np.ones((len(x), len(products)), order="F")
        for column, product in zip(values.T, products, strict=True):
            for j, degree in product.items():
                column *= margins[j][:, degree - 1]
        given = np.hstack(
            [np.ones((len(x), int(training.intercept))), *(t.design(x) for t in offsets)]
        )
        parts = (given, values, training.targets[rows])
        return products, _Pursuit(degrees, *(roots * part for part in parts))

    def _products(self, places: list[int]) -> Iterator[Degrees]:
        """By rising total degree, for as long as all those of a degree find room."""
        room, orders = MOST_PRODUCTS, range(1, self.interactions + 1)
        for total in range(1, self.degree + 1):
            room -= sum(comb(len(places), order) * comb(total - 1, order - 1) for order in orders)
            for order in orders if room >= 0 else ():
                for cuts in combinations(range(1, total), order - 1):
                    degrees = np.diff([0, *cuts, total]).tolist()
                    for inputs in combinations(places, order):
                        yield dict(zip(inputs, degrees, strict=True))


@dataclass(frozen=True)
class _Pursuit:
    """Weighted rows: the functions that are `given` anyway, each product's `values`, and n × k
    `targets`. Errors are mean squares, as a share of what the given functions leave."""

    degrees: Floats
    given: Floats
    values: Floats
    targets: Floats

    def best(self, trains: Mask | slice = slice(None)) -> tuple[list[int], float]:
        """The chosen products' places, and their leave-one-out error."""
        top = int(self.degrees.max(initial=0))
        limits = [*range(DEGREE_STEP, top, DEGREE_STEP), top]
        paths = [self._path(trains, int((self.degrees <= limit).sum())) for limit in limits]
        return min(paths, key=lambda path: max(path[1], EXACT))

    def honest_error(self, seed: int) -> float:
        """With the choice itself repeated, without each fold's rows."""
        folds = np.random.default_rng(seed).permutation(len(self.targets)) % FOLDS
        total = 0.0
        for fold in np.unique(folds) if len(folds) > 2 else ():
            phi = np.hstack([self.given, self.values[:, self.best(trains := folds != fold)[0]]])
            alpha = np.linalg.lstsq(phi[trains], self.targets[trains])[0]
            total += np.square(self.targets[~trains] - phi[~trains] @ alpha).sum()
        rest = self.targets - self.given @ np.linalg.lstsq(self.given, self.targets)[0]
        return total / (float(np.square(rest).sum()) or 1.0)

    @np.errstate(divide="ignore", invalid="ignore")
    def _path(self, trains: Mask | slice, count: int) -> tuple[list[int], float]:
        """Among the first `count` products. `span` stays an orthonormal basis of those taken."""
        span, values = np.linalg.qr(self.given[trains])[0], self.values[trains, :count]
        residuals = self.targets[trains] - span @ (span.T @ self.targets[trains])
        whole, variance = np.square(values).sum(axis=0), np.square(residuals).sum() or 1.0
        unspanned = whole - np.square(span.T @ values).sum(axis=0)
        leverages, taken, errors = np.square(span).sum(axis=1), list[int](), list[float]()
        while True:
            error = np.square(residuals / (1 - leverages).clip(1e-6)[:, None]).sum() / variance
            errors.append(
                error / (1 - span.shape[1] / len(span)) if span.shape[1] < len(span) else np.inf
            )
            gains = np.square(values.T @ residuals).sum(axis=1) / unspanned
            gains[unspanned <= SPANNED * whole] = 0
            size = int(np.argmin(errors))
            is_full = len(taken) >= min(MOST_CHOSEN, len(span) // 2)
            if is_full or error < EXACT or len(taken) - size >= PATIENCE or not gains.any():
                return taken[:size], errors[size]
            taken.append(int(gains.argmax()))
            new = values[:, taken[-1]]
            for _ in range(2):  # once more, for what rounding left
                new = new - span @ (span.T @ new)
            new /= np.linalg.norm(new)
            span, residuals = (
                np.column_stack([span, new]),
                residuals - np.outer(new, new @ residuals),
            )
            unspanned, leverages = unspanned - np.square(new @ values), leverages + new**2


def _powers(place: int, degree: int, training: Training) -> Factor:
    axis, plain = training.axes[place], training.but(is_sparse=False)
    factor = Polynomials(degree=degree).factor(axis, plain, degree)
    assert factor
    return factor


def _terms(products: list[Degrees], training: Training) -> Iterator[Term]:
    """One for each set of inputs."""
    products = sorted(products, key=lambda p: (len(p), [*p], [*p.values()]))
    for places, own in groupby(products, key=list):
        degrees = np.array([list(product.values()) for product in own])
        tops = degrees.max(axis=0).tolist()
        factors = [_powers(j, top, training) for j, top in zip(places, tops, strict=True)]
        term = product_of(factors, training.but(is_sparse=False))
        yield term.but(chosen=(degrees - 1).tolist())
