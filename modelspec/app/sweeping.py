"""Running many jobs, and ranking them."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from modelspec.app.composing import Composed, Composer
from modelspec.app.job import Job
from modelspec.app.launching import launch
from modelspec.app.layout import columns, number, say, short_path
from modelspec.app.running import Outcome, print_record, run_job, try_drawing
from modelspec.app.tracking import TrackingError
from modelspec.core.disk import write_atomically
from modelspec.core.notes import Doubt
from modelspec.core.progress import progress
from modelspec.fitting.metrics import HIGHER_IS_BETTER

SHOWN = ("generalization_error", "test_auc", "test_rmse", "test_mae", "test_max")


def sweep(composer: Composer, planned: Sequence[tuple[Composed, Job]]) -> int:
    """The exit status. A job that fails does not stop the others."""
    jobs = [job for _, job in planned]
    first = jobs[0]
    finished: Iterable[Outcome]
    if composer.has_launcher:
        finished = launch(composer, planned)
    else:
        finished = (run_job(job, alone=False) for job in progress(jobs, "Runs"))
    outcomes = []
    for outcome in finished:
        outcomes.append(outcome)
        if first.report == "json":
            print_record(outcome)
        elif outcome.text and not outcome.measure:
            say(outcome.text)
    if ranked := [pair for pair in zip(jobs, outcomes, strict=True) if pair[1].measure]:
        _compare(ranked)
    failures = [outcome for outcome in outcomes if outcome.status]
    if failures:
        print(f"\n{len(failures)} of {len(jobs)} runs failed:", file=sys.stderr)
    for failure in failures:
        print(f"{failure.name}: {failure.problem}", file=sys.stderr)
    return min((failure.status for failure in failures), default=0)


def _compare(runs: list[tuple[Job, Outcome]]) -> None:
    job = runs[0][0]
    metric = _metric(runs)
    sign = -1 if metric in HIGHER_IS_BETTER else 1

    def standing(run: tuple[Job, Outcome]) -> tuple[bool, float]:
        value = run[1].metrics.get(metric)
        return value is None, sign * (value or 0)

    runs = sorted(runs, key=standing)
    outcomes = [outcome for _, outcome in runs]
    folder = job.tracking.new_folder("sweep")
    text = f"{_table(outcomes, metric)}\nCompare  {short_path(folder)}, or {job.ui_command}"
    write_atomically(folder / "ranking.txt", text + "\n")
    if job.report == "text":
        say(text)
    try_drawing(partial(_draw, runs[0][0], outcomes, metric, folder))


def _metric(runs: list[tuple[Job, Outcome]]) -> str:
    job, outcome = runs[0]
    have_log_loss = all(other.metrics.get("test_brier") is not None for _, other in runs)
    share_a_loss = have_log_loss or all(other.loss == job.loss for other, _ in runs)
    return job.rank_by or (share_a_loss and outcome.measure) or "generalization_error"


def _table(outcomes: list[Outcome], metric: str) -> str:
    others = [
        n for n in SHOWN if n != metric and any(o.metrics.get(n) is not None for o in outcomes)
    ]
    names = [metric, *others]
    rows = [["run", *names, "run id"]]
    for outcome in outcomes:
        values = (number(outcome.metrics.get(name)) for name in names)
        rows.append([outcome.name, *values, outcome.run_id or "not logged"])
    best = outcomes[0]
    lines = [f"{len(outcomes)} runs, ranked by {metric}:", "", *columns(rows), ""]
    if best.metrics.get(metric) is not None and best.folder:
        lines.append(f"Best     {best.name}, in {short_path(best.folder)}")
    notes = dict.fromkeys(note for o in outcomes for note in (o.record or {}).get("notes", ()))
    return "\n".join([*lines, *(f"Check    {note}" for note in notes if isinstance(note, Doubt))])


def _draw(best_job: Job, outcomes: list[Outcome], metric: str, folder: Path) -> None:
    from modelspec.pictures import save_comparison

    best, picture = outcomes[0], folder / "comparison.png"
    values = [outcome.metrics.get(metric) for outcome in outcomes]
    if values[0] is None or not best.folder:
        return
    save_comparison([outcome.name for outcome in outcomes], values, metric, picture)
    files = [picture, *best_job.task.illustrate(best_job, best.folder)]
    if best.run_id:
        with suppress(TrackingError):  # the pictures are on disk all the same
            best_job.tracking.attach(best.run_id, files)
