"""The specifications that open choices, such as `basis=auto` or `degree=auto`, stand for."""

from itertools import product
from math import prod
from typing import Any

from modelspec.bases.basis import Choice, Declaration, Training
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record
from modelspec.data.rows import Examples
from modelspec.data.schema import Schema
from modelspec.fitting import links
from modelspec.fitting.learning import training_of
from modelspec.fitting.specification import Specification
from modelspec.fitting.trials import Candidate
from modelspec.objective.losses import Poisson

MAX_CANDIDATES = 500


def candidates_of(spec: Specification, schema: Schema, examples: Examples) -> list[Candidate]:
    """Every way to make the open choices, and to scale the target where that is open too."""
    basis, may_rescale = spec.basis, links.may_rescale(spec, schema, examples)
    may_link = may_rescale and spec.loss.is_open
    spec = spec.but(loss=spec.loss.simplest()) if spec.loss.is_open else spec
    if not open_choices(basis):
        return [Candidate(spec), *[Candidate(spec.but(loss=Poisson()))] * may_link]
    training = training_of(spec, schema, examples)[0]
    found = [Candidate(one) for one in completions(spec, training)]
    if not (isinstance(basis, Choice) and basis.blends):
        return found + [Candidate(one.spec.but(loss=Poisson())) for one in found if may_link]
    may_raise = may_rescale and not (spec.constraints or schema.exposure)
    for place, (option, power) in enumerate(basis.rescaled(training.on(basis.selection)), 1):
        bases = [one.spec.basis for one in found]
        if power == 0 and may_link:
            found.insert(bases.index(option) + 1, Candidate(spec.but(basis=option, loss=Poisson())))
        elif power and ((may_raise and power != 1) or option not in bases):
            # With seeds of their own, their tunings err apart, which a blend averages out.
            own = spec.but(basis=option, seed=spec.seed + place)
            found.append(Candidate(own, power if may_raise else 1.0))
    return found


def open_choices(setting: Any) -> list[Choice]:
    """Those in a setting, at any depth."""
    if isinstance(setting, Choice) and setting.is_open:
        return [setting]
    return [choice for part in _parts(setting).values() for choice in open_choices(part)]


def completions(setting: Any, training: Training) -> list[Any]:
    """The setting with each combination of its choices made, the simplest first."""
    if not open_choices(setting):
        return [setting]
    training = training.on(setting.selection) if isinstance(setting, Declaration) else training
    if isinstance(setting, Choice) and setting.is_open:
        return setting.options(training)
    options = {name: completions(part, training) for name, part in _parts(setting).items()}
    if (count := prod(map(len, options.values()))) > MAX_CANDIDATES:
        raise ConfigError(
            f"basis.terms: their automatic choices make {count:,} combinations, and the limit "
            f"is {MAX_CANDIDATES}. Fix one term's degree or kind."
        )
    made = [dict(zip(options, chosen, strict=True)) for chosen in product(*options.values())]
    return [setting.but(**parts) for parts in made] if isinstance(setting, Record) else made


def _parts(setting: Any) -> dict[str, Any]:
    return setting if isinstance(setting, dict) else getattr(setting, "__dict__", {})
