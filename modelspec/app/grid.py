"""The config of every combination of a sweep's values, from few compositions.

Hydra takes 50 ms to compose one, and every job is checked before the first starts. But a swept
value changes one leaf, and a built-in option one section, so most configs are an earlier one with
a few parts replaced.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import (
    IntervalSweep,
    Override,
    QuotedString,
    RangeSweep,
    Transformer,
)
from omegaconf import DictConfig, OmegaConf

from modelspec.app.overrides import restored
from modelspec.core.errors import ConfigError

MAX_JOBS = 10_000
# Hydra's own values differ from job to job, but for this one.
_OF_THE_JOB = re.compile(r"\$\{hydra[:.](?!runtime\.cwd)")


@dataclass(frozen=True)
class Composed:
    """One job's overrides, and its config as plain data."""

    overrides: list[str]
    config: dict[str, Any]


@dataclass(frozen=True)
class Dimension:
    """One override, with each of its values as data and as an override of its own."""

    key: str
    values: list[Any]
    overrides: list[str]
    is_swept: bool = False

    @classmethod
    def of(cls, override: Override, is_search: bool) -> "Dimension":
        """Of a range that a sweeper is to search, one value stands for all."""
        key, sweep = override.key_or_group, override.value()
        if not override.is_sweep_override():
            return cls(key, [sweep], [str(override.input_line)])
        items: list[Any]
        if is_search and isinstance(sweep, RangeSweep):
            items = [sweep.start]
        elif is_search and isinstance(sweep, IntervalSweep):
            ends: Any = sweep.start, sweep.end
            items = [sum(ends) // 2 if isinstance(sweep.start, int) else sum(ends) / 2]
        elif override.is_discrete_sweep():
            items = list(islice(override.sweep_iterator(), MAX_JOBS + 1))
        else:
            raise ConfigError(f"{key}: an interval needs a sweeper, such as hydra/sweeper=optuna.")
        values = [item.text if isinstance(item, QuotedString) else item for item in items]
        texts = [f"{override.get_key_element()}={Transformer.str(item)}" for item in items]
        return cls(key, values, texts, is_swept=True)


def expand(
    dimensions: Sequence[Dimension],
    compose: Callable[[list[str]], DictConfig],
    is_group: Callable[[str], bool],
    is_built_in: Callable[[str, Any], bool],
) -> list[Composed]:
    """In the order of Hydra's own sweeper: the last dimension changes fastest."""
    if math.prod(len(one.values) for one in dimensions) > MAX_JOBS:
        raise ConfigError(f"The sweep has more than {MAX_JOBS:,} jobs, which is the limit.")
    settings = [one.key for one in dimensions if not is_group(one.key)]
    leaves, wholes, sections = [], [], dict[str, list[int]]()
    for place, one in enumerate(dimensions):
        if one.key in settings and _is_leaf(one, settings):
            leaves.append(place)
        elif one.is_swept and all(is_built_in(one.key, value) for value in one.values):
            sections.setdefault(one.key.partition("/")[0], []).append(place)
        else:
            wholes.append(place)

    def part(picks: tuple[int, ...], places: list[int]) -> tuple[int, ...]:
        return tuple(picks[place] for place in places)

    combinations = list(product(*(range(len(one.values)) for one in dimensions)))
    jobs, draft = {}, None
    for picks in sorted(combinations, key=lambda picks: part(picks, wholes)):
        overrides = [one.overrides[pick] for one, pick in zip(dimensions, picks, strict=True)]
        options = {name: part(picks, places) for name, places in sections.items()}
        if draft is None or draft.wholes != part(picks, wholes):
            draft = _Draft(part(picks, wholes))
        if draft.can_make(options):
            draft.change(
                options, {dimensions[k].key: dimensions[k].values[picks[k]] for k in leaves}
            )
        else:
            draft.start_from(compose(overrides), options, combinations.index(picks))
        jobs[picks] = Composed(overrides, as_plain(draft.config))
    return [jobs[picks] for picks in combinations]


def with_hydra(config: DictConfig, number: int = 0) -> DictConfig:
    """Let `${hydra:…}` resolve, as it does within a job. Only a config that asks pays for it."""
    if "${hydra" in repr(_own(config, resolve=False)):
        config.hydra.job.num = config.hydra.job.id = number
        HydraConfig.instance().set_config(config)
    return config


def as_plain(config: DictConfig) -> dict[str, Any]:
    return dict(restored(_own(config, resolve=True)))


class _Draft:
    """A config that is changed in place, and the sections that have been composed for it."""

    config: DictConfig

    def __init__(self, wholes: tuple[int, ...]) -> None:
        self.wholes = wholes
        self.options: dict[str, tuple[int, ...]] = {}
        self.sections: dict[tuple[str, tuple[int, ...]], Any] = {}
        self.is_reusable = False

    def can_make(self, options: dict[str, tuple[int, ...]]) -> bool:
        return self.is_reusable and all(pair in self.sections for pair in options.items())

    def start_from(self, config: DictConfig, options: dict[str, Any], number: int) -> None:
        raw = _own(config, resolve=False)
        self.config, self.options = with_hydra(config, number), options
        self.sections |= {(name, chosen): raw[name] for name, chosen in options.items()}
        self.is_reusable = not _OF_THE_JOB.search(repr(raw))

    def change(self, options: dict[str, tuple[int, ...]], leaves: dict[str, Any]) -> None:
        for name, chosen in options.items() - self.options.items():
            self.config[name] = self.sections[name, chosen]
        self.options = options
        for key, value in leaves.items():
            OmegaConf.update(self.config, key, value, force_add=True)


def _is_leaf(one: Dimension, settings: list[str]) -> bool:
    """Whether its values are plain, and no other override reaches into or over its setting."""
    nested = [
        k for k in settings if f"{k}.".startswith(f"{one.key}.") or one.key.startswith(f"{k}.")
    ]
    are_plain = not any(isinstance(v, dict | list) or "${" in str(v) for v in one.values)
    return one.is_swept and are_plain and len(nested) == 1


def _own(config: DictConfig, resolve: bool) -> dict[Any, Any]:
    """Without Hydra's part. It is not cut off first, as a copy costs more than all the rest."""
    return {
        key: OmegaConf.to_container(value, resolve=resolve, throw_on_missing=resolve)
        if OmegaConf.is_config(value)
        else value
        for key, value in config.items_ex(resolve, [key for key in config if key != "hydra"])
    }
