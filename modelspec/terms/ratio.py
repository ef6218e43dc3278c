"""A ratio of polynomials while it is fitted. It is a law, which must keep clear of poles."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import polynomial

from modelspec.core.arrays import Floats, Stored
from modelspec.terms.law import Tangent

DEEPEST_DIP = 0.1  # of Q at the rows on either side: a deeper one is a spike that they cannot show


@dataclass(frozen=True)
class Quotient:
    """P / Q, in powers of t = (u − origin) / scale. u is x, or with a symmetry x²."""

    p: Floats
    q: Floats
    origin: float
    scale: float

    def t(self, u: Floats) -> Floats:
        return (u - self.origin) / self.scale

    def definition(self, u: str) -> str:
        """Of t, as a formula."""
        text = u + f" {'-' if self.origin > 0 else '+'} {abs(self.origin)!r}" * bool(self.origin)
        return text if self.scale == 1 else f"({text})/{self.scale!r}"


class Ratio(Tangent):
    """c + g P(t) / Q(t), whose last parameters are Q's. `sites` are the rows' t, in order.

    The errors of the best ratio of its degrees alternate in sign at `peaks` rows.
    """

    order: int
    sites: Stored
    peaks: int

    @classmethod
    def of(
        cls, name: str, column: int, symmetry: str, constant: float, start: Quotient, sites: Floats
    ) -> Self:
        """`sites` are values of u here."""
        top = [f"p{k}" for k in range(len(start.p))]
        bottom = [f"q{k}" for k in range(1, len(start.q))]
        name = "x" if "`" in name or name in (*top, *bottom, "c") else name
        x, step = f"`{name}`", 1 if symmetry == "none" else 2
        is_odd, has_constant = symmetry.startswith("odd"), symmetry == "odd+constant"
        text = start.definition(x if step == 1 else f"{x}^2")
        t = name if text == x else "u" if name == "t" else "t"
        formula = f"{x}*" * is_odd + _horner(top, t)
        if bottom:
            formula += f"/{_horner(['1', *bottom], t)}"
        elif formula.startswith("("):
            formula = formula[1:-1]
        theta = np.concatenate([[constant] * has_constant, start.p, start.q[1:]])
        m, n = step * (len(top) - 1) + is_odd, step * len(bottom)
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
            sites=start.t(sites),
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
