"""From composed configs to checked jobs: all of them, before any starts."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from modelspec.app import tasks  # noqa: F401  (they register)
from modelspec.app.composing import Composer
from modelspec.app.grid import Composed
from modelspec.app.job import Job
from modelspec.app.overrides import settings_of
from modelspec.app.tracking import Tracking
from modelspec.core.errors import ConfigError

_IN_EVERY_NAME = ("task", "basis", "basis/family", "loss", "name")
# These say nothing of what a sweep fits, or are in its title anyway.
_UNTITLED = ("tracking", "hydra", "report", "resume", "data", "data.path", "data.target")
LONGEST_TITLE = 120


@dataclass(frozen=True)
class Planned:
    job: Job
    overrides: list[str]
    swept: dict[str, str]
    """Its values of the swept keys, as far as its options take them."""
    pooled: Job
    """Under the name that it shares with its other seeds."""

    @property
    def setting(self) -> dict[str, str]:
        return {key: value for key, value in self.swept.items() if key != "seed"}


@dataclass(frozen=True)
class Agenda:
    jobs: list[Planned]
    title: str
    fixed: Collection[str]
    """The keys that every job has the same value of."""
    unmarked: Collection[str]
    """The swept keys whose values a run's name holds anyway."""
    optional: Collection[str]
    """The settings that only some of the swept options take."""
    folder: Path

    def job_of(self, composed: Composed) -> Planned:
        config, dropped = _trimmed(composed.config, self.optional)
        job = Job.checked(config)
        job.task.check(job)
        job = job.anchored(self.folder)
        given = settings_of(composed.overrides).items()
        swept = {k: v for k, v in given if k not in self.fixed and not _lies_in(k, dropped)}
        # `loss=auto` gives way in a name to the loss that it takes, which may be swept too.
        unmarked = [k for k in self.unmarked if (k, swept.get(k)) != ("loss", "auto")]
        marks = {key: _mark(key, value) for key, value in swept.items() if key not in unmarked}
        pooled = " ".join([job.run_name, *(mark for key, mark in marks.items() if key != "seed")])
        named = job.but(name=" ".join([job.run_name, *marks.values()]))
        return Planned(named, composed.overrides, swept, job.but(name=pooled))

    def trial(self, composed: Composed, tracking: Tracking) -> Planned:
        """A job that a sweeper asks for. Its overrides lack the address, which may be secret."""
        planned = self.job_of(composed)
        return replace(planned, job=planned.job.but(tracking=tracking))


def plan(composer: Composer) -> Agenda:
    """Raises one `ConfigError` that names every mistake."""
    composed, given = composer.jobs(), composer.given
    first = settings_of(composed[0].overrides)
    fixed = [key for key in first if key not in composer.axes]
    draft = Agenda(
        [], "", fixed, _unmarked(composed, composer.axes), _optional(composed), Path.cwd()
    )
    jobs: dict[str, Planned] = {}
    mistakes: dict[str, None] = {}
    for one in composed:
        try:
            planned = draft.job_of(one)
            jobs.setdefault(
                json.dumps(planned.job.but(name=None).as_dict()) + str(one.config.get("name")),
                planned,
            )
        except ConfigError as error:
            mistakes[str(error)] = None
    if mistakes:
        raise ConfigError("\n".join(mistakes))
    _refuse_ignored(given, [planned.job for planned in jobs.values()], composer.sweeps)
    for tracking in {p.job.tracking for p in jobs.values() if p.job.task.is_logged}:
        tracking.check_writable()
    apart = _told_apart(list(jobs.values()))
    title = _title(composed[0].config.get("name"), apart[0].job, composer.axes, given)
    return replace(draft, jobs=apart, title=title)


def _refuse_ignored(given: Collection[str], jobs: Sequence[Job], sweeps: bool) -> None:
    """Only the command line is held to this, since one file may serve several tasks."""
    kinds = {job.task.kind: job.task for job in jobs}
    for setting in given:
        if not any(task.takes(setting) for task in kinds.values()):
            raise ConfigError(f"{setting}: task={' and '.join(kinds)} would ignore it. Drop it.")
        if not sweeps and _lies_in(setting, ["rank_by", "hydra.launcher", "hydra.sweeper"]):
            raise ConfigError(f"{setting}: only a sweep takes it. Add -m, or drop it.")


