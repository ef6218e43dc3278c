"""A kernel with a centre at every row: cut the rows into cells, tune its strength, and solve."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from modelspec.bases.basis import CellSizes
from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import SolverError
from modelspec.core.lapack import solve_lower
from modelspec.data.rows import Rows
from modelspec.data.splitter import Splitter
from modelspec.data.thinning import equal_inputs
from modelspec.fitting.solved import Solved
from modelspec.solvers import Problem, Solution
from modelspec.solvers.design import ExpandedDesign
from modelspec.solvers.dual import DualProblem, Factors, Iterate
from modelspec.solvers.solver import LARGEST_GAP, gap_of
from modelspec.terms.cells import CellKernel, Tree
from modelspec.terms.expansion import Expansion
from modelspec.terms.kernel import Centres
from modelspec.terms.term import Roughness, Term
from modelspec.tuning.state import Tuning

MAX_STEPS, MAX_ROUNDS = 60, 8
SLOW = 0.3  # old factors serve for as long as each step leaves less than this share of the gap
BOOST = 1.5  # Fellner and Schall's steps are only about half of what is left
SETTLED = 0.1  # in log λ, where a held-out loss is flat
ALIKE = 1e-3  # of the objective: a loss that adapts by less has settled
LEAST_STRENGTH = 1e-10  # of a row's weight: the kernel's own rounding is not far below


@dataclass(frozen=True)
class SolvedInCells(Solved):
    """`problem` is that of the shared centres alone, and `solution` has all the coefficients.

    `precisions` are the working weights at the rows that the kernel holds.
    """

    left_out: Floats
    precisions: Floats
    total_freedom: float
    penalty: float
    pearson: float

    @property
    def freedom(self) -> Floats:
        size, first = len(self.solution.alpha), int(self.problem.diagonal[0] == 0)
        return np.append(
            np.ones(first), np.full(size - first, (self.total_freedom - first) / (size - first))
        )

    @property
    def rank(self) -> int:
        return len(self.solution.alpha)

    @property
    def squares(self) -> float:
        return max(self.solution.objective - self.penalty, 0)

    def _held_out(self) -> Floats:
        return self.left_out


def solved_in_cells(
    problem: Problem, part: Roughness, splitter: Splitter, sizes: CellSizes
) -> tuple[Expansion, SolvedInCells]:
    """With the expansion that the coefficients belong to."""
    design = cast(ExpandedDesign, problem.design)
    examples, expansion, posed = design.examples, design.expansion, design.posed
    kernel, rows = cast(Centres, expansion.terms[-1]), examples.some(sizes.total)
    depth = int(np.ceil(np.log2(max(len(rows) / sizes.each, 1))))
    tree, members = Tree.grown(kernel.coordinates(rows.x[:, kernel.columns]), depth)
    edges, rows = np.cumsum([0, *map(len, members)]).tolist(), rows[np.concatenate(members)]
    rows, rest = rows.but(y=posed.encode(rows.y)), None
    if len(rows) < len(examples):
        rest = ExpandedDesign(examples.where(partial(_others, rows.index)), expansion, posed, False)
    cells = [slice(*ends) for ends in pairwise(edges)]
    dual = DualProblem(expansion, cells, (rows.x, rows.y, rows.w), rest, problem.loss)
    descent = _Descent(dual, problem, rows, part)
    gap = descent.finish()

    at, strength, weights = descent.at, descent.strength, descent.factors.weights
    leverages = dual.leverages(descent.factors)
    left_out = at.z - strength * at.beta / weights * leverages / np.maximum(1 - leverages, 1e-12)
    order = rows.index.argsort()
    places = order[rows.index[order].searchsorted(splitter.sample.index).clip(max=len(rows) - 1)]
    left_out = np.where(rows.index[places] == splitter.sample.index, left_out[places], np.nan)
    term, coefficients, precisions = _term(dual, tree, at, weights)
    alpha = np.append(at.gamma[~dual.is_penalised], coefficients)
    problem, strengths = (
        problem.but(loss=dual.loss, diagonal=strength * part.diagonal),
        np.array([strength]),
    )
    tuning = Tuning(problem, part.diagonal[None], strengths, strengths, splitter, 1.0, strengths)
    solution = Solution(alpha, dual.objective(at, strength), gap, "dual")
    pearson = descent.pearson() * len(examples) / len(rows)
    summary = left_out, precisions, float(leverages.sum()), strength * dual.norm(at), pearson
    solved = SolvedInCells(posed, tuning, solution, np.zeros((len(alpha), 0)), *summary)
    return expansion.but(terms=[*expansion.terms[:-1], term]), solved


class _Descent:
    """Newton's steps, between which the loss and the strength adapt until they settle."""

    def __init__(self, dual: DualProblem, problem: Problem, rows: Rows, part: Roughness) -> None:
        self.dual, self.problem, self.rows = dual, problem, rows
        self.at, loss = dual.start(problem.null), problem.loss
        self.constant, (given,) = dual.objective(self.at, 0.0), problem.penalty.given([part])
        # The basis guessed its strength by least squares, whose curvature is 2.
        working = loss.working_model(self.at.z, rows)
        curvature = (
            2.0 if loss.is_squared or not working else np.average(working.curvature, weights=rows.w)
        )
        guess = max(part.guess or 1.0, LEAST_STRENGTH * rows.w.mean()) * curvature / 2
        self.strength = float(guess if np.isnan(given) else given)
        first = (
            None if loss.is_squared or loss.has_classes else loss.linearised(rows.y, rows.w)[:, 0]
        )
        self.at, self.bound, self.factors = dual.step(self.at, self.strength, z=first)
        retunes = np.isnan(given) and (loss.has_classes or not part.guess)
        for _ in range(MAX_ROUNDS * bool(retunes or loss.adapts)):
            if self._adapt(retunes):
                break

    def finish(self) -> float:
        """The gap that it reaches."""
        gap, before = self._gap(), 0.0 if not self.problem.loss.is_squared else np.inf
        for _ in range(MAX_STEPS):
            if gap <= LARGEST_GAP / 10:
                break
            self._step(self.factors if gap < SLOW * before else None)
            gap, before = self._gap(), gap
        if not gap <= LARGEST_GAP:
            raise SolverError(
                f"The kernel's solver did not converge: its gap is {gap:.2g}. "
                "Set basis.centers, or a stronger penalty."
            )
        return gap

    def pearson(self) -> float:
        working = self.dual.loss.working_model(self.at.z, self.rows)
        return working.squares if working else 0.0

    def _adapt(self, retunes: bool) -> bool:
        """Whether all has settled."""
        dual, rows, before = self.dual, self.rows, self.dual.loss
        update = self._update() if retunes else 0.0
        least = LEAST_STRENGTH * rows.w.mean()
        self.strength = max(self.strength * np.exp(np.clip(BOOST * update, -3, 3)), least)
        dual.loss = self.problem.loss.adapted(self.at.z, rows, 0.0)
        old, new = (loss.total(self.at.z, rows.y, rows.w) for loss in (before, dual.loss))
        is_alike = abs(old - new) < ALIKE * dual.objective(self.at, self.strength)
        self._step(None)
        return bool(abs(update) < SETTLED and is_alike)

    def _update(self) -> float:
        """Fellner and Schall's, in log λ."""
        freedom = float(self.dual.leverages(self.factors).sum())
        dispersion = (self.dual.loss.dispersion or 0) * self.problem.design.unit_weight
        dispersion = dispersion or self.pearson() / max(self.rows.repeats.sum() - freedom, 1)
        due, paid = dispersion * max(freedom - 1, 1e-3), self.strength * self.dual.norm(self.at)
        return float(np.log((due + 1e-300) / (paid + 1e-300)))

    def _step(self, factors: Factors | None) -> None:
        if factors is None:
            self.factors.cells.clear()  # or two sets would stand in memory at once
        self.at, self.bound, self.factors = self.dual.step(self.at, self.strength, factors)

    def _gap(self) -> float:
        return gap_of(self.dual.objective(self.at, self.strength), self.bound, self.constant)


