"""One basis on one set of examples: learn it, tune the strengths, and solve."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, cast

import numpy as np

from modelspec.bases.basis import Axis, Basis, Declaration, Learned, Training
from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.notes import Note
from modelspec.data.rows import Examples
from modelspec.data.schema import Schema
from modelspec.data.splitter import Splitter
from modelspec.fitting.cells import solved_in_cells
from modelspec.fitting.covariance import rough_root
from modelspec.fitting.solved import Solved
from modelspec.fitting.specification import Specification
from modelspec.fitting.steps import descend
from modelspec.fitting.structure import structure_of
from modelspec.model.predictor import Predictor
from modelspec.objective.constraints import curved_columns, inequalities
from modelspec.objective.losses import Subproblem
from modelspec.objective.responses import Response
from modelspec.solvers import Problem
from modelspec.solvers.design import ExpandedDesign
from modelspec.solvers.separation import solve_finitely
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.term import Absence, Intercept, Term
from modelspec.tuning.criteria import tune

MEDIAN_ROWS = 500  # for an input that training never lacks, and whose median is rarely needed
MAX_REVISIONS = 3  # of a basis by its residuals: later ones find little
NUDGE = 1e-6  # of a score, over which a loss with kinks shows its slope
TIED = 0.25  # of the rows: where more lie on the fit, their unknown slopes outweigh the others'
CAUTION = 1.4  # times the degrees of freedom, the usual guard against a lucky fit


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
    members: list["Estimate"] = field(default_factory=list)
    """Of a blend, which has a term for each, and all of their problems."""

    @property
    def risk(self) -> float:
        """Generalised cross-validation's, which compares two bases under one loss."""
        total = 0.0
        for one in self.solved:
            rows = one.problem.design.observations
            used = self.expansion.size if one.freedom is None else one.freedom.sum()
            total += one.squares / max(1 - CAUTION * used / rows, 1e-3) ** 2
        return total

    def pulls(self) -> Floats:
        """On the sample, as `bases/patterns.py` takes them."""
        solved = self.solved[len(self.solved) // 2]
        rows, loss = solved.tuning.splitter.sample, solved.problem.loss
        z, y = self.expansion.values(rows.x, solved.solution.alpha), solved.posed.encode(rows.y)
        if (offset := self.expansion.for_output(len(self.solved) // 2).offset(rows.x)) is not None:
            z = z + offset / solved.posed.back[0, 0]
        working = loss.working_model(z, rows.but(y=y)) if loss.has_working_model else None
        slopes = working.slope if working else loss.pointwise(z + NUDGE, y) - loss.pointwise(z, y)
        slopes = slopes if working else slopes / NUDGE
        if loss.is_residual and np.mean(slopes == 0) > TIED:
            slopes = 0 * slopes
        return np.asarray(slopes.reshape(len(rows), -1) * np.sqrt(rows.w / rows.w.mean())[:, None])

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
    given = sample.x
    if extent.missing.any():
        sample = sample.but(x=filled_in(sample.x, fill))
    axes = [
        Axis(j, variable, sample.x[:, j], float(low[j]), float(high[j]), given[:, j])
        for j, variable in enumerate(schema.inputs)
    ]
    loss, is_sparse = spec.loss.simplest(), spec.penalty.is_sparse
    curved = curved_columns(spec.constraints, schema)
    return Training(
        sample, extent, axes, loss, spec.has_intercept, is_sparse, spec.seed, curved
    ), fill


def expand(spec: Specification, training: Training, fill: Floats) -> tuple[Learned, Expansion]:
    """Learn the basis, and add the intercept and an offset for each input that has gaps."""
    learned = cast(Basis, spec.basis).learn(training.on(spec.basis.selection))
    used = {column for term in learned.terms if not term.sees_missing for column in term.columns}
    terms: list[Term] = [*([Intercept()] if spec.has_intercept else []), *learned.terms]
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
    earlier: Estimate | None = None,
    simpler: Estimate | None = None,
) -> Estimate:
    """`spec` leaves nothing to a search. `earlier` is its fit on a sample of these rows, and
    `simpler` the fit on these very rows of a basis that it starts as."""
    training, fill = training_of(spec, schema, examples)
    posed = training.loss.pose(training.sample, schema.target, spec.has_intercept)
    splitter = Splitter(examples.sample, spec.seed, posed[0].has_classes)
    training = training.but(
        allows_cells=spec.allows_cells and splitter.is_independent and len(posed[0].outputs) == 1,
        may_grow=spec.is_self_tuned and splitter.is_independent and training.loss.has_working_model,
        earlier=earlier and earlier.learned,
    )

    def estimated(basis: Declaration, start: Estimate | None) -> Estimate:
        learned, expansion = expand(spec.but(basis=basis), training, fill)
        return _solved(spec, schema, examples, splitter, posed, learned, expansion, start)

    if earlier:
        return estimated(earlier.learned.settled, earlier)
    declared, own = cast(Basis, spec.basis), training.on(spec.basis.selection)
    if simpler and (same := declared.taking_over(simpler.learned.settled, own)):
        learned = replace(simpler.learned, settled=same)
        best = replace(simpler, settled=simpler.settled.but(basis=same), learned=learned)
    else:
        best = estimated(declared, None)
    for _ in range(MAX_REVISIONS):
        pulls = cache(best.pulls)
        trials = (estimated(b, best) for b in declared.revisions(best.learned.settled, own, pulls))
        if (better := min(trials, key=lambda trial: trial.risk, default=best)).risk >= best.risk:
            break
        best = better
    return best


def _solved(
    spec: Specification,
    schema: Schema,
    examples: Examples,
    splitter: Splitter,
    problems: tuple[Response, list[Subproblem]],
    learned: Learned,
    expansion: Expansion,
    earlier: Estimate | None,
) -> Estimate:
    """Tuning starts at the strengths of an `earlier` fit."""
    response, subproblems = problems
    parts = spec.penalty.parts(expansion)
    structure = structure_of(spec, expansion, parts, subproblems[0], examples)
    if earlier and not learned.cells:
        # A curve that was too small to see its pattern has a strength that would hide it again.
        sizes = {
            p.label: np.count_nonzero(p.diagonal) for p in spec.penalty.parts(earlier.expansion)
        }
        parts = [
            replace(part, guess=earlier.strengths.get(part.label))
            if np.count_nonzero(part.diagonal) < 2 * sizes.get(part.label, 0)
            else part
            for part in parts
        ]
    rules = inequalities(spec.constraints, schema, expansion, response, examples.sample.y)
    solved: list[Solved] = []
    one: Solved
    for output, posed in enumerate(subproblems):
        expansion = expansion.for_output(output)
        if solved and posed.loss.is_residual and not expansion.has_parameters:
            design = cast(ExpandedDesign, solved[0].problem.design).reposed(posed)
        else:
            design = ExpandedDesign(examples, expansion, posed, not learned.cells, structure)
        null = np.multiply.outer(np.eye(1, expansion.size)[0], posed.null.squeeze())
        problem = Problem(design, posed.loss, spec.penalty, np.zeros(len(null)), rules, null)
        if learned.cells:
            expansion, one = solved_in_cells(problem, parts[0], splitter, learned.cells)
        elif expansion.has_parameters:
            tuner = partial(tune, parts=parts, examples=examples, splitter=splitter)
            is_tuned = bool(parts) or posed.loss.adapts
            expansion, one, doubts = descend(problem, spec.solver, tuner, is_tuned)
            learned = replace(learned, notes=list(dict.fromkeys(learned.notes + doubts)))
        else:
            tuned = tune(problem, parts, examples, splitter)
            diagonal = tuned.problem.diagonal
            least = expansion.least_ridge * (diagonal > 0) * (spec.penalty.kind == "auto")
            problem = tuned.problem.but(diagonal=np.maximum(diagonal, least))
            if posed.follows and not parts:
                problem = _after_neighbours(problem, posed, solved)
            problem, solution, runaway = solve_finitely(spec.solver, problem)
            one = Solved(posed, replace(tuned, problem=problem), solution, runaway)
        solved.append(one)
    columns = [one.solution.alpha.reshape(expansion.size, -1) @ one.posed.back for one in solved]
    for column, posed in zip(columns, subproblems, strict=True):
        column[0] += posed.centre
    strengths = dict(zip((p.label for p in parts), one.tuning.strengths.tolist(), strict=True))
    settled = spec.but(
        basis=learned.settled,
        loss=spec.loss.settled(one.problem.loss, posed.scale),
        # Problems that are solved apart have strengths of their own, which no one setting holds.
        penalty=spec.penalty.settled(strengths if len(solved) == 1 else {}),
    )
    middle = solved[len(solved) // 2]
    if middle.solution.alpha.ndim == 1:
        expansion = expansion.reaching(middle.solution.alpha, cache(partial(rough_root, middle)))
    finished, coefficients = expansion.finished(np.hstack(columns))
    coefficients = finished.anchored(coefficients)
    predictor = Predictor(expansion=finished, coefficients=coefficients, response=response)
    return Estimate(predictor, settled, learned, expansion, solved, strengths)


def _after_neighbours(problem: Problem, posed: Subproblem, solved: list[Solved]) -> Problem:
    """It starts from the last answer, moved on as far as that one had moved."""
    before, last = (one.solution.alpha * one.posed.scale for one in solved[-2:])
    guess = 2 * last - before
    guess[0] += 2 * solved[-1].posed.centre - solved[-2].posed.centre - posed.centre
    return problem.but(guess=guess / posed.scale, is_near=True)
