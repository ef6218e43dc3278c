"""Analyses of a known function from a config: one, or curves of them over a setting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator

from modelspec.app.job import Job
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.progress import progress
from modelspec.data.dataset import Dataset, Needs
from modelspec.theory.analysis import Analysis, Method, analyse, averaged
from modelspec.theory.experiment import Experiment, NoiseLaw, noiseless
from modelspec.theory.inputs import Inputs
from modelspec.theory.suggestion import Aim, Request, plan

Changes = Mapping[str, Any]
"""New values for settings, by their paths."""


@runtime_checkable
class KnownSource(Protocol):
    """A source whose true function is known."""

    noise_sd: float
    size: int

    def load(self, needs: Needs) -> Dataset: ...
    def truth(self, x: Floats) -> Floats: ...
    def draw_inputs(self, random: Generator, count: int) -> Floats: ...
    def draw_noise(self, random: Generator, count: int) -> Floats: ...
    def integration_points(self) -> Floats: ...


def known_source(job: Job) -> KnownSource:
    if not isinstance(job.data, KnownSource):
        raise ConfigError(
            f"data={job.data.kind}: an analysis needs the true function. "
            "Use data=synthetic or data=function."
        )
    return job.data


def input_names(source: KnownSource) -> list[str]:
    return source.load(Needs()).schema.columns


def analysis_of(
    job: Job, how: Method, draws: int, design: Aim | None, weights: str | None
) -> Analysis:
    """The mean over `draws` sets of training inputs: random ones, or those of a `design`."""
    source, spec = known_source(job), job.specification
    if getattr(source, "weights", None):
        raise ConfigError("data.weights: an analysis takes a formula in task.weights instead.")
    names, test = input_names(source), source.integration_points()
    noise = NoiseLaw(getattr(source, "noise", "gaussian"), source.noise_sd, source.draw_noise)
    truth = source.truth(test)
    # The first stream is the one from which task=fit draws its inputs.
    for_inputs, for_noise = (np.random.default_rng([job.seed, stream]) for stream in (0, 2))

    def table(x: Floats) -> dict[str, Floats]:
        return dict(zip(names, x.T, strict=True))

    def experiment(draw: int) -> Experiment:
        w: Floats | str | None = weights
        if design:
            request = Request(n=source.size, criterion=design)
            chosen = plan(spec.but(seed=job.seed + draw), Inputs.given(table(test)), request)
            x, w = test[chosen.rows], weights or chosen.weights
        else:
            x = source.draw_inputs(for_inputs, source.size)
        return Experiment(*noiseless(table(x), source.truth(x), w, names), test, truth, noise)

    return averaged([analyse(spec, experiment(draw), how, for_noise) for draw in range(draws)])


@dataclass(frozen=True)
class Point:
    """One analysis on a curve. With no `metrics`, `refusal` says why it could not be made."""

    panel: str
    line: str
    value: Any
    metrics: Mapping[str, float | None]
    refusal: str = ""


def variants(
    job: Job,
    panels: Mapping[str, Changes],
    lines: Mapping[str, Changes],
    over: str,
    values: Sequence[Any],
) -> Iterator[tuple[str, str, Any, Job]]:
    """Each point's own job. All are checked before the first is handed out."""
    panels, lines = panels or {"": {}}, lines or {"": {}}
    jobs = [
        (panel, line, value, changed(job, [panels[panel], lines[line], {over: value}]))
        for panel, line, value in product(panels, lines, values)
    ]
    yield from progress(jobs, "Analysing")


def changed(job: Job, steps: Sequence[Changes]) -> Job:
    config = job.as_dict()
    for path, value in (change for changes in steps for change in changes.items()):
        owner, key = _owner(config, path)
        owner[key] = value
        config = Job.checked(config).as_dict()  # a name such as `kernel` now shows its settings
    return Job.checked(config)


def ladder(job: Job, path: str) -> list[Any]:
    """From an eighth of a setting's present value up to four times it."""
    owner, key = _owner(job.as_dict(), path)
    if type(value := owner.get(key)) not in (int, float) or not value:
        raise ConfigError(f"task.values: list the values of {path}, which is now {value!r}.")
    steps = [value * 2.0**power for power in range(-3, 3)]
    return sorted({max(round(step), 1) for step in steps}) if isinstance(value, int) else steps


def _owner(config: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    *steps, key = path.split(".")
    for step in steps:
        if not isinstance(config.get(step), dict):
            raise ConfigError(f'{path}: no such setting, as there is no group "{step}" to hold it.')
        config = config[step]
    return config, key
