"""L1, quantile and hinge.

Most rows are far from the fit, and only the side that they are on matters. So a pilot fit picks
the rows near it, the others are folded into one linear term, and that small programme is solved
exactly. Folding can only lower the objective, so its optimum is a lower bound, and it is the true
optimum once no folded row has changed sides.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Integers
from modelspec.objective.losses import Loss, Piecewise
from modelspec.objective.penalties import Penalty
from modelspec.solvers.design import Block
from modelspec.solvers.pilot import Pilot, find_pilot
from modelspec.solvers.problem import Problem
from modelspec.solvers.programme import Kinks
from modelspec.solvers.solver import Answer, Solver

FEW_ROWS = 1_500
MAX_ROUNDS = 40


@dataclass(frozen=True)
class Fold:
    """The loss of rows that keep their sides: value − pull · (α − pilot)."""

    value: float
    pull: Floats

    def __add__(self, other: "Fold") -> "Fold":
        return Fold(self.value + other.value, self.pull + other.pull)


class InteriorPoint(Solver, kind="interior_point"):
    """L1, quantile and hinge: an interior point method on the rows near a pilot fit."""

    preference = 10

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        if not isinstance(loss, Piecewise):
            return "it solves L1, quantile and hinge"
        return super().objection(loss, penalty)

    def minimise(self, problem: Problem) -> Answer:
        design, loss = problem.design, problem.loss
        near_count = int(2 * np.sqrt(design.count * design.size))
        if design.count <= max(FEW_ROWS, 3 * near_count):
            return _solve(problem, problem.start, design.whole, None)
        pilot = find_pilot(problem, near_count)
        pieces, fold = design.reduce(partial(_split, loss, pilot))
        near = Block.join(pieces)
        for _ in range(MAX_ROUNDS):
            answer = _solve(problem, pilot.alpha, near, fold)
            most = max(len(near), near_count)
            search = partial(_crossed, pilot.alpha, answer.alpha, np.sort(near.index))
            crossed, excess = design.reduce(
                search, partial(_earliest, pilot.alpha, answer.alpha, most)
            )
            if excess <= problem.precision * min(answer.bound, design.count) or not len(crossed):
                break
            near = Block.join([near, crossed])
            fold += _fold(loss, crossed, crossed.y - crossed.phi @ pilot.alpha, -crossed.w)
        return answer


def _solve(problem: Problem, origin: Floats, near: Block, fold: Fold | None) -> Answer:
    assert isinstance(problem.loss, Piecewise)
    low, high = problem.loss.slopes(near.y)
    r, directions = near.y - near.phi @ origin, problem.directions
    kinks = Kinks((directions.T @ near.phi.T).T, r, near.w * low, near.w * high)
    # The target's scale is 1. Larger residuals are outliers, and say nothing about precision.
    stake = float((kinks.high - kinks.low) @ np.minimum(np.abs(r), 1)) / 4
    if fold:
        # As a kink at zero, which no loss is below, the fold cannot make the programme unbounded.
        kinks += Kinks(
            (fold.pull @ directions)[None], np.array([fold.value]), np.zeros(1), np.ones(1)
        )
    ceiling = float(near.w.mean()) * problem.design.count
    step, bound = (
        problem.around(origin).plus_kinks(kinks).minimise(stake, 0.01, ceiling, problem.precision)
    )
    return Answer(problem.moved(origin, step), bound)


def _fold(loss: Any, block: Block, r: Floats, w: Floats) -> Fold:
    low, high = loss.slopes(block.y)
    slopes = w * (low + (high - low) * (r > 0))
    return Fold(float(slopes @ r), slopes @ block.phi)


def _split(loss: Loss, pilot: Pilot, block: Block) -> tuple[list[Block], Fold]:
    r = block.y - block.phi @ pilot.alpha
    is_near = pilot.distances(block.phi, r) <= pilot.radius
    return [block[is_near]], _fold(loss, block, r, block.w * ~is_near)


def _crossed(pilot: Floats, alpha: Floats, held: Integers, block: Block) -> tuple[Block, float]:
    """The folded rows that changed sides, and how much loss the fold missed for them."""
    before, after = block.y - np.stack([pilot, alpha]) @ block.phi.T
    places = np.flatnonzero((before > 0) != (after > 0))
    index = block.index[places]
    places = places[held.searchsorted(index) == held.searchsorted(index, side="right")]
    return block[places], float(block.w[places] @ np.abs(after[places]))


def _earliest(
    pilot: Floats, alpha: Floats, most: int, left: tuple[Block, float], right: tuple[Block, float]
) -> tuple[Block, float]:
    """Of many rows that changed sides, those that did so first on the way from the pilot."""
    rows = Block.join([left[0], right[0]])
    if len(rows) > most:
        when = np.abs(rows.y - rows.phi @ pilot) / (np.abs(rows.phi @ (alpha - pilot)) + 1e-300)
        rows = rows[np.argpartition(when, most)[:most]]
    return rows, left[1] + right[1]
