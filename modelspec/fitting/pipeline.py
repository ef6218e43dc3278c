"""From a specification and a dataset to a model, in steps that can wait until they are needed."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from modelspec.bases.basis import Basis
from modelspec.core.arrays import Floats, Integers
from modelspec.core.notes import Note
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Rows
from modelspec.fitting.assessment import assess
from modelspec.fitting.learning import Estimate, training_of
from modelspec.fitting.metrics import defined, tally
from modelspec.fitting.notes import notes_on
from modelspec.fitting.posteriors import level_deviations, posterior_of
from modelspec.fitting.search import select
from modelspec.fitting.solved import Solved
from modelspec.fitting.specification import Specification
from modelspec.fitting.tolerances import with_tolerance
from modelspec.model.background import made_up
from modelspec.model.fitted import Account, FittedModel, Metrics, TermSummary
from modelspec.model.posterior import Posterior

Completion = Callable[[FittedModel], FittedModel]


def fit(spec: Specification, dataset: Dataset) -> tuple[FittedModel, Completion, Completion]:
    """A model that predicts, and the steps that measure it on its own rows and on held-out ones."""
    dataset = spec.typed(dataset)
    spec = spec.for_target(dataset.schema.target)
    with blas_for():
        estimate = select(spec, dataset.schema, dataset.examples)
        spec.penalty.check_names(
            [p for e in estimate.members or [estimate] for p in spec.penalty.parts(e.expansion)]
        )
        account = _account(estimate, dataset)
        if limit := spec.basis.asked_tolerance:
            account = with_tolerance(account, limit, estimate, dataset)
    estimate.release()
    return (
        FittedModel(dataset.schema, estimate.predictor, account),
        partial(_measured, estimate, dataset),
        partial(assess, spec, estimate.settled, dataset),
    )


def _measured(estimate: Estimate, dataset: Dataset, model: FittedModel) -> FittedModel:
    spec, examples, schema = estimate.settled, dataset.examples, dataset.schema
    with blas_for():
        metrics = tally(model.predictor, spec.loss, schema, examples).metrics("train")
        posterior = posterior_of(estimate, examples.sample, schema.sigma is not None)
        background = made_up(examples.sample, schema.inputs, spec.seed)
        basis = cast(Basis, spec.basis)
        doubts = (
            []
            if estimate.members
            else basis.doubts(lambda: training_of(spec, schema, examples)[0], estimate.pulls)
        )
    metrics |= _goodness(estimate, metrics, posterior) | model.account.metrics
    deviations = level_deviations(estimate, posterior, model.account.low, model.account.high)
    account = model.account.but(
        config=spec.as_dict(),
        background=background,
        filled=_missing_counts(dataset),
        terms=[term.but(deviation=deviations.get(term.label)) for term in model.account.terms],
        metrics=metrics,
        notes=model.account.notes + notes_on(estimate, schema, posterior, metrics) + doubts,
    )
    return model.but(account=account, posterior=posterior)


def _goodness(estimate: Estimate, train: Metrics, posterior: Posterior) -> Metrics:
    """The totals that a textbook gives: the deviance and the dispersion, or χ² and its chance."""
    from scipy.special import chdtrc

    loss, spare = estimate.solved[0].problem.loss, estimate.solved[0].residual_freedom
    found = {
        name: train.pop(f"train_{name}")
        for name in ("deviance", "chi2")
        if f"train_{name}" in train
    }
    found |= {"residual_freedom": spare} if found else {}
    if chi2 := found.get("chi2"):
        found |= defined({"chi2_probability": chdtrc(spare, chi2) if spare > 0.5 else np.nan})
    if "deviance" in found and not loss.dispersion:
        found["dispersion"] = posterior.dispersion / estimate.solved[0].problem.design.unit_weight
    return found | ({} if estimate.members else _aicc(estimate.solved[0], found.get("chi2")))


def _aicc(solved: Solved, chi2: float | None) -> Metrics:
    """Akaike's criterion, as Hurvich and Tsai correct it for few rows."""
    loss, design = solved.problem.loss, solved.problem.design
    count, total = design.observations, solved.squares * solved.unit / design.unit_weight
    fit = (chi2, 0) if chi2 is not None and loss.is_squared else loss.likelihood(total, count)
    if fit is None or solved.freedom is None:
        return {}
    size = float(solved.freedom.sum()) * solved.problem.width + fit[1]
    spare = count - size - 1
    return defined({"aicc": fit[0] + 2 * size * count / spare if spare > 0.5 else np.nan})


def _account(estimate: Estimate, dataset: Dataset) -> Account:
    """What can only be read while the design matrix is at hand."""
    spec, extent, first = estimate.settled, dataset.examples.extent, estimate.solved[0]
    freedoms, is_blend = _freedoms(estimate), bool(estimate.members)
    dispersion = None if is_blend else first.dispersion
    objective = sum(one.solution.objective * one.unit for one in estimate.solved)
    metrics = defined({
        "objective": np.nan if is_blend else objective,
        "gap": max(one.solution.gap for one in estimate.solved),
        "freedom": freedoms.sum(),
        "residual_sd": np.nan if dispersion is None else dispersion**0.5,
    })  # fmt: skip
    penalty = spec.penalty.kind if estimate.strengths or is_blend else "none"
    basis = spec.basis.title
    if is_blend:
        labels = [term.label for term in estimate.expansion.terms]
        basis = f"blend of {len(labels)}" if labels[1:] else labels[0]
    loss = spec.loss.simplest() if spec.loss.is_open else spec.loss
    return Account(
        title=f"{basis}, loss {loss.title}, penalty {penalty}",
        config={},
        solver=first.solution.solver,
        rows={"read": dataset.read, "used": extent.count},
        left_out=dict(dataset.left_out),
        filled={},
        terms=[
            TermSummary(label=term.label, size=term.size, freedom=None if np.isnan(own) else own)
            for term, own in zip(estimate.expansion.terms, freedoms.tolist(), strict=True)
        ],
        rank=estimate.expansion.size if is_blend else first.rank,
        metrics=metrics,
        notes=[*map(Note, dataset.notes), *estimate.learned.notes, *estimate.notes],
        ranking=estimate.ranking,
        curves=estimate.learned.curves,
        low=np.where(extent.is_empty, 0, extent.low),
        high=np.where(extent.is_empty, 0, extent.high),
    )


def _freedoms(estimate: Estimate) -> Floats:
    """Each term's effective degrees of freedom, or NaN. A member's count by its share."""
    if estimate.members:
        shares = estimate.predictor.coefficients.sum(axis=1)[:: estimate.expansion.terms[0].size]
        return np.asarray(shares * [_freedoms(member).sum() for member in estimate.members])
    freedom = estimate.solved[0].freedom
    return np.array(
        [
            np.nan if freedom is None else freedom[span].sum()
            for _, span in estimate.expansion.layout
        ]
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
