"""From a model to the steps that compute it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.export.names import Names
from modelspec.export.steps import Labels, Step, run, without_unused
from modelspec.export.writer import Writer
from modelspec.formulas.graph import Expression, call, substituted
from modelspec.model.fitted import FittedModel
from modelspec.objective.responses import Readout


@dataclass(frozen=True)
class Argument:
    name: str
    column: str
    labels: Labels | None


@dataclass(frozen=True)
class Program:
    """A function whose steps leave the values of its `readout` in the variables `results`."""

    name: str
    arguments: list[Argument]
    steps: list[Step]
    results: list[str]
    readout: Readout
    formulas: dict[int, str]
    """The variables that hold inputs such as log(R), by the input's place."""
    passes_infinity: bool
    """Whether it may, on its way to a finite value, as a user's law does at a dose of 0."""
    names: Names

    def run(self, given: Mapping[str, Any], number: type[np.floating[Any]]) -> Floats:
        """rows × results, with each operation rounded to `number`. A given variable is kept."""
        known = {k: v if v.dtype == object else v.astype(number) for k, v in given.items()}
        run((step for step in self.steps if step.name not in given), known, number)
        rows = len(next(iter(given.values())))
        return np.column_stack([np.broadcast_to(known[name], rows) for name in self.results])


def translate(model: FittedModel, name: str, by_horner: bool) -> Program:
    """Polynomials take Horner's rule, or else Clenshaw's, which costs more and rounds less."""
    schema, predictor, writer = model.schema, model.predictor, Writer(by_horner)
    name = writer.names.new(name, "_model")
    arguments = {column: writer.names.new(column) for column in schema.columns}
    labels, formulas, given, filled = {}, {}, [], []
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
    scores = []
    for alpha in predictor.coefficients.T:
        total = writer.names.new("y")
        so_far: Expression = 0.0
        for term, span in predictor.expansion.layout:
            writer.term = term.label
            graph = term.graph(given if term.sees_missing else filled, alpha[span])
            if graph is None:
                raise ConfigError(f'Cannot export the term "{term.label}": it gives no graph.')
            so_far = writer.accumulated(total, so_far, graph)
        scores.append(_variable(writer, total, so_far))
    readout = predictor.response.readout(list(scores), schema.target)
    writer.term = f"from {predictor.response.scale(schema.subject)} to {readout.name}"
    results = [_variable(writer, "", writer.written(graph)) for graph in readout.graphs]
    return Program(
        name,
        [Argument(own, column, labels.get(column)) for column, own in arguments.items()],
        without_unused(writer.body.steps, results),
        results,
        readout,
        formulas,
        predictor.expansion.has_parameters,
        writer.names,
    )


def _variable(writer: Writer, name: str, value: Expression) -> str:
    return value if isinstance(value, str) else writer.assign(name or writer.names.new("y"), value)
