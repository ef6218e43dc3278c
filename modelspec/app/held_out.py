"""What a run keeps of the rows that scored it, so that it can be compared with another.

A digest tells whether two runs took the same test. Their difference is then paired: each unit (a
row, a group or a period) has an influence on a metric, and the variance of a difference is the sum
over the units of the squared differences of their influences.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelspec.app.tracking.entry import HELD_OUT_FILE
from modelspec.core.arrays import Floats
from modelspec.data.dataset import Dataset
from modelspec.data.rows import Examples, Rows
from modelspec.fitting.metrics import row_measures
from modelspec.model.fitted import FittedModel, Scored
from modelspec.objective.losses import Loss

PICTURED = ("observed", "predicted", "scores", "x", "w")
PERIODS = 10  # long enough that errors in time order are about independent from one to the next
TRUTH_POINTS = 4_000  # they give the spread of J's integrand to about a tenth
# Irrational, so that no round number lies where two ways to compute it would round apart.
STEPS = 1e5 * np.pi

# For a metric: the measure of the rows whose mean m decides it, and its slope in log m.
_DECIDED_BY: dict[str, tuple[str, Callable[[float], float]]] = {
    "generalization_error": ("error", lambda value: value),
    "test_error": ("error", lambda value: value),
    "test_rmse": ("error", lambda value: value / 2),
    "test_r2": ("error", lambda value: value - 1),
    "test_mae": ("severity", lambda value: value),
    "test_relative_mean": ("relative", lambda value: value),
    "test_loss": ("loss", lambda value: value),
    "test_deviance": ("loss", lambda value: value),
    "test_brier": ("brier", lambda value: value),
    "test_auc": ("auc", lambda value: value),
}


@dataclass(frozen=True)
class Influence:
    units: Floats
    values: Floats


def digests(model: FittedModel, dataset: Dataset, loss: Loss) -> dict[str, str]:
    """Of the rows that `train`, of those `held_out` in their splits, and of the `truth`."""

    def unscored(examples: Examples) -> list[Scored]:
        zeros = np.zeros((len(examples.sample), len(model.predictor.response.outputs)))
        return [_scored(model, loss, examples, examples.sample, zeros)]

    tests = {
        "train": unscored(dataset.examples),
        "held_out": model.assessment.splits if model.assessment else [],
        "truth": [] if dataset.truth is None else unscored(dataset.truth),
    }
    return {name: _digest(splits, model) for name, splits in tests.items() if splits}


def save(model: FittedModel, dataset: Dataset, loss: Loss, folder: Path) -> None:
    """The model's own file has none of this, as it is the user's data."""
    assert model.assessment
    arrays: dict[str, Any] = {name: getattr(model.assessment, name) for name in PICTURED}
    if splits := model.assessment.splits:
        arrays |= _influences("held_out", splits, model, loss)
    if dataset.truth is not None:
        rows = dataset.truth.sample.some(TRUTH_POINTS, 0)
        truth = _scored(model, loss, dataset.truth, rows, model.predictor.scores(rows.x))
        arrays |= _influences("truth", [truth], model, loss, only="error")
    np.savez(folder / HELD_OUT_FILE, **arrays)


def pictured(folder: Path) -> dict[str, Floats]:
    with np.load(folder / HELD_OUT_FILE) as arrays:
        return {name: arrays[name] for name in PICTURED}


def scored_on(metric: str, known: Mapping[str, str]) -> str:
    """Which of a run's digests belongs to a metric."""
    if metric == "generalization_error":
        return "truth" if "truth" in known else "held_out"
    return "held_out" if metric.startswith("test_") else "train"


def influence(folder: Path | None, test: str, metric: str, value: float) -> Influence | None:
    """None for a metric that is no mean over rows, such as the largest error."""
    if not (folder and metric in _DECIDED_BY and (folder / HELD_OUT_FILE).is_file()):
        return None
    measure, slope = _DECIDED_BY[metric]
    with np.load(folder / HELD_OUT_FILE) as arrays:
        if f"{test}.{measure}" not in arrays:
            return None
        return Influence(
            arrays[f"{test}.units"], np.float64(slope(value)) * arrays[f"{test}.{measure}"]
        )


def _scored(model: FittedModel, loss: Loss, whole: Examples, rows: Rows, scores: Floats) -> Scored:
    measures = row_measures(model.predictor.response, loss, model.schema, rows, scores)
    return Scored(rows, scores, measures, measures["weight"].sum() * len(whole) / len(rows))


@np.errstate(all="ignore")
def _digest(splits: list[Scored], model: FittedModel) -> str:
    """Of the rows' places, targets and weights. `log(price)` and `price` give the same."""
    total = hashlib.sha256(model.predictor.response.error_name.encode())
    for split in splits:
        observed, weights = split.measures["observed"], split.measures["weight"]
        size = np.abs(observed).max() or 1.0
        parts = [split.rows.index, STEPS * observed / size, STEPS * weights / weights.max()]
        total.update(
            np.rint(np.hstack([*parts, STEPS * np.log(size)]) + 0.25).astype(int).tobytes()
        )
    return total.hexdigest()[:12]


@np.errstate(all="ignore")  # a mean of zero has no influences
def _influences(
    test: str, splits: list[Scored], model: FittedModel, loss: Loss, only: str = ""
) -> dict[str, Floats]:
    """Each unit's influence on the logarithm of each measure's mean."""
    rows = Rows.join([split.rows for split in splits])
    own = {name: np.hstack([s.measures[name] for s in splits]) for name in splits[0].measures}
    if model.classes:
        curves = model.predictor.response.curves(np.vstack([split.scores for split in splits]))[1]
        own["auc"] = _placements(curves, rows, len(model.classes))
    if loss.is_worst_case:
        del own["loss"]  # its metric is then the largest, and not the mean
    weights = own["weight"]
    units, places = np.unique(_units(rows), return_inverse=True)
    shares = weights / weights.sum()
    if rows.group is None and rows.time is None:  # the metric has more rows than a sample
        shares = shares * np.sqrt(weights.sum() / sum(split.weight for split in splits))
    found = {f"{test}.units": units}
    for name in own.keys() & ({only} if only else {name for name, _ in _DECIDED_BY.values()}):
        relative = np.nan_to_num(own[name] / np.average(own[name], weights=weights) - 1)
        found[f"{test}.{name}"] = np.bincount(places, shares * relative).astype(np.float32)
    return found


def _units(rows: Rows) -> Any:
    """Rows of one group or of one period err together, so they count as one."""
    if rows.group is not None:
        return rows.group
    if rows.time is not None:
        return np.sort(rows.time).searchsorted(rows.time) * PERIODS // len(rows)
    return rows.index


def _placements(curves: Floats, rows: Rows, classes: int) -> Floats:
    """DeLong's linearisation: values whose mean is the AUC, and whose spread is its own.

    A row's placement is the share of the other side that it is rightly ordered against.
    """
    each = []
    for code in range(classes == 2, classes):
        is_own = rows.y == code
        if is_own.any() and not is_own.all():
            ranks = np.unique(curves[:, code - classes], return_inverse=True)[1]
            mass = [np.bincount(ranks, rows.w * side) for side in (is_own, ~is_own)]
            own_below, others_below = ((m.cumsum() - m / 2)[ranks] / m.sum() for m in mass)
            placements = np.where(is_own, others_below, 1 - own_below)
            area, share = (np.average(v, weights=rows.w) for v in (placements, is_own))
            each.append(area + (placements - area) / np.where(is_own, share, 1 - share))
    return np.asarray(np.mean(each, axis=0)) if each else np.full(len(rows), np.nan)
