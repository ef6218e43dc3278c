"""One basis on one set of examples: learn it, tune the strengths, and solve."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modelspec import statistics
from modelspec.arrays import Floats
from modelspec.bases.basis import Axis, Learned, Training
from modelspec.bases.expansion import Expansion, fill_gaps
from modelspec.bases.term import Gap, Intercept, Term
from modelspec.data.rows import Examples
from modelspec.data.schema import Schema
from modelspec.errors import ConfigError
from modelspec.fitting.predictor import Predictor
from modelspec.fitting.specification import Specification
from modelspec.fitting.tuning import Tuned, Tuner
from modelspec.limits import MAX_COEFFICIENTS, require_memory
from modelspec.objective.constraints import inequalities
from modelspec.objective.losses import L2, Output
from modelspec.solvers import Problem, Solution
from modelspec.solvers.design import ExpandedDesign


@dataclass(frozen=True)
class Solved:
    """One of the loss's problems, with its answer."""

    output: Output
    tuned: Tuned
    solution: Solution

    @property
    def freedom(self) -> Floats | None:
        """Each coefficient's effective degrees of freedom, where they are known."""
        problem = self.tuned.problem
        if problem.penalty.plain_columns:
            return np.asarray(
                self.solution.alpha.reshape(len(problem.weights), -1).any(axis=1) * 1.0
            )
        if not isinstance(problem.loss, L2) and problem.weights.any():
            return self.tuned.freedom
        matrix = problem.whitening.matrix
        if matrix.shape[1] < len(matrix):
            return np.asarray(np.einsum("ij,ij->i", problem.design.moments.gram @ matrix, matrix))
        return np.asarray(1 - problem.ridge * np.einsum("ij,ij->i", matrix, matrix))


@dataclass(frozen=True)
class Fitted:
    """`settled` is the specification with every automatic choice filled in."""

    predictor: Predictor
    settled: Specification
    learned: Learned
    expansion: Expansion
    solved: list[Solved]
    strengths: dict[str, float]
    ranking: list[dict[str, Any]] = field(default_factory=list)


def training_of(spec: Specification, schema: Schema, examples: Examples) -> tuple[Training, Floats]:
    """What a basis may see, and the values that stand in for missing inputs."""
    sample, extent = examples.sample, examples.extent
    low, high = np.where(extent.is_empty, 0, [extent.low, extent.high])
    # An input with no gap in training may still have one later.
    probe = np.sort(sample.x[:: 1 + len(sample) // 500], axis=0)
    fill = probe[(len(probe) - 1) // 2].copy()
    for column in np.flatnonzero(extent.missing):
        known = ~np.isnan(sample.x[:, column])
        values, w = sample.x[known, column], sample.w[known]
        fill[column] = statistics.quantile(values, w) if known.any() else low[column]
    if extent.missing.any():
        sample = sample.but(x=fill_gaps(sample.x, fill))
    axes = [
        Axis(column, variable, sample.x[:, column], float(low[column]), float(high[column]))
        for column, variable in enumerate(schema.inputs)
    ]
    plain = spec.penalty.plain_columns
    return Training(
        sample, extent, axes, spec.loss.simplest(), spec.intercept, plain, spec.seed
    ), fill


def expand(spec: Specification, training: Training, fill: Floats) -> tuple[Learned, Expansion]:
    """Learn the basis, and add the intercept and an offset for each input that has gaps."""
    learned = spec.basis.learn(training.on(spec.basis.inputs))
    used = {column for term in learned.terms for column in term.columns}
    terms: list[Term] = [*([Intercept()] if spec.intercept else []), *learned.terms]
    for axis in training.axes:
        if training.extent.missing[axis.column] and axis.column in used:
            terms.append(Gap(label=f"{axis.name}[missing]", columns=[axis.column]))
    expansion = Expansion(terms=terms, fill=fill)
    if not expansion.size:
        raise ConfigError("basis: it has no term on these inputs, and intercept=false.")
    return learned, expansion


def learn(
    spec: Specification,
    schema: Schema,
    examples: Examples,
    is_trial: bool = False,
    guesses: Mapping[str, float] | None = None,
) -> Fitted:
    """`guesses` are strengths from a fit on fewer rows, where tuning can start."""
    training, fill = training_of(spec, schema, examples)
    learned, expansion = expand(spec, training.but(is_trial=is_trial), fill)
    outputs = training.loss.outputs(training.sample, schema.target, spec.intercept)
    _check_size(expansion.size * len(outputs[0].back))
    parts = spec.penalty.parts(expansion)
    if guesses:
        parts = [replace(part, guess=guesses.get(part.label)) for part in parts]
    rules = inequalities(spec.constraints, schema, expansion)
    solved = []
    for output in outputs:
        design = ExpandedDesign(examples, expansion, output)
        unpenalised = np.zeros(expansion.size)
        problem = Problem(design, output.loss, spec.penalty, unpenalised, rules, len(output.back))
        tuned = Tuner(problem, parts, examples).tune()
        solved.append(Solved(output, tuned, spec.solver.solve(tuned.problem)))
    first = solved[0]
    strengths = {p.label: float(s) for p, s in zip(parts, first.tuned.strengths, strict=True)}
    settled = spec.but(
        basis=learned.settled,
        loss=spec.loss.settled(first.tuned.problem.loss, float(first.output.back[0, 0])),
        # Problems that are solved apart have strengths of their own, which no one setting holds.
        penalty=spec.penalty.settled(strengths if len(solved) == 1 else {}),
    )
    return Fitted(
        _predictor(expansion, solved, training), settled, learned, expansion, solved, strengths
    )


def _predictor(expansion: Expansion, solved: list[Solved], training: Training) -> Predictor:
    columns = []
    for one in solved:
        columns.append(one.solution.alpha.reshape(expansion.size, -1) @ one.output.back)
        columns[-1][0] += one.output.centre
    finished, coefficients = expansion.finished(np.hstack(columns))
    link, sample = training.loss.link, training.sample
    if link != "identity":
        constant = float(np.bincount(sample.y.astype(int), sample.w).argmax())
    elif training.intercept:
        constant = solved[len(solved) // 2].output.centre
    else:
        constant = statistics.mean(sample.y, sample.w)
    names = [name for one in solved for name in one.output.names]
    return Predictor(
        expansion=finished, coefficients=coefficients, outputs=names, link=link, constant=constant
    )


def _check_size(size: int) -> None:
    advice = "Use fewer inputs or levels, a lower degree or size, or fewer centres."
    if size > MAX_COEFFICIENTS:
        raise ConfigError(
            f"basis: it has {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. {advice}"
        )
    require_memory(40.0 * size**2, f"A basis of {size:,} terms", advice)
