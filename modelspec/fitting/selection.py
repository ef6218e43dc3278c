"""Choosing among a basis's candidates: a race on few rows, and a final among those still in it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.auto import MOST_CENTRES
from modelspec.bases.basis import Basis
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.thinning import in_patches, without_copies
from modelspec.errors import ConfigError, ModelspecError
from modelspec.fitting.learning import Fitted, learn, training_of
from modelspec.fitting.quadratic import has_quadratic_model
from modelspec.fitting.specification import Specification
from modelspec.fitting.validation import Validation, folds_of
from modelspec.machine.progress import progress
from modelspec.objective.losses import ResidualLoss
from modelspec.solvers import Automatic

FIRST_ROUND_ROWS = 2_000
SCARCE_ROWS = 500
HOPELESS = 1.25  # times the best score


@dataclass(frozen=True)
class Trial:
    """`losses` has each row's held-out loss. `flattery` undoes what tuning on them gained."""

    basis: Basis
    settled: Basis
    strengths: dict[str, float]
    losses: Floats
    flattery: float
    freedom: float
    unit: float

    @property
    def score(self) -> float:
        return float(np.nan_to_num(self.losses.mean(), nan=np.inf, posinf=np.inf)) * self.flattery

    def doubt(self, other: "Trial") -> float:
        """The standard error of the difference between two scores."""
        if not np.isfinite(self.score + other.score):
            return 0.0
        return float(np.std(self.losses - other.losses) / np.sqrt(max(len(self.losses) - 1, 1)))

    def is_hopeless_beside(self, best: "Trial") -> bool:
        return self.score > max(HOPELESS * best.score, best.score + 2 * self.doubt(best))


def select(spec: Specification, schema: Schema, examples: Examples) -> Fitted:
    """The whole of a fit: choose the basis, if there is a choice, and learn it."""
    if not spec.basis.has_choices:
        return learn(spec, schema, examples)
    training = training_of(spec, schema, examples)[0]
    candidates = spec.basis.candidates(training.on(spec.basis.inputs))
    if spec.basis.tolerance:
        return _first_within(spec, candidates, schema, examples)
    sample = without_copies(examples.sample)
    few = in_patches(sample, FIRST_ROUND_ROWS, MOST_CENTRES**2 / len(examples), spec.seed)
    final = _race(spec, candidates, schema, few, {})
    best = min(final, key=lambda trial: trial.score)
    dropped = [trial for trial in final if trial.is_hopeless_beside(best)]
    final = [trial for trial in final if not trial.is_hopeless_beside(best)]
    is_checkable = len(sample) <= SCARCE_ROWS and has_quadratic_model(training.loss)
    if len(final) > 1 and len(sample) > 1.5 * FIRST_ROUND_ROWS:
        extended = [trial.basis.extended(trial.settled) for trial in final]
        guesses = {place: trial.strengths for place, trial in enumerate(final)}
        final = _race(spec, extended, schema, sample, guesses)
    elif len(final) > 1 and is_checkable and any(trial.flattery > 1 for trial in final):
        final = [_relearned(trial, spec, schema, sample) for trial in progress(final, "Checking")]
    winner = _simplest_of_the_best(final)
    basis = winner.basis.extended(winner.settled)
    fitted = learn(spec.but(basis=basis), schema, examples, guesses=winner.strengths)
    ranked = [t for group in (final, dropped) for t in sorted(group, key=lambda t: t.score)]
    return replace(fitted, ranking=[_entry(trial, trial is winner) for trial in ranked])


def _race(
    spec: Specification,
    candidates: list[Basis],
    schema: Schema,
    rows: Rows,
    guesses: dict[int, dict[str, float]],
) -> list[Trial]:
    examples, trials, failures = Examples.of(rows, spec.seed), [], []
    for place, basis in enumerate(progress(candidates, "Comparing models")):
        trial_spec = spec.but(basis=basis, solver=Automatic())
        try:
            fitted = learn(trial_spec, schema, examples, is_trial=True, guesses=guesses.get(place))
        except ModelspecError as failure:  # a kernel under a shape constraint, for one
            failures.append(failure)
            continue
        trials.append(_trial(basis, fitted, spec))
    if not trials:
        raise failures[0]
    # A row that no candidate can predict, such as the only one of its level, tells them not apart.
    telling = np.isfinite([trial.losses for trial in trials]).any(axis=0)
    return [replace(t, losses=t.losses[telling] if telling.any() else t.losses) for t in trials]


