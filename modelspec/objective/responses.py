"""What the target is, and so how a model's n × k scores are read and judged."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Component
from modelspec.data.schema import Variable
from modelspec.formulas.derivatives import derivative
from modelspec.formulas.graph import Expression, call, evaluate, in_order, kept, substituted, total
from modelspec.formulas.inversion import undoing
from modelspec.formulas.parsing import parse

IDENTITY = "y"

Measures = Mapping[str, float]


@dataclass(frozen=True)
class Readout:
    """What exported code computes from the scores. Of `classes`, that one is predicted whose graph
    times its entry in `factors` is largest."""

    name: str
    graphs: list[Expression]
    classes: Sequence[Any] = ()
    factors: Floats = field(default_factory=lambda: np.zeros(0))


class Response(Component, group="response"):
    """Saved with the model, which therefore predicts without its loss."""

    outputs: list[str]
    """A name for each column of the scores."""
    constant: list[float]
    """The scores of the best model that ignores the inputs."""

    has_classes: ClassVar[bool] = False
    error_name: ClassVar[str]
    """What the mean of a row's `error` is called."""

    def ordered(self, scores: Floats) -> Floats:
        return scores

    def means(self, scores: Floats) -> Floats:
        """The scores with the link undone."""
        return scores

    def slopes(self, scores: Floats) -> Floats | float:
        """Of the mean in the score."""
        return 1.0

    def smooth(self, scores: Floats) -> Floats:
        """What confidence intervals and derivatives are of: means, or a positive class's chance."""
        return self.means(scores)

    def probabilities(self, scores: Floats) -> Floats:
        raise ConfigError("Probabilities need loss=logistic.")

    def ratio_name(self, target: Variable) -> str | None:
        """What the exponential of a change in the score is called, if it means anything."""
        return None

    def ranking_metrics(self, observed: Floats, scores: Floats, w: Floats) -> dict[str, float]:
        """Those that compare rows with each other, and so need them together."""
        return {}

    def curves(self, scores: Floats) -> tuple[str, Floats]:
        """What a picture of a classifier shows for each of its last classes, and its name."""
        return "score", scores

    @abstractmethod
    def point(self, means: Floats) -> Floats:
        """One value for each row, or the code of its class."""

    @abstractmethod
    def predictions(self, scores: Floats, target: Variable) -> NDArray[Any]:
        """What users get: in the target's own units, or labels."""

    @abstractmethod
    def measures(self, observed: Floats, means: Floats, losses: Floats) -> dict[str, Floats]:
        """How each row misses: its `error`, the `severity` that ranks it, and any others."""

    @abstractmethod
    def metrics(self, mean: Measures, largest: Measures, baseline: float) -> dict[str, float]:
        """From those measures. `baseline` is the constant model's mean error."""

    @abstractmethod
    def scale(self, target: Variable) -> str:
        """The name of what the scores are."""

    @abstractmethod
    def subjects(self, target: Variable) -> list[str]:
        """The left side of each column's formula."""

    @abstractmethod
    def decoding_signs(self, target: Variable, y: Floats) -> tuple[float, float]:
        """The signs of the slope and the curvature of what a shape binds, as the score rises over
        the range of these targets. A slope that changes sign gives 0, and such a curvature NaN."""

    def ordered_graphs(self, scores: list[Expression]) -> list[Expression]:
        return scores

    def mean_graph(self, score: Expression) -> Expression:
        return score

    def readout(self, scores: list[Expression], target: Variable) -> Readout:
        raise ConfigError(f"Cannot export a model of {self.kind}: its response gives no graph.")

    def readout_values(self, scores: Floats, target: Variable) -> Floats:
        """What the graphs of its `readout` come to, with a column for each."""
        return np.asarray(self.predictions(scores, target)).reshape(len(scores), -1)


