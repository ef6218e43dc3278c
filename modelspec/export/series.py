"""Cheaper forms of a series whose coefficients are all numbers."""

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly

from modelspec.formulas.graph import Array, Call, Expression, call, plus, times

SERIES = ("series", "chebyshev")
ROUNDING = 1e-13  # of a polynomial's size: what a fit leaves of a coefficient that is zero


def with_constant(graph: Expression, constant: float) -> Expression | None:
    """Their sum, if it takes no addition. That also keeps the two from cancelling as it runs."""
    match graph:
        case float():
            return graph + constant
        case Call(name="at", arguments=(Array(values=values, hint=hint), *indices)):
            return call("at", Array(values + constant, hint), *indices)
        case Call(name=name, arguments=(t, first, *others)) if name in SERIES:
            both = with_constant(first, constant)
            return None if both is None else call(name, t, both, *others)
    return None


def cheapest(series: Call, by_horner: bool) -> Expression:
    """Chebyshev's in powers, if `by_horner`. An odd or even one takes half as many steps, in t²."""
    t, *terms = series.arguments
    if not all(isinstance(term, float) for term in terms):
        return series
    name, values = series.name, np.array(terms, np.longdouble)
    if name == "chebyshev":  # these functions are all of one size, so their coefficients compare
        values[np.abs(values) < ROUNDING * np.abs(values[1:]).sum()] = 0
    values = np.trim_zeros(values, "b")
    if name == "chebyshev" and (by_horner or len(values) < 3):
        name, values = "series", cheb2poly(values) if len(values) else values
    terms = values.astype(float).tolist()
    is_odd, is_even = not any(terms[2::2]), not any(terms[1::2])
    if len(terms) < 3 or not (is_odd or is_even):
        return call(name, t, *terms)
    square, halved = call("*", t, t), terms[is_odd::2]
    if name == "chebyshev":
        square = call("-", times(2.0, square), 1.0)  # T₂ₖ(t) = Tₖ(2t² − 1)
        halved = _over_t(halved) if is_odd else halved
    inner = call(name, call(square.name, *square.arguments, hint="square"), *halved)
    return plus(terms[0], times(t, inner)) if is_odd else inner


def _over_t(odd: list[Expression]) -> list[Expression]:
    """Σ cₖ T₂ₖ₊₁ / t in the even T₂ₖ, from 2 t T₂ₖ = T₂ₖ₊₁ + T₂ₖ₋₁."""
    signs = (-1.0) ** np.arange(len(odd))
    even = 2 * signs * np.cumsum((signs * np.array(odd))[::-1])[::-1]
    even[0] /= 2
    return list(even.tolist())
