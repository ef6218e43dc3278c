"""A computation as a list of assignments: the one description that every language renders.

Values are the formulas of `data.expressions`, whose names are now variables, with five more calls:

    at(table, i, …)        an entry of a table
    piece(knots, x)        how many knots are at or below x
    level(labels, label)   the label's place, or the number of labels if it is not among them
    missing(x, a, b)       a if x is NaN, else b
    fmod(x, period)        the remainder, with the sign of x
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.expressions import FUNCTIONS, OPERATORS, Call, Expression, columns_of

Labels = list[str | None]
Value = Expression | Floats | Labels


@dataclass(frozen=True)
class Step:
    """`name = value`. `term` is the part of the model that it belongs to."""

    name: str
    value: Value
    term: str = ""

    @property
    def reads(self) -> list[str]:
        return columns_of(self.value) if isinstance(self.value, Call | str) else []

    @property
    def search(self) -> str | None:
        """The call that finds an index, if that is what this step does."""
        name = self.value.name if isinstance(self.value, Call) else None
        return name if name in ("piece", "level") else None


@dataclass(frozen=True)
class Argument:
    name: str
    column: str
    labels: Labels | None


@dataclass(frozen=True)
class Program:
    """A function that returns the value of its last step."""

    name: str
    arguments: list[Argument]
    steps: list[Step]
    formulas: dict[int, str]
    """The variables that hold inputs such as log(R), by the input's place."""
    helpers: dict[str, str]
    """The names of the functions behind `piece` and `level`."""

    def run(self, given: Mapping[str, Any], number: type[np.floating[Any]]) -> Floats:
        """For arrays of arguments, rounding each operation to `number`, as the written code does.

        A step whose variable is given is skipped.
        """
        known = {k: v if v.dtype == object else v.astype(number) for k, v in given.items()}

        def value_of(value: Value) -> Any:
            if isinstance(value, Call):
                return _CALLS[value.name](*map(value_of, value.arguments))
            if isinstance(value, str):
                return known[value]
            return value if isinstance(value, int | list) else np.asarray(value, number)

        for step in self.steps:
            if step.name not in given:
                known[step.name] = value_of(step.value)
        return np.asarray(known[self.steps[-1].name])


def call(name: str, *arguments: Expression) -> Call:
    return Call(name, arguments)


def without_unused(steps: list[Step]) -> list[Step]:
    """Zero coefficients leave variables that nothing reads, and compilers warn of those."""
    kept, wanted = [], {steps[-1].name}
    for step in reversed(steps):
        if step.name in wanted:
            kept.append(step)
            wanted.remove(step.name)
            wanted.update(step.reads)
    return kept[::-1]


def _level(labels: Labels, given: Any) -> Any:
    places = {label: place for place, label in enumerate(labels)}
    return np.array([places.get(label, len(labels)) for label in given])


_CALLS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **OPERATORS,
    "at": lambda table, *indices: table[indices],
    "piece": lambda knots, x: knots.searchsorted(x, side="right"),
    "level": _level,
    "missing": lambda x, instead, value: np.where(np.isnan(x), instead, value),
    "fmod": np.fmod,
}
