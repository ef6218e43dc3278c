"""One basis on one set of examples: learn it, tune the strengths, and solve."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from modelspec.bases.basis import Axis, Basis, Learned, Training
from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.limits import MAX_COEFFICIENTS, require_memory
from modelspec.core.linalg import squared_lengths
from modelspec.core.notes import Note
from modelspec.data.rows import Examples
from modelspec.data.schema import Schema
from modelspec.data.splitter import Splitter
from modelspec.fitting.specification import Specification
from modelspec.model.predictor import Predictor
from modelspec.objective.constraints import inequalities
from modelspec.objective.losses import Subproblem
from modelspec.solvers import Problem, Solution
from modelspec.solvers.design import ExpandedDesign
from modelspec.solvers.separation import solve_finitely
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.term import Absence, Intercept, Term
from modelspec.tuning.criteria import Tuning, tune

MEDIAN_ROWS = (
    500  # for the median of an input that is never missing in training, and so rarely needs it
)
NO_FREEDOM = 1e-6  # what rounding leaves of the residuals' degrees of freedom in an exact fit


@dataclass(frozen=True)
class Solved:
    """One of the loss's problems, with its answer, and any directions in which it ran away."""

    posed: Subproblem
    tuning: Tuning
    solution: Solution
    runaway: Floats

    @property
    def problem(self) -> Problem:
        return self.tuning.problem

    @cached_property
    def freedom(self) -> Floats | None:
        """Each coefficient's effective degrees of freedom, where they are known."""
        problem = self.problem
        if problem.penalty.is_sparse:
            return np.asarray(self.solution.alpha.reshape(len(problem.null), -1).any(axis=1) * 1.0)
        if not problem.loss.is_squared and problem.diagonal.any() and not self.runaway.size:
            return self.tuning.freedom
        matrix = problem.whitening.matrix
        if matrix.shape[1] < len(matrix):
            return np.asarray(np.einsum("ij,ij->i", problem.design.moments.gram @ matrix, matrix))
        return 1 - problem.ridge * squared_lengths(matrix)

    @property
    def residual_freedom(self) -> float:
        freedom = self.freedom
        return self.problem.design.observations - (0.0 if freedom is None else float(freedom.sum()))

    @property
    def unit(self) -> float:
        """What its objective is worth in the user's units."""
        return self.problem.loss.unit(self.posed.scale)

    @property
    def squares(self) -> float:
        """The loss without the penalty."""
        return max(self.solution.objective - self.problem.paid(self.solution.alpha), 0)

    @property
    def dispersion(self) -> float | None:
        """The noise's variance under least squares, in the target's units, at a weight of 1."""
        is_known = self.problem.loss.is_squared and self.residual_freedom > NO_FREEDOM
        return self.squares / self.residual_freedom * self.unit if is_known else None


@dataclass(frozen=True)
class Estimate:
    """`settled` is the specification with every automatic choice filled in."""

    predictor: Predictor
    settled: Specification
    learned: Learned
    expansion: Expansion
    solved: list[Solved]
    strengths: dict[str, float]
    ranking: list[dict[str, Any]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def release(self) -> None:
        for solved in self.solved:
            solved.problem.design.release()


def training_of(spec: Specification, schema: Schema, examples: Examples) -> tuple[Training, Floats]:
    """What a basis may see, and the values that stand in for missing inputs."""
    sample, extent = examples.sample, examples.extent
    low, high = np.where(extent.is_empty, 0, [extent.low, extent.high])
    probe = np.sort(sample.x[:: 1 + len(sample) // MEDIAN_ROWS], axis=0)
    fill = probe[(len(probe) - 1) // 2].copy()
    for column in np.flatnonzero(extent.missing):
        known = ~np.isnan(sample.x[:, column])
        values, w = sample.x[known, column], sample.w[known]
        fill[column] = statistics.quantile(values, w) if known.any() else low[column]
    if extent.missing.any():
        sample = sample.but(x=filled_in(sample.x, fill))
    axes = [
        Axis(column, variable, sample.x[:, column], float(low[column]), float(high[column]))
        for column, variable in enumerate(schema.inputs)
    ]
    loss, is_sparse = spec.loss.simplest(), spec.penalty.is_sparse
    return Training(sample, extent, axes, loss, spec.intercept, is_sparse, spec.seed), fill


def expand(spec: Specification, training: Training, fill: Floats) -> tuple[Learned, Expansion]:
    """Learn the basis, and add the intercept and an offset for each input that has gaps."""
    learned = cast(Basis, spec.basis).learn(training.on(spec.basis.selection))
    used = {column for term in learned.terms for column in term.columns}
    terms: list[Term] = [*([Intercept()] if spec.intercept else []), *learned.terms]
    # In a basis with no penalty of its own, a shrunk offset would pull on the slopes.
    is_shrunk = any(term.roughness() for term in learned.terms)
    for axis in training.axes:
        if training.extent.missing[axis.column] and axis.column in used:
            label = f"{axis.name}[missing]"
            terms.append(Absence(label=label, columns=[axis.column], is_shrunk=is_shrunk))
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
) -> Estimate:
    """`spec` leaves nothing to a search. `guesses` are strengths from a fit on fewer rows."""
    training, fill = training_of(spec, schema, examples)
    learned, expansion = expand(spec, training.but(is_trial=is_trial), fill)
    response, subproblems = training.loss.pose(training.sample, schema.target, spec.intercept)
    _check_size(expansion.size * len(subproblems[0].null))
    parts = spec.penalty.parts(expansion)
    if guesses:
        parts = [replace(part, guess=guesses.get(part.label)) for part in parts]
    rules = inequalities(spec.constraints, schema, expansion, response, training.sample.y)
    splitter = Splitter(examples.sample, spec.seed, response.has_classes)
    solved, columns = [], []
    for posed in subproblems:
        design = ExpandedDesign(examples, expansion, posed)
        null = np.multiply.outer(np.eye(1, expansion.size)[0], posed.null.squeeze())
        problem = Problem(design, posed.loss, spec.penalty, np.zeros(len(null)), rules, null)
        tuned = tune(problem, parts, examples, splitter)
        problem, solution, runaway = solve_finitely(spec.solver, tuned.problem)
        solved.append(Solved(posed, replace(tuned, problem=problem), solution, runaway))
        columns.append(solved[-1].solution.alpha.reshape(len(null), -1) @ posed.back)
        columns[-1][0] += posed.centre
    strengths = dict(zip((part.label for part in parts), tuned.strengths.tolist(), strict=True))
    settled = spec.but(
        basis=learned.settled,
        loss=spec.loss.settled(tuned.problem.loss, posed.scale),
        # Problems that are solved apart have strengths of their own, which no one setting holds.
        penalty=spec.penalty.settled(strengths if len(solved) == 1 else {}),
    )
    finished, coefficients = expansion.finished(np.hstack(columns))
    predictor = Predictor(expansion=finished, coefficients=coefficients, response=response)
    return Estimate(predictor, settled, learned, expansion, solved, strengths)


def _check_size(size: int) -> None:
    advice = "Use fewer inputs or levels, a lower degree or size, or fewer centres."
    if size > MAX_COEFFICIENTS:
        raise ConfigError(
            f"basis: it has {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. {advice}"
        )
    require_memory(40.0 * size**2, f"A basis of {size:,} terms", advice)
