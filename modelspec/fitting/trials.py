"""A candidate's held-out error, and when two errors differ."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.fitting.learning import Estimate, learn
from modelspec.fitting.specification import Specification
from modelspec.model.blend import Member
from modelspec.objective.losses import Subproblem
from modelspec.objective.responses import Response

HOPELESS = 1.25  # times the best error: more rows seldom close such a lead
ROUNDING = 1e-20  # of a loss on the scaled target, within which all exact fits are equal
# One wild row can make any difference look like chance, so the width of a tie is limited. It is a
# share of the error that users would not notice, plus what some needless coefficients cost
# (each about 1/n), up to a share that they would mind.
UNNOTICED, NEEDLESS_COEFFICIENTS, WIDEST_TIE = 0.004, 10, 0.12
FAR, FURTHEST = 3.0, 1e6  # times the mean loss, at which a row's say is halved; and a loss's cap
SMEARS = 40  # quantiles of the residuals, over which a power is undone


@dataclass(frozen=True)
class Candidate:
    """A specification, for the target raised to a `power`."""

    spec: Specification
    power: float = 1.0

    def learned(
        self,
        schema: Schema,
        examples: Examples,
        earlier: Estimate | None = None,
        simpler: Estimate | None = None,
    ) -> Estimate:
        if self.power != 1:
            examples = Examples(examples.blocks.map(partial(_raised, self.power)), examples.seed)
        return learn(self.spec, schema, examples, earlier, simpler)

    def starts_as(self, other: "Candidate") -> bool:
        alike = replace(other, spec=other.spec.but(basis=self.spec.basis))
        return self.spec.basis.starts_as(other.spec.basis) and alike == self


@dataclass(frozen=True)
class Score:
    """`losses` are held out, by row or by group. Tuning on the same rows gained the `optimism`."""

    losses: Floats
    optimism: float

    @property
    def error(self) -> float:
        return float(np.nan_to_num(self.losses.mean(), nan=np.inf, posinf=np.inf)) * self.optimism

    def standard_error(self, other: "Score") -> float:
        """Of the difference between two errors."""
        if not np.isfinite(self.error + other.error):
            return 0.0
        with np.errstate(over="ignore"):
            return float(np.std(self.losses - other.losses) / np.sqrt(max(len(self.losses) - 1, 1)))

    def is_hopeless_beside(self, best: "Score") -> bool:
        return self.error > max(HOPELESS * best.error, best.error + 2 * self.standard_error(best))

    def is_tied_with(self, best: "Score") -> bool:
        widest = min(UNNOTICED + NEEDLESS_COEFFICIENTS / len(best.losses), WIDEST_TIE) * best.error
        return self.error <= best.error + min(2 * self.standard_error(best), widest) + ROUNDING


@dataclass(frozen=True)
class Trial:
    """`held_out` has the rows' scores as the referee reads them, and `member` gives those anew."""

    candidate: Candidate
    estimate: Estimate
    member: Member
    held_out: Floats
    optimism: float

    @property
    def freedom(self) -> float:
        size, solved = self.estimate.expansion.size, self.estimate.solved
        return float(sum(size if one.freedom is None else one.freedom.sum() for one in solved))


