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

_POSITIVE_PART = "((y + abs(y)) / 2)"
_UNDO = {
    "log": "exp(y)",
    "log1p": "expm1(y)",
    "log2": "2^y",
    "log10": "10^y",
    "exp": "log(y)",
    "sqrt": f"{_POSITIVE_PART}^2",
    "cbrt": "y^3",
}
_OPPOSITE = {"+": "-", "-": "+", "*": "/", "/": "*"}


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
        if "#" in source or "\0" in source:  # Python would drop a comment, and choke on a null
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


def renamed(expression: Expression, name_of: Callable[[str], str]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.name, tuple(renamed(a, name_of) for a in expression.arguments))
    return name_of(expression) if isinstance(expression, str) else expression


def invert(expression: Expression, values: Floats) -> Floats | None:
    """The one column's values that give the formula these, or None if it cannot be undone."""
    if (steps := undoing(expression)) is None:
        return None
    for step in steps:
        values = evaluate(step, {"y": values})
    return values


def undoing(expression: Expression) -> list[Expression] | None:
    """Formulas of `y` that, applied in turn, lead from a formula's value back to its one column."""
    if len(columns_of(expression)) != 1:
        return None
    steps = []
    while isinstance(expression, Call):
        if (step := _undo_outermost(expression)) is None:
            return None
        steps.append(step)
        expression = next(filter(columns_of, expression.arguments))
    return steps


def _undo_outermost(call: Call) -> Expression | None:
    if call.name in FUNCTIONS:
        return parse(_UNDO[call.name]) if call.name in _UNDO else None
    left, right = call.arguments
    if columns_of(left):
        known = float(evaluate(right, {}))
        return _root(known) if call.name == "^" else Call(_OPPOSITE[call.name], ("y", known))
    if call.name == "^":
        return Call("/", (parse("log(y)"), Call("log", (left,))))
    if call.name in "+*":
        return Call(_OPPOSITE[call.name], ("y", left))
    return Call(call.name, (left, "y"))


def _root(power: float) -> Expression | None:
    """A whole power takes negative numbers too, so most of them have no root to undo them."""
    if power.is_integer():
        return {-1: parse("1/y"), 1: "y", 3: parse("cbrt(y)")}.get(int(power))
    return Call("^", (parse(_POSITIVE_PART), 1 / power))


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
            return Call("-", (0.0, inner(operand)))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
            return Call(_SIGNS[type(sign)], (inner(left), inner(right)))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            if name not in FUNCTIONS:
                raise ConfigError(f'There is no function "{name}". {suggestion(name, FUNCTIONS)}')
            return Call(name, (inner(argument),))
    raise SyntaxError
