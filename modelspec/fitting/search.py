"""Searches: how one of a specification's candidates is picked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from modelspec.bases.auto import MOST_CENTRES
from modelspec.core.errors import ConfigError, ModelspecError
from modelspec.core.progress import progress
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.thinning import in_patches, without_copies
from modelspec.fitting.candidates import candidates, open_choices
from modelspec.fitting.learning import Estimate, learn, training_of
from modelspec.fitting.links import may_link, with_best_link
from modelspec.fitting.metrics import tally
from modelspec.fitting.specification import Specification
from modelspec.fitting.trials import Trial, comparable, relearned, tried

FIRST_ROUND_ROWS = 2_000  # every candidate is fitted on these within seconds
SECOND_ROUND_ROWS = 3_000  # with fewer, a second round would tell little more
SCARCE_ROWS = 500  # on so few, tuning is most optimistic, and repeating it in folds is cheap


def select(spec: Specification, schema: Schema, examples: Examples) -> Estimate:
    """The whole of a fit: make the choices that are open, and learn the result."""
    if spec.loss.is_open:
        if may_link(spec, schema, examples):
            return with_best_link(select, spec, schema, examples)
        spec = spec.but(loss=spec.loss.simplest())
    if not (choices := open_choices(spec.basis)):
        return learn(spec, schema, examples)
    tolerance = min(filter(None, (getattr(c, "tolerance", None) for c in choices)), default=None)
    search = FirstWithin(tolerance) if tolerance else Race()
    return search.run(candidates(spec, training_of(spec, schema, examples)[0]), schema, examples)


class Search(ABC):
    @abstractmethod
    def run(self, specs: list[Specification], schema: Schema, examples: Examples) -> Estimate:
        """`specs` leave nothing open, and the simplest comes first."""


@dataclass(frozen=True)
class FirstWithin(Search):
    """The first candidate whose largest error on the training rows is within the tolerance."""

    tolerance: float

    def run(self, specs: list[Specification], schema: Schema, examples: Examples) -> Estimate:
        loss, smallest = specs[0].loss.simplest(), np.inf
        if loss.has_classes:
            raise ConfigError("basis.family.tolerance: a classifier has no largest error.")
        for spec in progress(specs, "Raising the degree"):
            estimate = learn(spec, schema, examples)
            errors = tally(estimate.predictor, loss, schema, examples)
            if (largest := errors.largest["weighted severity"]) <= self.tolerance:
                return estimate
            smallest = min(smallest, largest)
        raise ConfigError(
            f"basis.family.tolerance: got {self.tolerance:g}; no degree meets it, up to "
            f"{spec.basis.title}. The best errs by {smallest:.3g}. Raise the tolerance, or narrow "
            "the range."
        )


class Race(Search):
    """A round on few rows, a final among those still in it, and the simplest of the best."""

    def run(self, specs: list[Specification], schema: Schema, examples: Examples) -> Estimate:
        sample, seed = without_copies(examples.sample), examples.seed
        few = in_patches(sample, FIRST_ROUND_ROWS, MOST_CENTRES**2 / len(examples), seed)
        final = _round([(spec, {}) for spec in specs], schema, few)
        best = min(final, key=_error)
        dropped = [trial for trial in final if trial.is_hopeless_beside(best)]
        final = [trial for trial in final if not trial.is_hopeless_beside(best)]
        is_checkable = len(sample) <= SCARCE_ROWS and best.spec.loss.simplest().has_working_model
        if len(final) > 1 and len(sample) > SECOND_ROUND_ROWS:
            final = _round([(trial.settled, trial.strengths) for trial in final], schema, sample)
        elif len(final) > 1 and is_checkable and any(trial.optimism > 1 for trial in final):
            checked = [relearned(trial, schema, sample) for trial in progress(final, "Checking")]
            final = comparable(checked, sample)
        best = min(final, key=_error)
        winner = next(trial for trial in final if trial.is_tied_with(best))
        estimate = learn(winner.settled, schema, examples, guesses=winner.strengths)
        ranked = sorted(final, key=_error) + sorted(dropped, key=_error)
        return replace(estimate, ranking=[trial.entry(trial is winner) for trial in ranked])


def _round(
    entrants: list[tuple[Specification, dict[str, float]]], schema: Schema, rows: Rows
) -> list[Trial]:
    examples, trials, failures = Examples.of(rows, entrants[0][0].seed), [], []
    for spec, guesses in progress(entrants, "Comparing models"):
        try:
            trials.append(tried(spec, schema, examples, guesses))
        except ModelspecError as failure:  # a kernel under a shape constraint, for one
            failures.append(failure)
    if not trials:
        raise failures[0]
    return comparable(trials, rows)


def _error(trial: Trial) -> float:
    return trial.error
