"""L1, quantile and hinge.

Most rows are far from the fit, and only the side that they are on matters. So a pilot fit picks
the rows near it, the others are aggregated into one linear term, and that small programme is solved
exactly. Aggregating can only lower the objective, so its optimum is a lower bound, and it is the
true optimum once no aggregated row has changed sides.
"""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.objective.losses import Loss, Piecewise
from modelspec.objective.penalties import Penalty
from modelspec.solvers.design import Block
from modelspec.solvers.pilot import Pilot, find_pilot
from modelspec.solvers.problem import Problem
from modelspec.solvers.programme import PRECISION, Kinks
from modelspec.solvers.solver import Answer, Solver

FEW_ROWS = 1_500  # solved whole in less time than a pilot takes
TIED = 1e-7  # the gap at which to stop if targets tie: each further digit takes many more rows
MAX_ROUNDS = 40


@dataclass(frozen=True)
class Aggregate:
    """The loss of rows that keep their sides: value − pull · (α − pilot)."""

    value: float
    pull: Floats

    def __add__(self, other: "Aggregate") -> "Aggregate":
        return Aggregate(self.value + other.value, self.pull + other.pull)


class InteriorPoint(Solver, kind="interior_point"):
    """L1, quantile and hinge: an interior point method on the rows near a pilot fit. It takes
    Huber too, on all the rows, for when a tiny threshold defeats Newton's method."""

    preference = 30

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        if not loss.is_piecewise:
            return "it solves L1, quantile, hinge and Huber"
        return super().objection(loss, penalty)

    def minimise(self, problem: Problem) -> Answer:
        design, loss = problem.design, problem.loss
        near_count = int((1 if problem.is_near else 2) * np.sqrt(design.count * design.size))
        if design.count <= max(FEW_ROWS, 3 * near_count) or loss.is_smooth:
            return _solve(problem, problem.start, design.whole, None)
        pilot = find_pilot(problem, near_count)
        pieces, aggregate = design.reduce(partial(_split, loss, pilot))
        near, precision = Block.join(pieces), max(problem.precision, TIED * bool(len(pilot.ties)))
        for _ in range(MAX_ROUNDS):
            answer = _solve(problem, pilot.alpha, near, aggregate)
            most = max(len(near), near_count)
            search = partial(_crossed, loss, pilot, answer.alpha, np.sort(near.index))
            crossed, excess = design.reduce(
                search, partial(_earliest, pilot.alpha, answer.alpha, most)
            )
            if excess <= precision * min(answer.bound, design.count) or not len(crossed):
                break
            near = Block.join([near, crossed])
            aggregate += _aggregate(
                loss, pilot, crossed, crossed.residuals(pilot.alpha), -crossed.w
            )
        return answer


def _solve(problem: Problem, origin: Floats, near: Block, aggregate: Aggregate | None) -> Answer:
    loss = cast(Piecewise, problem.loss)
    low, high = loss.slopes(near.y)
    r, directions = near.residuals(origin), problem.directions
    kinks = Kinks(near.phi @ directions, r, near.w * low, near.w * high, loss.softness / near.w)
    # The target's scale is 1. Larger residuals are outliers, and say nothing about precision.
    gap = float((kinks.high - kinks.low) @ np.minimum(np.abs(r), 1)) / 4
    if aggregate:
        # No loss is below zero. With a kink there, the aggregate keeps the programme bounded.
        kinks += Kinks.sharp(
            (aggregate.pull @ directions)[None],
            np.array([aggregate.value]),
            np.zeros(1),
            np.ones(1),
        )
    ceiling = float(near.w.mean()) * problem.design.count
    step, bound = (
        problem.around(origin).plus_kinks(kinks).minimise(gap, 0.01, ceiling, problem.precision)
    )
    return Answer(problem.moved(origin, step), bound)


def _aggregate(loss: Loss, pilot: Pilot, block: Block, r: Floats, w: Floats) -> Aggregate:
    slopes = w * pilot.slopes(loss, block, r)
    return Aggregate(float(slopes @ r), slopes @ block.phi)


def _split(loss: Loss, pilot: Pilot, block: Block) -> tuple[list[Block], Aggregate]:
    r = block.residuals(pilot.alpha)
    (places, near), w = pilot.near(block, r), block.w.copy()
    w[places] = 0
    return [near], _aggregate(loss, pilot, block, r, w)


def _crossed(
    loss: Loss, pilot: Pilot, alpha: Floats, held: Integers, block: Block
) -> tuple[Block, float]:
    """The aggregated rows that changed sides, and how much loss the aggregate missed for them."""
    before, after = (block.phi @ np.column_stack([pilot.alpha, alpha])).T
    before = block.y - before
    # The line below a row's loss is exact on its own side.
    is_doubtful = before * (block.y - after) <= 0
    if len(pilot.ties):
        is_doubtful |= np.abs(before) <= pilot.band
    places = np.flatnonzero(is_doubtful)
    index = block.index[places]
    places = places[held.searchsorted(index) == held.searchsorted(index, side="right")]
    block, before, after = block[places], before[places], after[places]
    missed = loss.pointwise(after, block.y) - pilot.slopes(loss, block, before) * (block.y - after)
    places = np.flatnonzero(missed > PRECISION)
    return block[places], float(block.w[places] @ missed[places])


def _earliest(
    pilot: Floats, alpha: Floats, most: int, left: tuple[Block, float], right: tuple[Block, float]
) -> tuple[Block, float]:
    """Of many rows that changed sides, those that did so first on the way from the pilot."""
    rows = Block.join([left[0], right[0]])
    if len(rows) > most:
        when = np.abs(rows.residuals(pilot)) / (np.abs(rows.phi @ (alpha - pilot)) + 1e-300)
        rows = rows[np.argpartition(when, most)[:most]]
    return rows, left[1] + right[1]
