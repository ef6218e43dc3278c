"""Running one job: the answer first, then its files, then MLflow."""

import json
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from modelspec.app import outcomes
from modelspec.app.job import Job, Result
from modelspec.app.layout import say, short_path
from modelspec.app.outcomes import TEXT_FILE, Outcome
from modelspec.app.recording import provenance
from modelspec.app.tracking import Entry
from modelspec.app.tracking.entry import Status
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError, DataError, ModelspecError
from modelspec.core.notes import Doubt

MISTAKE, FAILURE = 2, 1


@dataclass(frozen=True)
class Occasion:
    """How a job came to run: by which command, and in which sweep's folder, if in one."""

    command: str
    sweep: Path | None = None

    def stamped(self, entry: Entry, key: str, started: float) -> Entry:
        place = uuid4().hex if self.sweep is None else "-".join(self.sweep.parts[-2:])
        return replace(
            entry,
            tags={**entry.tags, **provenance(self.command)},
            identity=f"{place}-{key}",
            start_time=started,
            end_time=time.time(),
        )


def run_alone(job: Job, command: str) -> int:
    """The exit status."""
    occasion, started = Occasion(command), time.time()
    try:
        outcome = reused(job) or perform(job, occasion)
    except KeyboardInterrupt:
        if (killed := unfinished(job, occasion, "KILLED", "Interrupted.", started)).entry:
            outcomes.send(killed, job.tracking)
        raise
    if outcome.problem:
        print(outcome.problem, file=sys.stderr, flush=True)
    elif outcome.is_reused and job.report == "text":
        say(f"{outcome.text}\nResume  it had finished before, and was not run again")
    if outcome.entry:
        outcome = outcomes.send(outcome, job.tracking)
    if outcome.refusal and outcome.folder:
        kept = f"The run was not logged. Its results are kept in {short_path(outcome.folder)}."
        print(f"{outcome.refusal}\n{kept}\nTo send it: {job.command('log')}", file=sys.stderr)
    if job.report == "json":
        print_record(outcome)
    elif outcome.run_id and not outcome.status:
        say(f"Run     {outcome.run_id}, in MLflow: {job.command('ui')}")
    return outcome.status or (FAILURE if outcome.refusal else 0)


def reused(job: Job) -> Outcome | None:
    """What the same job left when it finished before, if that is wanted."""
    return outcomes.recall(job.key(), job.tracking) if job.is_resumed else None


def perform(job: Job, occasion: Occasion) -> Outcome:
    """All but the logging. Outside a sweep, it prints its report at once and draws its pictures."""
    started, alone = time.time(), occasion.sweep is None
    try:
        key = job.key() if job.task.is_logged else ""
        result = job.task.run(job)
        _deliver(job, result, occasion)
        outcome = Outcome(
            result.entry.name if result.entry else job.run_name,
            text=result.text,
            record=result.record,
            entry=result.entry and occasion.stamped(result.entry, key, started),
            metrics=result.metrics,
            measure=result.measure,
            digests=result.digests,
            doubts=[str(n) for n in result.record.get("notes", ()) if isinstance(n, Doubt)],
            experiment=job.tracking.experiment_name,
            sweep=occasion.sweep,
        )
        outcomes.save(outcome, job.tracking)
        if key and outcome.folder:
            outcomes.remember(key, outcome.folder, job.tracking)
    except Exception as error:
        failed = unfinished(job, occasion, "FAILED", job.tracking.redact(explain(error)), started)
        never_began = alone and isinstance(error, ConfigError)
        return replace(failed, status=status_of(error), entry=None if never_began else failed.entry)
    return outcome


def unfinished(
    job: Job, occasion: Occasion, status: Status, reason: str, started: float
) -> Outcome:
    if not job.task.is_logged:
        return Outcome(job.run_name, FAILURE, reason)
    entry = Entry(job.run_name, params=job.params(), status=status, reason=reason)
    return Outcome(job.run_name, FAILURE, reason, entry=occasion.stamped(entry, job.key(), started))


def print_record(outcome: Outcome) -> None:
    if outcome.record is not None:
        say(json.dumps(outcome.printed, allow_nan=False))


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


def try_drawing(
    draw: Callable[[], object], failure: str = "The pictures could not be drawn"
) -> None:
    """A picture must not cost the run."""
    try:
        draw()
    except Exception as error:
        print(f"{failure}: {explain(error)}", file=sys.stderr)


def _deliver(job: Job, result: Result, occasion: Occasion) -> None:
    folder, alone = result.entry and result.entry.folder, occasion.sweep is None
    if folder:
        write_atomically(folder / TEXT_FILE, result.text + "\n")
    if alone and job.report == "text" and result.text:
        say(result.text)
    if result.finish:
        result.finish()
    if alone and result.draw:
        try_drawing(result.draw)
    if result.page:
        command = job.tracking.redact(occasion.command) if alone else ""
        try_drawing(partial(result.page, command), "The report could not be written")
