"""How a sweep came out: for the console, and as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from modelspec.app.layout import short_path
from modelspec.app.sweeps.ranking import Ranking, Run, Standing, rank, winner_of
from modelspec.core.wording import columns, counted, number

SHOWN = ("generalization_error", "test_auc", "test_rmse", "test_mae", "test_max")
MOST_NAMED = 5
NO_WINNER = "The runs were not all scored alike, so none is the best of all."


@dataclass(frozen=True)
class Summary:
    """`runs` are those that finished with something to rank."""

    runs: Sequence[Run]
    metric: str

    @cached_property
    def rankings(self) -> list[Ranking]:
        return rank(self.runs, self.metric)

    @property
    def winner(self) -> Standing | None:
        return winner_of(self.rankings)

    @cached_property
    def others(self) -> list[str]:
        """The metrics that stand beside the one that ranks."""
        known = {k for run in self.runs for k, v in run.outcome.metrics.items() if v is not None}
        return [name for name in SHOWN if name in known and name != self.metric]

    @property
    def doubts(self) -> list[str]:
        return list(dict.fromkeys(doubt for run in self.runs for doubt in run.outcome.doubts))

    def text(self) -> str:
        lines, winner = [f"{counted(len(self.runs), 'run')}, ranked by {self.metric}:"], self.winner
        if not winner and any(row.value is not None for r in self.rankings for row in r.rows):
            lines.append(NO_WINNER)
        for ranking in self.rankings:
            heading = [] if winner and ranking.is_ranked else [f"{ranking.heading}:"]
            lines += ["", *heading, *self._table(ranking), "", *_verdict(ranking)]
        return "\n".join([*lines, *(f"Check    {doubt}" for doubt in self.doubts)])

    def as_dict(self) -> dict[str, Any]:
        rankings = [
            {"heading": r.heading, "is_ranked": r.is_ranked, "rows": list(map(_as_dict, r.rows))}
            for r in self.rankings
        ]
        best = self.winner and _as_dict(self.winner)
        return {"metric": self.metric, "best": best, "rankings": rankings}

    def _table(self, ranking: Ranking) -> list[str]:
        is_pooled = any(len(row.runs) > 1 for row in ranking.rows)
        contest = ["from the best", ""] * ranking.is_contest
        rows = [
            ["run", self.metric, *contest, *self.others, "first run id" if is_pooled else "run id"]
        ]
        for row in ranking.rows:
            gap = [row.difference.text if row.difference else "", "tied" * row.is_tied]
            others = (number(row.mean(name)) for name in self.others)
            run_id = row.runs[0].outcome.run_id or "not logged"
            rows.append([row.name, number(row.value), *gap * ranking.is_contest, *others, run_id])
        return columns(rows)


def _verdict(ranking: Ranking) -> list[str]:
    lines = [f"Note     {' '.join(ranking.remarks)}"] * bool(ranking.remarks)
    if ranking.is_ranked:
        best, tied = ranking.rows[0], [row.name for row in ranking.tied]
        folder = best.runs[0].outcome.folder
        lines.append(f"Best     {best.name}" + (f", in {short_path(folder)}" if folder else ""))
        if len(tied) > MOST_NAMED:
            tied[MOST_NAMED - 1 :] = [f"and {len(tied) - MOST_NAMED + 1} more"]
        lines += [f"Tied     cannot be told apart from it: {', '.join(tied)}"] * bool(tied)
    return lines


def _as_dict(row: Standing) -> dict[str, Any]:
    return {
        "name": row.name,
        "settings": row.swept,
        "value": row.value,
        "difference": row.difference and row.difference.value,
        "standard_error": row.difference and row.difference.standard_error,
        "is_tied": row.is_tied,
        "run_ids": [run.outcome.run_id for run in row.runs],
    }
