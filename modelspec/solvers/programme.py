"""The one interior point method, for every small problem that is piecewise linear or quadratic:

    minimise  δᵀQδ / 2 + cᵀδ + constant + Σᵢ max(lowᵢ rᵢ, highᵢ rᵢ),    r = offsets − rows δ.

A row with low = 0 and high = FORBIDDEN is the inequality r ≤ 0. The dual has a variable
lowᵢ ≤ uᵢ ≤ highᵢ for each row, with Qδ + c = rowsᵀu, and any such u gives a lower bound.
A row's `softness` s takes s u² / 2 from the dual, which rounds its kink into a parabola.
"""

from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import cholesky, cholesky_solve, squared_lengths
from modelspec.core.threads import blas_for

FORBIDDEN = 1e40  # a slope that no optimum would pay
PRECISION = 1e-11  # the relative gap, at which zeros and ties show clearly
DUAL_TOLERANCE = 5e-8  # a degenerate optimum stalls near 1e-8; the bound allows for what is left
MAX_ITERATIONS = 200
JAMMED, JAMMED_STEPS = 0.01, 5  # steps this short show a start too close to the boundary
INFLATIONS = (1, 30, 1e3, 1e6)
_SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class Kinks:
    rows: Floats
    offsets: Floats
    low: Floats
    high: Floats
    softness: Floats

    @classmethod
    def sharp(cls, rows: Floats, offsets: Floats, low: Floats, high: Floats) -> "Kinks":
        return cls(rows, offsets, low, high, np.zeros(len(offsets)))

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
        self, gap: float, margin: float, ceiling: float = np.inf, precision: float = PRECISION
    ) -> tuple[Floats, float]:
        """The best δ and a lower bound on its value, which is −∞ if none was proven.

        `gap` guesses how far δ = 0 is from optimal, and `margin` how far an inequality may move.
        The precision is relative to the value, or to `ceiling` if outliers make the value larger.
        """
        if not len(self.kinks):
            step = -cholesky_solve(cholesky(self.quadratic), self.linear)
            return step, self.constant + float(self.linear @ step) / 2
        gap = max(gap, 1e-100)
        with blas_for(len(self.linear)):
            # If the guess of the gap is far too small, the path jams. Then try a larger one.
            for inflation in INFLATIONS:
                path = _Path(self, gap * inflation, margin * inflation**0.5)
                if path.follow(gap, ceiling, precision, persists=inflation == INFLATIONS[-1]):
                    break
            return path.best, path.bound


