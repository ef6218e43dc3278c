"""Taking a sweep to MLflow: itself as a parent run, and its jobs as the children."""

import time
from dataclasses import replace

from modelspec.app import outcomes
from modelspec.app.outcomes import Outcome
from modelspec.app.tracking import Tracking

PATIENCE = 10  # after a failure it rests this many times as long, so waits cost a tenth at most


class Courier:
    """For one destination. `parent` is the sweep's own outcome."""

    def __init__(self, tracking: Tracking, parent: Outcome) -> None:
        self.tracking, self.parent = tracking, replace(parent, run_id=None)
        self.refusal, self.rests_until = "", 0.0

    def send(self, child: Outcome) -> Outcome:
        """The parent is created with its first child, so that no job waits for MLflow to load."""
        if not self.parent.run_id:
            self.parent = self._try(self.parent, None)
        if not self.parent.run_id:
            return replace(child, run_id=None, refusal=self.refusal)
        return self._try(child, self.parent.run_id)

    def close(self, parent: Outcome) -> None:
        self.parent = self._try(parent, None)

    def wake(self) -> None:
        self.rests_until = 0.0

    def _try(self, outcome: Outcome, parent_id: str | None) -> Outcome:
        if (start := time.monotonic()) < self.rests_until:
            return replace(outcome, run_id=None, refusal=self.refusal)
        sent = outcomes.send(outcome, self.tracking, parent_id)
        if sent.refusal:
            now = time.monotonic()
            self.refusal, self.rests_until = sent.refusal, now + PATIENCE * (now - start)
        return sent
