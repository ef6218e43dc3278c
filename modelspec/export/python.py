"""A program in Python, with nothing but its standard library."""

from modelspec.export.languages import Language, harmless, indented, joined
from modelspec.export.steps import Loop, Step
from modelspec.formulas.graph import Call

_PIECE = """\
def {name}(knots, x):
    return sum(1 for knot in knots if knot <= x)
"""
_LEVEL = """\
def {name}(labels, label):
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    text = None if label is None or label != label else str(label)
    return labels.index(text) if text in labels else len(labels)
"""
# Python's own min and max would hide a NaN.
_EXTREME = """\
def {name}(a, b):
    return a if a SIGN b or a != a else b
"""
# Python raises an error where C and NumPy give infinity.
_GROWTH = """\
def {name}(x):
    try:
        return math.{call}(x)
    except OverflowError:
        return math.{call}(x * math.inf)
"""
_LOGARITHM = """\
def {name}(x):
    return math.{call}(x) if x else -math.inf
"""
_DIVISION = """\
def {name}(a, b):
    return a / b if b else a * math.copysign(math.inf, b)
"""
_POWER = """\
def {name}(a, b):
    try:
        return math.pow(a, b) if a or b >= 0 else math.inf
    except OverflowError:
        return math.pow(math.copysign(1, a), b) * math.inf
"""
_UNBOUNDED = {
    **dict.fromkeys(("exp", "expm1", "sinh", "cosh"), _GROWTH),
    **dict.fromkeys(("log", "log2", "log10"), _LOGARITHM),
    "/": _DIVISION,
    "^": _POWER,
}


class Python(Language):
    helper_sources = {  # noqa: RUF012
        "piece": _PIECE,
        "level": _LEVEL,
        "min": _EXTREME.replace("SIGN", "<"),
        "max": _EXTREME.replace("SIGN", ">"),
        **_UNBOUNDED,
    }

    def source(self, header: list[str]) -> str:
        program = self.program
        helpers = [
            self.helper_sources[call].format(name=name, call=call) + "\n"
            for call, name in self.helpers.items()
        ]
        body = [*self.body(program.steps, set()), f"return {', '.join(program.results)}"]
        imports = ["import math", ""] * any("math." in line for line in [*helpers, *body])
        return joined(
            [*map(self.comment, header), "", *imports, "", *helpers],
            [f"def {self.signatures[0]}:", *indented(body)],
            self._choice() if program.readout.classes else [],
        )

    @property
    def signatures(self) -> list[str]:
        arguments = ", ".join(argument.name for argument in self.program.arguments)
        names = dict.fromkeys([self.readout_function, self.program.name])
        return [f"{name}({arguments})" for name in names]

    def needs_helper(self, node: Call) -> bool:
        if node.name not in _UNBOUNDED:
            return super().needs_helper(node)
        is_by_number = node.name == "/" and isinstance(node.arguments[1], float)
        return self.program.passes_infinity and not (is_by_number and node.arguments[1])

    def comment(self, text: str) -> str:
        return f"# {harmless(text)}"

    def statement(self, step: Step, value: str, is_first: bool) -> str:
        return f"{step.name} = {value}"

    def loop(self, loop: Loop, body: list[str]) -> list[str]:
        ends = f"{self.whole(loop.start)}, {self.whole(loop.stop)}"
        return [f"for {loop.counter} in range({ends}):", *body]

    def number(self, value: float) -> str:
        return repr(float(value))

    def label(self, label: str | None) -> str:
        return repr(label)

    def sequence(self, items: str) -> str:
        return f"({items})"

    def applied(self, name: str, arguments: list[str]) -> str:
        if name == "missing":
            return "({1} if math.isnan({0}) else {2})".format(*arguments)
        function = self.helpers.get(name, "int" if name == "index" else f"math.{name}")
        return f"{function}({', '.join(arguments)})"

    def _choice(self) -> list[str]:
        readout = self.program.readout
        values, factors = map(self.program.names.new, (readout.name, "factors"))
        body = [
            f"{factors} = {self.table(readout.factors)}",
            f"{values} = [a * b for a, b in zip({self.signatures[0]}, {factors})]",
            f"if {values}[-1] != {values}[-1]:",
            "    return None",
            f"return {(*readout.classes,)!r}[{values}.index(max({values}))]",
        ]
        return ["", "", f"def {self.signatures[1]}:", *indented("\n".join(body).split("\n"))]
