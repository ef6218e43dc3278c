"""The ratio that a fit starts from: free of poles, and in the powers that round least."""

from dataclasses import replace

import numpy as np
from numpy.polynomial.polynomial import polyval

from modelspec.bases.rational.linearised import Curve
from modelspec.core.arrays import Floats
from modelspec.terms.ratio import Quotient, is_pole_free

NEARLY_AS_GOOD = 4.0  # times the least rounding: within that, powers of x itself are taken
UNNOTICED = 1e5  # roundings of a float, which come to less than a hundredth of an error of 1
FURTHEST = 2.0  # ranges from zero, beyond which powers of x are too much alike
STEEPEST = 100.0  # a Q that rises more from zero to the range has a root too near zero
FLOAT_DIGITS = 24  # powers of ten that a coefficient may span, well within a float's range


def best_start(curve: Curve, sites: Floats, m: int, n: int, is_worst_case: bool) -> Quotient:
    """Where the full degrees lead to poles, lower ones serve. A polynomial has none."""
    best, least = Quotient(np.zeros(1), np.ones(1), float(curve.low), 1.0), np.inf
    for lower in range(n + 1):
        degrees = max(m - lower, 0) if lower < n else m, n - lower
        for error, p, q in sorted(curve.ratios(*degrees, is_worst_case), key=lambda own: own[0]):
            if not error < least:
                break
            found = _in_best_powers(curve, p, q, error)
            if is_pole_free(found.q, found.t(sites)):
                best, least = found, error
        if least < np.inf and not lower:
            break
    p, q = (np.pad(own, (0, degree + 1 - len(own))) for own, degree in ((best.p, m), (best.q, n)))
    return replace(best, p=p, q=q)


def _in_best_powers(curve: Curve, p: Floats, q: Floats, error: float) -> Quotient:
    """About zero, unless the middle or an end rounds far less and that matters. Q is 1 there."""
    low, high, forms = float(curve.low), float(curve.high), []
    is_near = abs(low + high) / 2 <= FURTHEST * (high - low)
    for origin in dict.fromkeys([*[0.0] * is_near, (low + high) / 2, low, high]):
        reach = max(high - origin, origin - low)
        is_extreme = max(len(p), len(q)) * abs(np.log10(reach)) > FLOAT_DIGITS
        scale = float(2 ** np.round(np.log2(reach))) if is_extreme else 1.0
        top, bottom = (curve.in_powers(own, origin, scale) for own in (p, q))
        top, bottom = (top / bottom[0]).astype(float), (bottom / bottom[0]).astype(float)
        form = Quotient(top, bottom, origin, scale)
        t = form.t(curve.u)
        if low <= origin <= high or 0 < polyval(t, form.q).min() < STEEPEST:
            rounding = max(curve.rounding(form.p, form.q, t), UNNOTICED * error)
            forms.append((rounding / (1 if origin else NEARLY_AS_GOOD), form))
    return min(forms, key=lambda pair: pair[0])[1]
