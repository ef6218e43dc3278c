"""`loss=auto` for a target that is never negative: L2, a log link, or a floor at zero."""

from dataclasses import replace

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.notes import Note
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.fitting.learning import Estimate
from modelspec.fitting.specification import Specification
from modelspec.objective.losses import L2

NEGATIVE_SHARE = 0.005  # of the rows, or of the total: more negative predictions are material
NOISY = 0.05  # of the target's deviation: a calibration's residuals are smaller; it extrapolates
PILED = 0.25  # of the rows, in the lowest tenth of the range: an even spread has a tenth there


def may_rescale(spec: Specification, schema: Schema, examples: Examples) -> bool:
    """Whether a self-tuning basis may fit the target on another scale, under least squares."""
    extent, shapes = examples.extent, [np.ravel(shape) for shape in spec.constraints.values()]
    is_positive = 0 <= extent.lowest_target < extent.highest_target and not schema.target.formula
    is_free = spec.intercept and not schema.sigma and not any("concave" in s for s in shapes)
    is_squared = spec.loss.simplest().is_squared and spec.solver.kind in ("auto", "cvxpy")
    return bool(spec.is_self_tuned and is_positive and is_free and is_squared)


def is_negative(rows: Rows, held_out: Floats) -> bool:
    """Whether held-out predictions of a noisy target are materially below zero."""
    below = np.nan_to_num(held_out[:, 0].clip(max=0))
    shares = np.average(below < 0, weights=rows.w), -(rows.w @ below) / (rows.w @ rows.y)
    return bool(max(shares) > NEGATIVE_SHARE) and _is_noisy(rows, held_out)


def is_exact(rows: Rows, estimate: Estimate, held_out: Floats) -> bool:
    """Whether least squares finds no noise. A likelihood would only make some up."""
    return estimate.solved[0].is_exact and not _is_noisy(rows, held_out)


def explained(estimate: Estimate, rows: Rows, held_out: Floats, reason: str) -> Estimate:
    """With the note that says what `loss=auto` did, and floored at zero where that is due."""
    if estimate.settled.loss.is_squared and _is_noisy(rows, held_out) and _stops_at_zero(rows):
        predictor = estimate.predictor.but(response=estimate.predictor.response.but(floor=True))
        loss = estimate.settled.loss if estimate.members else L2(floor=True)
        estimate = replace(estimate, predictor=predictor, settled=estimate.settled.but(loss=loss))
        reason = f"{reason or 'kept L2'}. Predictions are floored at zero"
    return replace(estimate, notes=[Note(f"loss=auto {reason}.")] * bool(reason))


def _is_noisy(rows: Rows, held_out: Floats) -> bool:
    residuals = np.nan_to_num(rows.y - held_out[:, 0], posinf=0, neginf=0)
    spread = statistics.deviation(rows.y - statistics.mean(rows.y, rows.w), rows.w)
    return statistics.deviation(residuals, rows.w) > NOISY * spread


def _stops_at_zero(rows: Rows) -> bool:
    """Whether the target is counts, or piles up near zero."""
    totals = rows.y * rows.sizes
    are_counts = np.allclose(totals, np.rint(totals), rtol=0, atol=1e-6)
    return are_counts or bool(np.average(rows.y < 0.1 * rows.y.max(), weights=rows.repeats) > PILED)
