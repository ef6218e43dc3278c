"""Searches: how a specification's candidates are tried, and then picked from or blended."""

from abc import ABC, abstractmethod
from collections import ChainMap
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, ModelspecError
from modelspec.core.progress import progress
from modelspec.core.threads import in_threads
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.thinning import in_patches, without_copies
from modelspec.fitting import links
from modelspec.fitting.blends import best_shares, blend_of
from modelspec.fitting.candidates import candidates_of, open_choices
from modelspec.fitting.learning import Estimate
from modelspec.fitting.metrics import tally
from modelspec.fitting.specification import Specification
from modelspec.fitting.trials import Candidate, Referee, Score, Trial

SCREENING_ROWS, SCREENED_FROM = 2_000, 5_000  # every candidate is fitted on the first in seconds
FEW_COPIES = 0.02  # of the rows: so few hardly flatter a held-out error

Entry = dict[str, Any]


def select(spec: Specification, schema: Schema, examples: Examples) -> Estimate:
    """The whole of a fit: make the choices that are open, and learn the result."""
    candidates, choices = candidates_of(spec, schema, examples), open_choices(spec.basis)
    if len(candidates) == 1 and not choices:
        return candidates[0].learned(schema, examples)
    tolerance = spec.basis.asked_tolerance
    return (FirstWithin(tolerance) if tolerance else Race(spec)).run(candidates, schema, examples)


class Search(ABC):
    @abstractmethod
    def run(self, candidates: list[Candidate], schema: Schema, examples: Examples) -> Estimate:
        """The simplest comes first."""


@dataclass(frozen=True)
class FirstWithin(Search):
    """The first candidate whose largest error on the training rows is within the tolerance."""

    tolerance: float

    def run(self, candidates: list[Candidate], schema: Schema, examples: Examples) -> Estimate:
        loss, smallest = candidates[0].spec.loss.simplest(), np.inf
        setting = "basis.tolerance" if candidates[0].spec.basis.is_law else "basis.family.tolerance"
        if loss.has_classes:
            raise ConfigError(f"{setting}: a classifier has no largest error.")
        for candidate in progress(candidates, "Raising the degree"):
            estimate = candidate.learned(schema, examples)
            errors = tally(estimate.predictor, loss, schema, examples)
            if (largest := errors.largest["weighted severity"]) <= self.tolerance:
                return estimate
            smallest = min(smallest, largest)
        raise ConfigError(
            f"{setting}: got {self.tolerance:g}; no degree meets it, up to "
            f"{candidate.spec.basis.title}. The best errs by {smallest:.3g}. Raise the tolerance, "
            "or narrow the range."
        )


