"""Undoing a formula of one name, such as `log(price)`."""

from modelspec.core.arrays import Floats
from modelspec.formulas.graph import FUNCTIONS, OPERATORS, Call, Expression, evaluate, names_in
from modelspec.formulas.parsing import parse

POSITIVE_PART = "((y + abs(y)) / 2)"
_UNDO = {
    "log": "exp(y)",
    "log1p": "expm1(y)",
    "log2": "2^y",
    "log10": "10^y",
    "exp": "log(y)",
    "sqrt": f"{POSITIVE_PART}^2",
    "cbrt": "y^3",
}
_OPPOSITE = {"+": "-", "-": "+", "*": "/", "/": "*"}


def invert(expression: Expression, values: Floats) -> Floats | None:
    """The one column's values that give the formula these, or None if it cannot be undone."""
    if (steps := undoing(expression)) is None:
        return None
    for step in steps:
        values = evaluate(step, {"y": values})
    return values


def undoing(expression: Expression) -> list[Expression] | None:
    """Formulas of `y` that, applied in turn, lead from a formula's value back to its one column."""
    if len(names_in(expression)) != 1:
        return None
    steps = []
    while isinstance(expression, Call):
        if (step := _undo_outermost(expression)) is None:
            return None
        steps.append(step)
        expression = next(filter(names_in, expression.arguments))
    return steps


def _undo_outermost(call: Call) -> Expression | None:
    if call.name in FUNCTIONS:
        return parse(_UNDO[call.name]) if call.name in _UNDO else None
    if call.name not in OPERATORS:
        return None
    left, right = call.arguments
    if names_in(left):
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
    return Call("^", (parse(POSITIVE_PART), 1 / power))
