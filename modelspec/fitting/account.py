"""What a fit has to say about itself, as plain data."""

from typing import Any

import numpy as np

from modelspec.arrays import Floats, Stored
from modelspec.data.dataset import Dataset
from modelspec.fitting.learning import Fitted
from modelspec.fitting.metrics import Metrics, defined, tally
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


def account_for(fitted: Fitted, dataset: Dataset) -> Account:
    spec, schema, extent = fitted.settled, dataset.schema, dataset.examples.extent
    first, freedom = fitted.solved[0], fitted.solved[0].freedom
    problem = first.tuned.problem
    errors = tally(fitted.predictor, spec.loss.simplest(), schema.target, dataset.examples)
    noise = _noise(fitted, freedom)
    metrics = errors.metrics("train", spec.loss.simplest()) | defined({
        "objective": sum(one.solution.objective * one.output.unit for one in fitted.solved),
        "gap": max(one.solution.gap for one in fitted.solved),
        "freedom": np.nan if freedom is None else freedom.sum(),
        "residual_sd": np.nan if noise is None else noise,
    })  # fmt: skip
    root, leverage = None, None
    if fitted.expansion.size <= LARGEST_COVARIANCE and problem.whitening.rank:
        root = fitted.expansion.finished(problem.whitening.matrix)[1]
        probe = dataset.examples.sample.x[:: 1 + len(dataset.examples.sample) // 2_000]
        leverage = float(
            ((fitted.expansion.design(probe) @ problem.whitening.matrix) ** 2).sum(1).max()
        )
    penalty = spec.penalty.kind if fitted.strengths else "none"
    return Account(
        title=f"{spec.basis.title}, loss {spec.loss.title}, penalty {penalty}",
        config=spec.plain(),
        solver=first.solution.solver,
        rows={"read": dataset.read, "used": extent.count},
        left_out=dict(dataset.left_out),
        filled={v.name: int(n) for v, n in zip(schema.inputs, extent.missing, strict=True) if n},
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
        notes=fitted.learned.notes + _warnings(fitted, metrics),
        ranking=fitted.ranking,
        curves=fitted.learned.curves,
        low=np.nan_to_num(extent.low),
        high=np.nan_to_num(extent.high),
        root=root,
        largest_leverage=leverage,
        noise=noise,
    )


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


def _warnings(fitted: Fitted, metrics: Metrics) -> list[str]:
    spec, problem = fitted.settled, fitted.solved[0].tuned.problem
    warnings = []
    if not fitted.strengths and getattr(spec.penalty, "strength", "auto") != "auto":
        warnings.append("This basis has no penalty of its own, so penalty.strength was not used.")
    if not problem.weights.any():
        if isinstance(spec.loss, Logistic) and metrics["train_error"] == 0:
            warnings.append(
                "The classes are separable, so probabilities are extreme: try penalty=ridge."
            )
        elif problem.design.count <= problem.whitening.rank:
            warnings.append(
                "There are no more rows than terms, so the fit passes through every row."
            )
    return warnings
