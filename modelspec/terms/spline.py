"""B-splines: periodic, or continued outside the data by straight lines, which may level off."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.core.statistics import slowed
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Array, Expression, call
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import BasisFunction, Table

FURTHEST = 1e30  # spans, whose cube must not overflow
FEW_BREAKS = 200  # are counted faster than they are searched
CLEAR = 8.0  # standard errors in a slope, at which a trend is known to a quarter of itself


class Spline(Factor, kind="spline"):
    """The B-splines on `knots`, times `mixing`.

    `knots` has each breakpoint once, the two ends included. The mixing leaves out the constant
    and makes the roughness a sum of squares, with the weights `bending`. Past any `limits` it is
    level. `support` is the relative density of the rows at each end, and 0 where some lie beyond.
    """

    knots: Stored
    degree: int
    is_periodic: bool
    mixing: Stored
    bending: Stored
    limits: Stored | None = None
    support: Stored = Field(default=np.zeros(2), exclude=True)

    is_numbered = True

    @property
    def size(self) -> int:
        return int(self.mixing.shape[1])

    @property
    def roughness(self) -> Floats:
        return self.bending

    @property
    def span(self) -> float:
        return float(self.knots[-1] - self.knots[0])

    @cached_property
    def pieces(self) -> Floats:
        """(breaks + 1) × (degree + 1) × size: each piece in powers of (x − its start) / span.

        Next to the knots' own come the straight continuations, and then any level pieces.
        """
        breaks, degree = (self.knots - self.knots[0]) / self.span, self.degree
        local = _polynomials(_padded(breaks, degree, self.is_periodic), degree)
        own = (np.arange(len(local))[:, None] + np.arange(degree + 1)) % len(self.mixing)
        table = local @ self.mixing[own]
        table = np.concatenate([table[:1], table, table[-1:]])
        powers = (1 - breaks[-2]) ** np.arange(degree + 1)
        table[-1, :2] = powers @ table[-2], (np.arange(1, degree + 1) * powers[:-1]) @ table[-2, 1:]
        table[[0, -1], 2:] = 0
        if self.limits is None:
            return table
        level = table[[0, -1]]
        level[:, 0] += level[:, 1] * (self.limits - self.knots[[0, -1]])[:, None] / self.span
        level[:, 1], table[0, 0] = 0, level[0, 0]
        return np.concatenate([level[:1], table, level[1:]])

    @cached_property
    def breaks(self) -> Floats:
        """Where one piece ends and the next starts."""
        return self.knots if self.limits is None else np.insert(self.limits, 1, self.knots)

    def reaching(self, coefficients: Floats, root: Callable[[], Floats]) -> Self:
        """A slope is judged as if the rows were everywhere as sparse as at its end."""
        if not self.support.any() or self.limits is None:
            return self
        slopes = self.pieces[[1, -2], 1]
        errors = np.linalg.norm(slopes @ root(), axis=1)
        is_clear = np.abs(slopes @ coefficients) * np.sqrt(self.support) > CLEAR * errors
        far = self.knots[[0, -1]] + self.span * np.array([-1, 1])
        return self.but(limits=np.where(is_clear, far, self.limits), support=np.zeros(2))

    def forgone(self, x: Floats, coefficients: Floats) -> Floats | float:
        if self.limits is None:
            return 0.0
        excess = slowed((x - x.clip(*self.limits)) / self.span)
        return np.asarray(excess * np.where(excess < 0, *self.pieces[[1, -2], 1] @ coefficients))

    def design(self, x: Floats) -> Floats:
        return self._evaluate(x, self.pieces)

    def combined(self, x: Floats, coefficients: Floats) -> Floats:
        return self._evaluate(x, self.pieces @ coefficients)

    @property
    def table(self) -> Table | None:
        """Powers above the third would cost the Gram matrix too many digits."""
        if self.degree > 3:
            return None
        rows = self.pieces.reshape(-1, self.size)
        return Table(len(self.pieces), self.degree + 1, rows, self._located)

    def _located(self, x: Floats) -> tuple[Integers, Floats]:
        """Each value's piece, and the powers of its place there."""
        if self.is_periodic:
            x = x % self.span
        if self.limits is not None:
            x = x.clip(*self.limits)
        if len(self.breaks) < FEW_BREAKS:
            piece = (x >= self.breaks[:, None]).view(np.uint8).sum(0, np.uint8).astype(int)
        else:
            piece = self.breaks.searchsorted(x, side="right")
        offset = (x - np.append(self.breaks[0], self.breaks).take(piece)) / self.span
        powers = np.ones((len(x), self.degree + 1))
        powers[:, 1], offset = offset, offset.clip(-1, 1)  # far out, only a line is left
        for power in range(1, self.degree):
            np.multiply(powers[:, power], offset, out=powers[:, power + 1])
        return piece, powers

    def _evaluate(self, x: Floats, pieces: Floats) -> Floats:
        from scipy.sparse import bsr_array

        (piece, powers), table = self._located(x), pieces.reshape(-1, pieces.shape[2])
        entries = powers[:, None], piece, np.arange(len(x) + 1)
        return np.asarray(bsr_array(entries, shape=(len(x), len(table))) @ table)

    def readable(self) -> tuple[list[str], Floats]:
        count = len(self.mixing)
        return [f"B{j + 1}/{count}({self.name})" for j in range(count)], self.mixing

    def described(self, variable: Variable) -> list[BasisFunction]:
        """`knots` is the whole knot vector. A periodic function that wraps is two B-splines."""
        knots = _padded(self.knots, self.degree, self.is_periodic).tolist()
        shared = {"kind": "spline", "input": variable.name, "degree": self.degree, "knots": knots}
        shared |= {"period": self.span} if self.is_periodic else {}
        shared |= {} if self.limits is None else {"limits": self.limits.tolist()}
        count, total = len(self.mixing), len(self.knots) + self.degree - 1
        return [
            BasisFunction([shared | {"indices": [*range(j, total, count)]}]) for j in range(count)
        ]

    def form(self, variable: Variable) -> Form:
        name, span = variable.name, self.span
        x: Expression = name
        if self.is_periodic:
            x = call("fmod", call("+", call("fmod", x, span), span), span, hint=f"{name}_phase")
        piece = call("piece", Array(self.breaks, "knots"), x, hint="piece")
        start = call("at", Array(np.append(self.breaks[0], self.breaks), "starts"), piece)
        return Form(self.pieces, piece, call("/", call("-", x, start), span, hint=f"t_{name}"))

    @property
    def geometry(self) -> dict[str, Any]:
        return {"knots": self.knots} | ({"period": self.span} if self.is_periodic else {})

    def unexplained(self, x: Floats, other: Floats) -> Floats | None:
        """Past each end the slope wanders on as it does there: integrated Brownian motion."""
        if self.is_periodic or len(self.mixing) < 3:
            return None
        sites, covariance = greville(self.knots, self.degree), np.zeros(1)
        # The sites crowd at the ends, so the spacing is taken just inside them.
        spacings = np.diff(sites)[
            [min(self.degree, len(sites) // 2) - 1, -min(self.degree, len(sites) // 2)]
        ]
        for end, side, spacing in zip(self.knots[[0, -1]], (-1, 1), spacings, strict=True):
            a, b = (np.clip(side * (v - end) / self.span, 0, FURTHEST) for v in (x, other))
            a, b = (v if self.limits is None else np.minimum(v, slowed(v) ** 0.5) for v in (a, b))
            near, far = np.minimum(a, b), np.maximum(a, b)
            covariance = covariance + near**2 * (3 * far - near) / 6 / (spacing * len(sites)) ** 3
        return covariance

    def derivative_signs(self, order: int) -> Floats | None:
        if self.is_periodic:
            return None
        return np.asarray(
            np.diff(differences(self.knots, self.degree), order - 1, axis=0) @ self.mixing
        )


def _padded(breaks: Floats, degree: int, periodic: bool = False) -> Floats:
    if periodic:
        span = breaks[-1] - breaks[0]
        return np.hstack([breaks[-degree - 1 : -1] - span, breaks, breaks[1 : degree + 1] + span])
    return np.concatenate([[breaks[0]] * degree, breaks, [breaks[-1]] * degree])


def _polynomials(padded: Floats, degree: int) -> Floats:
    """pieces × powers of (x − the piece's start) × its B-splines, as by Cox and de Boor."""
    first = np.arange(degree, len(padded) - degree - 1)[:, None, None]
    local = np.zeros((len(first), degree + 1, degree + 1))
    local[:, 0, 0] = 1
    for k in range(1, degree + 1):
        low, high = padded[first + np.arange(1 - k, 1)], padded[first + np.arange(1, k + 1)]
        scaled = local[:, :, :k] / (high - low)
        raised = np.roll(scaled, 1, axis=1)
        local[:, :, :k] = (high - padded[first]) * scaled - raised
        local[:, :, 1 : k + 1] += (padded[first] - low) * scaled + raised
    return local


def greville(knots: Floats, degree: int) -> Floats:
    """Greville's abscissae on [0, 1]: the B-spline coefficients of the function x."""
    padded = _padded((knots - knots[0]) / (knots[-1] - knots[0]), degree)
    return np.convolve(padded[1:-1], np.ones(degree) / degree, mode="valid")


def differences(knots: Floats, degree: int) -> Floats:
    """From a spline's coefficients to those of its derivative."""
    sites = greville(knots, degree)
    return np.asarray(np.diff(np.eye(len(sites)), axis=0) / np.diff(sites)[:, None])
