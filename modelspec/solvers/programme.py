"""The one interior point method, for every small problem that is piecewise linear or quadratic:

    minimise  δᵀQδ / 2 + cᵀδ + constant + Σᵢ max(lowᵢ rᵢ, highᵢ rᵢ),    r = offsets − rows δ.

A row with low = 0 and high = FORBIDDEN is the inequality r ≤ 0. The dual has a variable
lowᵢ ≤ uᵢ ≤ highᵢ for each row, with Qδ + c = rowsᵀu, and any such u gives a lower bound.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from modelspec.arrays import Floats
from modelspec.machine.cores import blas_for

FORBIDDEN = 1e40
PRECISION = 1e-11
IMBALANCE = 5e-8  # a degenerate optimum stalls near 1e-8; the bound allows for what is left
MAX_ITERATIONS = 200
JAMMED = 0.01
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

    def minimise(
        self, stake: float, reach: float, ceiling: float = np.inf, precision: float = PRECISION
    ) -> tuple[Floats, float]:
        """The best δ and a lower bound on its value, which is −∞ if none was proven.

        `stake` is roughly what there is to gain, and `reach` how far an inequality's r may move.
        The precision is relative to the value, or to `ceiling` if outliers make the value larger.
        """
        if not len(self.kinks):
            step = -lapack.dpotrs(_factorised(self.quadratic), self.linear, lower=1)[0]
            return step, self.constant + float(self.linear @ step) / 2
        stake = max(stake, 1e-100)
        with blas_for(len(self.linear)):
            # A start that trusts δ = 0 too much jams at once. Then start again, trusting it less.
            for doubt in (1, 30, 1e3, 1e6):
                path = _Path(self, stake * doubt, reach * doubt**0.5)
                if path.advance() > JAMMED:
                    break
            return path.follow(stake, ceiling, precision)


class _Path:
    """Mehrotra's predictor-corrector method.

    `room` holds u − low and high − u, and `excess` the negative and positive parts of r.
    Along the path their products are equal, and their sum, the `slack`, falls to zero.
    `unmet` is the share of the start's infeasibility that is left.
    """

    def __init__(self, programme: Programme, stake: float, reach: float) -> None:
        kinks = programme.kinks
        self.programme, self.rows = programme, np.asfortranarray(kinks.rows)
        self.sizes = np.sqrt(np.einsum("ij,ij->i", self.rows, self.rows) / self.rows.shape[1])
        self.is_linear = not programme.quadratic.any()
        self.step = np.zeros(len(programme.linear))
        product = stake / len(kinks)
        r = np.where(kinks.high == FORBIDDEN, np.minimum(kinks.offsets, -reach), kinks.offsets)
        width = kinks.high - kinks.low
        tilt = np.abs(r) * width / (2 * product)
        near = width / (1 + tilt + np.hypot(1, tilt))
        self.room = np.where(r * _SIDES > 0, width - near, near)
        self.excess = product / self.room
        self.unmet = 1.0
        self._measure()

    def follow(self, stake: float, ceiling: float, precision: float) -> tuple[Floats, float]:
        best, bound = self.step, -np.inf
        for _ in range(MAX_ITERATIONS):
            target = precision * min(max(self.value, 1e-4 * stake), ceiling)
            is_proven = self.unmet < 1e-6 and self.slack < 1e5 * target and self._is_balanced()
            if is_proven:
                best, bound = (
                    self.step,
                    float(self.value - np.abs(self.imbalance) @ np.abs(self.step)),
                )
            is_done = self.slack <= target and self.unmet < (precision if is_proven else 1e-14)
            if is_done or not 1e-20 < self.slack / stake < 1e30:
                break
            self.advance()
        return (best if bound > -np.inf else self.step), bound

    def _measure(self) -> None:
        programme, kinks = self.programme, self.programme.kinks
        # Measured from the nearer end, a tiny u keeps its digits.
        above, below = self.room
        self.u = np.where(above < below, kinks.low + above, kinks.high - below)
        self.r, self.bend = kinks.offsets - self.rows @ self.step, programme.quadratic @ self.step
        self.imbalance = self.u @ self.rows - self.bend - programme.linear
        self.slack = float(np.vdot(self.room, self.excess))
        smooth = programme.constant + self.step @ (self.bend / 2 + programme.linear)
        self.value = float(smooth + self.u @ self.r)

    def _is_balanced(self) -> bool:
        """Whether u is a dual point, but for rounding."""
        smooth = np.abs(self.programme.linear).max() + np.abs(self.bend).max()
        return bool(
            np.abs(self.imbalance).max() <= IMBALANCE * (np.abs(self.u) @ self.sizes + smooth)
        )

    def advance(self) -> float:
        """One step along the path. Returns the share of the infeasibility that it removes."""
        room, excess, rows = self.room, self.excess, self.rows
        r, imbalance, slack = self.r, self.imbalance, self.slack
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
        # After a short predictor its second-order term is no guide, and would jam the method.
        curving = min(1, 3 * min(dual, primal)) * d_room * d_excess
        aim = (reached**3 * slack / room.size - curving) / room
        step, d_room = newton(r + aim[0] - aim[1])
        d_excess = aim - excess - ratio * d_room
        dual, primal = self._lengths(d_room, d_excess, 0.9995 if reached < 0.3 else 0.97)
        self.room = room + dual * d_room
        self.excess = excess + primal * d_excess
        self.step = self.step + primal * step
        self.unmet *= 1 - min(dual, primal)
        self._measure()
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
