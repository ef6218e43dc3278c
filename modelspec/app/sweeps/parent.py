"""A sweep in MLflow: a parent run, with its jobs as the children."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from modelspec.app import outcomes
from modelspec.app.job import Job
from modelspec.app.outcomes import Outcome
from modelspec.app.recording import provenance
from modelspec.app.sweeps.summary import Summary
from modelspec.app.tracking import Entry, Tracking
from modelspec.app.tracking.entry import Status

PATIENCE = 10  # after a failure it rests this many times as long, so waits cost a tenth at most


@dataclass
class _Courier:
    """Takes runs to one destination."""

    tracking: Tracking
    parent_id: str | None = None
    refusal: str = ""
    rests_until: float = 0.0

    def send(self, outcome: Outcome, parent_id: str | None) -> Outcome:
        if (start := time.monotonic()) < self.rests_until:
            return replace(outcome, refusal=self.refusal)
        sent = outcomes.send(outcome, self.tracking, parent_id)
        self.refusal, now = sent.refusal, time.monotonic()
        self.rests_until = now + PATIENCE * (now - start) if sent.refusal else 0.0
        return sent


@dataclass
class Parent:
    """It reaches MLflow with its first child, so that no job waits for MLflow to load."""

    entry: Entry
    folder: Path
    tracking: Tracking
    _couriers: dict[Tracking, _Courier] = field(default_factory=dict)

    @classmethod
    def open(cls, jobs: Sequence[Job], title: str, axes: dict[str, str], command: str) -> "Parent":
        """That of the same sweep before, if these jobs resume it. Else a new one."""
        tracking, keys = jobs[0].tracking, sorted(job.key() for job in jobs)
        key = hashlib.sha256(json.dumps([axes, keys]).encode()).hexdigest()[:32]
        earlier = outcomes.recall(key, tracking) if jobs[0].resume else None
        entry = (earlier and earlier.entry) or Entry(
            title,
            tracking.new_folder("sweep"),
            params={"swept": axes},
            tags=provenance(command),
            identity=uuid4().hex,
            is_retried=True,
            is_sweep=True,
        )
        folder = entry.folder
        assert folder
        entry = replace(entry, status="RUNNING", end_time=None, run_id=None)
        parent = cls(entry, folder, tracking)
        outcomes.save(parent._outcome, tracking)
        outcomes.remember(key, folder, tracking)
        return parent

    @property
    def refusal(self) -> str:
        """Why MLflow did not take the last run that it was sent, if it did not."""
        return next((courier.refusal for courier in self._couriers.values() if courier.refusal), "")

    def adopt(self, child: Outcome, tracking: Tracking) -> Outcome:
        courier = self._couriers.setdefault(tracking, _Courier(tracking))
        courier.parent_id = courier.parent_id or courier.send(self._outcome, None).run_id
        if not courier.parent_id:
            return replace(child, refusal=courier.refusal)
        return courier.send(child, courier.parent_id)

    def try_again(self) -> None:
        for courier in self._couriers.values():
            courier.rests_until = 0.0

    def close(self, status: Status, reason: str, summary: Summary) -> None:
        best = summary.winner
        first = best.runs[0].outcome if best else None
        found = {
            "reason": reason,
            "ranked_by": summary.metric,
            "best": best.name if best else "",
            "best_folder": first.folder.name if first and first.folder else "",
            "best_run_id": (first and first.run_id) or "",
        }
        # A tag cannot be withdrawn here, so what an earlier attempt said is emptied.
        tags = {key: text for key, text in found.items() if text or key in self.entry.tags}
        self.entry = replace(
            self.entry,
            status=status,
            end_time=time.time(),
            tags={**self.entry.tags, **tags},
            metrics={f"best_{summary.metric}": best.value} if best else {},
        )
        outcomes.save(self._outcome, self.tracking)
        for courier in self._couriers.values():
            courier.send(self._outcome, None)

    @property
    def _outcome(self) -> Outcome:
        return Outcome(self.entry.name, entry=self.entry, experiment=self.tracking.experiment_name)