class Real(Response, kind="real"):
    """A number."""

    link: str = IDENTITY
    """The score as a formula of the target's mean `y`, such as `log(y)`."""
    floor: bool = False
    """Whether a mean below zero is raised to zero."""

    error_name = "mean squared error"

    def means(self, scores: Floats) -> Floats:
        for step in undoing(parse(self.link)) or []:
            scores = evaluate(step, {"y": scores})
        return np.maximum(scores, 0) if self.floor else scores

    def ratio_name(self, target: Variable) -> str | None:
        is_logarithm = (self.link, target.expression) in (
            ("log(y)", target.name),
            (IDENTITY, call("log", target.columns[0])),
        )
        return "ratio" if is_logarithm else None

    def slopes(self, scores: Floats) -> Floats:
        means = self.but(floor=False).means(scores)
        return 1 / evaluate(derivative(parse(self.link), "y"), {"y": means})

    def point(self, means: Floats) -> Floats:
        return means[:, 0]

    def predictions(self, scores: Floats, target: Variable) -> NDArray[Any]:
        return target.decode(self.means(scores))[:, 0]

    def measures(self, observed: Floats, means: Floats, losses: Floats) -> dict[str, Floats]:
        size = np.abs(observed - (predicted := self.point(means)))
        misses = {"error": size**2, "severity": size, "relative": size / np.abs(observed)}
        return misses | {
            "observed": observed,
            "predicted": predicted,
            "negative": 1.0 * (observed < 0),
        }

    def metrics(self, mean: Measures, largest: Measures, baseline: float) -> dict[str, float]:
        return {
            "rmse": mean["error"] ** 0.5,
            "mae": mean["severity"],
            "max": largest["severity"],
            "relative_mean": mean["relative"],
            "relative_max": largest["relative"],
            "r2": 1 - mean["error"] / baseline if baseline else np.nan,
            "total_ratio": mean["predicted"]
            / (np.nan if mean["negative"] else mean["observed"] or np.nan),
        }

    def scale(self, target: Variable) -> str:
        return re.sub(r"\by\b", lambda _: target.name, self.link)

    def subjects(self, target: Variable) -> list[str]:
        return [self.scale(target)]

    def decoding_signs(self, target: Variable, y: Floats) -> tuple[float, float]:
        scores = evaluate(parse(self.link), {"y": np.append(y, y.mean())})
        low, high = (end(scores[np.isfinite(scores)]) for end in (np.min, np.max))
        grid = np.linspace(low, high if high > low else low + 1e-3 * (abs(low) or 1), 50)
        slopes = np.diff(target.decode(self.means(grid)))
        bends = np.diff(slopes) / np.abs(slopes).max(initial=1e-300)
        rises, turns = set(np.sign(slopes)), set(np.sign(bends[np.abs(bends) > 1e-9])) or {0.0}
        return rises.pop() if len(rises) == 1 else 0.0, turns.pop() if len(turns) == 1 else np.nan

    def mean_graph(self, score: Expression) -> Expression:
        mean = _undone(parse(self.link), score)
        return call("max", mean, 0.0) if self.floor else mean

    def readout(self, scores: list[Expression], target: Variable) -> Readout:
        values = [_undone(target.expression, self.mean_graph(score)) for score in scores]
        return Readout("quantiles" if values[1:] else target.decoded_name, in_order(values))


