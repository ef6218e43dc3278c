"""Formulas laid out for evaluating them many times, with each common part computed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.formulas.graph import CALLS, Call, Expression

Operation = tuple[int, Callable[..., Any], tuple[int, ...]]
"""The register to fill, the function, and the registers of its arguments."""


@dataclass(frozen=True)
class Tape:
    """Names come in stages, so that a change to the later ones repeats only their own work."""

    blank: list[Any]
    names: list[list[int]]
    operations: list[list[Operation]]
    outputs: list[int]
    """The register of each formula."""

    @classmethod
    def of(cls, formulas: Sequence[Expression], stages: Sequence[Sequence[str]]) -> "Tape":
        blank: list[Any] = []
        operations: list[list[Operation]] = [[] for _ in stages]
        known: dict[Any, int] = {}
        stage_of: list[int] = []

        def register(key: Any, stage: int, value: Any = None) -> int:
            known[key] = len(blank)
            blank.append(value)
            stage_of.append(stage)
            return known[key]

        def placed(node: Expression) -> int:
            if not isinstance(node, Call):
                return known[node] if node in known else register(node, 0, np.float64(node))  # type: ignore[arg-type]
            arguments = tuple(map(placed, node.arguments))
            if (key := (node.name, arguments)) not in known:
                stage = max(stage_of[argument] for argument in arguments)
                operations[stage].append((register(key, stage), CALLS[node.name], arguments))
            return known[key]

        names = [[register(name, stage) for name in own] for stage, own in enumerate(stages)]
        return cls(blank, names, operations, list(map(placed, formulas)))

    def run(self, stage: int, values: Any, earlier: list[Any] | None = None) -> list[Any]:
        """The registers, after those of the `earlier` stages and these values of its names."""
        registers = list(earlier or self.blank)
        for place, value in zip(self.names[stage], values, strict=True):
            registers[place] = value
        for place, function, arguments in self.operations[stage]:
            registers[place] = function(*[registers[argument] for argument in arguments])
        return registers
