"""`loss=auto` for a target that is never negative: L2, or a log link."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ModelspecError
from modelspec.core.notes import Note
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.splitter import Splitter
from modelspec.fitting.learning import Estimate, learn
from modelspec.fitting.specification import Specification
from modelspec.fitting.trials import Trial, comparable
from modelspec.objective.losses import L2, Poisson
from modelspec.tuning.validation import Validation

NEGATIVE_SHARE = 0.005  # of the rows, or of the total: more negative predictions are material
NOISY = (
    0.05  # of the target's deviation: a calibration's residuals are smaller, and it extrapolates
)
PILED = 0.25  # of the rows, in the lowest tenth of the range: an even spread has a tenth there

Select = Callable[[Specification, Schema, Examples], Estimate]


def may_link(spec: Specification, schema: Schema, examples: Examples) -> bool:
    extent, shapes = examples.extent, [np.ravel(shape) for shape in spec.constraints.values()]
    is_tuned = spec.basis.is_smoothed and getattr(spec.penalty, "strength", None) == "auto"
    is_positive = 0 <= extent.lowest_target < extent.highest_target and not schema.target.formula
    is_free = spec.intercept and not schema.sigma and not any("concave" in s for s in shapes)
    return is_tuned and is_positive and is_free and spec.solver.kind in ("auto", "cvxpy")


def with_best_link(
    select: Select, spec: Specification, schema: Schema, examples: Examples
) -> Estimate:
    """Both are fitted on the sample, and judged by their held-out squared errors."""
    rows = examples.sample
    few = examples if len(rows) == len(examples) else Examples.of(rows, spec.seed)
    straight = select(spec.but(loss=L2()), schema, few)
    own = _held_out(straight, rows)
    is_negative = bool(
        max(np.mean(own < 0), -np.nansum(own.clip(max=0)) / rows.y.sum()) > NEGATIVE_SHARE
    )
    is_noisy = (
        np.nanmean((rows.y - own) ** 2) > NOISY**2 * rows.y.var()
        if np.isfinite(own).any()
        else False
    )
    winner, why = straight, ""
    try:
        linked = learn(spec.but(basis=straight.settled.basis, loss=Poisson()), schema, few)
    except ModelspecError:  # L2 has an answer, which serves
        linked = None
    if linked:
        first, second = comparable(
            [_trial(spec, rows, p) for p in (own, _held_out(linked, rows))], rows
        )
        share = np.sqrt(second.error / (first.error or np.nan))
        ratio = f"the link's held-out RMSE is {share:.3g} of L2's"
        if not first.is_tied_with(second):
            winner, why = replace(linked, ranking=straight.ranking), f"took a log link: {ratio}"
        elif is_negative and is_noisy and second.is_tied_with(first):
            why = f"took a log link: {ratio}, and L2 predicts values below zero"
            winner = replace(linked, ranking=straight.ranking)
        else:
            why = f"kept L2 over a log link: {ratio}"
    loss = winner.settled.loss
    if loss.is_squared and is_noisy and _stops_at_zero(rows):
        loss, why = L2(floor=True), f"{why or 'kept L2'}. Predictions are floored at zero"
    if few is not examples:
        final = learn(
            spec.but(basis=winner.settled.basis, loss=loss),
            schema,
            examples,
            guesses=winner.strengths,
        )
        winner = replace(final, ranking=winner.ranking)
    elif loss != winner.settled.loss:
        predictor = winner.predictor.but(response=winner.predictor.response.but(floor=True))
        winner = replace(winner, predictor=predictor, settled=winner.settled.but(loss=loss))
    return replace(winner, notes=[Note(f"loss=auto {why}.")] * bool(why))


def _held_out(estimate: Estimate, rows: Rows) -> Floats:
    (solved,) = estimate.solved
    problem = solved.problem.but(guess=solved.solution.alpha)
    z = Validation(problem.design, Splitter(rows, estimate.settled.seed)).scores(problem)
    with np.errstate(over="ignore"):
        return estimate.predictor.response.means(solved.posed.centre + z * solved.posed.back[0, 0])


@np.errstate(over="ignore")
def _trial(spec: Specification, rows: Rows, predicted: Floats) -> Trial:
    scale = statistics.deviation(rows.y, rows.w)
    losses = rows.w / rows.w.mean() * np.minimum(np.abs(rows.y - predicted) / scale, 1e50) ** 2
    return Trial(spec, spec, {}, losses, 1.0, 0.0, scale**2, len(rows))


def _stops_at_zero(rows: Rows) -> bool:
    """Whether the target is counts, or piles up near zero."""
    totals = rows.y * rows.sizes
    are_counts = np.allclose(totals, np.rint(totals), rtol=0, atol=1e-6)
    return are_counts or bool(np.mean(rows.y < 0.1 * rows.y.max()) > PILED)
