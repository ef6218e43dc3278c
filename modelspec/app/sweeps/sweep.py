"""One sweep, from its first job to its report."""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from modelspec.app import outcomes
from modelspec.app.layout import counted, say, short_path
from modelspec.app.outcomes import Outcome
from modelspec.app.pages import PAGE_FILE, write_run_page
from modelspec.app.planning import Planned
from modelspec.app.recording import provenance
from modelspec.app.running import (
    FAILURE,
    Occasion,
    perform,
    print_record,
    reused,
    try_drawing,
    unfinished,
)
from modelspec.app.sweeps.courier import Courier
from modelspec.app.sweeps.page import MOST_DRAWN, write_sweep_page
from modelspec.app.sweeps.ranking import ANY_LOSS, Ranking, Run, metric_for
from modelspec.app.sweeps.summary import Summary
from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.core.disk import write_atomically

INTERRUPTED = 130


class Sweep:
    """Takes each job's outcome, wherever the job ran. Only this process talks to MLflow.

    `planned` has the jobs, or of a search some that stand for them. `axes` says what is swept.
    """

    def __init__(
        self, planned: Sequence[Planned], title: str, axes: dict[str, str], command: str
    ) -> None:
        self.job = next((p.job for p in planned if p.job.task.is_logged), planned[0].job)
        self.title, self.command = title, command
        self.runs: dict[int, Run] = {}
        self.metric: str | None = None
        self._couriers: dict[Tracking, Courier] = {}
        self._printed = 0
        self._parent = self._opened(planned, axes) if self.job.task.is_logged else None
        self.folder = self._parent and self._parent.folder
        self.occasion = Occasion(command, self.folder or Path())

    def run(self, number: int, planned: Planned) -> Outcome:
        """One job, in this process."""
        job, started = planned.job, time.time()
        try:
            outcome = reused(job) or perform(job, self.occasion)
        except KeyboardInterrupt:
            killed = unfinished(job, self.occasion, "KILLED", "Interrupted.", started)
            self.runs[number] = Run(number, planned, killed)
            raise
        self.take(number, planned, outcome)
        return outcome

    def take(self, number: int, planned: Planned, outcome: Outcome) -> None:
        if outcome.entry and planned.job.is_resumed:  # an attempt may have failed before
            outcome = replace(outcome, entry=replace(outcome.entry, is_retried=True))
        self.runs[number] = Run(number, planned, replace(outcome, run_id=None))
        self._send(self.runs[number])
        while (run := self.runs.get(self._printed)) and not run.outcome.is_unlogged:
            self._print(run.outcome)
            self._printed += 1

    def conduct(self, work: Callable[[], None]) -> int:
        """Do the work, and report on whatever it got done. Returns the exit status."""
        try:
            work()
        except KeyboardInterrupt:
            self._finish("Interrupted.")
            again = self.command + " resume=true" * (not self.job.resume)
            going_on = f" To go on: {again}" if self.job.task.takes("resume") else ""
            print(f"Interrupted.{going_on}", file=sys.stderr)
            return INTERRUPTED
        except Exception:
            self._finish("It stopped on an error.")
            raise
        return self._finish("")

    def _opened(self, planned: Sequence[Planned], axes: dict[str, str]) -> Outcome:
        """The sweep's own run: that of the same sweep before, if this one resumes it."""
        tracking, jobs = self.job.tracking, [one.job.key() for one in planned]
        key = hashlib.sha256(json.dumps([axes, jobs]).encode()).hexdigest()[:32]
        earlier = outcomes.recall(key, tracking) if self.job.resume else None
        entry = (earlier and earlier.entry) or Entry(
            self.title,
            tracking.new_folder("sweep"),
            params={"swept": axes},
            tags=provenance(self.command),
            identity=uuid4().hex,
            is_sweep=True,
        )
        entry = replace(entry, status="RUNNING", end_time=None, run_id=None)
        parent = Outcome(self.title, entry=entry, experiment=tracking.experiment_name)
        assert parent.folder
        outcomes.save(parent, tracking)
        outcomes.remember(key, parent.folder, tracking)
        return parent

    def _send(self, run: Run) -> None:
        if run.outcome.is_unlogged and self._parent:
            tracking = run.planned.job.tracking
            if tracking not in self._couriers:
                self._couriers[tracking] = Courier(tracking, self._parent)
            # If an interrupt comes, whether MLflow has the run is not known.
            assert run.outcome.entry
            unsure = replace(run.outcome, entry=replace(run.outcome.entry, is_retried=True))
            self.runs[run.number] = replace(run, outcome=unsure)
            self.runs[run.number] = replace(run, outcome=self._couriers[tracking].send(run.outcome))

    def _print(self, outcome: Outcome) -> None:
        if self.job.report == "json":
            print_record(outcome)
        elif outcome.text and not outcome.measure:
            say(outcome.text)

    def _finish(self, stop: str) -> int:
        """`stop` says why not all the jobs ran."""
        for courier in [] if stop else self._couriers.values():
            courier.wake()
        for run in list(self.runs.values()):
            self._send(run)
        runs = [run for _, run in sorted(self.runs.items()) if not _is_killed(run.outcome)]
        for run in runs:
            if run.number >= self._printed:
                self._print(run.outcome)
        scored = [run for run in runs if run.outcome.measure]
        summary = Summary(scored, self.metric or (metric_for(scored) if scored else ANY_LOSS))
        if scored:
            self._announce(summary)
        if self._parent:
            self._report(self._parent, summary, runs, stop)
        return self._complain(runs)

    def _announce(self, summary: Summary) -> None:
        lines = [summary.text()]
        if skipped := sum(run.outcome.is_reused for run in summary.runs):
            lines.append(f"Resume   {counted(skipped, 'run')} had finished before")
        if self.folder:
            page = short_path(self.folder / PAGE_FILE)
            lines.append(f"Compare  {page}, or {self.job.command('ui')}")
            write_atomically(self.folder / "ranking.txt", "\n".join([*lines, ""]))
            write_atomically(self.folder / "ranking.json", json.dumps(summary.as_dict(), indent=2))
        if self.job.report == "text":
            say("\n".join(lines))

    def _report(self, parent: Outcome, summary: Summary, runs: list[Run], stop: str) -> None:
        assert parent.entry
        assert self.folder
        for place, ranking in enumerate([] if stop else summary.rankings[:MOST_DRAWN]):
            try_drawing(partial(_illustrate, ranking, place, self.folder))
        caution = stop and f"{stop} Only the jobs that had finished are here."
        write_sweep_page(self.folder, self.title, self.command, summary, runs, caution)
        failed = sum(bool(run.outcome.status) for run in runs)
        entry = replace(
            parent.entry,
            status="KILLED"
            if stop == "Interrupted."
            else "FAILED"
            if stop or failed == len(runs)
            else "FINISHED",
            end_time=time.time(),
            is_retried=True,
        )
        best = summary.winner
        tags = {
            "reason": stop or (f"{failed} of {len(runs)} runs failed." if failed else ""),
            "ranked_by": summary.metric,
            "best": best.name if best else "",
            "best_run_id": (best and best.runs[0].outcome.run_id) or "",
        }
        metrics = {f"best_{summary.metric}": best.value} if best else {}
        closed = replace(parent, entry=replace(entry, tags={**entry.tags, **tags}, metrics=metrics))
        outcomes.save(closed, self.job.tracking)
        for courier in self._couriers.values():
            courier.close(closed)

    def _complain(self, runs: list[Run]) -> int:
        failures = [run.outcome for run in runs if run.outcome.status]
        lines = [f"\n{len(failures)} of {len(runs)} runs failed:"] * bool(failures)
        lines += [f"{failure.name}: {failure.problem}" for failure in failures]
        statuses = [failure.status for failure in failures]
        sent = [*(run.outcome for run in runs), *(c.parent for c in self._couriers.values())]
        if refused := [outcome for outcome in sent if outcome.refusal]:
            kept = short_path(Path(self.job.tracking.dir))
            lines += [f"\n{refused[-1].refusal}"]
            lines += [f"Not all runs were logged. Their results are kept in {kept}."]
            lines += [f"To send them: {self.job.command('log')}"]
            statuses.append(FAILURE)
        if lines:
            print("\n".join(lines), file=sys.stderr)
        return min(statuses, default=0)


def _is_killed(outcome: Outcome) -> bool:
    return outcome.problem == "Interrupted."


def _illustrate(ranking: Ranking, place: int, folder: Path) -> None:
    """Draw the comparison, and the pictures of the best run, which its job left out."""
    from modelspec.pictures import save_comparison

    best, rows = ranking.rows[0].runs[0], ranking.rows
    job, outcome = best.planned.job, best.outcome
    if not (ranking.is_ranked and outcome.folder):
        return
    picture = folder / (f"comparison-{place + 1}.png" if place else "comparison.png")
    save_comparison(
        [row.name for row in rows], [row.value for row in rows], rows[0].metric, picture
    )
    files = job.task.illustrate(job, outcome.folder)
    files.append(write_run_page(outcome.folder, outcome.name, outcome.text))
    if outcome.run_id:
        with suppress(TrackingError):  # the pictures are on disk all the same
            job.tracking.attach(outcome.run_id, files)