class Quantiles(Real, kind="quantiles"):
    """Several quantiles of a number, sorted so that they never cross. The middle one is judged."""

    def ordered(self, scores: Floats) -> Floats:
        return np.sort(scores)

    def point(self, means: Floats) -> Floats:
        count = len(self.outputs)
        return np.asarray(means[:, (count - 1) // 2] / 2 + means[:, count // 2] / 2)

    def predictions(self, scores: Floats, target: Variable) -> NDArray[Any]:
        return np.sort(target.decode(scores))

    def subjects(self, target: Variable) -> list[str]:
        return [f"{target.name}|{output}" for output in self.outputs]

    def ordered_graphs(self, scores: list[Expression]) -> list[Expression]:
        return in_order(scores)


class Classes(Response, kind="classes"):
    """A label. Each class has a score, or of two classes the second, and the highest wins."""

    has_classes = True
    error_name = "0/1 error"

    def logits(self, means: Floats) -> Floats:
        """Classes × rows."""
        return np.vstack([np.zeros(len(means)), means.T]) if len(self.outputs) == 1 else means.T

    def point(self, means: Floats) -> Floats:
        return np.asarray(self.logits(means).argmax(axis=0), dtype=float)

    def predictions(self, scores: Floats, target: Variable) -> NDArray[Any]:
        return np.asarray(np.array(target.levels)[self.point(self.means(scores)).astype(int)])

    def ranking_metrics(self, observed: Floats, scores: Floats, w: Floats) -> dict[str, float]:
        """The area under the ROC curve: with more classes, the mean of each against the rest."""
        curves = self.curves(scores)[1][:, -1 if len(self.outputs) == 1 else 0 :]
        first = int(len(self.outputs) == 1)
        areas = [
            statistics.auc(own, observed == code, w) for code, own in enumerate(curves.T, first)
        ]
        return {"auc": float(np.mean([a for a in areas if a == a] or np.nan))}

    def measures(self, observed: Floats, means: Floats, losses: Floats) -> dict[str, Floats]:
        is_wrong = observed != self.point(means)
        return {"error": 1.0 * is_wrong, "severity": losses * is_wrong}

    def metrics(self, mean: Measures, largest: Measures, baseline: float) -> dict[str, float]:
        return dict.fromkeys(("rmse", "mae", "max"), np.nan) | {"error": mean["error"]}

    def decoding_signs(self, target: Variable, y: Floats) -> tuple[float, float]:
        if len(self.outputs) > 1:
            raise ConfigError("constraints: a shape needs a regression, or just two classes.")
        return 1.0, 0.0

    def scale(self, target: Variable) -> str:
        return "score"

    def subjects(self, target: Variable) -> list[str]:
        return [f"score[{output}]" for output in self.outputs]

    def readout(self, scores: list[Expression], target: Variable) -> Readout:
        scores = scores if scores[1:] else [0.0, *scores]
        return Readout("scores", scores, target.levels or [], np.ones(len(scores)))

    def readout_values(self, scores: Floats, target: Variable) -> Floats:
        return self.logits(scores).T


class Odds(Classes, kind="odds"):
    """A label, with probabilities. The scores are log odds against the `reference` class."""

    reference: int = 0
    """The first class, or of two classes either. The other is then the positive one."""
    threshold: float = 0.5

    def means(self, scores: Floats) -> Floats:
        """The log odds against the first class."""
        return -scores if self.reference else scores

    def logits(self, means: Floats) -> Floats:
        return np.vstack([np.zeros(len(means)), means.T])

    def point(self, means: Floats) -> Floats:
        margin = np.log(self.threshold / (1 - self.threshold))
        return super().point(means - self.means(np.array(margin)))

    def smooth(self, scores: Floats) -> Floats:
        return (1 + np.tanh(scores / 2)) / 2 if len(self.outputs) == 1 else scores

    def probabilities(self, scores: Floats) -> Floats:
        return softmax(self.logits(self.means(scores))).T

    def measures(self, observed: Floats, means: Floats, losses: Floats) -> dict[str, Floats]:
        misses = softmax(self.logits(means)) - (
            np.arange(len(self.outputs) + 1)[:, None] == observed
        )
        # Of two classes, by custom, only one probability counts.
        brier = np.square(misses).sum(axis=0) / (2 if len(self.outputs) == 1 else 1)
        return super().measures(observed, means, losses) | {"brier": brier}

    def metrics(self, mean: Measures, largest: Measures, baseline: float) -> dict[str, float]:
        return super().metrics(mean, largest, baseline) | {"brier": mean["brier"]}

    def curves(self, scores: Floats) -> tuple[str, Floats]:
        return "probability", self.probabilities(scores)

    def ratio_name(self, target: Variable) -> str:
        return "odds ratio"

    def decoding_signs(self, target: Variable, y: Floats) -> tuple[float, float]:
        # The solver always fits the second class's log odds.
        return float(self.means(np.array(super().decoding_signs(target, y)[0]))), 0.0

    def scale(self, target: Variable) -> str:
        if len(self.outputs) == 1:
            return f"log odds of {self.outputs[0]}"
        return f"log odds against {(target.levels or [''])[0]}"

    def subjects(self, target: Variable) -> list[str]:
        reference = (target.levels or [""])[self.reference]
        return [f"log(P[{output}] / P[{reference}])" for output in self.outputs]

    def mean_graph(self, score: Expression) -> Expression:
        return call("-", 0.0, score) if self.reference else score

    def readout(self, scores: list[Expression], target: Variable) -> Readout:
        logits = [0.0, *map(self.mean_graph, scores)]
        top = kept(reduce(partial(call, "max"), logits), "top")
        powers = [call("exp", call("-", logit, top), hint="power") for logit in logits]
        shares = [call("/", power, kept(total(powers), "powers")) for power in powers]
        factors = np.ones(len(logits))
        factors[1 - self.reference] = (1 - self.threshold) / self.threshold
        return Readout("probabilities", list(shares), target.levels or [], factors)

    def readout_values(self, scores: Floats, target: Variable) -> Floats:
        return self.probabilities(scores)


def _undone(formula: Expression, value: Expression) -> Expression:
    for step in undoing(formula) or []:
        value = substituted(step, {"y": kept(value, "y")})
    return value


def softmax(logits: Floats) -> Floats:
    """Probabilities from logits, both classes × rows."""
    powers = np.exp(logits - logits.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))
