"""The criteria that choose a penalty's strengths. The first that has no objection is used."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.progress import progress
from modelspec.data.rows import Examples
from modelspec.data.splitter import Splitter
from modelspec.data.thinning import original_share
from modelspec.solvers import Problem
from modelspec.solvers.classes import shares_structure
from modelspec.solvers.design import Design
from modelspec.terms.term import Roughness
from modelspec.tuning.alternation import alternate, first_guess
from modelspec.tuning.path import best_on_path
from modelspec.tuning.state import Tuning
from modelspec.tuning.validation import FEWEST_FOLDS, Validation, tuning_folds

SCARCE_INFORMATION = 2_000  # events in the sample, below which all the rows are worth their cost
ROWS_A_COEFFICIENT = 10  # with fewer in the sample, it shows too little of how levels differ
STEP_FACTOR = 10**0.5  # a held-out loss is nearly flat over such a step
MAX_STEPS = 16
FEWEST_PERIODS = 10  # a fold in time order is a tenth of the rows, which may all err together
MOST_DESIGN_EFFECTS = 6
UNITS_A_STRENGTH = 20  # with fewer, tuning gains over a tenth of the squared error by chance
WORTHWHILE = 0.002  # of a held-out loss, that a weaker penalty must gain
FLAT = 1e-6  # a smaller relative difference between held-out losses is a solver's gap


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
        return alternate(_on_sample(tuning), False) if tuning.problem.loss.adapts else tuning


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
            start, design = first_guess(_on_sample(tuning)), tuning.problem.design
            is_scarce = tuning.problem.loss.information(design.sample.whole.y) < SCARCE_INFORMATION
            is_scarce = is_scarce or ROWS_A_COEFFICIENT * design.size > design.sample.count
            tuned = alternate(start.on(design=design) if is_scarce else start, True)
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
            start = first_guess(_on_sample(replace(tuning, design_effect=effect)))
            start = alternate(start, False) if tuning.problem.loss.adapts else start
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