class _Path:
    """Mehrotra's predictor-corrector method.

    `dual_slack` holds u − low and high − u, and `primal_slack` the negative and positive parts
    of r. Along the path their products are equal, and their sum, the `complementarity`, falls to 0.
    `infeasibility` is the share of the start's infeasibility that is left.
    """

    def __init__(self, programme: Programme, gap: float, margin: float) -> None:
        kinks = programme.kinks
        self.programme, self.rows = programme, np.asfortranarray(kinks.rows)
        self.sizes = np.sqrt(squared_lengths(self.rows) / self.rows.shape[1])
        self.is_linear = not (programme.quadratic.any() or kinks.softness.any())
        self.step = np.zeros(len(programme.linear))
        product = gap / len(kinks)
        r = np.where(kinks.high == FORBIDDEN, np.minimum(kinks.offsets, -margin), kinks.offsets)
        width = kinks.high - kinks.low
        tilt = np.abs(r) * width / (2 * product)
        near = width / (1 + tilt + np.hypot(1, tilt))
        self.dual_slack = np.where(r * _SIDES > 0, width - near, near)
        self.primal_slack = product / self.dual_slack
        self.infeasibility, self.best, self.bound = 1.0, self.step, -np.inf
        self._measure()

    def follow(self, gap: float, ceiling: float, precision: float, persists: bool) -> bool:
        """Whether a bound was proven. Unless it `persists`, it gives up on a path that jams."""
        lengths = [self.advance()]
        while len(lengths) < MAX_ITERATIONS:
            target = precision * min(max(self.value, 1e-4 * gap), ceiling)
            is_close = self.infeasibility < 1e-6 and self.complementarity < 1e5 * target
            is_proven = is_close and self._is_dual_feasible()
            if is_proven or self.bound == -np.inf:
                self.best = self.step
            if is_proven:
                self.bound = float(self.value - np.abs(self.dual_residual) @ np.abs(self.step))
            is_feasible = self.infeasibility < (precision if is_proven else 1e-14)
            is_lost = not 1e-20 < self.complementarity / gap < 1e30
            is_jammed = max(lengths[-JAMMED_STEPS:]) < JAMMED and not persists
            if (self.complementarity <= target and is_feasible) or is_lost or is_jammed:
                break
            lengths.append(self.advance())
        return self.bound > -np.inf

    def _measure(self) -> None:
        programme, kinks = self.programme, self.programme.kinks
        # Measured from the nearer end, a tiny u keeps its digits.
        above, below = self.dual_slack
        self.u = np.where(above < below, kinks.low + above, kinks.high - below)
        softened = kinks.softness * self.u
        self.r = kinks.offsets - self.rows @ self.step - softened
        self.gradient = programme.quadratic @ self.step
        self.dual_residual = self.u @ self.rows - self.gradient - programme.linear
        self.complementarity = float(np.vdot(self.dual_slack, self.primal_slack))
        smooth = programme.constant + self.step @ (self.gradient / 2 + programme.linear)
        self.value = float(smooth + self.u @ (self.r + softened / 2))

    def _is_dual_feasible(self) -> bool:
        """Whether u is a dual point, but for rounding."""
        smooth = np.abs(self.programme.linear).max() + np.abs(self.gradient).max()
        return bool(
            np.abs(self.dual_residual).max()
            <= DUAL_TOLERANCE * (np.abs(self.u) @ self.sizes + smooth)
        )

    def advance(self) -> float:
        """One step along the path. Returns the share of the infeasibility that it removes."""
        dual_slack, primal_slack, rows = self.dual_slack, self.primal_slack, self.rows
        r, dual_residual, complementarity = self.r, self.dual_residual, self.complementarity
        ratio = primal_slack / dual_slack
        weights = 1 / (ratio[0] + ratio[1] + self.programme.kinks.softness)
        rooted = rows * np.sqrt(weights)[:, None]
        factor = cholesky(rooted.T @ rooted + self.programme.quadratic)

        def newton(pull: Floats) -> tuple[Floats, Floats]:
            step = cholesky_solve(factor, dual_residual + (weights * pull) @ rows)
            return step, weights * (pull - rows @ step)

        d_dual = _SIDES * newton(r)[1]
        d_primal = -primal_slack - ratio * d_dual
        dual, primal = self._lengths(d_dual, d_primal, 1.0)
        reached = (
            np.vdot(dual_slack + dual * d_dual, primal_slack + primal * d_primal) / complementarity
        )
        # After a short predictor its second-order term is no guide, and would jam the method.
        curving = min(1, 3 * min(dual, primal)) * d_dual * d_primal
        aim = (reached**3 * complementarity / dual_slack.size - curving) / dual_slack
        step, d_u = newton(r + aim[0] - aim[1])
        if self.infeasibility < 1e-3:
            # Near the end the system is ill-conditioned, and would spoil the dual residual.
            missed = dual_residual + d_u @ rows - self.programme.quadratic @ step
            correction = cholesky_solve(factor, missed)
            step, d_u = step + correction, d_u - weights * (rows @ correction)
        d_dual = _SIDES * d_u
        d_primal = aim - primal_slack - ratio * d_dual
        dual, primal = self._lengths(d_dual, d_primal, 0.9995 if reached < 0.3 else 0.97)
        self.dual_slack = dual_slack + dual * d_dual
        self.primal_slack = primal_slack + primal * d_primal
        self.step = self.step + primal * step
        self.infeasibility *= 1 - min(dual, primal)
        self._measure()
        return min(dual, primal)

    def _lengths(self, d_dual: Floats, d_primal: Floats, share: float) -> tuple[float, float]:
        """The longest steps that keep all positive. A quadratic ties the two together."""
        dual = share / max(-float((d_dual / self.dual_slack).min()), share)
        primal = share / max(-float((d_primal / self.primal_slack).min()), share)
        return (dual, primal) if self.is_linear else (min(dual, primal),) * 2
