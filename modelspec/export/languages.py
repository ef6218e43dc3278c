"""What rendering a program takes in any language. Users' text reaches only comments and strings."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from textwrap import wrap
from typing import ClassVar

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.export.program import Program
from modelspec.export.steps import Labels, Loop, Step, calls_in
from modelspec.formulas.graph import Call, Expression

INDENT = "    "
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}
_LIBRARY_NAMES = {"^": "pow", "abs": "fabs"}


@dataclass(frozen=True)
class Language(ABC):
    program: Program
    precision: str

    helper_sources: ClassVar[Mapping[str, str]]
    """For the calls that the standard library lacks, with `{name}` for the function's own."""

    @abstractmethod
    def source(self, header: list[str]) -> str: ...

    @property
    @abstractmethod
    def signatures(self) -> list[str]:
        """Of the function that gives the readout, and then of any that picks a class by it."""

    @abstractmethod
    def comment(self, text: str) -> str: ...

    @abstractmethod
    def statement(self, step: Step, value: str, is_first: bool) -> str: ...

    @abstractmethod
    def loop(self, loop: Loop, body: list[str]) -> list[str]: ...

    @abstractmethod
    def number(self, value: float) -> str: ...

    @abstractmethod
    def label(self, label: str | None) -> str: ...

    @abstractmethod
    def sequence(self, items: str) -> str: ...

    @abstractmethod
    def applied(self, name: str, arguments: list[str]) -> str: ...

    def needs_helper(self, node: Call) -> bool:
        return node.name in self.helper_sources

    @cached_property
    def helpers(self) -> dict[str, str]:
        """The names of the functions that the file defines for its calls."""
        calls = {node.name for node, _ in calls_in(self.program.steps) if self.needs_helper(node)}
        words = {"^": "pow", "/": "divide"}
        return {name: self.named(words.get(name, name)) for name in sorted(calls)}

    @cached_property
    def readout_function(self) -> str:
        """The file's own name goes to the function that agrees with `predict`."""
        readout = self.program.readout
        return self.named(readout.name) if readout.classes else self.program.name

    def named(self, word: str) -> str:
        return self.program.names.new(f"{self.program.name}_{word}")

    def body(self, steps: list[Step], declared: set[str], term: str = "") -> Iterator[str]:
        for step in steps:
            if step.term != term:
                yield from ("", self.comment(term := step.term))
            if isinstance(value := step.value, Loop):
                yield from self.loop(value, indented([*self.body(value.steps, declared, term)]))
                continue
            text = self.table(value) if isinstance(value, list | np.ndarray) else self.text(value)
            yield from self.statement(step, text, step.name not in declared).split("\n")
            declared.add(step.name)

    def table(self, table: Floats | Labels) -> str:
        if isinstance(table, list):
            lines = [f"{self.label(label)}," for label in table]
        elif table.ndim == 1:
            numbers = " ".join(f"{self.number(value)}," for value in table)
            lines = wrap(numbers, 88, break_on_hyphens=False)
        else:
            lines = "\n".join(f"{self.table(row)}," for row in table).split("\n")
        if len(lines) == 1:
            return self.sequence(lines[0])
        return self.sequence("".join(f"\n{INDENT}{line}" for line in lines) + "\n")

    def whole(self, value: Expression) -> str:
        return str(int(value)) if isinstance(value, float) else self.text(value)

    def text(self, value: Expression, binding: int = 0) -> str:
        """With the brackets that keep the order of operations, and so the rounding."""
        if not isinstance(value, Call):
            return self.number(value) if isinstance(value, float) else str(value)
        if value.name not in _BINDING or self.needs_helper(value):
            first, *others = arguments = [self.text(argument) for argument in value.arguments]
            if value.name == "sign":
                return f"(({first} > 0) - ({first} < 0))"
            if value.name in ("equals", "above"):
                return f"({first} {'==' if value.name == 'equals' else '>'} {others[0]})"
            if value.name == "at":
                return first + "".join(f"[{index}]" for index in others)
            name = value.name if value.name in self.helpers else _LIBRARY_NAMES.get(value.name)
            return self.applied(name or value.name, arguments)
        sign, (left, right), own = value.name, value.arguments, _BINDING[value.name]
        if sign == "+" and isinstance(right, float) and right < 0:
            sign, right = "-", -right
        text = f"{self.text(left, own)} {sign} {self.text(right, own + 1)}"
        return f"({text})" if own < binding else text


def harmless(text: str) -> str:
    """Text that cannot end a comment: on one line, and with no `*/`, `/*` or trigraph."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)


def indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines]


def joined(*parts: list[str]) -> str:
    return "".join(f"{line.rstrip(' ')}\n" for lines in parts for line in lines)
