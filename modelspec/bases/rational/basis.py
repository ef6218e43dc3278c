"""The rational basis as users declare it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from modelspec.bases.basis import Axis, Basis, Choice, Learned, Training
from modelspec.bases.rational.linearised import Curve
from modelspec.bases.rational.start import best_start
from modelspec.bases.symmetry import Symmetry, only_number, symmetry_of
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.notes import Note
from modelspec.terms.ratio import Ratio

HIGHEST = 20  # a function with a singular end has reached rounding by this degree
MOST_ON_NOISY_DATA = 6  # the two degrees together
UNEVEN = 2  # the most by which the two degrees of a candidate differ, unless it is a polynomial
START_ROWS = 1_000

Degree = Annotated[int, Field(ge=0, le=HIGHEST)]


class Rational(Basis, Choice, kind="rational"):
    """A ratio of polynomials in one input, with no pole in its range: for poles nearby, steep ends
    and levelling off."""

    degree: tuple[Degree, Degree] | Literal["auto"] = "auto"
    """Of the numerator and the denominator, as `[3,3]`. `auto` chooses by held-out error."""
    tolerance: PositiveFloat | None = None
    """With `degree=auto`: take the cheapest ratio whose largest error is within this."""
    symmetry: Symmetry | Literal["auto"] = "auto"
    """About zero. `auto` takes any that the rows have exactly."""

    reads_targets = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tolerance and self.degree != "auto":
            raise ValueError("a tolerance chooses the degree, so set basis.degree=auto.")
        return self

    @property
    def title(self) -> str:
        kind = "rational" if self.symmetry in ("auto", "none") else f"{self.symmetry} rational"
        return kind if self.degree == "auto" else f"{kind} of degree {list(self.degree)}"

    @property
    def is_law(self) -> bool:
        return True

    @property
    def is_open(self) -> bool:
        return self.degree == "auto"

    @property
    def asked_tolerance(self) -> float | None:
        return self.tolerance

    def options(self, training: Training) -> list[Self]:
        """By their number of coefficients. A polynomial comes first, as it needs no division."""
        axis, symmetry = only_number(training, "basis=rational"), self._symmetry(training)
        step, odd = 1 if symmetry == "none" else 2, int(symmetry.startswith("odd"))
        most = min(2 * HIGHEST if self.tolerance else MOST_ON_NOISY_DATA, len(set(axis.values)) - 2)
        degrees = [
            (step * (count - n) + odd, step * n)
            for count in range(max(most, 0) // step + 1)
            for n in range(count + 1)
            if n == 0 or abs(count - 2 * n) <= UNEVEN
        ]
        if symmetry == "odd+constant":  # the constant raises the numerator to the denominator
            degrees = [(max(m, n), n) for m, n in degrees if m + 1 >= n]
        chosen = self.but(tolerance=None, symmetry=symmetry)
        return [chosen.but(degree=degree) for degree in degrees if max(degree) <= HIGHEST]

    @np.errstate(all="ignore")  # the first ratios may have poles
    def learn(self, training: Training) -> Learned:
        axis, loss = only_number(training, "basis=rational"), training.loss
        if not loss.is_residual or axis.low == axis.high:
            raise ConfigError(
                "basis=rational needs an input that varies, and a loss of the residual such as l2 "
                "or linf. For another loss, write the ratio out with basis=formula."
            )
        symmetry, (m, n) = self._symmetry(training), map(int, self.degree)
        odd = int(symmetry.startswith("odd"))
        if m < (max(n - n % 2, 1) if symmetry == "odd+constant" else odd):
            if self.symmetry != "auto":
                raise ConfigError(
                    f"basis.degree: a ratio of degree [{m}, {n}] cannot be {symmetry}."
                )
            symmetry, odd = "none", 0
        m, n = (m, n) if symmetry == "none" else ((m - odd) // 2, n // 2)
        y = training.sample.y
        constant = float(y.min() + y.max()) / 2 if symmetry == "odd+constant" else 0.0
        curve, sites = _curve(training, axis, symmetry, constant)
        start = best_start(curve, sites, m, n, loss.is_worst_case)
        term = Ratio.of(axis.variable.name, axis.column, symmetry, constant, start, sites)
        notes = [Note("The ratio's optimum is local, and is not proven.")]
        return Learned(
            [term.scaled_on(training.sample.x)],
            self.but(symmetry=symmetry),
            notes * (n > 0 and not loss.is_worst_case),
        )

    def _symmetry(self, training: Training) -> Symmetry:
        if self.symmetry != "auto":
            return self.symmetry
        return "none" if training.beside is not None else symmetry_of(training)


def _curve(
    training: Training, axis: Axis, symmetry: Symmetry, constant: float
) -> tuple[Curve, Floats]:
    """On some of the rows; and the values of u that all of them have, with its range's ends."""
    sample, x, loss = training.sample, axis.values, training.loss
    power = 1 if symmetry == "none" else 2
    ends = np.array([axis.low, axis.high, np.clip(0, axis.low, axis.high)][: power + 1]) ** power
    sites = np.unique(np.append(x**power, ends))
    rows = np.argsort(x**power)[np.unique(np.linspace(0, len(x) - 1, START_ROWS).astype(int))]
    rows = rows[~np.isnan(axis.given[rows])]
    factors = loss.outlier_factors(sample.y - np.median(sample.y), sample.w)
    w = loss.squared_weights(sample.w) * factors
    g = x if symmetry.startswith("odd") else np.ones(len(x))
    y, w = sample.y - constant, np.sqrt(w / w.max())
    return Curve(x[rows] ** power, g[rows], y[rows], w[rows], sites[0], sites[-1]), sites
