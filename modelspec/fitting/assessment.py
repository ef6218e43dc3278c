"""How well a fit does on rows that it did not see. Each split repeats the whole fit."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from modelspec.arrays import Floats, Stored
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Rows
from modelspec.errors import ModelspecError
from modelspec.fitting.evaluation import Holdout, Plan, Suitable
from modelspec.fitting.intervals import Intervals, calibrate
from modelspec.fitting.metrics import Metrics, Tally, defined, tally
from modelspec.fitting.predictor import Predictor
from modelspec.fitting.selection import select
from modelspec.fitting.specification import Specification
from modelspec.machine.cores import blas_for
from modelspec.machine.progress import progress
from modelspec.registry import Record

PICTURED_ROWS = 2_000


class Assessment(Record):
    """`meaning` says what `generalization_error` is. `observed` and `predicted` are a sample of
    the held-out rows, in the target's own units or as codes of classes."""

    title: str | None
    meaning: str | None
    metrics: Metrics
    worst: list[dict[str, Any]]
    observed: Stored
    predicted: Stored
    confusion: list[list[int]] | None
    intervals: Intervals | None


@dataclass(frozen=True)
class _Tested:
    tally: Tally
    rows: Rows
    predicted: Floats


def assess(
    spec: Specification, settled: Specification, dataset: Dataset, final: Predictor
) -> Assessment:
    with blas_for():
        plan = spec.evaluation.plan(dataset)
        tested = _test(spec, settled, dataset, final, plan) if plan else []
        calibration = tested or _rehearsal(settled, dataset, final)
        target, intervals, confusion = dataset.schema.target, None, None
        observed: Floats = np.zeros(0)
        predicted = observed
        if calibration:
            rows = Rows.join([one.rows for one in calibration])
            observed, predicted = rows.y, np.concatenate([one.predicted for one in calibration])
            if target.levels is None:
                intervals = calibrate(dataset.schema, rows, predicted, spec.seed)
            elif tested:
                confusion = _confusion(observed, predicted, len(target.levels))
        shown = slice(None, None if tested else 0, 1 + len(observed) // PICTURED_ROWS)
        metrics, meaning = _metrics(spec, settled, dataset, final, tested)
        source = dataset.test if plan and plan.splits[0].train is None else dataset
        return Assessment(
            title=plan.title if plan else None,
            meaning=meaning,
            metrics=metrics,
            worst=_worst(tested, source or dataset),
            observed=target.decode(observed[shown]),
            predicted=np.nan_to_num(target.decode(predicted[shown])),
            confusion=confusion,
            intervals=intervals,
        )


def _test(
    spec: Specification, settled: Specification, dataset: Dataset, final: Predictor, plan: Plan
) -> list[_Tested]:
    results, schema = [], dataset.schema
    for split in progress(plan.splits, "Testing on held-out rows"):
        predictor = final if split.train is None else select(spec, schema, split.train).predictor
        rows = split.test.sample
        scores = predictor.scores(rows.x)
        read = predictor.centre if schema.target.levels is None else predictor.classes
        errors = tally(predictor, settled.loss.simplest(), schema.target, split.test)
        results.append(_Tested(errors, rows, read(scores).astype(float)))
    return results


def _rehearsal(settled: Specification, dataset: Dataset, final: Predictor) -> list[_Tested]:
    """Residuals for the intervals when nothing is evaluated: refits at the settled values."""
    if dataset.schema.target.levels is not None:
        return []
    sampled = dataset.but(examples=Examples.of(dataset.examples.sample, settled.seed), test=None)
    keys: dict[str, Any] = {"groups": settled.evaluation.groups, "order": settled.evaluation.order}
    evaluation = Holdout(**keys) if final.expansion.size > 1_000 else Suitable(**keys)
    try:
        plan = evaluation.plan(sampled)
        return _test(settled, settled, sampled, final, plan) if plan else []
    except ModelspecError:  # too few rows to hold any out
        return []


def _metrics(
    spec: Specification,
    settled: Specification,
    dataset: Dataset,
    final: Predictor,
    tested: list[_Tested],
) -> tuple[Metrics, str | None]:
    loss, target = settled.loss.simplest(), dataset.schema.target
    names = ("test_rmse", "test_mae", "test_max", "generalization_error", "generalization_error_se")
    metrics: Metrics = dict.fromkeys(names)
    meaning = None
    if tested:
        total = reduce(add, (one.tally for one in tested))
        doubt = total.standard_error
        if len(tested) > 2 and (spec.evaluation.groups or spec.evaluation.order):
            # Rows of one group or period err together, which only the spread of the folds shows.
            by_fold = [one.tally.means["error"] for one in tested]
            doubt = max(doubt, float(np.std(by_fold, ddof=1) / np.sqrt(len(by_fold))))
        metrics |= total.metrics("test", loss) | total.constant_metrics(loss)
        metrics |= defined(
            {"generalization_error": total.means["error"], "generalization_error_se": doubt}
        )
        meaning = "held-out mean squared error" if target.levels is None else "held-out 0/1 error"
    if dataset.truth is not None:
        integral = tally(final, loss, target, dataset.truth).means["error"]
        metrics |= defined({"generalization_error": integral, "generalization_error_se": np.nan})
        meaning = "J, the mean squared distance from the true function"
    return metrics, meaning


def _confusion(observed: Floats, predicted: Floats, classes: int) -> list[list[int]]:
    known = observed >= 0
    cells = (observed[known] * classes + predicted[known]).astype(int)
    counts: list[list[int]] = np.bincount(cells, minlength=classes**2).reshape(classes, -1).tolist()
    return counts


def _worst(tested: list[_Tested], source: Dataset) -> list[dict[str, Any]]:
    if not tested:
        return []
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
