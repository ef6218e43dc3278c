"""From composed configs to checked jobs: all of them, before any starts."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modelspec.app import tasks  # noqa: F401  (they register)
from modelspec.app.composing import Composed
from modelspec.app.job import Job
from modelspec.app.overrides import readable
from modelspec.core.errors import ConfigError

_IN_EVERY_NAME = ("task", "basis", "basis/family", "loss", "name")


def plan(composed: Sequence[Composed]) -> list[tuple[Composed, Job]]:
    """Raises one `ConfigError` that names every mistake."""
    trimmed = [_trimmed(one.config) for one in composed]
    # A key that some swept option takes is no mistake for the others: loss.p in loss=l2,lp.
    unknown_to = Counter(path for _, paths in trimmed for path in paths)
    unknown = {p for p, n in unknown_to.items() if n == sum(_has(c.config, p) for c in composed)}
    jobs: dict[str, tuple[Composed, Job]] = {}
    mistakes: dict[str, None] = {}
    varying = _varying(composed)
    for one, (config, dropped) in zip(composed, trimmed, strict=True):
        try:
            job = Job.checked(one.config if unknown & set(dropped) else config)
            job.task.check(job)
            job = job.anchored(Path.cwd())
            if job.task.is_logged:
                job.tracking.check_writable()
        except ConfigError as error:
            mistakes[str(error)] = None
            continue
        marks = [_mark(k, v) for k, v in _settings(one).items() if k in varying and _has(config, k)]
        named = job.but(name=" ".join([job.run_name, *marks]))
        jobs.setdefault(json.dumps(job.as_dict()), (one, named))
    if mistakes:
        raise ConfigError("\n".join(mistakes))
    return _told_apart(list(jobs.values()))


def _told_apart(jobs: list[tuple[Composed, Job]]) -> list[tuple[Composed, Job]]:
    """Number the runs that still share a name, as for a/data.csv and b/data.csv."""
    uses = Counter(job.name for _, job in jobs)
    return [
        (one, job.but(name=f"{job.name} #{number}") if uses[job.name] > 1 else job)
        for number, (one, job) in enumerate(jobs, 1)
    ]


def _trimmed(config: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A copy without the keys that its options do not take, and their paths."""
    config, dropped = json.loads(json.dumps(config, default=str)), []
    while path := Job.unknown_setting(config):
        owner = config
        for step in path[:-1]:
            owner = owner[step]
        del owner[path[-1]]
        dropped.append(".".join(path))
    return config, dropped


def _has(config: Any, path: str) -> bool:
    if isinstance(config, dict) and path in config:
        return True
    first, _, rest = path.replace("/", ".").partition(".")
    return isinstance(config, dict) and first in config and (not rest or _has(config[first], rest))


def _settings(job: Composed) -> dict[str, str]:
    return dict(readable(text).lstrip("+").partition("=")[::2] for text in job.overrides)


def _varying(composed: Sequence[Composed]) -> set[str]:
    """The swept keys, but for those whose values a run's name holds anyway."""
    first = _settings(composed[0])
    keys = {key for job in composed for key, value in _settings(job).items() if value != first[key]}
    for group in ("name",) if composed[0].config.get("name") else _IN_EVERY_NAME:
        kinds = {str(_kind(job.config, group)) for job in composed}
        if group in keys and len(kinds) >= len({_settings(job)[group] for job in composed}):
            keys.remove(group)
    return keys


def _kind(config: Any, group: str) -> Any:
    for step in group.split("/"):
        config = config.get(step) if isinstance(config, dict) else None
    return config.get("kind") if isinstance(config, dict) else config


def _mark(key: str, value: str) -> str:
    value = value.replace("'", "")
    return f"{key.rpartition('.')[2]}={Path(value).name if key.endswith('path') else value}"
