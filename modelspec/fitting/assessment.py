"""How well a fit does on rows that it did not see. Each split repeats the whole fit."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ModelspecError
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Rows
from modelspec.fitting.evaluation import Holdout, Plan, Suitable
from modelspec.fitting.intervals import calibrate
from modelspec.fitting.metrics import Tally, defined, tally
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.model.fitted import Assessment, FittedModel, Metrics
from modelspec.model.predictor import Predictor

PICTURED_ROWS = 2_000
COSTLY_TERMS = 1_000  # a larger model is refitted once for its intervals, and not in folds


@dataclass(frozen=True)
class _Tested:
    tally: Tally
    rows: Rows
    predicted: Floats


def assess(
    spec: Specification, settled: Specification, dataset: Dataset, model: FittedModel
) -> FittedModel:
    final, target = model.predictor, dataset.schema.target
    with blas_for():
        plan = spec.evaluation.plan(dataset)
        tested = _test(spec, settled, dataset, final, plan)
        metrics, meaning = _metrics(settled, dataset, final, tested)
        title = plan.title if plan else None
        assessment = Assessment(title=title, meaning=meaning, metrics=metrics, confusion=None)
        if not (calibration := tested or _calibration_folds(settled, dataset, final)):
            return model.but(assessment=assessment)
        rows = Rows.join([one.rows for one in calibration])
        predicted = np.concatenate([one.predicted for one in calibration])
        if not target.levels:
            model = model.but(noise=calibrate(dataset.schema, rows, predicted, spec.seed))
    if plan:
        shown = slice(None, None, 1 + len(rows) // PICTURED_ROWS)
        assessment = assessment.but(
            worst=_worst(tested, (plan.splits[0].train is None and dataset.test) or dataset),
            observed=target.decode(rows.y[shown]),
            predicted=np.nan_to_num(target.decode(predicted[shown])),
            confusion=target.levels and _confusion(rows.y, predicted, len(target.levels)),
        )
    return model.but(assessment=assessment)


def _test(
    spec: Specification,
    settled: Specification,
    dataset: Dataset,
    final: Predictor,
    plan: Plan | None,
) -> list[_Tested]:
    results, schema = [], dataset.schema
    for split in progress(plan.splits if plan else [], "Testing on held-out rows"):
        predictor = final if split.train is None else select(spec, schema, split.train).predictor
        errors, rows = tally(predictor, settled.loss, schema.target, split.test), split.test.sample
        results.append(_Tested(errors, rows, predictor.point(rows.x)))
    return results


def _calibration_folds(settled: Specification, dataset: Dataset, final: Predictor) -> list[_Tested]:
    """Residuals for the intervals when nothing is evaluated: refits at the settled values."""
    if final.response.has_classes:
        return []
    sampled = dataset.but(examples=Examples.of(dataset.examples.sample, settled.seed), test=None)
    evaluation = Holdout() if final.expansion.size > COSTLY_TERMS else Suitable()
    try:
        return _test(settled, settled, sampled, final, evaluation.plan(sampled))
    except ModelspecError:  # too few rows to hold any out
        return []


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
        error = tally(final, spec.loss, dataset.schema.target, dataset.truth).means["error"]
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