def _trial(basis: Basis, fitted: Fitted, spec: Specification) -> Trial:
    losses: Floats = np.zeros(fitted.solved[0].tuned.problem.design.count)
    tuned, freedom = fitted.learned.freedom, 0.0
    for solved in fitted.solved:
        problem = solved.tuned.problem
        validation = Validation(problem.design, spec.seed)
        scores = validation.scores(problem.but(guess=solved.solution.alpha))
        with np.errstate(invalid="ignore"):
            losses += solved.output.loss.for_comparison(
                scores, validation.rows.y, validation.rows.w
            )
        own = solved.freedom
        freedom += fitted.expansion.size if own is None else own.sum()
    if fitted.strengths and (own := fitted.solved[0].freedom) is not None:
        parts = spec.penalty.parts(fitted.expansion)
        tuned += sum(own[part.weights > 0].sum() > 0.5 for part in parts)
    power = spec.loss.degree if isinstance(spec.loss, ResidualLoss) else 2
    flattery = (1 + 2 * float(tuned) / len(losses)) ** (min(power, 2) / 2)
    unit = fitted.solved[0].output.unit
    return Trial(basis, fitted.settled.basis, fitted.strengths, losses, flattery, freedom, unit)


def _relearned(trial: Trial, spec: Specification, schema: Schema, rows: Rows) -> Trial:
    """Scored on folds that its tuning did not see either. On few rows, tuning flatters most."""
    loss, folds = spec.loss.simplest(), folds_of(rows.index, spec.seed)
    outputs = loss.outputs(rows, schema.target, spec.intercept)
    scores = np.empty((len(rows), sum(len(output.names) for output in outputs)))
    for fold in range(folds.max() + 1):
        examples = Examples.of(rows[folds != fold], spec.seed)
        fitted = learn(spec.but(basis=trial.basis, solver=Automatic()), schema, examples)
        scores[folds == fold] = fitted.predictor.scores(rows.x[folds == fold])
    losses, start = np.zeros(len(rows)), 0
    for output in outputs:
        own = scores[:, start : (start := start + len(output.names))] - output.centre
        z = np.linalg.solve(output.back.T, own.T).T
        losses += output.loss.for_comparison(
            z[:, 0] if z.shape[1] == 1 else z, output.encode(rows.y), rows.w
        )
    return replace(trial, losses=losses, flattery=1.0)


def _simplest_of_the_best(trials: list[Trial]) -> Trial:
    best = min(trials, key=lambda trial: trial.score)
    rounding = 1e-20  # on the scaled target: all exact fits are equal
    # One wild row can make any difference look like chance, so a tie is never wider than this.
    widest = min(0.02 + 15 / len(best.losses), 0.12) * best.score

    def is_tied(trial: Trial) -> bool:
        return trial.score <= best.score + min(2 * trial.doubt(best), widest) + rounding

    return next(filter(is_tied, trials))


def _entry(trial: Trial, is_winner: bool) -> dict[str, Any]:
    return {
        "model": trial.settled.title,
        "score": trial.score * trial.unit if np.isfinite(trial.score) else None,
        "rows": len(trial.losses),
        "freedom": float(trial.freedom),
        "chosen": is_winner,
    }


def _first_within(
    spec: Specification, candidates: list[Basis], schema: Schema, examples: Examples
) -> Fitted:
    """The first candidate whose largest error on the training rows is within the tolerance."""
    tolerance, rows, smallest = spec.basis.tolerance or 0.0, examples.sample, np.inf
    if not isinstance(spec.loss, ResidualLoss):
        raise ConfigError("basis.family.tolerance: a classifier has no largest error.")
    weights = rows.w ** (1 / spec.loss.simplest().degree)  # type: ignore[attr-defined]
    for basis in progress(candidates, "Raising the degree"):
        fitted = learn(spec.but(basis=basis), schema, examples)
        predicted = fitted.predictor.centre(fitted.predictor.scores(rows.x))
        errors = schema.target.decode(rows.y) - schema.target.decode(predicted)
        if (largest := float(np.max(weights * np.abs(errors)))) <= tolerance:
            return fitted
        smallest = min(smallest, largest)
    raise ConfigError(
        f"basis.family.tolerance: got {tolerance:g}; no degree meets it, up to {basis.title}. "
        f"The best errs by {smallest:.3g}. Raise the tolerance, or narrow the range."
    )
