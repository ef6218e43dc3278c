"""L∞, by constraint generation.

About p + 1 rows decide the largest error. Solve on a working set, add rows that the answer
violates, and repeat. Leaving rows out can only lower the optimum, so each round gives a bound.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.data.rows import lottery
from modelspec.objective.losses import Loss
from modelspec.objective.penalties import Penalty
from modelspec.solvers.design import Block
from modelspec.solvers.problem import Problem
from modelspec.solvers.programme import FORBIDDEN, Kinks, Programme
from modelspec.solvers.solver import Answer, Solver

MAX_ROUNDS = 100
CLOSE = 0.15  # of the level: rows within it join too, which saves the rounds that add one or two
ROUGH = 1e-3  # a gap that is enough to find the next violated rows


class WorkingSet(Solver, kind="working_set"):
    """L∞: an interior point method on a growing set of the worst rows."""

    preference = 10

    def objection(self, loss: Loss, penalty: Penalty) -> str | None:
        return super().objection(loss, penalty) if loss.is_worst_case else "it solves L∞ alone"

    def minimise(self, problem: Problem) -> Answer:
        design, alpha = problem.design, problem.start
        # A pass over many rows costs more than a larger programme does.
        batch = max(3 * design.size, int(np.sqrt(design.count)))
        sample = design.sample.whole
        spread = sample[:: max(1, len(sample) // (2 * design.size))]
        if design.count <= 2 * batch + 100:
            spread = design.whole
        # A negative weight bounds the other side. Both sides of some rows keep each round bounded.
        rows = Block.join([spread, spread.but(w=-spread.w)])
        if len(spread) == design.count:
            return _solve(problem, alpha, rows, problem.precision)
        answer, level, precision = Answer(alpha, -np.inf), 0.0, ROUGH
        for _ in range(MAX_ROUNDS):
            limit, held = level * (1 + 10 * precision), np.sort(_keys(rows))
            search = partial(_violators, answer.alpha, limit, held, batch)
            worst, urgency = design.reduce(search, partial(_worst, batch))
            if precision == problem.precision and not (urgency > 0).any():
                break
            # While many rows are still violated, a rough answer finds the next ones as well.
            precision = ROUGH if np.sum(urgency > 0) > batch / 2 else problem.precision
            rows = Block.join([rows, worst])
            answer = _solve(problem, alpha, rows, precision)
            level = float((rows.w * rows.residuals(answer.alpha)).max())
        return answer


def _solve(problem: Problem, origin: Floats, rows: Block, precision: float) -> Answer:
    """Minimise t + penalty, with w r ≤ t for each row. The last variable is t − `top`."""
    errors = rows.w * rows.residuals(origin)
    top, count = float(errors.max()) or 1.0, len(rows)
    rest = problem.around(origin)
    limits = np.ones((count, len(rest.linear) + 1), order="F")
    limits[:, :-1] = rows.phi @ problem.directions * rows.w[:, None]
    others = rest.kinks
    programme = Programme(
        np.pad(rest.quadratic, (0, 1)),
        np.append(rest.linear, 1),
        rest.constant + top,
        replace(others, rows=np.pad(others.rows, ((0, 0), (0, 1))))
        + Kinks.sharp(limits, errors - top, np.zeros(count), np.full(count, FORBIDDEN)),
    )
    step, bound = programme.minimise(top / 2, margin=top / 4, precision=precision)
    return Answer(problem.moved(origin, step[:-1]), bound)


def _keys(rows: Block) -> Integers:
    """Each side of a row has its own."""
    return np.asarray(2 * rows.index + (rows.w > 0))


def _violators(
    alpha: Floats, level: float, held: Integers, most: int, block: Block
) -> tuple[Block, Floats]:
    """Rows whose error exceeds the level, each with the sign of its residual in its weight.

    Those that come close follow them, with an urgency below zero: they would be next.
    """
    r = block.residuals(alpha)
    excess = block.w * (np.abs(r) - 1e-15) - level
    places = np.flatnonzero(excess > -CLOSE * level)
    urgency = excess[places]
    if level:
        # The very worst rows are often neighbours. Chance spreads the choice over all the peaks.
        urgency = urgency * np.where(urgency > 0, lottery(block.index[places], 0), 1)
    chosen = _top(urgency, most + len(held))
    keys = 2 * block.index[places[chosen]] + (r[places[chosen]] > 0)
    chosen = chosen[held.searchsorted(keys) == held.searchsorted(keys, side="right")]
    chosen = chosen[_top(urgency[chosen], most)]
    places = places[chosen]
    return block[places].but(w=block.w[places] * np.sign(r[places])), urgency[chosen]


def _worst(
    most: int, left: tuple[Block, Floats], right: tuple[Block, Floats]
) -> tuple[Block, Floats]:
    urgency = np.concatenate([left[1], right[1]])
    chosen = _top(urgency, most)
    return Block.join([left[0], right[0]])[chosen], urgency[chosen]


def _top(values: Floats, most: int) -> Integers:
    return np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
