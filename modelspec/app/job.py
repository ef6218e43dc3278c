"""One run's whole config, and what its task hands back."""

import shlex
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from modelspec.app.layout import short_path
from modelspec.app.tracking import Entry, Tracking
from modelspec.core.registry import Component, Record
from modelspec.data.engines import Adaptive, Engine
from modelspec.data.sources import Source, Synthetic
from modelspec.fitting.specification import Specification


@dataclass(frozen=True)
class Result:
    """`text` is for people and `record` for `report=json`. With an `entry`, the run is logged.

    `finish` writes the files that need slow imports, once the answer is on the screen.
    """

    text: str
    record: dict[str, Any]
    entry: Entry | None = None
    finish: Callable[[], object] | None = None
    draw: Callable[[], object] | None = None
    """Like `finish`, for pictures. A sweep leaves them out."""
    measure: str | None = None
    """The metric by which a sweep ranks such runs."""
    metrics: dict[str, float | None] = field(default_factory=dict)


class Task(Component, group="task"):
    is_logged: ClassVar[bool] = False
    """Whether its runs, failed ones too, are recorded in MLflow."""

    @abstractmethod
    def run(self, job: "Job") -> Result: ...

    def check(self, job: "Job") -> None:
        """Refuse settings that this task cannot use, before any job starts."""

    def anchored(self, folder: Path) -> Self:
        """With its relative paths made absolute."""
        return self

    def illustrate(self, job: "Job", folder: Path) -> list[Path]:
        """Draw the pictures of a finished run, when it turns out to be a sweep's best."""
        return []


class Job(Specification):
    task: Task = Field(default_factory=lambda: Task.resolve("fit"))
    data: Source = Field(default_factory=lambda: Synthetic())
    engine: Engine = Field(default_factory=Adaptive)
    tracking: Tracking = Field(default_factory=lambda: Tracking())
    report: Literal["text", "json"] = "text"
    """`json` prints one object for each run, one a line, and nothing else."""
    rank_by: str | None = None
    """The metric that ranks a sweep. By default the loss's own, if all runs share a loss."""
    name: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The run's name in MLflow. By default it is made from the basis and the loss."""

    @property
    def specification(self) -> Specification:
        return Specification(**{name: getattr(self, name) for name in Specification.model_fields})

    @property
    def run_name(self) -> str:
        family = getattr(getattr(self.basis, "family", None), "kind", "spline")
        parts = [self.task.kind, self.basis.kind, family, self.loss.kind]
        return self.name or "-".join(part for part in parts if part not in ("fit", "spline"))

    @property
    def ui_command(self) -> str:
        """The command that opens MLflow on this job's runs."""
        tracking = self.tracking.redacted().but(dir=short_path(Path(self.tracking.dir)))
        changed = [
            f"tracking.{k}={v}"
            for k, v in tracking.as_dict().items()
            if v != getattr(Tracking(), k)
        ]
        return shlex.join(["python", "-m", "modelspec", "task=ui", *changed])

    def anchored(self, folder: Path) -> Self:
        tracking = self.tracking.but(dir=str(folder / Path(self.tracking.dir).expanduser()))
        return self.but(
            task=self.task.anchored(folder), data=self.data.anchored(folder), tracking=tracking
        )

    def shown(self, settled: Record | dict[str, Any] | None = None) -> dict[str, Any]:
        """The config to save and to log: with tuned values, and with no password."""
        tuned = settled.as_dict() if isinstance(settled, Record) else settled or {}
        return self.but(tracking=self.tracking.redacted()).as_dict() | tuned

    def recipe(self, settled: dict[str, Any] | None = None) -> dict[str, Any]:
        """What repeats the run. It names no store, as `runs/` may have moved by then."""
        unwanted = ("tracking", "report", "rank_by", "name")
        return {key: value for key, value in self.shown(settled).items() if key not in unwanted}

    def params(self, settled: dict[str, Any] | None = None) -> dict[str, Any]:
        """The part of the config that tells one run from another."""
        return _without_nulls(self.recipe(settled))


def _without_nulls(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if value is not None and value != {}
    }
