"""The criteria that choose a penalty's strengths. The first that has no objection is used."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.progress import progress
from modelspec.data.rows import Examples
from modelspec.data.splitter import Splitter
from modelspec.data.thinning import original_share
from modelspec.solvers import Problem
from modelspec.solvers.classes import shared_derivatives, shares_structure
from modelspec.solvers.design import Block, Design, Moments
from modelspec.solvers.programme import PRECISION
from modelspec.solvers.solver import solve_roughly
from modelspec.terms.term import Roughness
from modelspec.tuning.outliers import robust_weights
from modelspec.tuning.path import best_on_path
from modelspec.tuning.reml import Smoother, Smoothing
from modelspec.tuning.validation import FEWEST_FOLDS, Validation, tuning_folds

MAX_ROUNDS = 12
FEW_ROWS = 500  # on which a precise fit costs next to nothing
SCARCE_INFORMATION = 2_000  # events in the sample, below which all the rows are worth their cost
ROWS_A_COEFFICIENT = 10  # with fewer in the sample, it shows too little of how levels differ
SETTLED_FREEDOM = 0.03  # a round's relative change: strengths are less certain than that
SETTLED_OBJECTIVE = 0.003  # likewise, where only a robust loss's threshold adapts
SETTLED_LIKELIHOOD = 1e-8  # a likelihood's shape is an estimate that users read
# A likelihood would follow separable classes without end, so a term's prior is no wider than this.
WIDEST_PRIOR = 10.0  # in log odds
STEP_FACTOR = 10**0.5  # a held-out loss is nearly flat over such a step
MAX_STEPS = 16
FEWEST_PERIODS = 10  # a fold in time order is a tenth of the rows, which may all err together
MOST_DESIGN_EFFECTS = 6
UNITS_A_STRENGTH = 20  # with fewer, tuning gains over a tenth of the squared error by chance
WORTHWHILE = 0.002  # of a held-out loss, that a weaker penalty must gain
FLAT = 1e-6  # a smaller relative difference between held-out losses is a solver's gap


@dataclass(frozen=True)
class Tuning:
    """A problem on the way to its strengths. `diagonals` has a row for each part of the penalty.

    `given` and `guesses` are NaN where there is none. `freedom` has each coefficient's effective
    degrees of freedom once they are known. `originals` is the share of rows that are no copies, and
    rows that err together tell as much as `design_effect` times fewer independent ones.
    """

    problem: Problem
    diagonals: Floats
    given: Floats
    guesses: Floats
    splitter: Splitter
    originals: float
    strengths: Floats
    is_precise: bool = False
    freedom: Floats | None = None
    design_effect: float = 1.0
    held_out: Floats | None = None
    """Each row's scores from folds that left it out, if a criterion has found them."""

    @property
    def total_freedom(self) -> float:
        return 0.0 if self.freedom is None else float(self.freedom.sum())

    def on(self, **changes: Any) -> "Tuning":
        """With these changes to the problem."""
        return replace(self, problem=self.problem.but(**changes))

    def at(self, strengths: Floats, **changes: Any) -> "Tuning":
        """With these strengths in place of those that are not given."""
        strengths = np.where(np.isnan(self.given), strengths, self.given)
        return replace(self.on(diagonal=strengths @ self.diagonals), strengths=strengths, **changes)

    def smoother(self, moments: Moments, dispersion: float | None = None) -> Smoother:
        diagonals = self.diagonals.repeat(len(moments.cross) // self.problem.design.size, axis=1)
        design, least = self.problem.design, np.zeros(len(self.given))
        if dispersion:
            dispersion *= design.unit_weight * self.design_effect
            sizes = design.moments.gram.diagonal() / design.moments.gram.diagonal().max()
            variances = (sizes / np.where(self.diagonals > 0, self.diagonals, np.inf)).sum(axis=1)
            least = dispersion * variances / WIDEST_PRIOR**2
        observations = design.observations * self.originals / self.design_effect
        return Smoother(moments, observations, diagonals, dispersion, least, self.is_precise)


class Criterion(ABC):
    @abstractmethod
    def objection(self, tuning: Tuning, asked: str) -> str | None:
        """Why it cannot judge this problem, if it cannot. `asked` is `penalty.criterion`."""

    @abstractmethod
    def tune(self, tuning: Tuning) -> Tuning:
        """The result may be on a sample of the rows."""


class Given(Criterion):
    """The user's own strengths. Only the loss may have settings to adapt."""

    def objection(self, tuning: Tuning, asked: str) -> str | None:
        return "a strength is not given" if np.isnan(tuning.given).any() else None

    def tune(self, tuning: Tuning) -> Tuning:
        tuning = tuning.at(tuning.given)
        return _alternate(_on_sample(tuning), False) if tuning.problem.loss.adapts else tuning


class Reml(Criterion):
    """Restricted maximum likelihood. A loss other than L2 is replaced by its working model
    around the current fit, and fitting alternates with tuning."""

    def objection(self, tuning: Tuning, asked: str) -> str | None:
        loss, penalty = tuning.problem.loss, tuning.problem.penalty
        if not penalty.is_quadratic:
            return f"penalty={penalty.kind} is not quadratic"
        if not loss.has_working_model:
            return f"loss={loss.kind} has no quadratic model"
        if asked == "auto" and _design_effects(tuning.splitter):
            return "it takes the rows for independent"
        return "another criterion was asked for" if asked == "loo" else None

    def tune(self, tuning: Tuning) -> Tuning:
        if not tuning.problem.loss.is_squared:
            start, design = _first_guess(_on_sample(tuning)), tuning.problem.design
            is_scarce = tuning.problem.loss.information(design.sample.whole.y) < SCARCE_INFORMATION
            is_scarce = is_scarce or ROWS_A_COEFFICIENT * design.size > design.sample.count
            tuned = _alternate(start.on(design=design) if is_scarce else start, True)
            return _weakened(tuned) if shares_structure(tuned.problem) else tuned
        smoother = tuning.smoother(tuning.problem.design.moments)
        return tuning.at(smoother.tune(tuning.given, tuning.guesses).strengths)


class DiscountedReml(Criterion):
    """For groups and time order: REML at several design effects, which folds choose among."""

    def objection(self, tuning: Tuning, asked: str) -> str | None:
        return Reml().objection(tuning, "reml" if asked == "auto" else asked)

    def tune(self, tuning: Tuning) -> Tuning:
        if not (effects := _design_effects(tuning.splitter)):
            return Reml().tune(tuning)
        validation = Validation(tuning.problem.design.sample, tuning.splitter)
        # Many strengths can fit few groups by chance, so then each fold tunes its own.
        free = np.isnan(tuning.given).sum()
        is_nested = free > 1 and _units(tuning.splitter) < UNITS_A_STRENGTH * free

        def validated(effect: float) -> Tuning:
            start = replace(tuning, design_effect=effect)
            tuned = Reml().tune(start)

            def retuned(fold: Design) -> Problem:
                return Reml().tune(start.on(design=fold)).problem

            scores = validation.scores(tuned.problem, retuned if is_nested else None)
            return replace(tuned, held_out=scores)

        found = list(map(validated, progress(effects, "Validating")))
        # A loss that adapts would excuse a poor fit, so the closest fit's loss judges them all.
        return min(
            found, key=lambda one: validation.error(found[-1].problem, cast(Floats, one.held_out))
        )


class LassoPath(Criterion):
    """Held-out rows along the lasso's path, which least squares follows cheaply."""

    def objection(self, tuning: Tuning, asked: str) -> str | None:
        problem = tuning.problem
        is_plain = problem.loss.is_squared and not len(problem.inequalities)
        is_suited = is_plain and problem.penalty.is_sparse and asked != "reml"
        return None if is_suited and tuning.splitter.folds(2) else "it needs L2 and the lasso"

    def tune(self, tuning: Tuning) -> Tuning:
        design, ones = tuning.problem.design, np.ones(len(tuning.given))
        is_tuned = np.isnan(tuning.given) @ tuning.diagonals > 0
        top = 2 * np.abs(design.sample.moments.cross[is_tuned]).max() or 1.0
        strength, guess = best_on_path(
            design.sample,
            tuning_folds(tuning.splitter),
            top,
            lambda strength: (
                np.where(np.isnan(tuning.given), strength, tuning.given) @ tuning.diagonals
            ),
        )
        boost = np.sqrt(design.count / design.sample.count)
        return tuning.at(ones * strength * boost).on(guess=guess)


class CrossValidation(Criterion):
    """REML gives the strengths' proportions, and held-out rows their common factor."""

    def objection(self, tuning: Tuning, asked: str) -> str | None:
        return Reml().objection(tuning, asked) if asked == "reml" else None

    def tune(self, tuning: Tuning) -> Tuning:
        design = tuning.problem.design
        if not Reml().objection(tuning, "reml"):
            start = DiscountedReml().tune(tuning)
        else:
            effect = max(_design_effects(tuning.splitter), default=1.0)
            start = _first_guess(_on_sample(replace(tuning, design_effect=effect)))
            start = _alternate(start, False) if tuning.problem.loss.adapts else start
        best = _line_search(_on_sample(start))
        if tuning.problem.penalty.is_quadratic:
            return best
        # A lasso's strength must outweigh the noise in a gradient, which grows as √n.
        return best.at(best.strengths * np.sqrt(design.count / design.sample.count))


CRITERIA = (Given(), Reml(), DiscountedReml(), LassoPath(), CrossValidation())


def tune(
    problem: Problem, parts: list[Roughness], examples: Examples, splitter: Splitter
) -> Tuning:
    given, asked = problem.penalty.given(parts), problem.penalty.tuned_by
    diagonals = np.array([part.diagonal for part in parts]).reshape(-1, problem.design.size)
    guesses = np.array([part.guess or np.nan for part in parts])
    originals = original_share(examples) if np.isnan(given).any() else 1.0
    tuning = Tuning(
        problem,
        diagonals,
        given,
        guesses,
        splitter,
        originals,
        given,
        any(p.is_reported for p in parts),
    )
    for criterion in CRITERIA:
        if not (reason := criterion.objection(tuning, asked)):
            return criterion.tune(tuning).on(design=problem.design)
    raise ConfigError(f"penalty.criterion={asked}: {reason}. Use penalty.criterion=auto.")


def _design_effects(splitter: Splitter) -> list[float]:
    """Those to try, in falling order. At the first, a whole group counts for less than a row."""
    if splitter.is_independent or not tuning_folds(splitter):
        return []
    largest = np.e * max(len(splitter.sample) / _units(splitter), 1)
    return [*np.geomspace(largest, 1, min(1 + int(np.log(largest)), MOST_DESIGN_EFFECTS))]


def _units(splitter: Splitter) -> int:
    groups = splitter.sample.group
    return FEWEST_PERIODS if groups is None else len(np.unique(groups))


def _on_sample(tuning: Tuning) -> Tuning:
    return tuning.on(design=tuning.problem.design.sample)


def _first_guess(tuning: Tuning) -> Tuning:
    """Least squares with outliers weighted down, carried over to the loss's own scale."""
    problem, rows = tuning.problem, tuning.problem.design.whole
    y = problem.loss.linearised(rows.y, rows.w)[:, 0] - (0 if rows.offset is None else rows.offset)

    def smoothed(weights: Floats) -> Smoothing:
        smoother = tuning.smoother(Moments.of(rows.phi, y, weights))
        return smoother.tune(tuning.given * np.nan, tuning.guesses)

    weights = robust_weights(problem.loss, y, rows.w, lambda w: y - rows.phi @ smoothed(w).alpha, 2)
    smoothing = smoothed(weights)
    z = rows.phi @ smoothing.alpha
    loss = problem.loss.adapted(z, rows, 0.0) if problem.loss.is_residual else problem.loss
    sizes = np.maximum(np.abs(y - z) * np.sqrt(weights / loss.squared_weights(rows.w)), 1e-10)
    total, squares = loss.typical_total(sizes, rows.w), loss.squared_weights(rows.w) @ sizes**2
    strengths = smoothing.strengths * total / squares
    if not problem.penalty.is_quadratic:  # about the noise in the loss's gradient
        observations = problem.design.observations * tuning.originals
        strengths = np.full(len(strengths), total / np.sqrt(squares / weights.sum() * observations))
    guess = smoothing.alpha if loss.is_residual else None
    return tuning.on(guess=guess).at(strengths, freedom=smoothing.freedom)


def _alternate(tuning: Tuning, retunes: bool) -> Tuning:
    """Fit, then adapt the loss and perhaps the strengths to that fit, until they settle."""
    declared, rows = tuning.problem.loss, tuning.problem.design.sample.whole
    earlier = before = np.inf

    def adapted(tuning: Tuning, alpha: Floats) -> Tuning:
        loss = declared.adapted(rows.scores(alpha), rows, tuning.total_freedom)
        return tuning.on(loss=loss, guess=alpha)

    settled = SETTLED_OBJECTIVE if declared.is_residual else SETTLED_LIKELIHOOD
    tuning = adapted(tuning, tuning.problem.start) if declared.is_residual else tuning
    # Rows that a fit passes through must be told from the others, and a shape is read by users.
    is_precise = declared.is_residual or declared.adapts or tuning.is_precise
    is_precise = is_precise or tuning.problem.design.count < FEW_ROWS
    solve = partial(solve_roughly, precision=PRECISION) if is_precise else solve_roughly
    for _ in progress(range(MAX_ROUNDS), "Tuning the penalty"):
        if (alpha := solve(tuning.problem)) is None:
            break
        last = adapted(tuning, alpha)
        tuning = _retuned(last, alpha) if retunes else last
        now = tuning.total_freedom + 1 if retunes else tuning.problem.objectives(alpha)[0]
        if abs(now - before) <= (SETTLED_FREEDOM if retunes else settled) * now:
            break
        if retunes and abs(now - earlier) <= SETTLED_FREEDOM * now:  # it goes to and fro
            return min(last, tuning, key=lambda one: one.total_freedom)
        earlier, before = before, now
    return tuning


def _retuned(tuning: Tuning, alpha: Floats) -> Tuning:
    """By REML on the loss's working model at α."""
    design, loss, flat = tuning.problem.design, tuning.problem.loss, alpha.ravel()
    if shares_structure(tuning.problem):
        flat, (gradient, curved) = alpha, shared_derivatives(tuning.problem, alpha)
        hessian, squares = curved.shared, design.totals(loss, alpha)[0] + design.count
    elif not loss.is_residual:
        gradient, hessian, squares = design.reduce(partial(_working_model, loss, alpha))
    elif working := loss.working_model((rows := design.whole).phi @ alpha, rows):
        gradient, squares = (rows.w * working.slope) @ rows.phi, working.squares
        hessian = working.curvature * design.moments.gram
    else:
        return tuning
    square = squares + np.vdot(flat, hessian @ flat / 2 - gradient)
    moments = Moments(hessian / 2, (hessian @ flat - gradient) / 2, float(square))
    # Each round starts afresh, so that a term which vanished once can come back.
    smoother = tuning.smoother(moments, loss.dispersion)
    best = smoother.tune(tuning.given, tuning.guesses * np.nan)
    if smoother.at(tuning.strengths).criterion < best.criterion - 1:  # that found a worse valley
        best = smoother.tune(tuning.given, tuning.strengths)
    return tuning.at(best.strengths, freedom=best.freedom.reshape(len(alpha), -1).mean(axis=1))


def _working_model(loss: Any, alpha: Floats, block: Block) -> tuple[Floats, Floats, float]:
    working = loss.working_model(block.scores(alpha), block)
    return *block.pulled_back(working.slope, working.curvature), working.squares


def _weakened(tuning: Tuning) -> Tuning:
    """One curvature for all classes overstates their freedom, so weaker strengths are tried."""
    problem, best = tuning.problem, tuning.strengths
    validation, lowest = Validation(problem.design.sample, tuning.splitter, FEWEST_FOLDS), np.inf
    for power in progress(range(MAX_STEPS // 4), "Validating"):
        strengths = tuning.strengths / STEP_FACTOR**power
        own = tuning.at(strengths).problem
        if not (error := validation.error(own, validation.scores(own))) < lowest * (1 - WORTHWHILE):
            break
        best, lowest = strengths, error
    return tuning.at(best)


def _line_search(tuning: Tuning) -> Tuning:
    """Scale the free strengths together, for as long as the held-out loss falls."""
    validation = Validation(tuning.problem.design, tuning.splitter)
    tuning = replace(tuning, held_out=None)
    scores: dict[float, float] = {}

    def best_after(power: float) -> float:
        problem = tuning.at(tuning.strengths * STEP_FACTOR**power).problem
        scores[power] = validation.error(problem, validation.scores(problem))
        lowest = min(scores.values())
        return max(power for power, score in scores.items() if score <= lowest * (1 + FLAT))

    best = best_after(0)
    for direction in (1, -1):
        for power in progress(range(direction, direction * MAX_STEPS, direction), "Validating"):
            best = best_after(power)
            is_flat = scores[power] <= scores[best] * (1 + FLAT)
            if (direction * (power - best) >= 2 and not is_flat) or (is_flat and power > 4):
                break
    for between in (best - 0.5, best + 0.5):
        best = best_after(between)
    return tuning.at(tuning.strengths * STEP_FACTOR**best).on(guess=validation.latest)
