"""Why a row got its score: each input's Shapley value, against the model's background.

With v(T) the mean score when the inputs T are the row's and the others a background row's, an input
gets the mean of v(T ∪ {j}) − v(T) over all the orders in which the inputs can join T. That is
linear in the model, so each addend is shared out among its own inputs.
"""

from itertools import combinations
from math import comb

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import DataError
from modelspec.data.rows import spans
from modelspec.explain.addends import Addend, Encoded, addends_of, affordable
from modelspec.model.fitted import FittedModel
from modelspec.terms.term import MIXED_CELLS

BASELINE = "baseline"
ALWAYS_EXACT = 4  # inputs: all their subsets take little longer than a sample of their orders
# Values of basis functions for one row: about a tenth and a hundredth of a second.
EXACT_WORK, SAMPLED_WORK = 1e7, 1e6
FEWEST_STARTS = 8


def contribution_columns(model: FittedModel, x: Floats) -> dict[str, Floats]:
    """By name. With several outputs, a name ends in `|` and one of them."""
    names = [BASELINE, *(f"`{name}`" if name == BASELINE else name for name in model.inputs)]
    table, outputs = contributions(model, x), model.predictor.response.outputs
    return {
        name if len(outputs) == 1 else f"{name}|{output}": table[:, column, place]
        for place, output in enumerate(outputs)
        for column, name in enumerate(names)
    }


@np.errstate(invalid="ignore", over="ignore")
def contributions(model: FittedModel, x: Floats) -> Floats:
    """n × (1 + d) × k: the baseline, and then each input's part. They add up to the scores."""
    response = model.predictor.response
    table = np.zeros((1 + x.shape[1], len(x), len(response.outputs)))
    rows, background = Encoded.of(model, x), Encoded.of(model, model.background)
    for addend in addends_of(model) if len(x) else []:
        own, others = addend.seen(rows), addend.seen(background)
        table[0] += (baseline := addend.values(others).mean(axis=0))
        if addend.columns:
            is_small = _is_small(addend, len(others))
            shares = (
                _exact(addend, own, others, baseline) if is_small else _sampled(addend, own, others)
            )
            table[np.add(addend.columns, 1)] += shares
    totals = table.sum(axis=0)
    if not np.isfinite(totals).all():
        raise DataError(
            "This model has no contributions here: it is undefined or overflows for some mixtures "
            "of a row's inputs with typical ones."
        )
    if not np.array_equal(response.ordered(totals), totals):  # quantiles that cross change places
        table = np.take_along_axis(table, totals.argsort(axis=1)[None], axis=2)
    return table.swapaxes(0, 1)


def _is_small(addend: Addend, background_rows: int) -> bool:
    count = len(addend.columns)
    return count <= ALWAYS_EXACT or 2**count * background_rows * addend.term.work <= EXACT_WORK


def _exact(addend: Addend, x: Floats, background: Floats, baseline: Floats) -> Floats:
    """s × n × k, from every subset of the addend's s inputs."""
    count = len(addend.columns)
    shares = np.zeros((count, len(x), len(baseline)))
    for size in range(1, count + 1):
        for subset in combinations(range(count), size):
            kept = [addend.columns[place] for place in subset]
            value = addend.averaged(x, kept, background) - baseline
            is_in = np.isin(np.arange(count), subset)
            shares[is_in] += value / (size * comb(count, size))
            if size < count:
                shares[~is_in] -= value / ((count - size) * comb(count, size))
    return shares


def _sampled(addend: Addend, x: Floats, background: Floats) -> Floats:
    """Likewise, from walks that turn a background row into the row, one input at a time.

    A costly addend starts from only some background rows. The walks from all the others to those
    are then the same for every row, and are taken once.
    """
    count, random = len(addend.columns), np.random.default_rng(0)
    starts = affordable(SAMPLED_WORK, 2 * count * addend.term.work, FEWEST_STARTS, len(background))
    starts = starts if len(background) % starts == 0 else len(background)
    turns = random.permuted(np.tile(np.arange(count), (len(background), 1)), axis=1)
    parts = []
    for span in spans(len(x), 1 + MIXED_CELLS // (starts * (count + 1) * x.shape[1])):
        rows = x[span]
        begun, orders = (np.tile(a[:starts], (len(rows), 1)) for a in (background, turns))
        steps = _walked(addend, begun, rows.repeat(starts, axis=0), orders)
        parts.append(steps.reshape(len(rows), starts, count, -1).mean(axis=1))
    shares = np.concatenate(parts)
    if starts < len(background):
        ends = background[np.arange(len(background)) % starts]
        shares += _walked(addend, background, ends, turns).mean(axis=0)
    return shares.swapaxes(0, 1)


def _walked(addend: Addend, starts: Floats, ends: Floats, turns: Integers) -> Floats:
    """walks × s × k: what each input's step adds, when it takes its turn.

    Each walk is averaged with its reverse, which shares out an interaction of two exactly.
    """
    columns, count, parts = addend.columns, len(addend.columns), []
    for span in spans(len(starts), 1 + MIXED_CELLS // ((count + 1) * starts.shape[1])):
        total: Floats | float = 0.0
        for order in (turns[span], count - 1 - turns[span]):
            has_moved = order[:, None] < np.arange(count + 1)[:, None]
            path = starts[span][:, None].repeat(count + 1, axis=1)
            path[..., columns] = np.where(
                has_moved, ends[span][:, None, columns], path[..., columns]
            )
            values = addend.values(path.reshape(-1, path.shape[2])).reshape(
                len(path), count + 1, -1
            )
            total = total + np.take_along_axis(np.diff(values, axis=1), order[..., None], 1) / 2
        parts.append(total)
    return np.concatenate(parts)