@dataclass(frozen=True)
class Race(Search):
    """The simplest candidate that is as good as any, or as their blend where `spec` allows one."""

    spec: Specification

    def run(self, candidates: list[Candidate], schema: Schema, examples: Examples) -> Estimate:
        spec, rows, dropped = self.spec, without_copies(examples.sample), list[Entry]()
        rows = examples.sample if len(rows) > (1 - FEW_COPIES) * len(examples.sample) else rows
        if len(rows) > SCREENED_FROM and sum(c.spec.basis.is_screened for c in candidates) > 2:
            candidates, dropped = self._screened(candidates, schema, rows, examples.seed)
        is_whole = len(rows) == len(examples)
        referee = Referee.of(
            spec, schema, examples if is_whole else Examples.of(rows, examples.seed)
        )
        trials = _tried(referee, candidates)
        if any(links.is_exact(rows, trial.estimate, trial.held_out) for trial in trials):
            trials = [trial for trial in trials if not trial.member.is_linked]
        referee = referee.among(trials)
        scores = [referee.score(trial.held_out, trial.optimism) for trial in trials]
        shares = self._shares(referee, trials, scores)

        def final(trial: Trial) -> Estimate:
            return (
                trial.estimate
                if is_whole
                else trial.candidate.learned(schema, examples, trial.estimate)
            )

        shared = [(share, t, final(t)) for share, t in zip(shares, trials, strict=True) if share]
        is_alone = len(shared) == 1 and shared[0][1].candidate.power == 1
        estimate = shared[0][2] if is_alone else blend_of(spec, referee, shared)
        if spec.loss.is_open and links.may_rescale(spec, schema, examples):
            held_out = sum(share * trial.held_out for share, trial, _ in shared)
            reason = _on_link(referee, trials, scores, shared[0][1]) if is_alone else ""
            estimate = links.explained(estimate, rows, np.asarray(held_out), reason)
        ranking = [
            referee.entry(trial.member.label, own, trial.freedom, bool(share == 1))
            for trial, own, share in zip(trials, scores, shares, strict=True)
        ]
        if len(shared) > 1:
            freedom = float(shares @ [trial.freedom for trial in trials])
            score = referee.shared(trials, shares)
            ranking.append(referee.entry(f"blend of {len(shared)}", score, freedom, True))
        ranking = _sorted(ranking) + _sorted(dropped)
        return replace(estimate, ranking=ranking if open_choices(spec.basis) else [])

    def _screened(
        self, candidates: list[Candidate], schema: Schema, rows: Rows, seed: int
    ) -> tuple[list[Candidate], list[Entry]]:
        """Those that are still in the race after a round on few rows, and the others' entries."""
        few = in_patches(rows, SCREENING_ROWS, len(rows), seed)
        referee = Referee.of(self.spec, schema, Examples.of(few, seed))
        trials = _tried(referee, [c for c in candidates if c.spec.basis.is_screened])
        referee = referee.among(trials)
        scores = [referee.score(trial.held_out, trial.optimism) for trial in trials]
        best, pairs = min(scores, key=_error), zip(trials, scores, strict=True)
        out = [(trial, score) for trial, score in pairs if score.is_hopeless_beside(best)]
        staying = [c for c in candidates if all(c is not trial.candidate for trial, _ in out)]
        return staying, [referee.entry(t.member.label, s, t.freedom, False) for t, s in out]

    def _shares(self, referee: Referee, trials: list[Trial], scores: list[Score]) -> Floats:
        alone, rows = np.eye(len(trials)), referee.examples.sample
        leader, is_linked = min(scores, key=_error), any(t.member.is_linked for t in trials)
        is_finite, blends = np.isfinite([score.error for score in scores]), self.spec.basis.blends
        judge = referee.tempered(trials) if blends or is_linked else referee
        options = [
            o for o, s in zip(alone, scores, strict=True) if not s.is_hopeless_beside(leader)
        ]
        if blends and is_finite.sum() > 1:
            options.append(best_shares(judge, list(compress(trials, is_finite))) @ alone[is_finite])
        judged = [judge.shared(trials, shares) for shares in options]
        best = min(judged, key=_error)
        tied = [shares for shares, s in zip(options, judged, strict=True) if s.is_tied_with(best)]
        if is_linked:  # of equals, one that predicts below zero gives way
            tied.sort(key=lambda shares: links.is_negative(rows, trials[shares.argmax()].held_out))
        return tied[0]


def _tried(referee: Referee, candidates: list[Candidate]) -> list[Trial]:
    chains: dict[int, list[int]] = {}
    for place, candidate in enumerate(candidates):
        first = next((k for k in chains if candidate.starts_as(candidates[k])), place)
        chains.setdefault(first, []).append(place)
    # The costliest come last, and are started first so that the cores finish together.
    attempts = in_threads(partial(_attempts, referee, candidates), reversed(chains.values()))
    found = ChainMap(*progress(attempts, "Comparing models", len(chains)))
    results = [found[place] for place in range(len(candidates))]
    if not (trials := [result for result in results if isinstance(result, Trial)]):
        raise cast(ModelspecError, results[0])
    labels = [trial.member.label for trial in trials]
    for place, label in enumerate(labels):
        if before := labels[:place].count(label):  # they differ in their seeds
            member = trials[place].member.but(label=f"{label} ({before + 1})")
            trials[place] = replace(trials[place], member=member)
    return trials


def _attempts(
    referee: Referee, candidates: list[Candidate], chain: list[int]
) -> dict[int, Trial | ModelspecError]:
    """Those at the places in the `chain`, where the later ones start as the first."""
    found: dict[int, Trial | ModelspecError] = {}
    for place in chain:
        simpler = first.estimate if isinstance(first := found.get(chain[0]), Trial) else None
        try:
            found[place] = referee.tried(candidates[place], simpler)
        except ModelspecError as failure:  # a kernel under a shape constraint, for one
            found[place] = failure
    return found


def _on_link(referee: Referee, trials: list[Trial], scores: list[Score], winner: Trial) -> str:
    """Why `loss=auto` took the loss that it did."""
    errors = {
        t.member.is_linked: s.error
        for t, s in zip(trials, scores, strict=True)
        if t.candidate.spec.basis == winner.candidate.spec.basis and t.candidate.power == 1
    }
    if len(errors) < 2:
        return ""
    share = np.sqrt(errors[True] / (errors[False] or np.nan))
    ratio = f"the link's held-out RMSE is {share:.3f} of L2's"
    if not winner.member.is_linked:
        return f"kept L2 over a log link: {ratio}"
    is_negative = any(links.is_negative(referee.examples.sample, t.held_out) for t in trials)
    return f"took a log link: {ratio}" + ", and L2 predicts values below zero" * is_negative


def _sorted(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: np.inf if entry["score"] is None else entry["score"])


def _error(score: Score) -> float:
    return score.error