@dataclass(frozen=True)
class Referee:
    """Judges held-out scores by the loss that the user asked for, on the `telling` rows."""

    schema: Schema
    examples: Examples
    response: Response
    subproblems: list[Subproblem]
    telling: Mask | slice
    say: Floats | float = 1.0
    """Each of those rows' own."""

    @classmethod
    def of(cls, spec: Specification, schema: Schema, examples: Examples) -> "Referee":
        posed = spec.loss.simplest().pose(examples.sample, schema.target, spec.has_intercept)
        return cls(schema, examples, *posed, slice(None))

    def tried(self, candidate: Candidate, simpler: Estimate | None = None) -> Trial:
        """Fitted on all the rows, and scored on held-out ones at the settings that it found."""
        rows, spec = self.examples.sample, candidate.spec
        estimate = candidate.learned(self.schema, self.examples, simpler=simpler)
        scores = np.hstack([solved.held_out() for solved in estimate.solved])
        member = self._member(candidate, estimate, scores)
        tuned = estimate.learned.tuned_settings
        if (freedom := estimate.solved[0].freedom) is not None:
            parts = spec.penalty.parts(estimate.expansion)
            tuned += sum(freedom[part.diagonal > 0].sum() > 0.5 for part in parts)
        estimate.release()
        # As in Akaike's criterion, each tuned setting gains 2/n of a squared error.
        units = len(rows) if rows.group is None else len(np.unique(rows.group))
        optimism = (1 + 2 * float(tuned) / units) ** (min(spec.loss.degree, 2) / 2)
        return Trial(candidate, estimate, member, member.decoded(scores), optimism)

    def among(self, trials: list[Trial]) -> "Referee":
        """On the rows that some candidate can predict."""
        telling = np.any([np.isfinite(trial.held_out).all(axis=1) for trial in trials], axis=0)
        return replace(
            self, telling=telling if telling.any() and not telling.all() else slice(None)
        )

    def tempered(self, trials: list[Trial]) -> "Referee":
        """With less say for the rows that nearly all miss by far, whose luck would else decide."""
        losses = np.nan_to_num([self.losses(trial.held_out) for trial in trials], nan=np.inf)
        least = np.sort(losses, axis=0)[len(trials) // 3].clip(max=FURTHEST)
        return replace(self, say=1 / (1 + least / (FAR * least.mean() or 1)))

    @np.errstate(over="ignore", invalid="ignore")  # a wild score has an infinite loss
    def losses(self, scores: Floats) -> Floats:
        rows, parts = (
            self.examples.sample,
            np.split(scores[self.telling], len(self.subproblems), axis=1),
        )
        y, w, losses = rows.y[self.telling], rows.w[self.telling], np.zeros(1)
        for posed, own in zip(self.subproblems, parts, strict=True):
            z = (own - posed.centre) @ np.linalg.inv(posed.back)
            losses = losses + posed.loss.for_comparison(
                z[:, 0] if z.shape[1] == 1 else z, posed.encode(y), w
            )
        return losses * self.say

    def score(self, scores: Floats, optimism: float) -> Score:
        """Summed by group, since a group errs as one."""
        losses, groups = self.losses(scores), self.examples.sample.group
        if groups is not None:
            units: Integers = np.unique(groups[self.telling], return_inverse=True)[1]
            losses = np.bincount(units, losses) * (units.max() + 1) / len(units)
        return Score(losses, optimism)

    def shared(self, trials: list[Trial], shares: Floats) -> Score:
        """The score of a blend."""
        parts = [(share, trial) for share, trial in zip(shares, trials, strict=True) if share]
        scores = np.sum([share * trial.held_out for share, trial in parts], axis=0)
        own = 1 + 2 * (len(parts) - 1) / len(scores)  # the shares are tuned settings too
        return self.score(scores, own * sum(float(share) * t.optimism for share, t in parts))

    def entry(self, title: str, score: Score, freedom: float, is_chosen: bool) -> dict[str, Any]:
        """A line of the ranking that users see."""
        posed = self.subproblems[0]
        return {
            "model": title,
            "score": score.error * posed.loss.unit(posed.scale) if score.error < np.inf else None,
            "rows": len(self.examples),
            "freedom": freedom,
            "chosen": is_chosen,
        }

    def _member(self, candidate: Candidate, estimate: Estimate, held_out: Floats) -> Member:
        rows, power, predictor = self.examples.sample, candidate.power, estimate.predictor
        title = estimate.settled.basis.title
        smears: Floats = np.zeros(0)
        is_linked = getattr(predictor.response, "link", None) != getattr(
            self.response, "link", None
        )
        if power != 1:
            residuals = np.nan_to_num(rows.y**power - held_out[:, 0])
            smears = statistics.quantiles(residuals, rows.w, (np.arange(SMEARS) + 0.5) / SMEARS)
            smears += statistics.mean(residuals, rows.w) - smears.mean()
        return Member(
            label=title
            + f", on {self.schema.target.name}^{power:g}" * (power != 1)
            + ", with a log link" * is_linked,
            columns=sorted({j for term in predictor.expansion.terms for j in term.columns}),
            predictor=predictor,
            is_linked=is_linked,
            power=power,
            smears=smears,
        )


def _raised(power: float, rows: Rows) -> Rows:
    return rows.but(y=rows.y**power)
