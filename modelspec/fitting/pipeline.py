"""From a specification and a dataset to a model, in steps that can wait until they are needed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.core.notes import Doubt, Note
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Rows
from modelspec.fitting.assessment import assess
from modelspec.fitting.learning import Estimate
from modelspec.fitting.metrics import defined, tally
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.model.fitted import Account, FittedModel, TermSummary
from modelspec.model.posterior import Posterior

LARGEST_POSTERIOR = 500  # terms: its root then takes 5 MB in a model's file
LEVERAGE_ROWS = 2_000  # enough to know what leverage is ordinary
SEPARATED = 1e-6  # a mean log loss that only separable classes reach

Completion = Callable[[FittedModel], FittedModel]


def fit(spec: Specification, dataset: Dataset) -> tuple[FittedModel, Completion, Completion]:
    """A model that predicts, and the steps that measure it on its own rows and on held-out ones."""
    spec = spec.for_target(dataset.schema.target)
    with blas_for():
        estimate = select(spec, dataset.schema, dataset.examples)
        spec.penalty.check_names(spec.penalty.parts(estimate.expansion))
        account, posterior = _account(estimate, dataset), _posterior(estimate)
    return (
        FittedModel(dataset.schema, estimate.predictor, account, posterior),
        partial(_measured, estimate.settled, dataset),
        partial(assess, spec, estimate.settled, dataset),
    )


def _measured(spec: Specification, dataset: Dataset, model: FittedModel) -> FittedModel:
    examples, posterior = dataset.examples, model.posterior
    errors = tally(model.predictor, spec.loss, dataset.schema.target, examples)
    metrics = errors.metrics("train") | model.account.metrics
    if posterior:
        x = examples.sample.x[:: 1 + len(examples.sample) // LEVERAGE_ROWS]
        leverages = posterior.leverages(model.predictor.expansion.design(x))
        posterior = posterior.but(largest_leverage=float(leverages.max()))
    account = model.account.but(
        config=spec.as_dict(), filled=_missing_counts(dataset), metrics=metrics
    )
    return model.but(account=account, posterior=posterior)


def _account(estimate: Estimate, dataset: Dataset) -> Account:
    """What can only be read while the design matrix is at hand."""
    spec, extent, first = estimate.settled, dataset.examples.extent, estimate.solved[0]
    freedom, dispersion = first.freedom, first.dispersion
    metrics = defined({
        "objective": sum(one.solution.objective * one.posed.unit for one in estimate.solved),
        "gap": max(one.solution.gap for one in estimate.solved),
        "freedom": np.nan if freedom is None else freedom.sum(),
        "residual_sd": np.nan if dispersion is None else dispersion**0.5,
    })  # fmt: skip
    penalty = spec.penalty.kind if estimate.strengths else "none"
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
            for term, span in estimate.expansion.layout
        ],
        rank=first.problem.whitening.rank,
        metrics=metrics,
        notes=[*map(Note, dataset.notes), *estimate.learned.notes, *_notes(estimate)],
        ranking=estimate.ranking,
        curves=estimate.learned.curves,
        low=np.where(extent.is_empty, 0, extent.low),
        high=np.where(extent.is_empty, 0, extent.high),
    )


def _posterior(estimate: Estimate) -> Posterior | None:
    solved, problem = estimate.solved[0], estimate.solved[0].problem
    if estimate.expansion.size > LARGEST_POSTERIOR or not problem.whitening.rank:
        return None
    is_linear = not (problem.penalty.is_sparse or estimate.settled.constraints)
    return Posterior(
        root=estimate.expansion.finished(problem.whitening.matrix)[1],
        dispersion=solved.dispersion if is_linear else None,
        freedom=solved.residual_freedom,
        largest_leverage=1.0,
    )


def _missing_counts(dataset: Dataset) -> dict[str, int]:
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


def _notes(estimate: Estimate) -> list[Note]:
    problem, objective = estimate.solved[0].problem, estimate.solved[0].solution.objective
    notes, count = [], problem.design.count
    if not estimate.strengths and getattr(problem.penalty, "strength", "auto") != "auto":
        notes.append(
            Note("This basis has no penalty of its own, so penalty.strength was not used.")
        )
    if problem.diagonal.any():
        return notes
    if problem.loss.has_classes and problem.loss.is_smooth and objective < SEPARATED * count:
        notes.append(
            Doubt("The classes are separable, so probabilities are extreme: try penalty=ridge.")
        )
    elif count <= problem.whitening.rank:
        notes.append(
            Doubt("There are no more rows than terms, so the fit passes through every row.")
        )
    return notes