def _others(chosen: Integers, rows: Rows) -> Mask:
    return ~np.isin(rows.index, chosen)


def _term(
    dual: DualProblem, tree: Tree, at: Iterate, weights: Floats
) -> tuple[Term, Floats, Floats]:
    """The finished term, its coefficients, and the weights of the rows that it holds."""
    kernel, inputs = dual.kernel, dual.x[:, dual.kernel.columns]
    plain, root, coefficients = kernel.but(root=None, guess=None), cast(Floats, kernel.root), []
    for cell in dual.cells:
        # In a cell, the shared centres also take back their part of the cell's own functions.
        taken = solve_lower(root, plain.matrix(plain.centres, inputs[cell]) @ at.beta[cell])
        coefficients += [
            solve_lower(root, at.gamma[dual.is_penalised] - taken, True),
            at.beta[cell],
        ]
    if len(dual.cells) > 1:
        edges = [0, *(cell.stop for cell in dual.cells)]
        term = CellKernel(
            label=kernel.label,
            columns=kernel.columns,
            kernel=plain,
            tree=tree,
            rows=inputs,
            edges=edges,
        )
        return term, np.concatenate(coefficients), weights
    centres = np.vstack([plain.centres, inputs])
    places, firsts = equal_inputs(centres)
    merged = np.bincount(places, np.concatenate(coefficients)).astype(float)
    precisions = np.bincount(places[plain.size :], weights, len(firsts)) + 1e-300
    return plain.but(centres=centres[firsts]), merged, precisions
