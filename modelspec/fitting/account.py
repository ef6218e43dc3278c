"""What a fit has to say about itself, as plain data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Integers, Stored
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Rows
from modelspec.fitting.learning import Fitted
from modelspec.fitting.metrics import Metrics, defined, tally
from modelspec.fitting.predictor import Predictor
from modelspec.fitting.specification import Specification
from modelspec.objective.losses import L2, Logistic
from modelspec.registry import Record

LARGEST_COVARIANCE = 500


class TermSummary(Record):
    label: str
    size: int
    freedom: float | None


class Account(Record):
    """`low` and `high` are the inputs' ranges in training.

    `root` R, kept for up to 500 terms, has R Rᵀ = (ΦᵀWΦ + S)⁻¹: |φR|² is a row's leverage, and
    under least squares `noise`² R Rᵀ is the coefficients' covariance.
    """

    title: str
    config: dict[str, Any]
    solver: str
    rows: dict[str, int]
    left_out: dict[str, int]
    filled: dict[str, int]
    terms: list[TermSummary]
    rank: int
    metrics: Metrics
    notes: list[str]
    ranking: list[dict[str, Any]]
    curves: dict[str, list[tuple[int, float]]]
    low: Stored
    high: Stored
    root: Stored | None
    largest_leverage: float | None
    noise: float | None


def account_for(fitted: Fitted, dataset: Dataset) -> Callable[[], Account]:
    """The training errors cost a pass over the rows, so the account is completed when read."""
    return partial(_completed, _draft(fitted, dataset), fitted.predictor, fitted.settled, dataset)


def _completed(
    draft: Account, predictor: Predictor, spec: Specification, dataset: Dataset
) -> Account:
    loss, sample, leverage = spec.loss.simplest(), dataset.examples.sample, None
    metrics = tally(predictor, loss, dataset.schema.target, dataset.examples).metrics("train", loss)
    if draft.root is not None:
        probe = predictor.expansion.design(sample.x[:: 1 + len(sample) // 2_000])
        leverage = float(((probe @ draft.root) ** 2).sum(axis=1).max())
    return draft.but(
        config=spec.plain(),
        filled=_gaps(dataset),
        metrics=metrics | draft.metrics,
        largest_leverage=leverage,
    )


def _draft(fitted: Fitted, dataset: Dataset) -> Account:
    """What can only be read while the design matrix is at hand."""
    spec, extent = fitted.settled, dataset.examples.extent
    first, freedom = fitted.solved[0], fitted.solved[0].freedom
    problem, root = first.tuned.problem, None
    noise = _noise(fitted, freedom)
    metrics = defined({
        "objective": sum(one.solution.objective * one.output.unit for one in fitted.solved),
        "gap": max(one.solution.gap for one in fitted.solved),
        "freedom": np.nan if freedom is None else freedom.sum(),
        "residual_sd": np.nan if noise is None else noise,
    })  # fmt: skip
    if fitted.expansion.size <= LARGEST_COVARIANCE and problem.whitening.rank:
        root = fitted.expansion.finished(problem.whitening.matrix)[1]
    penalty = spec.penalty.kind if fitted.strengths else "none"
    return Account(
        title=f"{spec.basis.title}, loss {spec.loss.title}, penalty {penalty}",
        config={},
        solver=first.solution.solver,
        rows={"read": dataset.read, "used": extent.count},
        left_out=dict(dataset.left_out),
        filled={},
        terms=[
            TermSummary(
                label=term.label,
                size=term.size,
                freedom=None if freedom is None else float(freedom[span].sum()),
            )
            for term, span in fitted.expansion.layout
        ],
        rank=problem.whitening.rank,
        metrics=metrics,
        notes=fitted.learned.notes + _warnings(fitted),
        ranking=fitted.ranking,
        curves=fitted.learned.curves,
        low=np.where(extent.is_empty, 0, extent.low),
        high=np.where(extent.is_empty, 0, extent.high),
        root=root,
        largest_leverage=None,
        noise=noise,
    )


def _gaps(dataset: Dataset) -> dict[str, int]:
    """How many rows lack each input. For a category, that is a level of its own."""
    inputs, examples = dataset.schema.inputs, dataset.examples
    counts = examples.extent.missing
    codes = np.array(
        [v.levels.index(None) if v.levels and None in v.levels else np.nan for v in inputs]
    )
    if np.isfinite(codes).any():
        counts = counts + examples.blocks.reduce(partial(_matches, codes))
    return {v.name: int(count) for v, count in zip(inputs, counts, strict=True) if count}


def _matches(codes: Floats, rows: Rows) -> Integers:
    return np.asarray((rows.x == codes).sum(axis=0))


def _noise(fitted: Fitted, freedom: Floats | None) -> float | None:
    """The residual deviation of least squares, for a row of weight 1."""
    solved = fitted.solved[0]
    problem, solution = solved.tuned.problem, solved.solution
    if not isinstance(problem.loss, L2) or freedom is None:
        return None
    spare = problem.design.observations - freedom.sum()
    squares = solution.objective - problem.penalty.value(solution.alpha, problem.weights)
    return (
        float(np.sqrt(max(squares, 0) / spare) * solved.output.back[0, 0]) if spare > 1e-6 else None
    )


def _warnings(fitted: Fitted) -> list[str]:
    spec, solved = fitted.settled, fitted.solved[0]
    problem, solution = solved.tuned.problem, solved.solution
    warnings = []
    if not fitted.strengths and getattr(spec.penalty, "strength", "auto") != "auto":
        warnings.append("This basis has no penalty of its own, so penalty.strength was not used.")
    if not problem.weights.any():
        if isinstance(spec.loss, Logistic) and solution.objective < 1e-6 * problem.design.count:
            warnings.append(
                "The classes are separable, so probabilities are extreme: try penalty=ridge."
            )
        elif problem.design.count <= problem.whitening.rank:
            warnings.append(
                "There are no more rows than terms, so the fit passes through every row."
            )
    return warnings
