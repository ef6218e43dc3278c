"""Which runs of a sweep can be compared, and their order."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from modelspec.app import held_out
from modelspec.app.outcomes import Outcome
from modelspec.app.planning import Planned
from modelspec.app.sweeps.pairing import Difference, Score, difference
from modelspec.core.wording import counted
from modelspec.fitting.metrics import HIGHER_IS_BETTER

ANY_LOSS = "generalization_error"
# These are measured by the run's own loss, and these on the scale of its target's formula.
_BY_LOSS = ("test_loss", "train_loss", "test_deviance", "deviance", "objective", "dispersion")
_BY_FORMULA = ("objective", "dispersion", "residual_sd", "chi2", "test_chi2")
_TRAINING_ONLY = ("size", "noise", "noise_sd")  # of generated data: J is the same integral

Test = tuple[Any, ...]
"""Equal for two runs only if their values of a metric mean the same."""


@dataclass(frozen=True)
class Run:
    number: int
    planned: Planned
    outcome: Outcome

    @property
    def config(self) -> dict[str, Any]:
        """With what the fit chose."""
        return (self.outcome.record or {}).get("config") or self.planned.job.as_dict()

    @property
    def name(self) -> str:
        """In this sweep. A run that is reused had its own."""
        return self.planned.job.name_under(self.config["loss"]["kind"])

    @property
    def has_log_loss(self) -> bool:
        return self.outcome.metrics.get("train_brier") is not None

    def test(self, metric: str) -> Test:
        job, digests, config = self.planned.job, self.outcome.digests, self.config
        rows = digests.get(held_out.scored_on(metric, digests))
        if rows is None:  # an analysis has no rows, and integrates over its source
            source = {k: v for k, v in config["data"].items() if k not in _TRAINING_ONLY}
            rows = json.dumps([job.task.kind, source])
        loss = {key: value for key, value in config["loss"].items() if key != "floor"}
        by_loss = metric in _BY_LOSS and (self.has_log_loss or json.dumps(loss))
        return job.seed, rows, by_loss, metric in _BY_FORMULA and config["data"].get("target")

    def score(self, metric: str) -> Score:
        value, test = self.outcome.metrics[metric], held_out.scored_on(metric, self.outcome.digests)
        assert value is not None
        return value, held_out.influence(self.outcome.folder, test, metric, value)


@dataclass(frozen=True)
class Standing:
    """One setting, with a run for each seed. The first stands for it, and not the luckiest."""

    runs: list[Run]
    metric: str
    difference: Difference | None = None

    @property
    def name(self) -> str:
        if len(self.runs) == 1:
            return self.runs[0].name
        job, losses = self.runs[0].planned.pooled, {r.config["loss"]["kind"] for r in self.runs}
        return job.name_under(*losses) if len(losses) == 1 else job.run_name

    @property
    def swept(self) -> dict[str, str]:
        return self.runs[0].planned.setting

    @property
    def value(self) -> float | None:
        return self.mean(self.metric)

    @property
    def is_tied(self) -> bool:
        return bool(self.difference and self.difference.is_tie)

    def mean(self, metric: str) -> float | None:
        values = [run.outcome.metrics.get(metric) for run in self.runs]
        return None if None in values else fmean(value or 0 for value in values)


@dataclass(frozen=True)
class Ranking:
    """Rows that took the same test, the best first. Or else the rest, in no order."""

    rows: list[Standing]
    heading: str
    remarks: list[str]
    is_ranked: bool = True

    @property
    def is_contest(self) -> bool:
        return self.is_ranked and len(self.rows) > 1

    @property
    def tied(self) -> list[Standing]:
        return [row for row in self.rows if row.is_tied]

    @property
    def is_decided(self) -> bool:
        """Whether the best is known to be better than each of the others."""
        gaps = [row.difference for row in self.rows if row.difference]
        return bool(gaps) and all(gap.margin and not gap.is_tie for gap in gaps)


def metric_for(runs: Sequence[Run]) -> str:
    if not runs:
        return ANY_LOSS
    first = runs[0].planned.job
    measures = {run.outcome.measure or ANY_LOSS for run in runs}
    share_a_loss = all(run.planned.job.loss == first.loss for run in runs)
    is_common = len(measures) == 1 and (share_a_loss or all(run.has_log_loss for run in runs))
    own = measures.pop()
    is_known = any(run.outcome.metrics.get(own) is not None for run in runs)
    return first.rank_by or (own if is_common and is_known else ANY_LOSS)


def rank(runs: Sequence[Run], metric: str) -> list[Ranking]:
    """One ranking for each test that settings share, and last the runs that stand alone."""
    settings: dict[str, dict[Test, Run]] = defaultdict(dict)
    unscored = []
    for run in runs:
        if run.outcome.metrics.get(metric) is None:
            unscored.append(Standing([run], metric))
        else:
            settings[json.dumps(run.planned.setting)][run.test(metric)] = run
    groups = list(_groups(list(settings.values())))
    rankings, alone = [], []
    for tests, members in groups:
        rows = [Standing([member[test] for test in tests], metric) for member in members]
        if len(rows) == 1 < len(groups):
            alone += rows
            continue
        unused = sum(map(len, members)) - len(rows) * len(tests)
        rows = _ordered(rows, metric)
        rankings.append(Ranking(rows, _heading(rows), _remarks(rows, unused)))
    if alone or unscored:
        remarks = ["Each was scored on its own rows, or in its own way."] * bool(alone)
        remarks += [f"Those marked – have no {metric}."] * bool(unscored)
        rankings.append(Ranking(alone + unscored, "Not ranked", remarks, is_ranked=False))
    return rankings


def winner_of(rankings: Sequence[Ranking]) -> Standing | None:
    """The best of all, if all took the same test."""
    scored = [ranking for ranking in rankings if ranking.rows[0].value is not None]
    return scored[0].rows[0] if len(scored) == 1 and scored[0].is_ranked else None


def _groups(settings: list[dict[Test, Run]]) -> Iterator[tuple[list[Test], list[dict[Test, Run]]]]:
    """Settings that took the same tests, with those tests.

    After a failure or an interrupt some lack a seed. The seeds that compare the most runs are used.
    """
    takers: dict[Test, set[int]] = defaultdict(set)
    for place, setting in enumerate(settings):
        for test in setting:
            takers[test].add(place)
    left = set(range(len(settings)))

    def took_all(tests: Sequence[Test]) -> set[int]:
        return set.intersection(*(takers[test] for test in tests), left)

    for place, setting in enumerate(settings):
        while place in left:
            choices = dict.fromkeys(tuple(settings[k]) for k in sorted(took_all([*setting][:1])))
            tests = max(choices, key=lambda own: (len(own) * len(took_all(own)), -len(own)))
            members = took_all(tests)
            left -= members
            yield list(tests), [settings[k] for k in sorted(members)]


def _ordered(rows: list[Standing], metric: str) -> list[Standing]:
    sign = -1 if metric in HIGHER_IS_BETTER else 1
    best, *others = sorted(rows, key=lambda row: sign * (row.value or 0))
    scores = [run.score(metric) for run in best.runs]
    gaps = (difference([r.score(metric) for r in row.runs], scores, len(others)) for row in others)
    return [best, *(replace(row, difference=gap) for row, gap in zip(others, gaps, strict=True))]


def _heading(rows: list[Standing]) -> str:
    """The swept values that all these rows share."""
    shared = (pair for pair in rows[0].swept.items() if all(pair in r.swept.items() for r in rows))
    return " ".join(f"{key}={value}" for key, value in shared) or "Ranking"


def _remarks(rows: list[Standing], unused: int) -> list[str]:
    first, remarks = rows[0].runs[0].outcome, []
    test = held_out.scored_on(rows[0].metric, first.digests)
    if test == "truth":
        remarks.append("Scored by J, the mean squared distance from the true function.")
    elif test == "held_out" and (title := (first.record or {}).get("evaluation")):
        remarks.append(f"Held out: {title}.")
    if (seeds := len(rows[0].runs)) > 1:
        remarks.append(f"Each figure is the mean over {seeds} seeds.")
    if any(row.difference and row.difference.margin is None for row in rows):
        remarks.append("The rows give this metric no standard error. Several seeds would.")
    if unused:
        remarks.append(f"Left out: {counted(unused, 'run')} with a seed that other settings lack.")
    return remarks
