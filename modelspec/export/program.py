"""A model as a list of assignments: the one description that every language renders.

Values are graphs whose names are variables. Sums and series are spelled out, and one call is new:
`level(labels, label)` is the label's place, or the number of labels if it is not among them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.export.names import Names
from modelspec.formulas.graph import (
    Array,
    Call,
    Expression,
    call,
    evaluate,
    names_in,
    plus,
    substituted,
    times,
)
from modelspec.model.fitted import FittedModel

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
        return names_in(self.value) if isinstance(self.value, Call | str) else []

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
        for step in (step for step in self.steps if step.name not in given):
            if isinstance(step.value, list | np.ndarray):
                known[step.name] = np.array(
                    step.value, object if isinstance(step.value, list) else number
                )
            elif step.search == "level":
                labels, asked = (known[name].tolist() for name in step.reads)
                known[step.name] = np.array([[*labels, label].index(label) for label in asked])
            else:
                known[step.name] = evaluate(step.value, known, number)
        return np.asarray(known[self.steps[-1].name])


def translate(model: FittedModel, name: str) -> Program:
    schema, predictor, writer = model.schema, model.predictor, _Writer()
    decoding, name = predictor.response.decoding(schema.target), writer.names.new(name, "_model")
    arguments = {column: writer.names.new(column) for column in schema.columns}
    total, labels, formulas, given, filled = writer.names.new("y"), {}, {}, [], []
    for place, variable in enumerate(schema.inputs):
        x = writer.written(substituted(variable.expression, arguments))
        if variable.formula:
            x = formulas[place] = writer.let(variable.name, x)
        if variable.levels is not None:
            labels[variable.name] = [None if v is None else str(v) for v in variable.levels]
            x = writer.let(
                f"{x}_level", call("level", writer.let(f"{x}_labels", labels[variable.name]), x)
            )
        given.append(variable.but(name=x))
        if variable.levels is None and variable.name in model.account.filled:
            fill = float(predictor.expansion.fill[place])
            x = writer.let(f"{x}_filled", call("missing", x, fill, x))
        filled.append(variable.but(name=x))
    so_far: Expression = 0.0
    for term, span in predictor.expansion.layout:
        writer.term = term.label
        graph = term.graph(given if term.sees_missing else filled, predictor.coefficients[span, 0])
        if graph is None:
            raise ConfigError(
                f'Cannot export the term "{term.label}". Export covers lines, polynomials, '
                "harmonics, splines and categories: try basis=additive or basis=tensor."
            )
        so_far = writer.accumulated(total, so_far, graph)
    writer.term = (
        f"from {predictor.response.scale(schema.subject)} to {schema.subject.decoded_name}"
    )
    so_far = total if so_far == total else writer.assign(total, 0.0)
    for step in decoding:
        writer.assign(total, substituted(step, {"y": total}))
    return Program(
        name,
        [Argument(own, column, labels.get(column)) for column, own in arguments.items()],
        _without_unused(writer.steps),
        formulas,
        {search: writer.names.new(f"{name}_{search}") for search in ("piece", "level")},
    )


class _Writer:
    """Turns graphs into steps. What has a hint is computed once, for all the terms that use it."""

    def __init__(self) -> None:
        self.names, self.term = Names(), ""
        self.steps: list[Step] = []
        self.variables: dict[Expression, str] = {}

    def written(self, graph: Expression) -> Expression:
        """What is left of a graph, once its parts that need steps have them."""
        if not isinstance(graph, Call | Array):
            return graph
        if graph.hint:
            if graph not in self.variables:
                value = (
                    graph.values
                    if isinstance(graph, Array)
                    else self.written(call(graph.name, *graph.arguments))
                )
                self.variables[graph] = self.let(graph.hint, value)
            return self.variables[graph]
        assert isinstance(graph, Call)
        if graph.name == "sum":
            return self.accumulated(self.names.new("s"), 0.0, graph)
        if graph.name != "series":
            return call(graph.name, *map(self.written, graph.arguments))
        base, name = self.written(graph.arguments[0]), self.names.new("p")
        total: Expression = 0.0
        for coefficient in reversed(graph.arguments[1:]):  # Horner's rule
            value = plus(times(total, base), self.written(coefficient))
            total = value if value == 0.0 else self.assign(name, value)
        return total

    def accumulated(self, name: str, total: Expression, graph: Expression) -> Expression:
        """`total` plus the graph, added up in the variable `name` one addend at a time."""
        if isinstance(graph, Call) and graph.name == "sum":
            for addend in graph.arguments:
                total = self.accumulated(name, total, addend)
            return total
        return total if graph == 0.0 else self.assign(name, plus(total, self.written(graph)))

    def assign(self, name: str, value: Value) -> str:
        self.steps.append(Step(name, value, self.term))
        return name

    def let(self, hint: str, value: Value) -> str:
        return self.assign(self.names.new(hint), value)


def _without_unused(steps: list[Step]) -> list[Step]:
    """Zero coefficients leave variables that nothing reads, and compilers warn of those."""
    kept, wanted = [], {steps[-1].name}
    for step in reversed(steps):
        if step.name in wanted:
            kept.append(step)
            wanted.remove(step.name)
            wanted.update(step.reads)
    return kept[::-1]
