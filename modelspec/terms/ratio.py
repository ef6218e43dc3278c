"""A ratio of polynomials while it is fitted. It is a law, which must keep clear of poles."""

from bisect import bisect_left
from typing import Self

import numpy as np
from numpy.polynomial import polynomial

from modelspec.core.arrays import Floats, Stored
from modelspec.terms.law import Tangent

DEEPEST_DIP = 0.1  # of Q at the rows on either side: a deeper one is a spike that they cannot show


class Ratio(Tangent):
    """c + g P(t) / Q(t), whose last parameters are Q's. `sites` are the rows' t, in order.

    The errors of the best ratio of its degrees alternate in sign at `peaks` rows.
    """

    order: int
    sites: Stored
    peaks: int

    @classmethod
    def of(
        cls,
        name: str,
        column: int,
        symmetry: str,
        constant: float,
        p: Floats,
        q: Floats,
        origin: float,
        scale: float,
        sites: Floats,
    ) -> Self:
        """For t = (u − origin) / scale, where u is the input, or with a symmetry its square."""
        top, bottom = [f"p{k}" for k in range(len(p))], [f"q{k}" for k in range(1, len(q))]
        name = "x" if "`" in name or name in (*top, *bottom, "c") else name
        x, step, is_odd = f"`{name}`", 1 if symmetry == "none" else 2, symmetry.startswith("odd")
        text = x + "^2" * (step == 2)
        text += f" {'-' if origin > 0 else '+'} {abs(origin)!r}" * bool(origin)
        text = text if scale == 1 else f"({text})/{scale!r}"
        t = name if text == x else "u" if name == "t" else "t"
        formula = (
            f"{x}*" * is_odd + _horner(top, t) + f"/{_horner(['1', *bottom], t)}" * bool(bottom)
        )
        formula = formula[1:-1] if formula.startswith("(") and not bottom else formula
        has_constant = symmetry == "odd+constant"
        theta = np.concatenate([[constant] * has_constant, p, q[1:]])
        m, n = step * (len(p) - 1) + is_odd, step * len(bottom)
        return cls.model_construct(
            label="rational",
            columns=[column],
            formula="c + " * has_constant + formula,
            definitions={} if text == x else {t: text},
            inputs=[name],
            parameters=[*["c"] * has_constant, *top, *bottom],
            shared=[],
            levels=[],
            theta=theta[None],
            scale=np.ones((1, len(theta))),
            lower=np.full(len(theta), -np.inf),
            upper=np.full(len(theta), np.inf),
            order=len(bottom),
            sites=(sites - origin) / scale,
            peaks=max(m, n * has_constant) + n + 2,
        )

    def offset(self, x: Floats) -> Floats:
        """Undefined with a pole in the range, so that no step leads there."""
        q = np.append(1, self.theta[self.output, self.size - self.order :])
        return super().offset(x) if is_pole_free(q, self.sites) else np.full(len(x), np.nan)

    def least_largest_error(self, x: Floats, errors: Floats) -> float:
        """By de la Vallée Poussin: no ratio beats the least of enough errors that alternate."""
        ordered, sizes = errors[np.argsort(x[:, self.columns[0]])], np.sort(np.abs(errors))

        def is_too_high(level: float) -> bool:
            signs = np.sign(ordered[np.abs(ordered) >= level])
            return 1 + int(np.sum(signs[1:] * signs[:-1] < 0)) < self.peaks

        place = bisect_left(sizes[sizes > 0], True, key=is_too_high)
        return float(sizes[sizes > 0][place - 1]) if place else 0.0


def is_pole_free(q: Floats, sites: Floats) -> bool:
    """Whether Q stays clear of zero at the sites, and wherever it turns between them."""
    if not np.isfinite(q).all() or not ((values := polynomial.polyval(sites, q)) > 0).all():
        return False
    turns = np.roots(polynomial.polyder(q)[::-1]).real
    turns = turns[(sites[0] < turns) & (turns < sites[-1])]
    beside = np.maximum(*(values[sites.searchsorted(turns) - side] for side in (0, 1)))
    return bool((polynomial.polyval(turns, q) > DEEPEST_DIP * beside).all())


def _horner(names: list[str], t: str) -> str:
    return names[0] if len(names) == 1 else f"({names[0]} + `{t}`*{_horner(names[1:], t)})"
