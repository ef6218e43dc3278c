"""One sweep, from its first job to its report."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelspec.app.layout import say, short_path
from modelspec.app.outcomes import Outcome
from modelspec.app.planning import Agenda, Planned
from modelspec.app.running import (
    FAILURE,
    Occasion,
    perform,
    print_record,
    reused,
    try_drawing,
    unfinished,
)
from modelspec.app.sweeps.page import MOST_DRAWN, write_sweep_page
from modelspec.app.sweeps.parent import Parent
from modelspec.app.sweeps.ranking import Ranking, Run, metric_for
from modelspec.app.sweeps.summary import Summary
from modelspec.app.tracking import TrackingError, signals
from modelspec.app.tracking.entry import Status
from modelspec.core.disk import write_atomically
from modelspec.core.wording import counted
from modelspec.pages import PAGE_FILE

_STOPS: dict[Status, str] = {"KILLED": "Interrupted.", "FAILED": "It stopped on an error."}


class Sweep:
    """Takes each job's outcome, wherever the job ran. Only this process talks to MLflow."""

    def __init__(self, plan: Agenda, axes: dict[str, str], command: str) -> None:
        logged = [planned.job for planned in plan.jobs if planned.job.task.is_logged]
        self.job = logged[0] if logged else plan.jobs[0].job
        self.parent = Parent.open(logged, plan.title, axes, command) if logged else None
        self.occasion = Occasion(command, self.parent.folder if self.parent else Path())
        self.runs: dict[int, Run] = {}
        self.metric: str | None = None
        """Where it must be fixed before the runs are known."""
        self._printed = 0

    def conduct(self, work: Callable[[], None]) -> int:
        """Do the work, and report on whatever it got done. Returns the exit status."""
        try:
            work()
        except KeyboardInterrupt:
            self._finish("KILLED")
            if self.job.task.takes("resume"):
                flag = "" if self.job.resume else " resume=true"
                print(f"To go on: {self.occasion.command}{flag}", file=sys.stderr)
            raise
        except Exception:
            self._finish("FAILED")
            raise
        return self._finish("FINISHED")

    def run(self, number: int, planned: Planned) -> Outcome:
        """One job, in this process."""
        job, started = planned.job, time.time()
        try:
            outcome = reused(job) or perform(job, self.occasion)
        except KeyboardInterrupt:
            killed = unfinished(job, self.occasion, "KILLED", _STOPS["KILLED"], started)
            self._logged(Run(number, planned, killed))
            raise
        self.take(number, planned, outcome)
        return outcome

    def take(self, number: int, planned: Planned, outcome: Outcome) -> None:
        with signals.postponed():
            self.runs[number] = self._logged(Run(number, planned, replace(outcome, run_id=None)))
            # In the jobs' order, and each with its run id if there is still hope of one.
            while (run := self.runs.get(self._printed)) and not run.outcome.is_unlogged:
                self._print(run.outcome)
                self._printed += 1

    def _logged(self, run: Run) -> Run:
        outcome, job = run.outcome, run.planned.job
        if not (self.parent and outcome.entry) or outcome.run_id:
            return run
        if job.is_resumed:  # an attempt may have failed before
            outcome = replace(outcome, entry=replace(outcome.entry, is_retried=True))
        return replace(run, outcome=self.parent.adopt(outcome, job.tracking))

    def _print(self, outcome: Outcome) -> None:
        if self.job.report == "json":
            print_record(outcome)
        elif outcome.text and not outcome.measure:
            say(outcome.text)

    def _finish(self, status: Status) -> int:
        if self.parent and status == "FINISHED":
            self.parent.try_again()
        runs = [self._logged(run) for _, run in sorted(self.runs.items())]
        for run in runs:
            if run.number >= self._printed:
                self._print(run.outcome)
        scored = [run for run in runs if run.outcome.measure]
        summary = Summary(scored, self.metric or metric_for(scored))
        if scored:
            self._announce(summary)
        if self.parent:
            self._report(self.parent, summary, runs, status)
        return self._complain(runs)

    def _announce(self, summary: Summary) -> None:
        lines = [summary.text()]
        if skipped := sum(run.outcome.is_reused for run in summary.runs):
            lines.append(f"Resume   {counted(skipped, 'run')} had finished before")
        if self.parent:
            folder = self.parent.folder
            lines.append(f"Compare  {short_path(folder / PAGE_FILE)}, or {self.job.command('ui')}")
            write_atomically(folder / "ranking.txt", "\n".join([*lines, ""]))
            write_atomically(folder / "ranking.json", json.dumps(summary.as_dict(), indent=2))
        if self.job.report == "text":
            say("\n".join(lines))

    def _report(self, parent: Parent, summary: Summary, runs: list[Run], status: Status) -> None:
        """A sweep that was stopped draws nothing, so as to end at once."""
        stop, failed = _STOPS.get(status, ""), sum(bool(run.outcome.status) for run in runs)
        for place, ranking in enumerate([] if stop else summary.rankings[:MOST_DRAWN]):
            try_drawing(partial(_illustrate, ranking, place, parent.folder))
        title, command = parent.entry.name, self.occasion.command
        write_sweep_page(parent.folder, title, command, summary, runs, stop)
        reason = stop or f"{failed} of {len(runs)} runs failed." * bool(failed)
        parent.close("FAILED" if failed == len(runs) and not stop else status, reason, summary)

    def _complain(self, runs: list[Run]) -> int:
        failures = [run.outcome for run in runs if run.outcome.status]
        lines = [f"\n{len(failures)} of {len(runs)} runs failed:"] * bool(failures)
        lines += [f"{failure.name}: {failure.problem}" for failure in failures]
        statuses = [failure.status for failure in failures]
        refusals = [run.outcome.refusal for run in runs if run.outcome.is_unlogged]
        if refusal := next(iter(refusals), self.parent and self.parent.refusal):
            kept = short_path(Path(self.job.tracking.dir))
            lines.append(f"\n{refusal}\nNot all was logged. The results are kept in {kept}.")
            lines.append(f"To send them: {self.job.command('log')}")
            statuses.append(FAILURE)
        if lines:
            print("\n".join(lines), file=sys.stderr)
        return min(statuses, default=0)


def _illustrate(ranking: Ranking, place: int, folder: Path) -> None:
    """Draw the comparison, and the pictures of the best run, which its job left out."""
    from modelspec.pictures import save_comparison

    best, rows = ranking.rows[0].runs[0], ranking.rows
    job, outcome = best.planned.job, best.outcome
    if not (ranking.is_ranked and outcome.folder):
        return
    names, values = [row.name for row in rows], [row.value for row in rows]
    picture = folder / (f"comparison-{place + 1}.png" if place else "comparison.png")
    save_comparison(names, values, rows[0].metric, picture)
    files = job.task.illustrate(job, outcome.folder, outcome.record or {})
    if outcome.run_id:
        with suppress(TrackingError):  # the pictures are on disk all the same
            job.tracking.attach(outcome.run_id, files)
