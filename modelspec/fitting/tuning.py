"""Choosing the penalty's strengths, each loss by its own criterion.

Least squares has REML. A loss with a derivative is replaced by its quadratic model around the
current fit, which REML tunes, and the two steps alternate. For the others, and for the lasso,
least squares gives the strengths' proportions and held-out rows their common factor.
"""

from dataclasses import dataclass, replace

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.term import Roughness
from modelspec.data.rows import Examples
from modelspec.data.thinning import original_share
from modelspec.fitting.quadratic import has_quadratic_model, quadratic_model
from modelspec.fitting.reml import Smoother
from modelspec.fitting.validation import Validation
from modelspec.machine.progress import progress
from modelspec.objective.losses import L2, ResidualLoss
from modelspec.objective.penalties import Quadratic
from modelspec.solvers import Problem
from modelspec.solvers.design import Design, Moments
from modelspec.solvers.programme import PRECISION
from modelspec.solvers.solver import solve_roughly

MAX_ROUNDS = 12
MAX_WALK = 16
WALK_FACTOR = 10**0.5


@dataclass(frozen=True)
class Tuned:
    """`freedom` has each coefficient's effective degrees of freedom, where they are known."""

    problem: Problem
    strengths: Floats
    freedom: Floats | None = None

    @property
    def total_freedom(self) -> float:
        return 0.0 if self.freedom is None else float(self.freedom.sum())


