"""A predictor's errors on a set of rows, from one pass, in the target's own units."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.threads import blas_for
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.model.fitted import Metrics
from modelspec.model.predictor import Predictor
from modelspec.objective.losses import Loss
from modelspec.objective.responses import Response

_MEASURES = (
    *("rmse", "mae", "max", "relative_mean", "relative_max", "r2", "total_ratio"),
    *("error", "brier", "loss"),
)
NAMES = [
    *("generalization_error", "objective", "gap", "freedom", "residual_sd"),
    *("deviance", "test_deviance", "dispersion", "chi2", "test_chi2", "test_auc", "aicc"),
    *(f"{side}_{measure}" for side in ("test", "train") for measure in _MEASURES),
]
HIGHER_IS_BETTER = ("test_r2", "train_r2", "test_auc")

WORST_ROWS = 3


@dataclass(frozen=True)
class Tally:
    """The response's measures, summed with the weights and at their largest, and the constant
    model's in `baseline`. `worst` has rows of (severity, index, observed, predicted)."""

    response: Response
    is_worst_case: bool
    sums: dict[str, float]
    largest: dict[str, float]
    worst: Floats
    baseline: "Tally | None" = None

    def __add__(self, other: "Tally") -> "Tally":
        return replace(
            self,
            sums={name: total + other.sums[name] for name, total in self.sums.items()},
            largest={
                name: np.maximum(top, other.largest[name]) for name, top in self.largest.items()
            },
            worst=_worst(np.vstack([self.worst, other.worst])),
            baseline=self.baseline and other.baseline and self.baseline + other.baseline,
        )

    @property
    def means(self) -> dict[str, float]:
        return {name: total / self.sums["one"] for name, total in self.sums.items()}

    @property
    def standard_error(self) -> float:
        """Of the mean error."""
        sums, mean = self.sums, self.means["error"]
        squares = sums["weight error²"] - mean * (2 * sums["weight error"] - mean * sums["weight"])
        spare = sums["one"] * sums["one"] - sums["weight"]
        return float(np.sqrt(max(squares, 0) / spare)) if spare > 1e-9 * sums["weight"] else np.nan

    def metrics(self, prefix: str) -> Metrics:
        baseline = (self.baseline or self).means["error"]
        values = self.response.metrics(self.means, self.largest, baseline)
        values["loss"] = (
            self.largest["weighted severity"] if self.is_worst_case else self.means["loss"]
        )
        values |= {name: self.sums[name] for name in ("deviance", "chi2") if name in self.sums}
        return defined({f"{prefix}_{name}": value for name, value in values.items()})


def defined(values: dict[str, float]) -> Metrics:
    return {name: float(value) if abs(value) < np.inf else None for name, value in values.items()}


def tally(predictor: Predictor, loss: Loss, schema: Schema, examples: Examples) -> Tally:
    with blas_for():
        return examples.blocks.reduce(partial(_tally, predictor, loss.simplest(), schema))


@np.errstate(all="ignore")  # what overflows or divides by zero is reported as undefined
def row_measures(
    response: Response, loss: Loss, schema: Schema, rows: Rows, scores: Floats
) -> dict[str, Floats]:
    """How each row misses. With an exposure, errors are those of the totals."""
    target, sizes = schema.target, rows.sizes
    rates, means = target.decode(rows.y), target.decode(response.means(scores))
    losses, means = loss.errors(means, rates) * sizes, means * sizes[:, None]
    # Under L∞ a weight scales its row's error, and does not stand for repeats of it.
    w = rows.repeats if loss.is_worst_case else rows.w / sizes
    own = {"observed": rates * sizes, "predicted": response.point(means), "weight": w}
    return own | {"loss": losses} | response.measures(own["observed"], means, losses)


@np.errstate(all="ignore")
def _tally(predictor: Predictor, loss: Loss, schema: Schema, rows: Rows) -> Tally:
    response, ones = predictor.response, np.ones(len(rows))
    standardising = (rows.w / rows.repeats) ** (1 / loss.degree)

    def tally_of(scores: Floats, baseline: Tally | None) -> Tally:
        own = row_measures(response, loss, schema, rows, scores)
        w, each = own["weight"], own["weight"] / rows.repeats
        own |= {"one": ones, "weight": each, "weight error": each * own["error"]}
        own["weight error²"] = each * own["error"] ** 2
        own["weighted severity"] = standardising * own["severity"] / rows.sizes
        worst = _worst(np.array([own["severity"], rows.index, own["observed"], own["predicted"]]).T)
        sums = {name: float(w @ values) for name, values in own.items()}
        if loss.deviance_factor:
            sums["deviance"] = loss.deviance_factor * sums["loss"]
        if schema.sigma:
            residuals = standardising * (rows.y - response.point(response.means(scores)))
            sums["chi2"] = float(rows.repeats @ residuals**2)
        largest = {name: float(values.max()) for name, values in own.items()}
        return Tally(response, loss.is_worst_case, sums, largest, worst, baseline)

    constant = np.outer(ones, response.constant)
    return tally_of(predictor.scores(rows.x), tally_of(constant, None))


def _worst(rows: Floats) -> Floats:
    top = rows[np.argpartition(-rows[:, 0], min(WORST_ROWS, len(rows) - 1))[:WORST_ROWS]]
    return top[np.argsort(-top[:, 0], kind="stable")]
