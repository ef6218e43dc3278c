"""The specifications that open choices, such as `basis=auto` or `degree=auto`, stand for."""

from itertools import product
from math import prod
from typing import Any

from modelspec.bases.basis import Choice, Declaration, Training
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record

MAX_CANDIDATES = 500


def open_choices(setting: Any) -> list[Choice]:
    """Those in a setting, at any depth."""
    if isinstance(setting, Choice) and setting.is_open:
        return [setting]
    return [choice for part in _parts(setting).values() for choice in open_choices(part)]


def candidates(setting: Any, training: Training) -> list[Any]:
    """The setting with each combination of its choices made, the simplest first."""
    if not open_choices(setting):
        return [setting]
    training = training.on(setting.selection) if isinstance(setting, Declaration) else training
    if isinstance(setting, Choice) and setting.is_open:
        return setting.options(training)
    options = {name: candidates(part, training) for name, part in _parts(setting).items()}
    if (count := prod(map(len, options.values()))) > MAX_CANDIDATES:
        raise ConfigError(
            f"basis.terms: their automatic choices make {count:,} combinations, and the limit "
            f"is {MAX_CANDIDATES}. Fix one term's degree or kind."
        )
    made = [dict(zip(options, chosen, strict=True)) for chosen in product(*options.values())]
    return [setting.but(**parts) for parts in made] if isinstance(setting, Record) else made


def _parts(setting: Any) -> dict[str, Any]:
    return setting if isinstance(setting, dict) else getattr(setting, "__dict__", {})
