"""A program in C99."""

import re
from functools import cached_property

import numpy as np

from modelspec.core.errors import ConfigError
from modelspec.export.languages import Language, harmless, indented, joined
from modelspec.export.steps import Loop, Step

_PIECE = """\
static int {name}(const {number} *knots, int count, {number} x)
{{
    int low = 0;
    while (low < count) {{
        int middle = (low + count) / 2;
        if (knots[middle] <= x)
            low = middle + 1;
        else
            count = middle;
    }}
    return low;
}}
"""
_LEVEL = """\
static int {name}(const char *const *labels, int count, const char *label)
{{
    int level;
    for (level = 0; level < count; level++)
        if (label && labels[level] ? strcmp(label, labels[level]) == 0 : label == labels[level])
            break;
    return level;
}}
"""
# The library's fmin and fmax would hide a NaN.
_EXTREME = """\
static {number} {name}({number} a, {number} b)
{{
    return a SIGN b || isnan(a) ? a : b;
}}
"""


class C(Language):
    helper_sources = {  # noqa: RUF012
        "piece": _PIECE,
        "level": _LEVEL,
        "min": _EXTREME.replace("SIGN", "<"),
        "max": _EXTREME.replace("SIGN", ">"),
    }

    def source(self, header: list[str]) -> str:
        program = self.program
        read = {name for step in program.steps for name in step.reads} | set(program.results)
        unused = [f"(void){a.name};" for a in program.arguments if a.name not in read]
        helpers = [
            self.helper_sources[call].format(name=name, number=self.precision)
            for call, name in self.helpers.items()
        ]
        ending = [f"{self._out}[{k}] = {name};" for k, name in enumerate(program.results)]
        return joined(
            ["/*", *(f" * {harmless(line)}" for line in header), " */", ""],
            ["#include <math.h>", *["#include <string.h>"] * ("level" in self.helpers), ""],
            [*helpers, *(f"{signature};" for signature in self.signatures)],
            ["", self.signatures[0], "{"],
            indented([*unused, *self.body(program.steps, set())]),
            indented(ending if len(ending) > 1 else [f"return {program.results[0]};"]),
            ["}"],
            self._choice() if program.readout.classes else [],
        )

    @property
    def signatures(self) -> list[str]:
        program, number = self.program, self.precision
        arguments = ", ".join(
            f"{number} {a.name}" if a.labels is None else f"const char *{a.name}"
            for a in program.arguments
        )
        if (count := len(program.results)) == 1:
            return [f"{number} {program.name}({arguments})"]
        return [
            f"void {self.readout_function}({arguments}, {number} {self._out}[{count}])",
            *[f"const char *{program.name}({arguments})"] * bool(program.readout.classes),
        ]

    def comment(self, text: str) -> str:
        return f"/* {harmless(text)} */"

    def statement(self, step: Step, value: str, is_first: bool) -> str:
        if isinstance(step.value, list):
            return f"static const char *const {step.name}[{len(step.value)}] = {value};"
        if isinstance(step.value, np.ndarray):
            shape = "".join(f"[{length}]" for length in step.value.shape)
            return f"static const {self.precision} {step.name}{shape} = {value};"
        kind = "int " if step.is_index else f"{self.precision} "
        return f"{kind * is_first}{step.name} = {value};"

    def loop(self, loop: Loop, body: list[str]) -> list[str]:
        i, start, stop = loop.counter, self.whole(loop.start), self.whole(loop.stop)
        return [f"for (int {i} = {start}; {i} < {stop}; {i}++) {{", *body, "}"]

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
        if name == "index":
            return f"(int)({arguments[0]})"
        if name in ("piece", "level"):
            table, key = arguments
            arguments = [table, f"sizeof {table} / sizeof *{table}", key]
        function = self.helpers.get(name, name + "f" * (self.precision == "float"))
        return f"{function}({', '.join(arguments)})"

    @cached_property
    def _out(self) -> str:
        return self.program.names.new(self.program.readout.name)

    def _choice(self) -> list[str]:
        program, readout, out = self.program, self.program.readout, self._out
        classes, factors, best, k = map(program.names.new, ("classes", "factors", "best", "k"))
        tables = [Step(classes, list(map(str, readout.classes))), Step(factors, readout.factors)]
        count, arguments = len(program.results), [a.name for a in program.arguments]
        body = [
            *self.body(tables, set()),
            f"{self.precision} {out}[{count}];",
            f"int {best} = 0;",
            f"{self.readout_function}({', '.join([*arguments, out])});",
            f"for (int {k} = 1; {k} < {count}; {k}++)",
            f"    if ({out}[{k}] * {factors}[{k}] > {out}[{best}] * {factors}[{best}])",
            f"        {best} = {k};",
            f"return isnan({out}[{count - 1}]) ? 0 : {classes}[{best}];",
        ]
        return ["", self.signatures[1], "{", *indented(body), "}"]
