"""A model as one function with no dependencies, in C99 or Python.

`translation` describes the computation once, as a `program`. `languages` renders that, and
`header` runs it at the chosen precision to measure the rounding.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from modelspec.errors import ConfigError, DataError
from modelspec.export import header
from modelspec.export.languages import C, Language, Python
from modelspec.export.translation import translate
from modelspec.machine.disk import write_atomically

if TYPE_CHECKING:
    from modelspec.model import Model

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


def export(model: "Model", path: Path, precision: str) -> Exported:
    if (kind := LANGUAGES.get(path.suffix.lower())) is None:
        raise ConfigError(f"{path}: a model is exported as C or Python; end the name in .c or .py.")
    if precision != "double" and (precision != "float" or kind is not C):
        raise ConfigError(f"precision: got {precision!r}; it must be 'double', or 'float' in C.")
    program = translate(model, path.stem)
    language = kind(program, precision)
    rounding = header.rounding_error(model, program, precision)
    ranges, errors = header.valid_ranges(model, program), header.errors(model, precision, rounding)
    source = language.source([
        # Python reads an encoding from the first two lines, so they hold nothing of the user's.
        "Written by modelspec.",
        "",
        f"{language.signature} returns {model.schema.target.decoded_name}.",
        f"Model: {model.account.title}.",
        *("", "Valid range:", *(f"  {line}" for line in ranges)),
        *("", "Error:", *(f"  {line}" for line in errors)),
    ])  # fmt: skip
    try:
        write_atomically(path, source)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from error
    arguments = {argument.name: argument.column for argument in program.arguments}
    return Exported(program.name, arguments, language.signature, ranges, errors, rounding)
