"""A candidate's held-out error, and when two errors differ."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.splitter import Splitter
from modelspec.fitting.learning import learn
from modelspec.fitting.specification import Specification
from modelspec.solvers import Automatic
from modelspec.tuning.validation import Validation, tuning_folds

HOPELESS = 1.25  # times the best error: more rows seldom close such a lead
ROUNDING = 1e-20  # of a loss on the scaled target, within which all exact fits are equal
# One wild row can make any difference look like chance, so the width of a tie is limited. It is a
# share of the error that users would not notice, plus what some needless coefficients cost
# (each about 1/n), up to a share that they would mind.
UNNOTICED, NEEDLESS_COEFFICIENTS, WIDEST_TIE = 0.02, 15, 0.12


@dataclass(frozen=True)
class Trial:
    """`settled` is `spec` with the basis as it was learned. `losses` are held out, by row or by
    group, and `optimism` is the factor that they gained by tuning on the same rows."""

    spec: Specification
    settled: Specification
    strengths: dict[str, float]
    losses: Floats
    optimism: float
    freedom: float
    unit: float
    rows: int

    @property
    def error(self) -> float:
        return float(np.nan_to_num(self.losses.mean(), nan=np.inf, posinf=np.inf)) * self.optimism

    def standard_error(self, other: "Trial") -> float:
        """Of the difference between two errors."""
        if not np.isfinite(self.error + other.error):
            return 0.0
        return float(np.std(self.losses - other.losses) / np.sqrt(max(len(self.losses) - 1, 1)))

    def is_hopeless_beside(self, best: "Trial") -> bool:
        return self.error > max(HOPELESS * best.error, best.error + 2 * self.standard_error(best))

    def is_tied_with(self, best: "Trial") -> bool:
        widest = min(UNNOTICED + NEEDLESS_COEFFICIENTS / len(best.losses), WIDEST_TIE) * best.error
        return self.error <= best.error + min(2 * self.standard_error(best), widest) + ROUNDING

    def entry(self, is_winner: bool) -> dict[str, Any]:
        return {
            "model": self.settled.basis.title,
            "score": self.error * self.unit if np.isfinite(self.error) else None,
            "rows": self.rows,
            "freedom": self.freedom,
            "chosen": is_winner,
        }


def tried(
    spec: Specification, schema: Schema, examples: Examples, guesses: dict[str, float]
) -> Trial:
    """Fitted on all these rows, and scored on held-out ones at the settings that it found."""
    estimate = learn(spec.but(solver=Automatic()), schema, examples, is_trial=True, guesses=guesses)
    splitter = Splitter(examples.sample, spec.seed, spec.loss.has_classes)
    losses, freedom, tuned = np.zeros(len(examples)), 0.0, estimate.learned.tuned_settings
    for solved in estimate.solved:
        problem = solved.problem.but(guess=solved.solution.alpha)
        known = solved.tuning.losses
        losses += Validation(problem.design, splitter).losses(problem) if known is None else known
        freedom += estimate.expansion.size if solved.freedom is None else solved.freedom.sum()
    if (own := estimate.solved[0].freedom) is not None:
        parts = spec.penalty.parts(estimate.expansion)
        tuned += sum(own[part.diagonal > 0].sum() > 0.5 for part in parts)
    # As in Akaike's criterion, each tuned setting gains 2/n of a squared error.
    units = len(losses) if (groups := examples.sample.group) is None else len(np.unique(groups))
    optimism = (1 + 2 * float(tuned) / units) ** (min(spec.loss.degree, 2) / 2)
    settled, unit = spec.but(basis=estimate.settled.basis), estimate.solved[0].unit
    return Trial(spec, settled, estimate.strengths, losses, optimism, freedom, unit, len(losses))


def relearned(trial: Trial, schema: Schema, rows: Rows) -> Trial:
    """Scored on folds that its tuning did not see either."""
    spec = trial.spec.but(solver=Automatic())
    response, subproblems = spec.loss.simplest().pose(rows, schema.target, spec.intercept)
    scores = np.full((len(rows), len(response.outputs)), np.nan)
    for trains, tests in tuning_folds(Splitter(rows, spec.seed, response.has_classes)):
        predictor = learn(spec, schema, Examples.of(rows[trains], spec.seed)).predictor
        scores[tests] = predictor.scores(rows.x[tests])
    losses = np.zeros(len(rows))
    for posed, own in zip(subproblems, np.split(scores, len(subproblems), axis=1), strict=True):
        z = (own - posed.centre) @ np.linalg.inv(posed.back)
        z = z[:, 0] if z.shape[1] == 1 else z
        losses += posed.loss.for_comparison(z, posed.encode(rows.y), rows.w)
    return replace(trial, losses=losses, optimism=1.0)


def comparable(trials: list[Trial], rows: Rows) -> list[Trial]:
    """On the rows that some candidate can predict, summed by group since a group errs as one."""
    telling = np.isfinite([trial.losses for trial in trials]).any(axis=0)
    telling = telling if telling.any() else ~telling
    units = np.unique(
        (rows.index if rows.group is None else rows.group)[telling], return_inverse=True
    )[1]
    share = (units.max() + 1) / len(units)
    return [replace(t, losses=np.bincount(units, t.losses[telling]) * share) for t in trials]