class Tuner:
    def __init__(self, problem: Problem, parts: list[Roughness], examples: Examples) -> None:
        self.problem, self.seed = problem, examples.seed
        self.shapes = np.array([part.weights for part in parts]).reshape(-1, problem.design.size)
        self.given = problem.penalty.given(parts)
        self.is_free = np.isnan(self.given)
        self.originals = original_share(examples) if self.is_free.any() else 1.0
        self.guesses = np.array([part.guess or np.nan for part in parts])

    def tune(self) -> Tuned:
        problem, design = self.problem, self.problem.design
        if not self.is_free.any():
            tuned = self._at(problem, self.given)
            if problem.loss.adapts:
                tuned = self._alternate(self._at(problem.but(design=design.sample), self.given))
            return self._at(tuned.problem.but(design=design), self.given)
        is_quadratic = isinstance(problem.penalty, Quadratic)
        if is_quadratic and isinstance(problem.loss, L2):
            smoother = Smoother(design.moments, self._observations(design), self.shapes)
            tuned = self._at(problem, smoother.tune(self.given, self.guesses).strengths)
            has_model = True
        else:
            tuned = self._first_guess(problem.but(design=design.sample))
            has_model = is_quadratic and has_quadratic_model(problem.loss)
            if has_model or problem.loss.adapts:
                tuned = self._alternate(tuned, retunes=has_model)
        if not has_model or getattr(problem.penalty, "criterion", "auto") == "loo":
            tuned = self._walk(self._at(tuned.problem.but(design=design.sample), tuned.strengths))
        strengths = tuned.strengths
        if not is_quadratic:  # the noise in a gradient grows as √n
            growth = np.sqrt(design.count / design.sample.count)
            strengths = np.where(self.is_free, strengths * growth, strengths)
        return self._at(tuned.problem.but(design=design), strengths, tuned.freedom)

    def _observations(self, design: Design) -> float:
        return design.observations * self.originals

    def _at(self, problem: Problem, strengths: Floats, freedom: Floats | None = None) -> Tuned:
        return Tuned(problem.but(weights=strengths @ self.shapes), strengths, freedom)

    def _first_guess(self, problem: Problem) -> Tuned:
        """Least squares with outliers weighted down, carried over to the loss's own scale."""
        design, loss, rows = problem.design, problem.loss, problem.design.whole
        y = rows.y
        if not isinstance(loss, ResidualLoss):
            codes = np.unique(y, return_inverse=True)[1]
            y = np.where(codes == np.bincount(codes, rows.w).argmax(), 1.0, -1.0)
        r, w = y, loss.squared_weights(rows.w)
        for _ in range(3):
            trust = loss.trust(r, rows.w)
            weights = w if trust is None else w * trust
            smoother = Smoother(
                Moments.of(rows.phi, y, weights), self._observations(design), self.shapes
            )
            smoothing = smoother.tune(self.given * np.nan, self.guesses)
            r = y - rows.phi @ smoothing.alpha
            if trust is None:
                break
        squares = max(float(weights @ r**2), 1e-20 * weights.sum())
        noise = np.sqrt(squares / weights.sum())
        total = float(rows.w.sum()) * noise / 2
        if isinstance(loss, ResidualLoss):
            loss = loss.adapted(r, rows.w)
            typical = np.maximum(np.abs(r) * np.sqrt(weights / w), 1e-10)
            total = loss.total(np.zeros_like(r), typical, rows.w)
        if isinstance(problem.penalty, Quadratic):
            strengths = smoothing.strengths * total / squares
        else:
            strengths = np.full(
                len(self.given), total / noise / np.sqrt(self._observations(design))
            )
        guess = smoothing.alpha if isinstance(loss, ResidualLoss) else None
        strengths = np.where(self.is_free, strengths, self.given)
        return self._at(problem.but(loss=loss, guess=guess), strengths, smoothing.freedom)

    def _alternate(self, tuned: Tuned, retunes: bool = False) -> Tuned:
        """Fit, then adapt the loss and perhaps the strengths to that fit, until they settle."""
        before = np.inf
        if tuned.problem.loss.adapts:
            tuned = self._adapted(tuned, tuned.problem.start)
        for _ in progress(range(MAX_ROUNDS), "Tuning the penalty"):
            # Precise, since the rows that a fit passes through must be told from the others.
            if (alpha := solve_roughly(tuned.problem, PRECISION)) is None:
                break
            tuned = self._adapted(replace(tuned, problem=tuned.problem.but(guess=alpha)), alpha)
            if retunes:
                tuned = self._retuned(tuned, alpha)
            now = tuned.total_freedom + 1 if retunes else tuned.problem.objectives(alpha)[0]
            if abs(now - before) <= (0.03 if retunes else 0.003) * now:
                break
            before = now
        return tuned

    def _adapted(self, tuned: Tuned, alpha: Floats) -> Tuned:
        if not self.problem.loss.adapts:
            return tuned
        rows = tuned.problem.design.whole
        inflation = np.sqrt(len(rows) / max(len(rows) - tuned.total_freedom, 1))
        loss = self.problem.loss.adapted((rows.y - rows.phi @ alpha) * inflation, rows.w)
        return replace(tuned, problem=tuned.problem.but(loss=loss))

    def _retuned(self, tuned: Tuned, alpha: Floats) -> Tuned:
        problem = tuned.problem
        if (model := quadratic_model(problem, alpha)) is None:
            return tuned
        moments, dispersion = model
        shapes = self.shapes.repeat(problem.width, axis=1)
        smoother = Smoother(moments, self._observations(problem.design), shapes, dispersion)
        # Each round starts afresh, so that a term which vanished once can come back.
        smoothing = smoother.tune(self.given, self.guesses * np.nan)
        freedom = smoothing.freedom.reshape(len(alpha), -1).mean(axis=1)
        return self._at(problem, smoothing.strengths, freedom)

    def _walk(self, tuned: Tuned) -> Tuned:
        """Scale the free strengths together, for as long as the held-out loss falls."""
        validation = Validation(tuned.problem.design, self.seed)
        scores: dict[float, float] = {}

        def scaled(power: float) -> Tuned:
            factors = np.where(self.is_free, WALK_FACTOR**power, 1)
            return self._at(tuned.problem, tuned.strengths * factors)

        def best_after(power: float) -> float:
            losses = validation.losses(scaled(power).problem)
            scores[power] = np.nan_to_num(np.mean(losses), nan=np.inf, posinf=np.inf)
            lowest = min(scores.values())
            return max(power for power, score in scores.items() if score <= lowest * (1 + 1e-6))

        best = best_after(0)
        for direction in (1, -1):
            for power in progress(range(direction, direction * MAX_WALK, direction), "Validating"):
                best = best_after(power)
                is_flat = scores[power] <= scores[best] * (1 + 1e-6)
                if (direction * (power - best) >= 2 and not is_flat) or (is_flat and power > 4):
                    break
        for between in (best - 0.5, best + 0.5):
            best = best_after(between)
        chosen = scaled(best)
        return replace(chosen, problem=chosen.problem.but(guess=validation.latest))
