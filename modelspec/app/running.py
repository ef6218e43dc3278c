"""Running one job: the answer first, then its files, then MLflow."""

import json
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from modelspec.app.job import Job, Result
from modelspec.app.layout import say
from modelspec.app.tracking import Entry, TrackingError
from modelspec.app.tracking.entry import Status
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError, DataError, ModelspecError

MISTAKE, FAILURE = 2, 1


@dataclass(frozen=True)
class Outcome:
    """What is left of a job for its sweep. It may have crossed from another process."""

    name: str
    status: int = 0
    problem: str = ""
    text: str = ""
    record: dict[str, Any] | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    measure: str | None = None
    folder: Path | None = None
    run_id: str | None = None


def run_job(job: Job, alone: bool) -> Outcome:
    """A job that runs `alone` prints its report or its problem at once, and draws its pictures."""
    started = time.time()
    try:
        result = job.task.run(job)
        _deliver(job, result, alone)
    except KeyboardInterrupt:
        log_unfinished(job, "KILLED", "Interrupted.", started)
        raise
    except Exception as error:
        problem = job.tracking.redact(explain(error))
        if alone:
            print(problem, file=sys.stderr, flush=True)
        if not (alone and isinstance(error, ConfigError)):  # such a run never began
            log_unfinished(job, "FAILED", problem, started)
        return Outcome(job.run_name, status_of(error), problem)
    name = result.entry.name if result.entry else job.run_name
    outcome = Outcome(name, 0, "", result.text, result.record, result.metrics, result.measure)
    if result.entry is None:
        return outcome
    return _logged(job, outcome, replace(result.entry, start_time=started), alone)


def print_record(outcome: Outcome) -> None:
    if outcome.record is not None:
        say(json.dumps(outcome.record, allow_nan=False))


def explain(error: Exception) -> str:
    if isinstance(error, ModelspecError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use fewer terms or rows, or engine=stream."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return "".join(traceback.format_exception(error)).rstrip()


def status_of(error: Exception) -> int:
    return MISTAKE if isinstance(error, ConfigError | DataError) else FAILURE


def _deliver(job: Job, result: Result, alone: bool) -> None:
    if result.entry and result.entry.folder:
        write_atomically(result.entry.folder / "report.txt", result.text + "\n")
    if alone and job.report == "text" and result.text:
        say(result.text)
    if result.finish:
        result.finish()
    if alone and result.draw:
        try_drawing(result.draw)


def try_drawing(draw: Callable[[], object]) -> None:
    """A picture must not cost the run."""
    try:
        draw()
    except Exception as error:
        print(f"The pictures could not be drawn: {explain(error)}", file=sys.stderr)


def _logged(job: Job, outcome: Outcome, entry: Entry, alone: bool) -> Outcome:
    run_id = None
    try:
        run_id = job.tracking.log(entry)
    except TrackingError as error:
        problem = f"{error}\nThe run was not logged. Its results are kept in {entry.folder}."
        outcome = replace(outcome, status=FAILURE, problem=problem)
        if alone:
            print(problem, file=sys.stderr)
    record = {"run_id": run_id, "name": outcome.name, **(outcome.record or {})}
    if entry.folder:
        write_atomically(entry.folder / "report.json", json.dumps(record, ensure_ascii=False))
    if alone and run_id and job.report == "text":
        say(f"Run     {run_id}, in MLflow: {job.ui_command}")
    return replace(outcome, record=record, folder=entry.folder, run_id=run_id)


def log_unfinished(job: Job, status: Status, reason: str, started: float) -> None:
    if job.task.is_logged:
        entry = Entry(
            job.run_name, params=job.params(), status=status, reason=reason, start_time=started
        )
        with suppress(ModelspecError):  # the first problem is the one to report
            job.tracking.log(entry)
