"""A predictor's errors on a set of rows, from one pass, in the target's own units."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from modelspec.arrays import Floats
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Variable
from modelspec.fitting.predictor import Predictor
from modelspec.machine.cores import blas_for
from modelspec.objective.losses import Linf, Loss

Metrics = dict[str, float | None]

_MEASURES = ("rmse", "mae", "max", "relative_mean", "relative_max", "r2", "error", "loss")
NAMES = [
    *("generalization_error", "objective", "gap", "freedom", "residual_sd"),
    *(f"{side}_{measure}" for side in ("test", "train") for measure in _MEASURES),
]
HIGHER_IS_BETTER = ("test_r2", "train_r2")

WORST_ROWS = 3
_SUMS = (
    "weight",
    "error",
    "error²",
    "absolute",
    "relative",
    "loss",
    "constant",
    "constant_absolute",
)


@dataclass(frozen=True)
class Tally:
    """`error` is a row's squared error, or 0/1 for a class. `worst` has rows of
    (size of error, index, observed, predicted)."""

    sums: Floats
    weight_squares: float
    largest: Floats
    worst: Floats

    def __add__(self, other: "Tally") -> "Tally":
        worst = np.vstack([self.worst, other.worst])
        return Tally(
            self.sums + other.sums,
            self.weight_squares + other.weight_squares,
            np.maximum(self.largest, other.largest),
            worst[np.argsort(-worst[:, 0], kind="stable")[:WORST_ROWS]],
        )

    @property
    def means(self) -> dict[str, float]:
        return dict(zip(_SUMS, (self.sums / self.sums[0]).tolist(), strict=True))

    @property
    def standard_error(self) -> float:
        """Of the mean error."""
        means, count = self.means, self.sums[0] ** 2 / self.weight_squares
        variance = max(means["error²"] - means["error"] * means["error"], 0)
        return float(np.sqrt(variance / (count - 1))) if count > 1 else np.nan

    def metrics(self, prefix: str, loss: Loss) -> Metrics:
        means = self.means
        largest, relative, weighted, _ = self.largest.tolist()
        if loss.link != "identity":
            values = dict.fromkeys(("rmse", "mae", "max"), np.nan) | {"error": means["error"]}
        else:
            values = {
                "rmse": means["error"] ** 0.5,
                "mae": means["absolute"],
                "max": largest,
                "relative_mean": means["relative"],
                "relative_max": relative,
                "r2": 1 - means["error"] / means["constant"] if means["constant"] else np.nan,
            }
        values["loss"] = weighted if isinstance(loss, Linf) else means["loss"]
        return defined({f"{prefix}_{name}": value for name, value in values.items()})

    def constant_metrics(self, loss: Loss) -> Metrics:
        """Those of the model that ignores the inputs."""
        means = self.means
        if loss.link != "identity":
            return {"constant_error": means["constant"]}
        return defined({
            "constant_rmse": means["constant"] ** 0.5,
            "constant_mae": means["constant_absolute"],
            "constant_max": self.largest[3],
        })  # fmt: skip


def defined(values: dict[str, float]) -> Metrics:
    return {name: float(value) if abs(value) < np.inf else None for name, value in values.items()}


def tally(predictor: Predictor, loss: Loss, target: Variable, examples: Examples) -> Tally:
    with blas_for():
        return examples.blocks.reduce(partial(_tally, predictor, loss, target))


@np.errstate(all="ignore")  # what overflows or divides by zero is reported as undefined
def _tally(predictor: Predictor, loss: Loss, target: Variable, rows: Rows) -> Tally:
    scores = predictor.scores(rows.x)
    if predictor.link == "identity":
        observed, scores = target.decode(rows.y), target.decode(scores)
        predicted, constant = predictor.centre(scores), target.decode(np.array(predictor.constant))
        error, constant_error = np.abs(observed - predicted), np.abs(observed - constant)
        losses = loss.errors(np.sort(scores), observed)
        badness = error
    else:
        observed, predicted = rows.y, predictor.classes(scores).astype(float)
        error, constant_error = (
            1.0 * (observed != predicted),
            1.0 * (observed != predictor.constant),
        )
        losses = loss.errors(scores, np.maximum(observed, 0))
        badness = losses * error
    w, squared, relative = loss.averaging_weights(rows.w), error**2, error / np.abs(observed)
    terms = [squared, squared**2, error, relative, losses, constant_error**2, constant_error]
    sums = np.array([w.sum(), *(w @ term for term in terms)])
    largest = np.array([term.max() for term in (error, relative, rows.w * losses, constant_error)])
    top = np.argpartition(-badness, min(WORST_ROWS, len(rows) - 1))[:WORST_ROWS]
    worst = np.array([badness[top], rows.index[top], observed[top], predicted[top]]).T
    return Tally(sums, float(w @ w), largest, worst[np.argsort(-worst[:, 0], kind="stable")])
