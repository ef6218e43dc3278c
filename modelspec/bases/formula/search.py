"""The best fit that many starts lead to."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator

from modelspec.bases.formula.marquardt import descended, is_determined, sharpened
from modelspec.bases.formula.projection import Fits, Projection
from modelspec.bases.formula.starts import Draws
from modelspec.bases.formula.waves import angles_in, half_turns, ranges
from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.formulas.graph import Call, Expression, names_in

DRAWS, MOST_DRAWS = 800, 2_400  # for each nonlinear parameter, and for all
WAVE_DRAWS, MOST_WAVE_DRAWS = 6, 30_000  # for each half turn that the data can show, and for all
# How many starts take how many steps. The worst drop out after each heat.
HEATS = ((60, 6), (24, 12), (8, 30))
FINALISTS, LAST_STEPS = 3, 300
SEARCHED_ROWS, FINAL_ROWS = 400, 3_000  # the pipeline takes the last steps on all the rows
MOST_ROUNDS, PATIENCE = 10, 3  # of further starts; and how many in a row may gain nothing
CONVINCING = 6  # starts that reach the same fit, for each nonlinear parameter
SAME = 1e-6  # of a sum of squares
BLOCK_CELLS = 60_000  # draws times rows that are screened together, so that they stay in the cache


@dataclass(frozen=True)
class Optimum:
    """Of the starts that were `tried`, those that reached it `agreed`. None are counted where a
    given start was enough, or every parameter is linear."""

    values: dict[str, float]
    cost: float
    agreed: int = 0
    tried: int = 0


def nearest(projection: Projection, start: Mapping[str, float]) -> tuple[Optimum, bool]:
    """The optimum that a start leads to, and whether it is a proper one."""
    theta = np.array([[start[name] for name in projection.arrangement.nonlinear]])
    theta = np.clip(theta, *projection.bounds[:, projection.split :])
    projection = projection.on(projection.points.some(FINAL_ROWS))
    fit, is_settled = descended(projection, theta, LAST_STEPS)
    is_proper = not theta.size or (is_settled[0] and is_determined(fit))
    return _optimum(projection, sharpened(projection, fit) if is_proper else fit), bool(is_proper)


def best_of_many(
    projection: Projection, hint: Mapping[str, float], random: Generator, effort: float = 1.0
) -> Optimum:
    """`hint` may have any of the parameters. If it has all and does as well as any, it is kept."""
    arrangement, few = projection.arrangement, projection.on(projection.points.some(SEARCHED_ROWS))
    count = int(effort * min(DRAWS * len(arrangement.nonlinear), MOST_DRAWS))
    if angles_in(arrangement.expression):
        count = max(count, min(int(WAVE_DRAWS * half_turns(projection.columns)), MOST_WAVE_DRAWS))
    fits, tried = _raced(few, _drawn(projection, hint, count, random), effort, False)
    idle = 0
    for turn in range(MOST_ROUNDS):
        before = fits.cost[0]
        starts = _partly_redrawn(few, fits, _drawn(projection, {}, count, random), random)
        more, entered = _raced(few, starts, effort, few.split > 1 and turn % 2 == 0)
        fits, tried = _ranked(Fits.join([fits, more])), tried + entered
        is_agreed = _ties(few, fits).sum() >= effort * CONVINCING * len(arrangement.nonlinear)
        idle = 0 if fits.cost[0] < before * (1 - SAME) - few.rounding else idle + 1
        if idle == PATIENCE or (is_agreed and idle > len(arrangement.nonlinear) // PATIENCE):
            break
    final = projection.on(projection.points.some(FINAL_ROWS))
    finalists = fits.values[_distinct(fits)[:FINALISTS], final.split :]
    best = _ranked(descended(final, finalists, LAST_STEPS)[0])[:1]
    agreed = max(int(_ties(few, fits).sum()), 1)
    others = fits.values[_ties(few, fits), final.split :]
    found = _optimum(final, sharpened(final, _plainest(final, best, others)), agreed, tried)
    if set(arrangement.nonlinear) <= set(hint):
        own = nearest(projection, hint)[0]
        if own.cost <= found.cost * (1 + SAME) + final.rounding:
            return Optimum(own.values, own.cost, agreed, tried)
    return found


def _optimum(projection: Projection, fit: Fits, agreed: int = 0, tried: int = 0) -> Optimum:
    values = dict(zip(projection.arrangement.names, fit.values[0].tolist(), strict=True))
    return Optimum({**projection.held, **values}, float(fit.cost[0]), agreed, tried)


def _drawn(
    projection: Projection, hint: Mapping[str, float], count: int, random: Generator
) -> Floats:
    """With a hint, half of them follow it."""
    arrangement, points = projection.arrangement, projection.points
    bounds, knowns = projection.bounds[:, projection.split :], [{}, hint] if hint else [{}]
    return np.vstack([
        Draws(projection.columns, {**known, **projection.held}, count // len(knowns), random).of(
            arrangement.expression, points.y, arrangement.nonlinear, bounds
        )
        for known in knowns
    ])  # fmt: skip


def _partly_redrawn(projection: Projection, fits: Fits, drawn: Floats, random: Generator) -> Floats:
    """The best fits, each with one addend or a few parameters started afresh. That frees a peak
    which has settled on the wrong hump. Some are new altogether."""
    names = projection.arrangement.nonlinear
    parts = [np.isin(names, names_in(part)) for part in _addends(projection.arrangement.expression)]
    is_new = random.choice([part for part in parts if part.any()], len(drawn))
    is_new ^= random.random(drawn.shape) < 0.5 * (random.random((len(drawn), 1)) < 0.5)
    is_new |= ~is_new.any(axis=1, keepdims=True)
    parents = random.choice(_distinct(fits)[:FINALISTS], len(drawn))
    return np.where(is_new, drawn, fits.values[parents, projection.split :])


def _addends(node: Expression) -> list[Expression]:
    if isinstance(node, Call) and node.name in ("+", "-"):
        return [addend for argument in node.arguments for addend in _addends(argument)]
    return [node]


def _raced(
    projection: Projection, starts: Floats, effort: float, is_restrained: bool
) -> tuple[Fits, int]:
    """The fits that settled or lasted, the best first, and how many entered the first heat."""
    first = projection.restrained() if is_restrained else projection
    blocks = np.array_split(starts, 1 + len(starts) * len(projection.points) // BLOCK_CELLS)
    order = np.argsort(np.concatenate([first.costs(block) for block in blocks]))
    entered = max(int(effort * HEATS[0][0]), FINALISTS)
    # The best draws often lie in one valley, so half of the places go to merely good ones.
    places = np.append(np.arange(entered // 2), np.linspace(0, len(order) / 3, entered)[1::2])
    theta, results = starts[order[places.astype(int)]], []
    for heat, (size, steps) in enumerate(HEATS, 1):
        own = first if heat < len(HEATS) else projection
        fits, is_settled = descended(own, theta[: max(int(effort * size), FINALISTS)], steps)
        is_done = is_settled & (own is projection)
        results.append(fits[is_done])
        running = _ranked(fits[~is_done])
        if not len(theta := running.values[:, projection.split :]):
            break
    return _ranked(Fits.join([*results, running])), len(places)


def _ranked(fits: Fits) -> Fits:
    return fits[np.argsort(fits.cost, kind="stable")]


def _ties(projection: Projection, ranked: Fits) -> Mask:
    return np.asarray(ranked.cost <= ranked.cost[0] * (1 + SAME) + projection.rounding / SAME)


def _distinct(ranked: Fits) -> Integers:
    return np.flatnonzero(np.append(True, ranked.cost[1:] > ranked.cost[:-1] * (1 + SAME)))


def _plainest(projection: Projection, best: Fits, others: Floats) -> Fits:
    """Of the parameters that fit alike, those that people would write: the slowest of a wave's
    aliases, then few minus signs, as a width has none, and then small values, as for a phase."""
    for _ in range(best.values.size * 2):
        theta = best.values[0, projection.split :]
        single = np.eye(len(theta), dtype=bool)
        flips = np.array([*single, *(a | b for a, b in combinations(single, 2))])
        turned = np.where(single, (theta + np.pi / 2) % np.pi - np.pi / 2, theta)
        rivals = np.vstack([
            others,
            np.where(flips, -theta, theta),
            *(turned + turn * single for turn in (0, np.pi, -np.pi)),
        ])  # fmt: skip
        fits = projection.at(np.clip(rivals, *projection.bounds[:, projection.split :]))
        is_alike = fits.cost <= best.cost[0] * (1 + SAME) + projection.rounding / SAME
        fits = Fits.join([best, fits[is_alike]])
        is_negative, sizes = fits.values < 0, np.abs(fits.values[:, projection.split :])
        named = dict(zip(projection.arrangement.names, fits.values.T, strict=True))
        angles = angles_in(projection.arrangement.expression)
        turning = [ranges(a, projection.columns, {**projection.held, **named}) for a in angles]
        keys = (
            np.log(sizes / np.abs(theta) + 1e-300).sum(axis=1).round(2),
            is_negative[:, projection.split :].sum(axis=1),
            is_negative[:, : projection.split].sum(axis=1),
            np.round(sum(turning, np.zeros(len(fits))), 1),
        )
        if not (place := np.lexsort(keys)[0]):
            break
        best, others = fits[place : place + 1], others[:0]
    return best
