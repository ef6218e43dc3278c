"""What a job leaves behind. It is on disk before MLflow hears of it, so no work is lost."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from modelspec.app.tracking import Entry, Tracking, TrackingError, signals
from modelspec.app.tracking.encoding import as_json
from modelspec.app.tracking.entry import OUTCOME_FILE, RECORD_FILE
from modelspec.core.disk import write_atomically

TEXT_FILE = "report.txt"


@dataclass(frozen=True)
class Outcome:
    """It may have crossed from another process, or come from an earlier one."""

    name: str
    status: int = 0
    problem: str = ""
    text: str = ""
    record: dict[str, Any] | None = None
    entry: Entry | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    measure: str | None = None
    digests: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    experiment: str | None = None
    sweep: Path | None = None
    """The folder of the sweep that ran it."""
    run_id: str | None = None
    refusal: str = ""
    """Why MLflow did not take it."""
    is_reused: bool = False

    @property
    def folder(self) -> Path | None:
        return self.entry.folder if self.entry else None

    @property
    def is_unlogged(self) -> bool:
        return bool(self.entry and not self.run_id)

    @property
    def printed(self) -> dict[str, Any]:
        """What `report=json` prints."""
        logged = {"run_id": self.run_id, "name": self.name} if self.entry else {}
        return logged | (self.record or {})


_STORED = ("name", "metrics", "measure", "digests", "doubts", "experiment", "run_id")


def save(outcome: Outcome, tracking: Tracking) -> None:
    """With no path but relative ones, as the folders may move."""
    if not (outcome.entry and (folder := outcome.folder)):
        return
    entry = {f.name: getattr(outcome.entry, f.name) for f in fields(Entry) if f.name != "folder"}
    sweep = outcome.sweep and os.path.relpath(outcome.sweep, folder)
    stored = {name: getattr(outcome, name) for name in _STORED} | {"entry": entry, "sweep": sweep}
    if outcome.record is not None:
        write_atomically(folder / RECORD_FILE, json.dumps(outcome.printed, ensure_ascii=False))
    write_atomically(folder / OUTCOME_FILE, tracking.redact(as_json(stored)))


def load(folder: Path) -> Outcome:
    stored = json.loads((folder / OUTCOME_FILE).read_bytes())
    entry = Entry(**stored["entry"], folder=folder)
    outcome = Outcome(
        **{name: stored[name] for name in _STORED},
        entry=replace(entry, is_retried=True, run_id=stored["run_id"], parent_id=None),
        sweep=stored["sweep"] and (folder / stored["sweep"]).resolve(),
        is_reused=True,
    )
    if entry.is_sweep:
        return outcome
    record = json.loads((folder / RECORD_FILE).read_bytes())
    record = {key: value for key, value in record.items() if key not in ("run_id", "name")}
    if "model" in record:
        record["model"] = str(folder / Path(record["model"]).name)
    return replace(outcome, record=record, text=(folder / TEXT_FILE).read_text("utf-8").rstrip())


def remember(key: str, folder: Path, tracking: Tracking) -> None:
    write_atomically(Path(tracking.dir, "index", key), os.path.relpath(folder, tracking.dir))


def recall(key: str, tracking: Tracking) -> Outcome | None:
    """What was last remembered under the key, unless its files have since been removed."""
    with suppress(OSError, ValueError):
        return load(Path(tracking.dir, Path(tracking.dir, "index", key).read_text("utf-8")))
    return None


def send(outcome: Outcome, tracking: Tracking, parent_id: str | None = None) -> Outcome:
    """Log it, and note in its folder how that went."""
    assert outcome.entry
    run_id, refusal = None, ""
    with signals.postponed():
        try:
            run_id = tracking.log(replace(outcome.entry, parent_id=parent_id))
        except TrackingError as error:
            refusal = str(error)
        entry = replace(outcome.entry, is_retried=True)
        sent = replace(outcome, entry=entry, run_id=run_id, refusal=refusal)
        if run_id and run_id != outcome.run_id:
            save(sent, tracking)
    return sent
