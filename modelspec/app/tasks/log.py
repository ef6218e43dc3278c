"""`task=log`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from modelspec.api.model import load
from modelspec.app import outcomes
from modelspec.app.job import Job, Result, Task, all_but
from modelspec.app.layout import sections
from modelspec.app.outcomes import Outcome
from modelspec.app.recording import entry_of
from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.app.tracking.entry import MODEL_FILE, OUTCOME_FILE, RECORD_FILE
from modelspec.core.errors import ConfigError
from modelspec.core.progress import progress
from modelspec.core.wording import counted
from modelspec.data.roles import Text


class Log(Task, kind="log"):
    """Send to MLflow the runs in `tracking.dir` that could not be logged."""

    folder: Text | None = None
    """A run's or a sweep's folder to send instead, though another store may have it."""

    ignores = all_but("task", "tracking", "report")

    def anchored(self, folder: Path) -> Self:
        return self.but(folder=self.folder and str(folder / Path(self.folder).expanduser()))

    def run(self, job: Job) -> Result:
        sweeps: dict[Path | None, Outcome | None] = {None: None}
        sent = []
        for outcome in progress(list(self._chosen(Path(job.tracking.dir))), "Runs"):
            if outcome.sweep and outcome.sweep not in sweeps:
                found = _read(outcome.sweep)
                sweeps[outcome.sweep] = found and _send(found, job.tracking, None)
            sweep = sweeps[outcome.sweep]
            sent.append(_send(outcome, job.tracking, sweep.run_id if sweep else None))
            if sweep:
                _name_best(sweep, sent[-1], job.tracking)
        runs = [{"name": o.name, "run_id": o.run_id, "folder": str(o.folder)} for o in sent]
        lines = [f"{outcome.run_id}  {outcome.name}" for outcome in sent]
        count = f"{counted(len(sent), 'run')}, in MLflow: {job.command('ui')}"
        text = sections([("Logged", [count, *lines] if sent else ["nothing: no run was waiting"])])
        return Result(text, {"runs": runs})

    def _chosen(self, root: Path) -> Iterator[Outcome]:
        if not self.folder:
            if not root.is_dir():
                raise ConfigError(f"tracking.dir: there is no folder {root}.")
            yield from (outcome for outcome in _all_in(root) if not outcome.run_id)
            return
        folder = Path(self.folder).resolve()
        if not ((chosen := _read(folder)) and chosen.entry):
            raise ConfigError(f"task.folder: {folder} holds no finished run, and no sweep.")
        yield chosen
        if chosen.entry.is_sweep:
            yield from (one for one in _all_in(folder.parents[1]) if one.sweep == folder)


def _all_in(root: Path) -> Iterator[Outcome]:
    return filter(None, map(_read, sorted(root.glob("*-*-*/*"))))


def _read(folder: Path) -> Outcome | None:
    if (folder / OUTCOME_FILE).is_file():
        return outcomes.load(folder)
    return _from_first_release(folder) if (folder / RECORD_FILE).is_file() else None


def _from_first_release(folder: Path) -> Outcome:
    """Its folders have the record and the model, and no account of what to log."""
    record = json.loads((folder / RECORD_FILE).read_bytes())
    name, run_id, params = record.pop("name"), record.pop("run_id"), Job.params_of(record["config"])
    entry = Entry(name, folder, params, record.get("metrics", {}))
    if (folder / MODEL_FILE).is_file():
        entry = entry_of(load(folder / MODEL_FILE), name, folder, params)
    when = (folder / RECORD_FILE).stat().st_mtime
    entry = replace(entry, start_time=when, end_time=when, run_id=run_id, is_retried=True)
    entry = replace(entry, identity=f"{int(when)}-{folder.name[-4:]}".replace("'", ""))
    experiment = record["config"]["tracking"]["experiment"]
    return Outcome(name, record=record, entry=entry, experiment=experiment, run_id=run_id)


def _name_best(sweep: Outcome, child: Outcome, tracking: Tracking) -> None:
    """The sweep ended before its best run had this id."""
    if sweep.entry and child.folder and sweep.entry.tags.get("best_folder") == child.folder.name:
        entry = replace(sweep.entry, tags={**sweep.entry.tags, "best_run_id": child.run_id})
        _send(replace(sweep, entry=entry, run_id=None), tracking, None)


def _send(outcome: Outcome, tracking: Tracking, parent_id: str | None) -> Outcome:
    """Into the experiment that it was meant for, unless another is named."""
    assert outcome.entry
    if outcome.entry.status == "RUNNING":  # a sweep that never came to its end
        outcome = replace(outcome, entry=replace(outcome.entry, status="KILLED"))
    tracking = tracking.but(experiment=tracking.experiment or outcome.experiment)
    sent = outcomes.send(outcome, tracking, parent_id)
    if sent.refusal:
        raise TrackingError(sent.refusal)
    return sent
