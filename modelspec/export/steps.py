"""A model as a list of assignments: the one description that every language renders.

Values are graphs whose names are variables. Sums, series and folds are spelled out, and one call is
new: `level(labels, label)` is the label's place, or the number of labels if it is not among them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.formulas.graph import Call, Expression, evaluate, names_in

Labels = list[str | None]
INDEXING = ("piece", "level", "index")
_COSTS = {"+": "addition", "-": "addition", "*": "multiplication", "/": "division"}
_COSTS |= dict.fromkeys(("min", "max", "sign", "abs", "equals", "above", "missing"), "comparison")
_COSTS |= {"piece": "table search", "level": "table search", "at": "", "index": ""}


@dataclass(frozen=True)
class Loop:
    """The `steps` for each `counter` from `start` to just before `stop`: `most` turns at most."""

    counter: str
    start: Expression
    stop: Expression
    most: int
    steps: list["Step"]


@dataclass(frozen=True)
class Step:
    """`name = value`, or a loop that updates it. `term` is the part of the model it belongs to."""

    name: str
    value: Expression | Floats | Labels | Loop
    term: str = ""

    @property
    def reads(self) -> list[str]:
        if isinstance(loop := self.value, Loop):
            inner = [name for step in loop.steps for name in step.reads]
            return [self.name, *names_in(loop.start), *names_in(loop.stop), *inner]
        return names_in(self.value) if isinstance(self.value, Call | str) else []

    @property
    def is_index(self) -> bool:
        return isinstance(self.value, Call) and self.value.name in INDEXING


def calls_in(steps: Iterable[Step], repeats: int = 1) -> Iterator[tuple[Call, int]]:
    """Each with the most times that it is made."""
    for step in steps:
        if isinstance(step.value, Loop):
            yield from calls_in(step.value.steps, repeats * step.value.most)
        waiting = [step.value]
        while waiting:
            if isinstance(node := waiting.pop(), Call):
                yield node, repeats
                waiting += node.arguments


def operations(steps: Iterable[Step]) -> Counter[str]:
    """By kind: arithmetic by its noun, and a library's function by its name."""
    counts: Counter[str] = Counter()
    for node, repeats in calls_in(steps):
        if kind := _COSTS.get(node.name, "pow" if node.name == "^" else node.name):
            counts[kind] += repeats
    return counts


def without_unused(steps: list[Step], results: Iterable[str]) -> list[Step]:
    """Zero coefficients leave variables that nothing reads, and compilers warn of those."""
    kept, wanted = [], set(results)
    for step in reversed(steps):
        if step.name in wanted:
            kept.append(step)
            wanted.remove(step.name)
            wanted.update(step.reads)
    return kept[::-1]


def run(steps: Iterable[Step], known: dict[str, Any], number: type[np.floating[Any]]) -> None:
    """For arrays of arguments, rounding each operation to `number`, as the written code does."""
    for step in steps:
        if isinstance(value := step.value, Loop):
            start, stop = (evaluate(end, known).astype(int) for end in (value.start, value.stop))
            for count in range(int(np.max(stop - start))):
                before, known[value.counter] = known[step.name], np.minimum(start + count, stop - 1)
                run(value.steps, known, number)
                if stop.ndim:
                    known[step.name] = np.where(start + count < stop, known[step.name], before)
        elif isinstance(value, list | np.ndarray):
            known[step.name] = np.array(value, object if isinstance(value, list) else number)
        elif isinstance(value, Call) and value.name == "level":
            labels, asked = (known[name].tolist() for name in step.reads)
            known[step.name] = np.array([[*labels, x].index(x) for x in asked], number)
        else:
            known[step.name] = evaluate(value, known, number).astype(number, copy=False)
