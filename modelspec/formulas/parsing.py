"""Formulas over columns, such as `log(R)^3`: parsed against a short list, never run as code."""

import ast
import re
from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np

from modelspec.core.errors import ConfigError, suggestion
from modelspec.formulas.graph import EXTREMES, FUNCTIONS, Call, Expression

MAX_LENGTH = 500
MAX_DEPTH = 50

CONSTANTS = {"pi": np.pi, "e": np.e}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*\()")


def spell_out(text: str, columns: Collection[str]) -> str:
    """Put backticks around each column in a formula, so that it can be parsed without them."""
    _check_length(text)
    odd = sorted((c for c in columns if c in text and _is_odd(c)), key=len, reverse=True)
    if odd and "`" not in text:
        text = re.sub(rf"(?<!\w)({'|'.join(map(re.escape, odd))})(?!\w)", r"`\1`", text)

    def quoted(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return name if name in CONSTANTS and name not in columns else f"`{name}`"

    return _NAME.sub(quoted, text)


@lru_cache(maxsize=256)
def parse(formula: str) -> Expression:
    """The tree of a formula that `spell_out` has prepared."""
    _check_length(formula, allowance=3)
    leaves: dict[str, Expression] = {}

    def placeholder(match: re.Match[str]) -> str:
        name = f"_{len(leaves)}"
        leaves[name] = match[1] or CONSTANTS.get(match[2]) or match[2]
        return name

    try:
        source = _NAME.sub(placeholder, formula).replace("^", "**").strip()
        if "#" in source or "\0" in source:  # Python would drop a comment, and choke on a null
            raise SyntaxError
        return _convert(ast.parse(source, mode="eval").body, leaves, MAX_DEPTH)
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        raise ConfigError(
            f"A formula has numbers, columns, + - * / ^ and brackets up to {MAX_DEPTH} deep, "
            f"and the functions {', '.join(FUNCTIONS | EXTREMES)}."
        ) from None


def as_text(formula: str) -> str:
    """As people write it."""
    return re.sub(
        r"`(?!intercept`)([^\W\d]\w*)`|`[^`]+`", lambda match: match[1] or match[0], formula
    )


def as_factor(formula: str) -> str:
    """As text, and in brackets if it could not be multiplied without."""
    tree, text = parse(formula), as_text(formula)
    return f"({text})" if isinstance(tree, Call) and tree.name in "+-" else text


def _check_length(text: str, allowance: int = 1) -> None:
    if len(text) > allowance * MAX_LENGTH:
        raise ConfigError(f"A formula has at most {MAX_LENGTH} characters.")


def _is_odd(column: str) -> bool:
    """Whether a name needs backticks. One that is a number is taken for the number."""
    return not column.isidentifier() and any(character.isalpha() for character in column)


def _convert(node: ast.expr, leaves: Mapping[str, Expression], depth: int) -> Expression:
    def inner(child: ast.expr) -> Expression:
        if depth == 0:
            raise RecursionError
        return _convert(child, leaves, depth - 1)

    match node:
        case ast.Constant(value=int() | float() as number) if number < np.inf:
            return float(number)
        case ast.Name(id=name) if name in leaves:
            return leaves[name]
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return inner(operand)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            negated = inner(operand)
            return 0.0 - negated if isinstance(negated, float) else Call("-", (0.0, negated))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
            return Call(_SIGNS[type(sign)], (inner(left), inner(right)))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            _check_call(name, len(arguments))
            return Call(name, tuple(map(inner, arguments)))
    raise SyntaxError


def _check_call(name: str, count: int) -> None:
    if name not in (known := FUNCTIONS | EXTREMES):
        raise ConfigError(f'There is no function "{name}". {suggestion(name, known)}')
    if count != 1 + (name in EXTREMES):
        wanted = "two arguments" if name in EXTREMES else "one argument"
        raise ConfigError(f"The function {name} takes {wanted}.")
