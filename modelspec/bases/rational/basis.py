"""The rational basis as users declare it."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from pydantic import Field, PositiveFloat, model_validator

from modelspec.bases.basis import Axis, Basis, Choice, Learned, Training
from modelspec.bases.rational.linearised import Curve
from modelspec.bases.symmetry import Symmetry, only_number, symmetry_of
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.notes import Note
from modelspec.objective.losses import Loss
from modelspec.terms.ratio import Ratio, is_pole_free

HIGHEST = 20  # a function with a singular end has reached rounding by this degree
MOST_ON_NOISY_DATA = 6  # the two degrees together
UNEVEN = 2  # the most by which the two degrees of a candidate differ, unless it is a polynomial
START_ROWS = 1_000
NEARLY_AS_GOOD = 4.0  # times the least rounding: within that, powers of x itself are taken
UNNOTICED = 1e5  # roundings of a float, which come to less than a hundredth of an error of 1
STEEPEST = 100.0  # a Q that rises more from zero to the range has a root too near zero
FLOAT_DIGITS = 24  # powers of ten that a coefficient may span, well within a float's range

Powered = tuple[Floats, Floats, float, float]
"""P and Q in powers of (u − origin) / scale, and those two."""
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
        p, q, origin, scale = _start(curve, sites, m, n, loss)
        term = Ratio.of(
            axis.variable.name, axis.column, symmetry, constant, p, q, origin, scale, sites
        )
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
    w = loss.squared_weights(sample.w) * loss.outlier_factors(
        sample.y - np.median(sample.y), sample.w
    )
    g = x if symmetry.startswith("odd") else np.ones(len(x))
    y, w = sample.y - constant, np.sqrt(w / w.max())
    return Curve(x[rows] ** power, g[rows], y[rows], w[rows], sites[0], sites[-1]), sites


def _start(curve: Curve, sites: Floats, m: int, n: int, loss: Loss) -> Powered:
    """The best ratio with no pole."""
    best: Powered | None = None
    least = np.inf
    # Where the full degrees lead to poles, lower ones are a start. A polynomial has none.
    for lower in range(n + 1):
        for error, top, bottom in _ranked(curve, max(m - lower * (lower < n), 0), n - lower, loss):
            if not error < least:
                break
            p, q, origin, scale = _in_best_powers(curve, top, bottom, error)
            if is_pole_free(q, (sites - origin) / scale):
                least = error
                best = np.pad(p, (0, m + 1 - len(p))), np.pad(q, (0, n + 1 - len(q))), origin, scale
        if best and not lower:
            break
    return best or (np.zeros(m + 1), np.eye(n + 1)[0], float(curve.low), 1.0)


def _ranked(curve: Curve, m: int, n: int, loss: Loss) -> list[tuple[float, Floats, Floats]]:
    def errors() -> Iterator[tuple[float, Floats, Floats]]:
        above, below = curve.bernstein(m) * curve.g[:, None], curve.bernstein(n)
        for p, q in curve.ratios(m, n, loss.is_worst_case):
            if abs(np.sign(values := below @ q).sum()) == len(values):
                r = curve.w * (curve.y - above @ p / values)
                yield float(np.abs(r).max() if loss.is_worst_case else np.mean(r**2) ** 0.5), p, q

    return sorted(errors(), key=lambda found: found[0])


def _in_best_powers(curve: Curve, p: Floats, q: Floats, error: float) -> Powered:
    """About zero, unless the middle or an end rounds far less and that matters. Q is 1 there."""
    low, high, forms = float(curve.low), float(curve.high), []
    for origin in dict.fromkeys([0.0, (low + high) / 2, low, high]):
        reach = max(high - origin, origin - low)
        is_extreme = max(len(p), len(q)) * abs(np.log10(reach)) > FLOAT_DIGITS
        scale = float(2 ** np.round(np.log2(reach))) if is_extreme else 1.0
        top, bottom = (curve.in_powers(own, origin, scale) for own in (p, q))
        top, bottom = (top / bottom[0]).astype(float), (bottom / bottom[0]).astype(float)
        t = (curve.u - origin) / scale
        if low <= origin <= high or 0 < polyval(t, bottom).min() < STEEPEST:
            rounding = max(curve.rounding(top, bottom, t), UNNOTICED * error)
            forms.append(
                (rounding / (1 if origin else NEARLY_AS_GOOD), (top, bottom, origin, scale))
            )
    return min(forms, key=lambda form: form[0])[1]
