"""What there is to record about one run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

MODEL_FILE = "model.json"

Status = Literal["FINISHED", "FAILED", "KILLED"]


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
    dataset: str = ""
    """The name of the data."""
    digest: str = ""
    """A hash of the data, which tells whether two runs saw the same rows."""
