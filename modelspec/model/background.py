"""Made-up rows that resemble the training inputs, so that a saved model can explain itself.

They come from a Gaussian copula. Each input gets evenly spaced quantiles of its own values, and
these are paired with the other inputs' so that their ranks are correlated as in the data. Nothing
else is taken from the rows: not which values stood together, and not the target.
"""

from collections.abc import Sequence

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable

BACKGROUND_ROWS = 128  # a share is then right to 1%, and an explanation's work grows with them
SOURCE_ROWS = 4_000  # they give those quantiles and correlations closely enough
SHARES = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS


def made_up(rows: Rows, inputs: Sequence[Variable], seed: int) -> Floats:
    rows = rows.some(SOURCE_ROWS, seed)
    quantiles, scores = np.empty((BACKGROUND_ROWS, len(inputs))), np.empty(rows.x.shape, order="F")
    for column, variable in enumerate(inputs):
        quantiles[:, column], scores[:, column] = _margin(rows.x[:, column], rows.repeats, variable)
    scores -= np.average(scores, axis=0, weights=rows.repeats)
    drawn = _correlated_like(scores * np.sqrt(rows.repeats)[:, None], np.random.default_rng(seed))
    return np.take_along_axis(quantiles, drawn.argsort(axis=0).argsort(axis=0), axis=0)


def spread_over(inputs: Sequence[Variable], low: Floats, high: Floats) -> Floats:
    """Independent and uniform, for a model that knows only its inputs' ranges."""
    columns = [
        np.floor(SHARES * len(v.levels)) if v.levels else (1 - SHARES) * a + SHARES * b
        for v, a, b in zip(inputs, low, high, strict=True)
    ]
    table = np.reshape(columns, (len(inputs), BACKGROUND_ROWS)).T
    return np.random.default_rng(0).permuted(table, axis=0)


def _margin(values: Floats, counts: Floats, variable: Variable) -> tuple[Floats, Floats]:
    """One input's quantiles, and the rows' normal scores in it. A blank ranks above all else."""
    from scipy.special import ndtri

    distinct, places = np.unique(values, return_inverse=True)
    shares = np.bincount(places, counts) / counts.sum()
    ends = shares.cumsum()
    middles, quantiles = ends - shares / 2, distinct[ends.searchsorted(SHARES)]
    # Numbers that seldom repeat could identify a row, so the made-up ones lie between them.
    is_known = ~np.isnan(distinct)
    if variable.levels is None and 2 * is_known.sum() > counts[~np.isnan(values)].sum():
        known = middles[is_known]
        steps = known[0] + np.ptp(known) * SHARES / ends[is_known][-1]
        between = np.interp(steps, known, distinct[is_known])
        quantiles = np.where(np.isnan(quantiles), np.nan, between)
    return quantiles, ndtri(middles.clip(1e-12, 1 - 1e-12))[places]


def _correlated_like(scores: Floats, random: np.random.Generator) -> Floats:
    """Normal draws with the scores' correlations: exactly, if there are fewer inputs than draws."""
    rank = min(*scores.shape, BACKGROUND_ROWS - 1)
    span = np.linalg.qr(scores @ random.normal(size=(scores.shape[1], rank)))[0]
    draws = random.normal(size=(BACKGROUND_ROWS, rank))
    return np.asarray(np.linalg.qr(draws - draws.mean(axis=0))[0] @ (span.T @ scores))
