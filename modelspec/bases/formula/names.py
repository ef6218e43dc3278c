"""Which of a formula's names are columns, and which are parameters."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from modelspec.core.errors import ConfigError, suggestion
from modelspec.formulas.graph import names_in
from modelspec.formulas.parsing import parse, spell_out
from modelspec.tables.frames import match_name

ALIKE = 0.75  # difflib's ratio when two letters of a four-letter name are swapped
SHORTEST_WORD = 3  # letters: a shorter name is a symbol, in which case matters
_QUALIFIER = re.compile(r"[\d_].*|max|min|ref", re.IGNORECASE)  # as in dose50, or temp_ref


@dataclass(frozen=True)
class Wording:
    """A `formula` with its names in backticks, and its columns spelled as the table has them."""

    formula: str
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]


@lru_cache(maxsize=64)
def wording_of(text: str, columns: tuple[str, ...], declared: tuple[str, ...]) -> Wording:
    """`declared` are the names that other settings give as parameters."""
    formula = spell_out(text, [*columns, *["e"] * _has_parameter_e(text, declared)])
    names = list(dict.fromkeys(names_in(parse(formula))))
    for name in names:
        is_open = name not in columns and name not in declared and len(name) >= SHORTEST_WORD
        if is_open and (column := match_name(name, columns)) and column not in names:
            formula = formula.replace(f"`{name}`", f"`{column}`")
    names = list(dict.fromkeys(names_in(parse(formula))))
    inputs, parameters = [n for n in names if n in columns], [n for n in names if n not in columns]
    for name in (name for name in parameters if name not in declared):
        if column := next((c for c in columns if _is_slip(name, c, inputs)), None):
            raise ConfigError(
                f'basis.expression: there is no column "{name}". Did you mean "{column}"? '
                "If it is a parameter, rename it, or give it basis.bounds or a basis.start."
            )
    if not inputs:
        raise ConfigError(f"basis.expression: {text} names no column. {suggestion('', columns)}")
    if not parameters:
        raise ConfigError(
            f"basis.expression: every name in {text} is a column, so it has no parameter to fit."
        )
    return Wording(formula, tuple(inputs), tuple(parameters))


def _has_parameter_e(text: str, declared: Collection[str]) -> bool:
    """Laws with the parameters a to e are common, so e is Euler's number only as in e^x."""
    return "e" in declared or bool(re.search(r"(?<![\w.])e(?![\w.]|\s*(\^|\*\*))", text))


def _is_slip(name: str, column: str, inputs: Collection[str]) -> bool:
    """Whether a name that is no column was probably meant for this one."""
    own, other, is_used = name.lower(), column.lower(), column in inputs
    if own == other or len(own) < SHORTEST_WORD:
        return own == other and not is_used
    if own.startswith(other) and is_used and _QUALIFIER.fullmatch(own[len(other) :]):
        return False
    is_shortened = other.startswith(own) and not is_used
    return is_shortened or SequenceMatcher(None, own, other).ratio() >= ALIKE
