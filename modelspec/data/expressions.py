"""Formulas over columns, such as `log(R)^3`: parsed against a short list, never run as code."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modelspec.arrays import Floats
from modelspec.errors import ConfigError, suggestion

MAX_LENGTH = 500
MAX_DEPTH = 50

CONSTANTS = {"pi": np.pi, "e": np.e}
FUNCTIONS: dict[str, Callable[..., Floats]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    )
}
OPERATORS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*\()")

_UNDO: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda value: 10**value,
    "exp": np.log,
    "sqrt": lambda value: np.maximum(value, 0) ** 2,
    "cbrt": lambda value: value**3,
}


@dataclass(frozen=True)
class Call:
    """A function or an operator, applied."""

    name: str
    arguments: tuple["Expression", ...]


Expression = float | str | Call
"""A number, a column's name, or a call."""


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
        if "#" in source:  # Python would drop the rest as a comment
            raise SyntaxError
        return _convert(ast.parse(source, mode="eval").body, leaves, MAX_DEPTH)
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        raise ConfigError(
            f"A formula has numbers, columns, + - * / ^ and brackets up to {MAX_DEPTH} deep, "
            f"and the functions {', '.join(FUNCTIONS)}."
        ) from None


def columns_of(expression: Expression) -> list[str]:
    """The columns in a formula, each as often as it stands there."""
    if isinstance(expression, Call):
        return [name for argument in expression.arguments for name in columns_of(argument)]
    return [expression] if isinstance(expression, str) else []


def evaluate(expression: Expression, columns: Mapping[str, Floats]) -> Floats:
    """NaN or infinity where the formula is undefined."""
    if isinstance(expression, Call):
        apply = FUNCTIONS.get(expression.name) or OPERATORS[expression.name]
        with np.errstate(all="ignore"):
            return apply(*(evaluate(argument, columns) for argument in expression.arguments))
    return columns[expression] if isinstance(expression, str) else np.asarray(expression)


def invert(expression: Expression, values: Floats) -> Floats | None:
    """The one column's values that give the formula these, or None if it cannot be undone."""
    if not isinstance(expression, Call):
        return values
    if len(columns_of(expression)) != 1:
        return None
    first, last = expression.arguments[0], expression.arguments[-1]
    with np.errstate(all="ignore"):
        if expression.name in _UNDO:
            return invert(first, _UNDO[expression.name](values))
        if expression.name in FUNCTIONS or expression.name == "^":
            return None
        if columns_of(first):
            opposite = {"+": "-", "-": "+", "*": "/", "/": "*"}[expression.name]
            return invert(first, OPERATORS[opposite](values, evaluate(last, {})))
        known = evaluate(first, {})
        undone = {"+": values - known, "-": known - values, "*": values / known}
        return invert(last, undone.get(expression.name, known / values))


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
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name) if name in leaves:
            return leaves[name]
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return inner(operand)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Call("-", (0.0, inner(operand)))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
            return Call(_SIGNS[type(sign)], (inner(left), inner(right)))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            if name not in FUNCTIONS:
                raise ConfigError(f'There is no function "{name}". {suggestion(name, FUNCTIONS)}')
            return Call(name, (inner(argument),))
    raise SyntaxError