def _told_apart(jobs: list[Planned]) -> list[Planned]:
    """Number the settings that still share a name, as for a/data.csv and b/data.csv."""
    settings: dict[str | None, dict[str, int]] = {}
    for one in jobs:
        known = settings.setdefault(one.pooled.name, {})
        known.setdefault(json.dumps(one.setting), len(known) + 1)

    def numbered(one: Planned) -> Planned:
        if len(known := settings[one.pooled.name]) == 1:
            return one
        mark = f" #{known[json.dumps(one.setting)]}"
        job, pooled = (own.but(name=own.run_name + mark) for own in (one.job, one.pooled))
        return replace(one, job=job, pooled=pooled)

    return list(map(numbered, jobs))


def _optional(composed: Sequence[Composed]) -> set[str]:
    """A key that some swept option takes is no mistake for the others: loss.p in loss=l2,lp."""
    # Which keys are unknown depends on the options, and on no other value.
    shapes = list({_shape(one.config): one.config for one in composed}.values())
    unknown_to = Counter(path for config in shapes for path in _trimmed(config, None)[1])
    return {path for path, n in unknown_to.items() if n < sum(_has(c, path) for c in shapes)}


def _shape(config: Any) -> Any:
    if not isinstance(config, dict):
        return tuple(map(_shape, config)) if isinstance(config, list) else None
    return tuple((k, str(v) if k == "kind" else _shape(v)) for k, v in config.items())


def _trimmed(
    config: dict[str, Any], allowed: Collection[str] | None
) -> tuple[dict[str, Any], list[str]]:
    """Without the keys that its options do not take, as far as `allowed`; and their paths."""
    dropped: list[str] = []
    while (allowed is None or allowed) and (path := Job.unknown_setting(config)):
        if allowed is not None and ".".join(path) not in allowed:
            break
        config = _without(config, path)
        dropped.append(".".join(path))
    return config, dropped


def _without(config: Any, path: list[str]) -> Any:
    first, *rest = path
    if rest:
        return config | {first: _without(config[first], rest)}
    return {key: value for key, value in config.items() if key != first}


def _has(config: Any, path: str) -> bool:
    if isinstance(config, dict) and path in config:
        return True
    first, _, rest = path.partition(".")
    return isinstance(config, dict) and first in config and (not rest or _has(config[first], rest))


def _lies_in(key: str, paths: Collection[str]) -> bool:
    return any(f"{key.replace('/', '.')}.".startswith(f"{path}.") for path in paths)


def _unmarked(composed: Sequence[Composed], axes: Collection[str]) -> list[str]:
    def is_told(group: str) -> bool:
        kinds = {str(_kind(job.config, group)) for job in composed}
        return len(kinds) >= len({settings_of(job.overrides)[group] for job in composed})

    groups = ("name",) if composed[0].config.get("name") else _IN_EVERY_NAME
    return [group for group in groups if group in axes and is_told(group)]


def _kind(config: Any, group: str) -> Any:
    for step in group.split("/"):
        config = config.get(step) if isinstance(config, dict) else None
    return config.get("kind") if isinstance(config, dict) else config


def _mark(key: str, value: str) -> str:
    if key.endswith("path"):
        value = ",".join(Path(path).name for path in value.split(","))
    return f"{key.rpartition('.')[2]}={value}"


def _title(name: Any, job: Job, axes: Mapping[str, str], given: Mapping[str, str]) -> str:
    """As in `dist in cars.csv: basis=linear,kernel loss=l1`: what is swept, then what is fixed."""
    if name and "name" not in axes:
        return str(name)
    data = {key: value for key, value in job.data.as_dict().items() if f"data.{key}" not in axes}
    file = data.get("path") and Path(data["path"]).name
    table = " in ".join(filter(None, [data.get("target"), file]))
    subject = table or data.get("function") or data.get("expression")
    fixed = {
        key: value
        for key, value in given.items()
        if key not in (*_UNTITLED, "data.function") and not _lies_in(key, ["tracking", "hydra"])
    }
    swept = {key: value for key, value in axes.items() if key != "tracking.uri"}
    marks = " ".join(_mark(key, value) for key, value in (swept | fixed | swept).items())
    title = ": ".join(filter(None, [subject, marks])) or "sweep"
    return title if len(title) <= LONGEST_TITLE else f"{title[: LONGEST_TITLE - 1]}…"
