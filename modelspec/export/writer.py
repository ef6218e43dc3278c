"""Turning graphs into steps. What has a hint is computed once, outside any loop if it can be."""

from dataclasses import dataclass, field

from modelspec.core.arrays import Floats
from modelspec.export.names import Names
from modelspec.export.series import SERIES, cheapest, with_constant
from modelspec.export.steps import Labels, Loop, Step
from modelspec.formulas.graph import (
    COUNTER,
    SO_FAR,
    Array,
    Call,
    Expression,
    call,
    plus,
    times,
)


@dataclass
class _Block:
    """The function's body or a loop's. `variables` has what is computed in it already."""

    variables: dict[Expression, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)


class Writer:
    def __init__(self, by_horner: bool) -> None:
        self.names, self.term, self.by_horner = Names(), "", by_horner
        self.body = self.block = _Block()
        self._looping: dict[Call, bool] = {}

    def written(self, graph: Expression) -> Expression:
        """What is left of a graph, once its parts that need steps have them."""
        if not isinstance(graph, Call | Array):
            return self.block.variables.get(graph, graph) if isinstance(graph, str) else graph + 0.0
        if isinstance(graph, Call) and not graph.hint:
            return self._spelled(graph, "")
        outer = self.block
        self.block = outer if self._is_looping(graph) else self.body
        if graph not in (known := self.block.variables):
            value = graph.values if isinstance(graph, Array) else self._spelled(graph, graph.hint)
            known[graph] = value if isinstance(value, str) else self.let(graph.hint, value)
        self.block = outer
        return known[graph]

    def accumulated(self, name: str, total: Expression, graph: Expression) -> Expression:
        """`total` plus the graph, added up in the variable `name` one addend at a time."""
        if isinstance(graph, Call) and graph.name == "sum" and not graph.hint:
            return self._summed(name, total, graph)
        if isinstance(total, float) and (both := with_constant(graph, total)) is not None:
            if isinstance(both, float):
                return both
            total, graph = 0.0, both
        return total if graph == 0.0 else self.assign(name, plus(total, self.written(graph)))

    def assign(self, name: str, value: Expression | Floats | Labels | Loop) -> str:
        self.block.steps.append(Step(name, value, self.term))
        return name

    def let(self, hint: str, value: Expression | Floats | Labels) -> str:
        return self.assign(self.names.new(hint), value)

    def held(self, graph: Expression, hint: str) -> Expression:
        """A number or a variable, which can be read many times at no cost."""
        value = self.written(graph)
        return self.let(hint, value) if isinstance(value, Call) else value

    def _spelled(self, graph: Call, hint: str) -> Expression:
        name, arguments = graph.name, graph.arguments
        if name == "sum":
            return self._summed(self.names.new(hint or "s"), 0.0, graph)
        if name == "fold":
            return self._folded(self.names.new(hint or "s"), *arguments)
        if name in SERIES:
            if (cheaper := cheapest(graph, self.by_horner)) != call(name, *arguments):
                return self.written(cheaper)
            rule = self._by_horner if name == "series" else self._by_clenshaw
            return rule(self.held(arguments[0], "t"), arguments[1:])
        if name == "sign":
            return call(name, self.held(arguments[0], "t"))
        if name == "^" and arguments[1] == 2.0:
            return call("*", base := self.held(arguments[0], "t"), base)
        return call(name, *map(self.written, arguments))

    def _summed(self, name: str, total: Expression, graph: Call) -> Expression:
        for addend in graph.arguments:
            total = self.accumulated(name, total, addend)
        return total

    def _by_horner(self, t: Expression, terms: tuple[Expression, ...]) -> Expression:
        name = self.names.new("p")
        total: Expression = 0.0
        for term in reversed(terms):
            value = plus(times(total, t), self.written(term))
            total = self.assign(name, value) if isinstance(value, Call) else value
        return total

    def _by_clenshaw(self, t: Expression, terms: tuple[Expression, ...]) -> Expression:
        """bₖ = cₖ + 2 t bₖ₊₁ − bₖ₊₂, and the last step takes t alone. No term grows large."""
        twice = self.let("twice", call("+", t, t))
        last: Expression = 0.0
        before: Expression = 0.0
        for place, term in reversed(list(enumerate(terms))):
            value = plus(times(twice if place else t, last), self.written(term))
            value = value if before == 0.0 else call("-", value, before)
            last, before = self.let("b", value) if isinstance(value, Call) else value, last
        return last

    def _folded(
        self, name: str, start: Expression, stop: Expression, most: Expression, body: Expression
    ) -> str:
        outer, counter = self.block, self.names.new("i")
        start, stop = self.written(start), self.written(stop)
        self.assign(name, 0.0)
        self.block = inner = _Block({COUNTER: counter, SO_FAR: name})
        self.assign(name, self.written(body))
        self.block = outer
        return self.assign(name, Loop(counter, start, stop, int(most), inner.steps))  # type: ignore[arg-type]

    def _is_looping(self, graph: Expression) -> bool:
        """Whether it changes from one turn of the present loop to the next."""
        if not isinstance(graph, Call):
            return graph in (COUNTER, SO_FAR)
        if graph not in self._looping:
            self._looping[graph] = graph.name != "fold" and any(
                map(self._is_looping, graph.arguments)
            )
        return self._looping[graph]
