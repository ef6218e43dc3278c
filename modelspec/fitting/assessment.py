"""How well a fit does on rows that it did not see. Each split repeats the whole fit."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ModelspecError
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Rows
from modelspec.data.splitter import Splitter
from modelspec.fitting.evaluation import Holdout, Plan, Split, Suitable
from modelspec.fitting.intervals import HeldOut, calibrate
from modelspec.fitting.metrics import Tally, defined, row_measures, tally
from modelspec.fitting.posteriors import posterior_of
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.model.fitted import Assessment, FittedModel, Metrics, Scored
from modelspec.model.predictor import Predictor
from modelspec.model.uncertainty import Uncertainty

PICTURED_ROWS, PICTURED_MISSES = 2_000, 10  # a sample of the rows, and the worst in any case
ORIGINS, HORIZON = 20, 0.2  # forecasts, and the share of the rows that each looks ahead
CHEAP_FIT = 1e8  # rows times squared terms, of a fit that takes a fraction of a second
COSTLY_TERMS = 1_000  # a larger model is refitted once for its intervals, and not in folds


@dataclass(frozen=True)
class _Tested:
    tally: Tally
    rows: Rows
    scores: Floats
    held_out: HeldOut | None
    measures: dict[str, Floats]


def assess(
    spec: Specification, settled: Specification, dataset: Dataset, model: FittedModel
) -> FittedModel:
    final, target = model.predictor, dataset.schema.target
    with blas_for():
        plan = spec.evaluation.plan(dataset)
        tested = _test(spec, settled, dataset, model, plan)
        metrics, meaning = _metrics(settled, dataset, final, tested)
        if not final.response.has_classes:
            held_out = partial(_held_out, spec, settled, dataset, model, tested)
            forecasts = partial(_forecasts_along, settled, dataset, model)
            model = model.but(noise=calibrate(settled, dataset, model, held_out, forecasts))
    title = plan.title if plan else None
    assessment = Assessment(title=title, meaning=meaning, metrics=metrics, confusion=None)
    if plan:
        rows, response = Rows.join([one.rows for one in tested]), final.response
        scores = np.concatenate([one.scores for one in tested])
        # Under loss=auto a split may have a link of its own, so the scores cannot give these.
        observed, predicted = (
            np.concatenate([one.measures[name] for one in tested])
            for name in ("observed", "predicted")
        )
        # A classifier's pictures draw no single rows, and a rare class needs them all.
        shown = np.union1d(
            np.arange(0, len(rows), 1 if target.levels else 1 + len(rows) // PICTURED_ROWS),
            np.argsort(-np.abs(observed - predicted))[:PICTURED_MISSES],
        )
        ranking = {
            f"{side}_{name}": value
            for side, own in (("test", scores), ("constant", 0 * scores))
            for name, value in response.ranking_metrics(rows.y, own, rows.w).items()
        }
        assessment = assessment.but(
            metrics=metrics | defined(ranking),
            worst=_worst(tested, (plan.splits[0].train is None and dataset.test) or dataset),
            observed=observed[shown],
            predicted=np.nan_to_num(predicted)[shown],
            scores=scores[shown],
            x=rows.x[shown, : 0 if target.levels else None],
            w=rows.w[shown],
            splits=[Scored(o.rows, o.scores, o.measures, o.tally.sums["one"]) for o in tested],
            confusion=target.levels and _confusion(rows.y, predicted, len(target.levels)),
        )
    return model.but(assessment=assessment)


def _test(
    spec: Specification,
    settled: Specification,
    dataset: Dataset,
    final: FittedModel,
    plan: Plan | None,
) -> list[_Tested]:
    results, schema = [], dataset.schema
    for split in progress(plan.splits if plan else [], "Testing on held-out rows"):
        estimate = None if split.train is None else select(spec, schema, split.train)
        predictor, rows = (estimate or final).predictor, split.test.sample
        train, held_out = split.train or dataset.examples, None
        if not predictor.response.has_classes:
            uncertainty = final.uncertainty
            if estimate:
                posterior = posterior_of(estimate, train.sample, schema.sigma is not None)
                uncertainty = Uncertainty(schema, predictor, posterior)
            held_out = HeldOut.of(rows, uncertainty, train)
            if (uncertainty.posterior.variance == "1") != (
                final.uncertainty.posterior.variance == "1"
            ):
                # The calibration will correct the final model's noise, so it must start from that.
                held_out = held_out.but(noise=HeldOut.of(rows, final.uncertainty, train).noise)
        errors = tally(predictor, settled.loss, schema, split.test)
        scores, loss = predictor.scores(rows.x), settled.loss.simplest()
        measures = row_measures(predictor.response, loss, schema, rows, scores)
        results.append(_Tested(errors, rows, scores, held_out, measures))
    return results


def _held_out(
    spec: Specification,
    settled: Specification,
    dataset: Dataset,
    final: FittedModel,
    tested: list[_Tested],
) -> list[HeldOut]:
    """The rows that calibrate the intervals: those tested, or else some from further fits."""
    sampled = dataset.but(examples=Examples.of(dataset.examples.sample, spec.seed), test=None)
    rows, size = sampled.examples.sample, final.predictor.expansion.size
    with suppress(ModelspecError):  # too few rows to hold any out
        if rows.time is not None and len(rows) * size**2 <= CHEAP_FIT:
            # One forecast's errors move together, so it takes many to know their size.
            tested = _test(spec, settled, sampled, final, _origins(sampled.examples, ORIGINS))
        elif not tested:
            evaluation = Holdout() if size > COSTLY_TERMS else Suitable()
            tested = _test(settled, settled, sampled, final, evaluation.plan(sampled))
    return [one.held_out for one in tested if one.held_out]


def _forecasts_along(
    settled: Specification, dataset: Dataset, final: FittedModel, column: int
) -> list[HeldOut]:
    """Forecasts that take one input for the time, and as many of them as are cheap."""
    rows, size = dataset.examples.sample, final.predictor.expansion.size
    timed = Examples.of(rows.but(time=rows.x[:, column], group=None), settled.seed)
    count = int(np.clip(ORIGINS * CHEAP_FIT / 10 / (len(rows) * size**2), 2, ORIGINS))
    with suppress(ModelspecError):  # too few rows come first
        plan, sampled = _origins(timed, count), dataset.but(examples=timed, test=None)
        return [o.held_out for o in _test(settled, settled, sampled, final, plan) if o.held_out]
    return []


def _origins(examples: Examples, count: int) -> Plan:
    folds = Splitter(examples.sample, examples.seed).origins(count, HORIZON)
    return Plan("", [Split(*map(examples.where, (fold.trains, fold.tests))) for fold in folds])


def _metrics(
    spec: Specification, dataset: Dataset, final: Predictor, tested: list[_Tested]
) -> tuple[Metrics, str | None]:
    metrics: Metrics = dict.fromkeys(("test_rmse", "test_mae", "test_max"))
    error, standard_error, meaning = np.nan, np.nan, None
    if tested:
        total = reduce(add, (one.tally for one in tested))
        error, standard_error = total.means["error"], total.standard_error
        if len(tested) > 2 and (spec.evaluation.groups or spec.evaluation.order):
            # Rows of one group or period err together, which only the spread of the folds shows.
            by_fold = [one.tally.means["error"] for one in tested]
            standard_error = max(standard_error, np.std(by_fold, ddof=1) / np.sqrt(len(by_fold)))
        metrics |= total.metrics("test") | (total.baseline or total).metrics("constant")
        metrics.pop("constant_r2", None)
        meaning = f"held-out {final.response.error_name}"
    if dataset.truth is not None:
        error = tally(final, spec.loss, dataset.schema, dataset.truth).means["error"]
        standard_error, meaning = np.nan, "J, the mean squared distance from the true function"
    errors = {"generalization_error": error, "generalization_error_se": standard_error}
    return metrics | defined(errors), meaning


def _confusion(observed: Floats, predicted: Floats, classes: int) -> list[list[int]]:
    known = observed >= 0
    cells = (observed[known] * classes + predicted[known]).astype(int)
    counts: list[list[int]] = np.bincount(cells, minlength=classes**2).reshape(classes, -1).tolist()
    return counts


def _worst(tested: list[_Tested], source: Dataset) -> list[dict[str, Any]]:
    levels = source.schema.target.levels

    def shown(value: float) -> Any:
        if levels is None:
            return value if np.isfinite(value) else None
        return levels[int(value)] if value >= 0 else "a new class"

    return [
        ({"row": int(index)} if source.lines is None else {"line": int(source.lines[int(index)])})
        | {"observed": shown(observed), "predicted": shown(predicted)}
        for size, index, observed, predicted in reduce(
            add, (one.tally for one in tested)
        ).worst.tolist()
        if size > 0
    ]
