"""What there is to record about one run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

MODEL_FILE = "model.json"
RECORD_FILE = "report.json"
OUTCOME_FILE = "run.json"
HELD_OUT_FILE = "held_out.npz"
# These two change once the run is logged, and the third holds rows of the user's data.
KEPT_LOCAL = (RECORD_FILE, OUTCOME_FILE, HELD_OUT_FILE)

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True)
class Entry:
    """One run, in the caller's own names: any text will do as a key or a value."""

    name: str
    folder: Path | None = None
    """Its files become the artifacts, and its `model.json` the logged model too."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Nested settings."""
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Those that are undefined or infinite are left out."""
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)
    """Metrics with a history, as (step, value)."""
    tags: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    """Each is a list of rows."""
    status: Status = "FINISHED"
    reason: str = ""
    """Why the run did not finish."""
    start_time: float = field(default_factory=time.time)
    """In seconds, as from `time.time()`."""
    end_time: float | None = None
    """By default, when it is logged."""
    dataset: str = ""
    """The name of the data."""
    digest: str = ""
    """A hash of the data, which tells whether two runs saw the same rows."""
    interface: Mapping[str, Any] = field(default_factory=dict)
    """What the model takes and gives, from `interface_of`."""
    identity: str = ""
    """The same for every attempt at this run, so that an experiment comes to hold it once."""
    is_retried: bool = False
    """Whether an earlier attempt may have reached MLflow."""
    run_id: str | None = None
    """Of such an attempt, where that is known."""
    is_sweep: bool = False
    """A sweep is logged as it starts and again as it ends, into the same run."""
    parent_id: str | None = None
