"""Polynomials in powers of t = (x − centre) / radius, whose terms do not cancel each other."""

from dataclasses import dataclass
from math import floor, log10

from modelspec.arrays import Floats
from modelspec.bases.expansion import Expansion
from modelspec.bases.families import Factor
from modelspec.bases.families.polynomial import Powers
from modelspec.bases.product import Product


@dataclass(frozen=True)
class Centred:
    """A model's coefficients, with `t(x)` in place of each polynomial's input x.

    `scales` has the centre and the radius of each such input.
    """

    scales: dict[str, tuple[float, float]]
    coefficients: dict[str, float]


class _InPowersOfT(Powers):
    def in_powers_of(self, centre: float, radius: float) -> Floats:
        return super().in_powers_of(*_scale(self))


def scales_of(expansion: Expansion) -> dict[str, tuple[float, float]]:
    products = [term for term in expansion.terms if isinstance(term, Product)]
    return {f.name: _scale(f) for term in products for f in term.factors if isinstance(f, Powers)}


def centre_polynomials(expansion: Expansion) -> Expansion:
    """The same functions, of which users read the polynomials in powers of t."""
    terms = [
        term.but(factors=list(map(_centre, term.factors))) if isinstance(term, Product) else term
        for term in expansion.terms
    ]
    return expansion.but(terms=terms)


def _centre(factor: Factor) -> Factor:
    if not isinstance(factor, Powers):
        return factor
    name = f"t({factor.name})"
    return _InPowersOfT.model_construct(**dict(factor.but(name=name, operand=name)))


def _scale(factor: Powers) -> tuple[float, float]:
    """Rounded first, so that they are short and yet copy exactly."""
    places = 2 - floor(log10(factor.radius))
    return round(factor.centre, places) + 0.0, round(factor.radius, places)
