"""Random starting values, at the scales that the formula and the data suggest.

The graph is read from the inside out. What is added to a column is drawn like that column, and the
argument of a function is made to be of order 1. So a peak's place lies among the inputs, and its
width is a distance between two of them, whatever their units and their origin.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.random import Generator

from modelspec.bases.formula.waves import WAVES, half_turns, ranges
from modelspec.core.arrays import Floats, Mask
from modelspec.formulas.graph import Call, Expression, evaluate, names_in

SUMS = ("+", "-", "min", "max")
# Functions with no scale of their own, and what leads from their value back to their argument.
SCALE_FREE: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "sign": np.positive,
    "sqrt": np.square,
    "cbrt": lambda value: value**3,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda value: 10**value,
}
# Powers of ten. Outside the first pair, an exponential is all but straight, or a step or a spike.
ARGUMENTS, EXPONENTS, RATIOS = (-1.0, 2.5), (-0.7, 0.8), (-2.0, 2.0)
# The chance that what is taken from a column marks a place along it, and that what is added does.
PLACE_TAKEN, PLACE_ADDED = 0.8, 0.4
NEGATIVE = 0.3  # the chance of a minus sign: laws are mostly written for positive parameters
WILD, WILDNESS = 0.1, 1.5  # the share of values that stray, and by how many powers of ten


class Draws:
    """`values` gets `count` numbers for each parameter. `known` names have one number already."""

    def __init__(
        self,
        columns: Mapping[str, Floats],
        known: Mapping[str, float],
        count: int,
        random: Generator,
    ) -> None:
        self.columns, self.count, self.random = columns, count, random
        self.values = {name: np.full(count, value) for name, value in known.items()}
        self.rows = len(next(iter(columns.values())))

    def of(self, law: Expression, y: Floats, names: list[str], bounds: Floats) -> Floats:
        """count × names, within the bounds."""
        self._visit(law)
        self._aim(law, self.random.choice(y, self.count))
        drawn = np.column_stack([self.values[name] for name in names])
        strays = self.random.random(drawn.shape) < WILD
        drawn *= 10 ** (WILDNESS * strays * self.random.standard_normal(drawn.shape))
        low, high = bounds
        anywhere = low + (high - low) * self.random.random(drawn.shape)
        for other in (-drawn, anywhere, low + np.abs(drawn), high - np.abs(drawn)):
            drawn = np.where((low <= drawn) & (drawn <= high) & np.isfinite(drawn), drawn, other)
        return np.asarray(drawn)

    def _visit(self, node: Expression) -> None:
        """Draw the parameters whose size a part of the formula suggests by itself."""
        if not isinstance(node, Call):
            return
        for argument in node.arguments:
            self._visit(argument)
        if node.name in SUMS:
            self._balance(node)
        elif node.name == "^":
            exponent = node.arguments[1]
            self._aim(exponent, self._signed(ARGUMENTS if self._varies(exponent) else EXPONENTS))
        elif node.name in WAVES:
            angle = np.pi * half_turns(self.columns) * self.random.random(self.count) ** 2
            self._aim(node.arguments[0], angle, is_range=True)
        elif len(node.arguments) == 1 and node.name not in SCALE_FREE:
            self._aim(node.arguments[0], self._signed(ARGUMENTS))

    def _balance(self, node: Call) -> None:
        """Where one side is known, the other cancels it at some row, or is of a similar size."""
        known, other = sorted(node.arguments, key=self._is_open)
        if self._is_open(known) or not self._is_open(other) or known == 0.0:
            return
        cancelling = self._value(known) * (-1 if node.name == "+" else 1)
        chance = PLACE_ADDED if node.name == "+" else PLACE_TAKEN
        is_place = (self.random.random(self.count) < chance) & self._varies(known)
        self._aim(other, np.where(is_place, cancelling, self._size(known) * self._signed(RATIOS)))

    def _aim(self, node: Expression, goal: Floats, is_range: bool = False) -> None:
        """Draw its open parameters so that it comes to about `goal`, or varies by that much."""
        if not self._is_open(node):
            return
        if not isinstance(node, Call):
            self.values[str(node)] = goal
        elif node.name in SCALE_FREE:
            self._aim(node.arguments[0], SCALE_FREE[node.name](goal))
        elif node.name == "^":
            self._aim(node.arguments[0], self._root(goal, node.arguments[1]))
        elif node.name in SUMS:
            sides = zip(node.arguments, (1, -1 if node.name == "-" else 1), strict=True)
            for side, sign in sorted(sides, key=lambda pair: not self._varies(pair[0])):
                self._aim(side, sign * goal, is_range)
                self._balance(node)
        else:
            self._share(node, goal, is_range)

    def _share(self, node: Call, goal: Floats, is_range: bool) -> None:
        """In a product or a quotient, the last open factor makes up the goal."""
        first, last = sorted(node.arguments, key=lambda a: (self._is_open(a), not self._varies(a)))
        self._aim(first, self._signed(EXPONENTS))
        size = self._size(first)
        if is_range and self._varies(first):
            size = np.where((span := ranges(first, self.columns, self.values)) > 0, span, size)
        if node.name == "*":
            self._aim(last, goal / size, is_range)
        else:
            self._aim(last, goal * size if last is node.arguments[0] else size / goal, is_range)

    def _root(self, goal: Floats, exponent: Expression) -> Floats:
        sign = np.sign(goal) if exponent in (1.0, 3.0) else 1
        return np.asarray(sign * np.abs(goal) ** (1 / self._size(exponent)))

    def _is_open(self, node: Expression) -> bool:
        return any(name not in self.values and name not in self.columns for name in names_in(node))

    def _varies(self, node: Expression) -> bool:
        return any(name in self.columns for name in names_in(node))

    def _value(self, node: Expression) -> Floats:
        """At a random row for each draw."""
        rows = self.random.integers(self.rows, size=self.count)
        own = {name: values[rows] for name, values in self.columns.items()}
        return evaluate(node, self.values | own) * np.ones(self.count)

    def _size(self, node: Expression) -> Floats:
        """Its value, or how much it differs between two rows."""
        one, other = self._value(node), self._value(node)
        size = np.where(self._either() & (one != other), np.copysign(one - other, one), one)
        return np.where(size == 0, np.where(other == 0, 1, other), size)

    def _either(self) -> Mask:
        return self.random.random(self.count) < 0.5

    def _signed(self, powers: tuple[float, float]) -> Floats:
        signs = np.where(self.random.random(self.count) < NEGATIVE, -1, 1)
        return np.asarray(signs * 10 ** self.random.uniform(*powers, self.count))
