"""Writing the exported file.

`program` turns the terms' graphs into assignments. `languages` renders those, and
`header` runs them at the chosen precision to measure the rounding.
"""

from dataclasses import dataclass
from pathlib import Path

from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.export import header
from modelspec.export.languages import C, Language, Python
from modelspec.export.names import linkable
from modelspec.export.program import translate
from modelspec.model.fitted import FittedModel

LANGUAGES: dict[str, type[Language]] = {".c": C, ".py": Python}


@dataclass(frozen=True)
class Exported:
    """`arguments` gives each argument's column. `ranges` and `errors` are the header's lines."""

    function: str
    arguments: dict[str, str]
    signature: str
    ranges: list[str]
    errors: list[str]
    rounding_error: float


def export(model: FittedModel, path: Path, precision: str) -> Exported:
    if (kind := LANGUAGES.get(path.suffix.lower())) is None:
        raise ConfigError(f"{path}: a model is exported as C or Python; end the name in .c or .py.")
    if precision != "double" and (precision != "float" or kind is not C):
        raise ConfigError(f"precision: got {precision!r}; it must be 'double', or 'float' in C.")
    program = translate(model, linkable(path.stem) if kind is C else path.stem)
    language = kind(program, precision)
    rounding = header.rounding_error(model, program, precision)
    ranges, errors = header.valid_ranges(model, program), header.errors(model, precision, rounding)
    source = language.source([
        # Python reads an encoding from the first two lines, so they hold nothing of the user's.
        "Written by modelspec.",
        "",
        f"{language.signature} returns {model.schema.subject.decoded_name}.",
        f"Model: {model.account.title}.",
        *("", "Valid range:", *(f"  {line}" for line in ranges)),
        *("", "Error:", *(f"  {line}" for line in errors)),
    ])  # fmt: skip
    write_atomically(path, source)
    arguments = {argument.name: argument.column for argument in program.arguments}
    return Exported(program.name, arguments, language.signature, ranges, errors, rounding)
