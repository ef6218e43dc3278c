"""One run's whole config, and what its task hands back."""

import hashlib
import json
import os
import shlex
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self
from uuid import uuid4

from pydantic import Field

from modelspec.app import release
from modelspec.app.layout import short_path
from modelspec.app.tracking import Entry, Tracking
from modelspec.core.errors import ModelspecError
from modelspec.core.registry import Component, Record
from modelspec.data.engines import Adaptive, Engine
from modelspec.data.sources import File, Source, Synthetic
from modelspec.fitting.specification import Specification

_UNFITTED = ("tracking", "report", "rank_by", "resume", "name")  # they change no result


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
    page: Callable[[str], object] | None = None
    """Writes report.html with the pictures that are there, given the command as it was typed."""
    measure: str | None = None
    """The metric by which a sweep ranks such runs."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    """Of the rows that scored it. Runs are ranked together only if they share them."""


class Task(Component, group="task"):
    is_logged: ClassVar[bool] = False
    """Whether its runs, failed ones too, are recorded in MLflow."""
    ignores: ClassVar[tuple[str, ...]] = ()
    """The settings, or whole sections, that it does not read. The command line refuses them."""

    @abstractmethod
    def run(self, job: "Job") -> Result: ...

    def takes(self, setting: str) -> bool:
        ignored = (*self.ignores, *["resume"] * (not self.is_logged))
        return not any(f"{setting.replace('/', '.')}.".startswith(f"{path}.") for path in ignored)

    def check(self, job: "Job") -> None:
        """Refuse settings that this task cannot use, before any job starts."""

    def anchored(self, folder: Path) -> Self:
        """With its relative paths made absolute."""
        return self

    def illustrate(self, job: "Job", folder: Path, record: dict[str, Any]) -> list[Path]:
        """Draw a finished run's pictures and its page anew, when it is a sweep's best."""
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
    resume: bool = False
    """Skip the jobs that finished before with the same config, data and version."""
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
    def is_resumed(self) -> bool:
        return self.resume and self.task.takes("resume")

    def name_under(self, loss: str) -> str:
        """The run's name, once `loss=auto` has settled. A name that the user gave stays."""
        made = self.but(name=None).run_name
        if self.run_name.partition(" ")[0] != made:
            return self.run_name
        return made.removesuffix(self.loss.kind) + loss + self.run_name.removeprefix(made)

    def command(self, task: str) -> str:
        """The command that runs another task on this job's store."""
        tracking = self.tracking.redacted().but(dir=short_path(Path(self.tracking.dir)))
        changed = [
            f"tracking.{k}={v}"
            for k, v in tracking.as_dict().items()
            if v != getattr(Tracking(), k)
        ]
        return shlex.join(["python", "-m", "modelspec", f"task={task}", *changed])

    def anchored(self, folder: Path) -> Self:
        tracking = self.tracking.but(dir=str(folder / Path(self.tracking.dir).expanduser()))
        return self.but(
            task=self.task.anchored(folder), data=self.data.anchored(folder), tracking=tracking
        )

    def shown(self, settled: Record | dict[str, Any] | None = None) -> dict[str, Any]:
        """The config to save and to log: with tuned values, and with no password."""
        tuned = settled.as_dict() if isinstance(settled, Record) else settled or {}
        return self.but(tracking=self.tracking.redacted()).as_dict() | tuned

    def recipe(self) -> dict[str, Any]:
        """What repeats the run: its settings as declared, so that every split tunes them anew.

        It names no folder for the store, as `runs/` may have moved by then.
        """
        settings = {key: value for key, value in self.as_dict().items() if key not in _UNFITTED}
        return settings | {"tracking": self.tracking.destination}

    def params(self, settled: dict[str, Any] | None = None) -> dict[str, Any]:
        """The part of the config that tells one run from another."""
        return self.params_of(self.as_dict() | (settled or {}))

    @staticmethod
    def params_of(config: dict[str, Any]) -> dict[str, Any]:
        return _without_nulls({key: value for key, value in config.items() if key not in _UNFITTED})

    def key(self) -> str:
        """The same for two jobs only if they have the same config, data and code."""
        settings = self.params()
        for name in settings["data"].keys() & {"path", "test_path"}:
            path = settings["data"][name]
            settings["data"][name] = [os.path.relpath(path, self.tracking.dir), digest_of(path)]
        text = json.dumps([settings, release.version(), release.build()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:32]


def all_but(*sections: str) -> tuple[str, ...]:
    return tuple(name for name in Job.model_fields if name not in sections)


def digest_of(path: str) -> str:
    """Of a file or a folder of them. A pipe can be read only once, and is never the same again."""
    with suppress(OSError, ModelspecError):
        files = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
        stats = [file.stat() for file in files if file.is_file()]
        if any(stat.st_size for stat in stats):
            return _digest(path, tuple((s.st_ino, s.st_size, s.st_ctime_ns) for s in stats))
    return uuid4().hex[:16] if Path(path).is_fifo() else ""


@cache
def _digest(path: str, stamp: object) -> str:
    """Once for all the jobs of a sweep."""
    return File(path=path).digest(None)  # type: ignore[arg-type]  # a file needs no dataset


def _without_nulls(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if value is not None and value != {}
    }
