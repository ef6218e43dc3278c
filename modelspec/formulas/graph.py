"""The expression graph, and its value.

Users can type `FUNCTIONS`, `EXTREMES` and `OPERATORS`. The graphs of fitted terms have these too:

    sum(a, b, …)           a + b + …
    series(t, c₀, c₁, …)   c₀ + c₁ t + c₂ t² + …
    chebyshev(t, c₀, …)    c₀ + c₁ T₁(t) + c₂ T₂(t) + …
    fold(i, j, n, body)    from 0, what `body` makes of `SO_FAR` for each `COUNTER` from i up to j,
                           which are at most n apart. Only exported code computes it
    index(a)               a whole number, as a place in an array
    above(a, b)            1 or 0
    at(array, i, …)        an entry of an array
    piece(knots, x)        how many knots are at or below x
    equals(a, b)           1 or 0
    missing(x, a, b)       a if x is NaN, else b
    fmod(x, period)        the remainder, with the sign of x
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval

from modelspec.core.arrays import Floats


def _special(name: str, x: Any) -> Any:
    from scipy import special

    return getattr(special, name)(x)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sign", "sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    )
} | {name: partial(_special, name) for name in ("erf", "erfc")}
EXTREMES = {"min": np.minimum, "max": np.maximum}
OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
CALLS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **EXTREMES,
    **OPERATORS,
    "sum": lambda *addends: reduce(np.add, addends),
    "series": lambda t, *terms: reduce(lambda so_far, c: so_far * t + c, reversed(terms)),
    "at": lambda array, *indices: array[tuple(np.asarray(i, int) for i in indices)],
    "piece": lambda knots, x: knots.searchsorted(x, side="right"),
    "chebyshev": lambda t, *terms: chebval(t, np.array(np.broadcast_arrays(*terms)), tensor=False),
    "index": np.trunc,
    "equals": np.equal,
    "above": np.greater,
    "missing": lambda x, instead, value: np.where(np.isnan(x), instead, value),
    "fmod": np.fmod,
}


COUNTER, SO_FAR = "the counter", "the fold so far"  # with spaces, which no variable has


class _Node:
    """Parts of a graph are shared many times over, so they are compared by a digest."""

    digest: bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Node) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


@dataclass(frozen=True, eq=False)
class Call(_Node):
    """A function or an operator, applied. Exported code keeps one with a `hint` in a variable."""

    name: str
    arguments: tuple["Expression", ...]
    hint: str = ""

    @cached_property
    def digest(self) -> bytes:  # type: ignore[override]
        parts = (a.digest if isinstance(a, _Node) else str(a) for a in self.arguments)
        return blake2b(repr((self.name, self.hint, *parts)).encode()).digest()


@dataclass(frozen=True, eq=False)
class Array(_Node):
    values: Floats
    hint: str

    @cached_property
    def digest(self) -> bytes:  # type: ignore[override]
        return blake2b(repr(self.values.shape).encode() + self.values.tobytes()).digest()


Expression = float | str | Call | Array
"""A number, a name, a call or an array of numbers."""


def call(name: str, *arguments: Expression, hint: str = "") -> Call:
    return Call(name, arguments, hint)


def plus(left: Expression, right: Expression) -> Expression:
    return right if left == 0.0 else left if right == 0.0 else call("+", left, right)


def times(left: Expression, right: Expression) -> Expression:
    if left == 0.0 or right == 1.0:
        return left
    return right if left == 1.0 or right == 0.0 else call("*", left, right)


def combination(coefficients: Iterable[Expression], functions: Iterable[Expression]) -> Expression:
    """Σ coefficient · function, without the addends that are zero."""
    addends = [times(c, f) for c, f in zip(coefficients, functions, strict=True) if c != 0.0]
    addends = [addend for addend in addends if addend != 0.0]
    return call("sum", *addends) if len(addends) > 1 else addends[0] if addends else 0.0


def entry(values: Any, hint: str, *indices: Expression) -> Call:
    return call("at", Array(np.asarray(values, dtype=float), hint), *indices)


def kept(expression: Expression, hint: str) -> Expression:
    """Computed once, and outside any loop that it does not depend on."""
    return replace(expression, hint=hint) if isinstance(expression, Call) else expression


def total(addends: Iterable[Expression]) -> Expression:
    addends = list(addends)
    return combination([1.0] * len(addends), addends)


def looped(
    addend: Expression, count: int, ends: tuple[Expression, Expression] | None = None
) -> Call:
    """Σ addend, over a `COUNTER` from 0 up to `count`, or between `ends` no further apart."""
    start, stop = ends or (0.0, float(count))
    return call("fold", start, stop, float(count), call("+", SO_FAR, addend), hint="sum")


def in_order(values: Iterable[Expression]) -> list[Expression]:
    """Sorted, by swapping neighbours."""
    values = [kept(value, "unsorted") for value in values]
    for turn in range(len(values)):
        for place in range(turn % 2, len(values) - 1, 2):
            pair = values[place : place + 2]
            values[place : place + 2] = (call(end, *pair, hint="sorted") for end in EXTREMES)
    return values


def names_in(expression: Expression) -> list[str]:
    """Each as often as it stands there."""
    if isinstance(expression, Call):
        return [name for argument in expression.arguments for name in names_in(argument)]
    return [expression] if isinstance(expression, str) else []


def substituted(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Call):
        arguments = tuple(substituted(argument, values) for argument in expression.arguments)
        return replace(expression, arguments=arguments)
    return values.get(expression, expression) if isinstance(expression, str) else expression


def evaluate(expression: Expression, values: Mapping[str, Any], number: Any = float) -> Floats:
    """NaN or infinity where it is undefined. Constants are rounded to the type `number`."""
    if isinstance(expression, Call):
        arguments = [evaluate(argument, values, number) for argument in expression.arguments]
        with np.errstate(all="ignore"):
            return np.asarray(CALLS[expression.name](*arguments))
    if isinstance(expression, str):
        return np.asarray(values[expression])
    return np.asarray(expression.values if isinstance(expression, Array) else expression, number)
