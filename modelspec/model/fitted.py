"""A whole fitted model, and what it has to say about itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Stored
from modelspec.core.errors import ConfigError
from modelspec.core.notes import StoredNote
from modelspec.core.registry import Record
from modelspec.data.schema import Label, Schema
from modelspec.model.noise import Noise
from modelspec.model.posterior import Posterior
from modelspec.model.predictor import Predictor

Metrics = dict[str, float | None]


class TermSummary(Record):
    label: str
    size: int
    freedom: float | None


class Account(Record):
    """What happened in training. `low` and `high` are the inputs' ranges."""

    title: str
    config: dict[str, Any]
    solver: str
    rows: dict[str, int]
    left_out: dict[str, int]
    filled: dict[str, int]
    terms: list[TermSummary]
    rank: int
    metrics: Metrics
    notes: list[StoredNote]
    ranking: list[dict[str, Any]]
    curves: dict[str, list[tuple[int, float]]]
    low: Stored
    high: Stored


class Assessment(Record):
    """How the fit did on held-out rows. `meaning` says what `generalization_error` is.

    The `worst` rows, and a sample of `observed` and `predicted` targets, are the user's data. So
    they are never saved with the model.
    """

    title: str | None
    meaning: str | None
    metrics: Metrics
    confusion: list[list[int]] | None
    worst: list[dict[str, Any]] = Field(default_factory=list, exclude=True)
    observed: Stored = Field(default=np.zeros(0), exclude=True)
    predicted: Stored = Field(default=np.zeros(0), exclude=True)


@dataclass(frozen=True)
class FittedModel:
    """The `assessment` and the `noise` come last, from fits that leave rows out."""

    schema: Schema
    predictor: Predictor
    account: Account
    posterior: Posterior | None = None
    assessment: Assessment | None = None
    noise: Noise | None = None

    def but(self, **changes: Any) -> "FittedModel":
        return replace(self, **changes)

    @property
    def inputs(self) -> list[str]:
        return [variable.name for variable in self.schema.inputs]

    @property
    def classes(self) -> list[Label] | None:
        return [level for level in self.schema.target.levels or [] if level is not None] or None

    @property
    def metrics(self) -> Metrics:
        return (self.assessment.metrics if self.assessment else {}) | self.account.metrics

    @property
    def has_errors(self) -> bool:
        return self.posterior is not None and self.posterior.dispersion is not None

    def covariance_root(self) -> dict[str, Floats]:
        """For each coefficient that users read, its row of a root of their covariance."""
        if self.posterior is None or self.posterior.dispersion is None:
            raise ConfigError(
                "Standard errors need loss=l2 with no lasso or constraint, at most 500 terms, "
                "and more rows than terms."
            )
        return self.predictor.expansion.readable(
            self.posterior.dispersion**0.5 * self.posterior.root
        )

    def standard_errors(self) -> dict[str, float]:
        return {name: float(np.linalg.norm(row)) for name, row in self.covariance_root().items()}

    def interval(self, x: Floats, centre: Floats, level: float) -> tuple[Floats, Floats]:
        """Around the predictions `centre`, on the scale of the target's formula."""
        check_level(level)
        if self.noise is None:
            raise ConfigError("Intervals need a regression with enough rows to hold some out.")
        return self.noise.around(x, centre, level)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ConfigError(f"level: got {level!r}; it must lie between 0 and 1, such as 0.9.")
