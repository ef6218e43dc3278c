"""Rendering a program in C99 or Python. Users' text reaches only comments and string literals."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import wrap

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.export.program import Labels, Program, Step
from modelspec.formulas.graph import Call, Expression

INDENT = "    "
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}
_LIBRARY_NAMES = {"^": "pow", "abs": "fabs"}


@dataclass(frozen=True)
class Language(ABC):
    program: Program
    precision: str

    @abstractmethod
    def source(self, header: list[str]) -> str: ...

    @property
    @abstractmethod
    def signature(self) -> str: ...

    @abstractmethod
    def comment(self, text: str) -> str: ...

    @abstractmethod
    def statement(self, step: Step, value: str, is_first: bool) -> str: ...

    @abstractmethod
    def number(self, value: float) -> str: ...

    @abstractmethod
    def label(self, label: str | None) -> str: ...

    @abstractmethod
    def sequence(self, items: str) -> str: ...

    @abstractmethod
    def applied(self, name: str, arguments: list[str]) -> str: ...

    @property
    def searches(self) -> list[str]:
        return sorted({step.search for step in self.program.steps if step.search})

    def body(self) -> Iterator[str]:
        declared, term = set(), ""
        for step in self.program.steps:
            if step.term != term:
                yield from ("", self.comment(term := step.term))
            value = step.value
            text = self.table(value) if isinstance(value, list | np.ndarray) else self.text(value)
            yield from self.statement(step, text, step.name not in declared).split("\n")
            declared.add(step.name)

    def table(self, table: Floats | Labels) -> str:
        if isinstance(table, list):
            lines = [f"{self.label(label)}," for label in table]
        elif table.ndim == 1:
            lines = wrap(" ".join(f"{self.number(value)}," for value in table), 88)
        else:
            lines = "\n".join(f"{self.table(row)}," for row in table).split("\n")
        if len(lines) == 1:
            return self.sequence(lines[0])
        return self.sequence("".join(f"\n{INDENT}{line}" for line in lines) + "\n")

    def text(self, value: Expression, binding: int = 0) -> str:
        """With the brackets that keep the order of operations, and so the rounding."""
        if not isinstance(value, Call):
            return self.number(value) if isinstance(value, float) else str(value)
        if value.name not in _BINDING:
            first, *others = arguments = [self.text(argument) for argument in value.arguments]
            if value.name == "sign":
                return f"(({first} > 0) - ({first} < 0))"
            if value.name == "at":
                return first + "".join(f"[{index}]" for index in others)
            return self.applied(_LIBRARY_NAMES.get(value.name, value.name), arguments)
        sign, (left, right), own = value.name, value.arguments, _BINDING[value.name]
        if sign == "+" and isinstance(right, float) and right < 0:
            sign, right = "-", -right
        text = f"{self.text(left, own)} {sign} {self.text(right, own + 1)}"
        return f"({text})" if own < binding else text


class C(Language):
    def source(self, header: list[str]) -> str:
        read = {name for step in self.program.steps for name in step.reads}
        unused = [f"(void){a.name};" for a in self.program.arguments if a.name not in read]
        helpers = [
            _C_HELPERS[search].format(name=self.program.helpers[search], number=self.precision)
            for search in self.searches
        ]
        return _joined(
            ["/*", *(f" * {_harmless(line)}" for line in header), " */", ""],
            ["#include <math.h>", *["#include <string.h>"] * ("level" in self.searches), ""],
            [*helpers, f"{self.signature};", "", self.signature, "{"],
            _indented([*unused, *self.body(), f"return {self.program.steps[-1].name};"]),
            ["}"],
        )

    @property
    def signature(self) -> str:
        arguments = (
            f"{self.precision} {a.name}" if a.labels is None else f"const char *{a.name}"
            for a in self.program.arguments
        )
        return f"{self.precision} {self.program.name}({', '.join(arguments)})"

    def comment(self, text: str) -> str:
        return f"/* {_harmless(text)} */"

    def statement(self, step: Step, value: str, is_first: bool) -> str:
        if isinstance(step.value, list):
            return f"static const char *const {step.name}[{len(step.value)}] = {value};"
        if isinstance(step.value, np.ndarray):
            shape = "".join(f"[{length}]" for length in step.value.shape)
            return f"static const {self.precision} {step.name}{shape} = {value};"
        kind = "int " if step.search else f"{self.precision} "
        return f"{kind * is_first}{step.name} = {value};"

    def number(self, value: float) -> str:
        if self.precision == "double":
            return repr(float(value))
        if abs(value) > float(np.finfo(np.float32).max):
            raise ConfigError(f"The model holds {value:.3g}, which no float can. Export as double.")
        return f"{np.float32(value)!s}f"

    def label(self, label: str | None) -> str:
        if label is None:
            return "NULL"
        octal = re.sub(rb'[^ -~]|["\\?]', lambda m: b"\\%03o" % ord(m[0]), label.encode())
        return f'"{octal.decode()}"'

    def sequence(self, items: str) -> str:
        return f"{{{items.removesuffix(',')}}}"

    def applied(self, name: str, arguments: list[str]) -> str:
        if name == "missing":
            return "(isnan({}) ? {} : {})".format(*arguments)
        if helper := self.program.helpers.get(name):
            table, key = arguments
            return f"{helper}({table}, sizeof {table} / sizeof *{table}, {key})"
        return f"{name}{'f' * (self.precision == 'float')}({', '.join(arguments)})"


class Python(Language):
    def source(self, header: list[str]) -> str:
        helpers = [_PYTHON_HELPERS[s].format(name=self.program.helpers[s]) for s in self.searches]
        body = [*self.body(), f"return {self.program.steps[-1].name}"]
        imports = ["import math", ""] * any("math." in line for line in body)
        return _joined(
            [*map(self.comment, header), "", *imports, "", *helpers],
            [f"def {self.signature}:", *_indented(body)],
        )

    @property
    def signature(self) -> str:
        return f"{self.program.name}({', '.join(a.name for a in self.program.arguments)})"

    def comment(self, text: str) -> str:
        return f"# {_harmless(text)}"

    def statement(self, step: Step, value: str, is_first: bool) -> str:
        return f"{step.name} = {value}"

    def number(self, value: float) -> str:
        return repr(float(value))

    def label(self, label: str | None) -> str:
        return repr(label)

    def sequence(self, items: str) -> str:
        return f"({items})"

    def applied(self, name: str, arguments: list[str]) -> str:
        if name == "missing":
            return "({1} if math.isnan({0}) else {2})".format(*arguments)
        return f"{self.program.helpers.get(name, f'math.{name}')}({', '.join(arguments)})"


def _harmless(text: str) -> str:
    """Text that cannot end a comment: on one line, and with no `*/`, `/*` or trigraph."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)


def _indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines]


def _joined(*parts: list[str]) -> str:
    return "".join(f"{line.rstrip(' ')}\n" for lines in parts for line in lines)


_C_HELPERS = {
    "piece": """\
static int {name}(const {number} *knots, int count, {number} x)
{{
    int piece = 0;
    while (piece < count && knots[piece] <= x)
        piece++;
    return piece;
}}
""",
    "level": """\
static int {name}(const char *const *labels, int count, const char *label)
{{
    int level;
    for (level = 0; level < count; level++)
        if (label && labels[level] ? strcmp(label, labels[level]) == 0 : label == labels[level])
            break;
    return level;
}}
""",
}
_PYTHON_HELPERS = {
    "piece": """\
def {name}(knots, x):
    return sum(1 for knot in knots if knot <= x)

""",
    "level": """\
def {name}(labels, label):
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    text = None if label is None or label != label else str(label)
    return labels.index(text) if text in labels else len(labels)

""",
}
