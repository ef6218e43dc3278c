"""Writing the exported file.

`program` turns the terms' graphs into steps, which `c` and `python` render. `rounding` runs them at
the chosen precision, and `header` says what was found.
"""

from dataclasses import dataclass
from pathlib import Path

from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.export import header
from modelspec.export.c import C
from modelspec.export.languages import Language
from modelspec.export.names import linkable
from modelspec.export.program import Program, translate
from modelspec.export.python import Python
from modelspec.export.rounding import Rounding, rounding_of
from modelspec.export.steps import operations
from modelspec.model.fitted import FittedModel

LANGUAGES: dict[str, type[Language]] = {".c": C, ".py": Python}


@dataclass(frozen=True)
class Exported:
    """`arguments` gives each argument's column. `ranges`, `errors` and `cost` are the header's.

    For a classifier, `function` returns the class, and `readout_function` gives its probabilities
    or scores. Otherwise they are the same.
    """

    function: str
    arguments: dict[str, str]
    signature: str
    ranges: list[str]
    errors: list[str]
    rounding_error: float
    readout_function: str
    cost: str
    operations: dict[str, int]


def export(model: FittedModel, path: Path, precision: str) -> Exported:
    if (kind := LANGUAGES.get(path.suffix.lower())) is None:
        raise ConfigError(f"{path}: a model is exported as C or Python; end the name in .c or .py.")
    if precision != "double" and (precision != "float" or kind is not C):
        raise ConfigError(f"precision: got {precision!r}; it must be 'double', or 'float' in C.")
    program, rounding = _cheapest(model, linkable(path.stem) if kind is C else path.stem, precision)
    rounding.check(model)
    language, cost = kind(program, precision), header.cost(program)
    ranges, errors = header.valid_ranges(model, program), header.errors(model, program, rounding)
    source = language.source([
        # Python reads an encoding from the first two lines, so they hold nothing of the user's.
        "Written by modelspec.",
        "",
        *header.purposes(model, program, language.signatures),
        f"Model: {model.account.title}.",
        f"Operations: {cost}.",
        *("", "Valid range:", *(f"  {line}" for line in ranges)),
        *("", "Error:", *(f"  {line}" for line in errors)),
    ])  # fmt: skip
    write_atomically(path, source)
    return Exported(
        function=program.name,
        arguments={argument.name: argument.column for argument in program.arguments},
        signature=language.signatures[-1],
        ranges=ranges,
        errors=errors,
        rounding_error=rounding.error,
        readout_function=language.readout_function,
        cost=cost,
        operations=dict(operations(program.steps)),
    )


def _cheapest(model: FittedModel, name: str, precision: str) -> tuple[Program, Rounding]:
    """Horner's rule, unless its rounding matters and Clenshaw's recurrence has less."""
    cheap = translate(model, name, by_horner=True)
    rounding = rounding_of(model, cheap, precision)
    if rounding.is_harmless(model):
        return cheap, rounding
    stable = translate(model, name, by_horner=False)
    if operations(stable.steps) == operations(cheap.steps):
        return cheap, rounding
    other = rounding_of(model, stable, precision)
    return (cheap, rounding) if rounding.weighted <= other.weighted else (stable, other)
