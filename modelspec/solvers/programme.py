"""The one interior point method, for every small problem that is piecewise linear or quadratic:

    minimise  δᵀQδ / 2 + cᵀδ + constant + Σᵢ max(lowᵢ rᵢ, highᵢ rᵢ),    r = offsets − rows δ.

A row with low = 0 and high = FORBIDDEN is the inequality r ≤ 0. The dual has a variable
lowᵢ ≤ uᵢ ≤ highᵢ for each row, with Qδ + c = rowsᵀu, and any such u gives a lower bound.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from modelspec.arrays import Floats
from modelspec.machine.cores import LARGE_MATRIX, blas_for

FORBIDDEN = 1e40
PRECISION = 1e-11
MAX_ITERATIONS = 100
_SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class Kinks:
    rows: Floats
    offsets: Floats
    low: Floats
    high: Floats

    def __len__(self) -> int:
        return len(self.offsets)

    def __add__(self, other: "Kinks") -> "Kinks":
        if not len(self):
            return other
        return Kinks(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class Programme:
    quadratic: Floats
    linear: Floats
    constant: float
    kinks: Kinks

    def plus_kinks(self, kinks: Kinks) -> "Programme":
        return Programme(self.quadratic, self.linear, self.constant, self.kinks + kinks)

    def plus_parabola(self, quadratic: Floats, linear: Floats, constant: float) -> "Programme":
        return Programme(
            self.quadratic + quadratic, self.linear + linear, self.constant + constant, self.kinks
        )

    def minimise(self, stake: float, reach: float, ceiling: float = np.inf) -> tuple[Floats, float]:
        """The best δ and a lower bound on its value, which is −∞ if none was proven.

        `stake` is roughly what there is to gain, and `reach` how far an inequality's r may move.
        The precision is relative to the value, or to `ceiling` if outliers make the value larger.
        """
        if not len(self.kinks):
            step = -lapack.dpotrs(_factorised(self.quadratic), self.linear, lower=1)[0]
            return step, self.constant + float(self.linear @ step) / 2
        if len(self.linear) < LARGE_MATRIX:
            return _Path(self, stake, reach).follow(stake, ceiling)
        with blas_for(len(self.linear)):
            return _Path(self, stake, reach).follow(stake, ceiling)


class _Path:
    """Mehrotra's predictor-corrector method.

    `room` holds u − low and high − u, and `excess` the negative and positive parts of r.
    Along the path their products are equal, and fall to zero.
    """

    def __init__(self, programme: Programme, stake: float, reach: float) -> None:
        kinks = programme.kinks
        self.programme, self.rows = programme, kinks.rows
        self.is_linear = not programme.quadratic.any()
        self.step = np.zeros(len(programme.linear))
        product = max(stake, 1e-100) / len(kinks)
        r = np.where(kinks.high == FORBIDDEN, np.minimum(kinks.offsets, -reach), kinks.offsets)
        width = kinks.high - kinks.low
        tilt = np.abs(r) * width / (2 * product)
        near = width / (1 + tilt + np.hypot(1, tilt))
        self.room = np.where(r * _SIDES > 0, width - near, near)
        self.excess = product / self.room

    def follow(self, stake: float, ceiling: float) -> tuple[Floats, float]:
        programme, kinks = self.programme, self.programme.kinks
        best, bound, unmet = self.step, -np.inf, 1.0
        for _ in range(MAX_ITERATIONS):
            # Measured from the nearer end, a tiny u keeps its digits.
            above, below = self.room
            u = np.where(above < below, kinks.low + above, kinks.high - below)
            r, bend = kinks.offsets - self.rows @ self.step, programme.quadratic @ self.step
            imbalance = u @ self.rows - bend - programme.linear
            slack = float(np.vdot(self.room, self.excess))
            if unmet < 1e-6:
                value = programme.constant + self.step @ (bend / 2 + programme.linear) + u @ r
                if self._is_balanced(imbalance, u, bend):
                    best, bound = self.step, float(value - abs(imbalance @ self.step))
                if unmet < 1e-12 and slack <= PRECISION * min(max(value, 1e-4 * stake), ceiling):
                    break
            if not 1e-20 * stake < slack < 1e30 * stake:
                break
            unmet *= 1 - self._advance(r, imbalance, slack)
        return (best if bound > -np.inf else self.step), bound

    def _is_balanced(self, imbalance: Floats, u: Floats, bend: Floats) -> bool:
        """Whether u is a dual point, but for rounding."""
        forces = np.abs(u) @ np.abs(self.rows) + np.abs(self.programme.linear) + np.abs(bend)
        return bool(np.abs(imbalance).max() <= 1e-9 * forces.max())

    def _advance(self, r: Floats, imbalance: Floats, slack: float) -> float:
        """One step along the path. Returns the share of the infeasibility that it removes."""
        room, excess, rows = self.room, self.excess, self.rows
        ratio = excess / room
        give = 1 / (ratio[0] + ratio[1])
        rooted = rows * np.sqrt(give)[:, None]
        factor = _factorised(rooted.T @ rooted + self.programme.quadratic)

        def newton(pull: Floats) -> tuple[Floats, Floats]:
            step = lapack.dpotrs(factor, imbalance + (give * pull) @ rows, lower=1)[0]
            return step, _SIDES * (give * (pull - rows @ step))

        _, d_room = newton(r)
        d_excess = -excess - ratio * d_room
        dual, primal = self._lengths(d_room, d_excess, 1.0)
        reached = np.vdot(room + dual * d_room, excess + primal * d_excess) / slack
        aim = (reached**3 * slack / room.size - d_room * d_excess) / room
        step, d_room = newton(r + aim[0] - aim[1])
        d_excess = aim - excess - ratio * d_room
        dual, primal = self._lengths(d_room, d_excess, 0.9995 if reached < 0.3 else 0.97)
        self.room = room + dual * d_room
        self.excess = excess + primal * d_excess
        self.step = self.step + primal * step
        return min(dual, primal)

    def _lengths(self, d_room: Floats, d_excess: Floats, share: float) -> tuple[float, float]:
        """The longest steps that keep all positive. A quadratic ties the two together."""
        dual = share / max(-float((d_room / self.room).min()), share)
        primal = share / max(-float((d_excess / self.excess).min()), share)
        return (dual, primal) if self.is_linear else (min(dual, primal),) * 2


def _factorised(matrix: Floats) -> Floats:
    """Cholesky's factor. A degenerate optimum makes the matrix singular, so it may be nudged."""
    nudge = 1e-15
    factor, failed = lapack.dpotrf(matrix, lower=1, clean=0)
    while failed and nudge < 1:
        diagonal = matrix.diagonal() + 1e-10 * matrix.diagonal().max() + 1e-300
        factor, failed = lapack.dpotrf(matrix + np.diag(nudge * diagonal), lower=1, clean=0)
        nudge *= 30
    return np.asarray(factor)
