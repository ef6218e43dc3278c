"""A whole fitted model, and what it has to say about itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, InstanceOf

from modelspec.core.arrays import Floats, Stored
from modelspec.core.errors import ConfigError
from modelspec.core.notes import StoredNote
from modelspec.core.registry import Record
from modelspec.data.rows import Rows
from modelspec.data.schema import Label, Schema
from modelspec.model.background import spread_over
from modelspec.model.blend import Member
from modelspec.model.noise import Noise
from modelspec.model.posterior import Posterior
from modelspec.model.predictor import Predictor
from modelspec.model.uncertainty import Uncertainty

Metrics = dict[str, float | None]


class TermSummary(Record):
    label: str
    size: int
    freedom: float | None
    deviation: float | None = None
    """Of a term of `basis.by`: between the levels' intercepts, or between their mean slopes."""


class Tolerance(Record):
    """The `limit` that was asked for, and the model's largest `error` on the same terms: relative,
    or times the rows' weights, the largest of which is `weight`."""

    limit: float
    error: float
    is_relative: bool
    weight: float

    def weights(self, sizes: Floats) -> Floats | float:
        """On errors in predictions of these sizes."""
        return 1 / sizes if self.is_relative else self.weight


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
    tolerance: Tolerance | None = None
    background: Stored | None = None
    """Made-up rows that resemble the training inputs. Explanations average over them."""


@dataclass(frozen=True)
class Scored:
    """One split's held-out rows, or a sample of them, and how each was missed."""

    rows: Rows
    scores: Floats
    measures: dict[str, Floats]
    weight: float
    """Of all the split's rows."""


class Assessment(Record):
    """How the fit did on held-out rows. `meaning` says what `generalization_error` is.

    The `worst` rows, the `splits`, and a sample of `observed` and `predicted` targets with their
    `scores`, inputs `x` and weights `w`, are the user's data. So they are never saved.
    """

    title: str | None
    meaning: str | None
    metrics: Metrics
    confusion: list[list[int]] | None
    worst: list[dict[str, Any]] = Field(default_factory=list, exclude=True)
    observed: Stored = Field(default=np.zeros(0), exclude=True)
    predicted: Stored = Field(default=np.zeros(0), exclude=True)
    scores: Stored = Field(default=np.zeros(0), exclude=True)
    x: Stored = Field(default=np.zeros(0), exclude=True)
    w: Stored = Field(default=np.zeros(0), exclude=True)
    splits: list[InstanceOf[Scored]] = Field(default_factory=list, exclude=True)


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

    @cached_property
    def inputs(self) -> list[str]:
        return [variable.name for variable in self.schema.inputs]

    @property
    def classes(self) -> list[Label] | None:
        return [level for level in self.schema.target.levels or [] if level is not None] or None

    @property
    def metrics(self) -> Metrics:
        return (self.assessment.metrics if self.assessment else {}) | self.account.metrics

    @property
    def members(self) -> dict[str, "FittedModel"]:
        """Of a blend. They have no errors of their own."""
        members = [term for term in self.predictor.expansion.terms if isinstance(term, Member)]
        bare = self.account.but(metrics={}, notes=[], ranking=[])
        return {
            term.label: FittedModel(
                self.schema.but(target=term.target(self.schema.target)),
                term.predictor,
                bare.but(title=term.label, terms=_summaries(term.predictor)),
            )
            for term in members
        }

    @cached_property
    def uncertainty(self) -> Uncertainty:
        if self.posterior is None:
            raise ConfigError("This model's file holds no covariance. Fit it again to get one.")
        return Uncertainty(self.schema, self.predictor, self.posterior)

    @cached_property
    def background(self) -> Floats:
        """A file without one gets rows that are spread evenly over the inputs' ranges."""
        if (stored := self.account.background) is not None:
            return stored
        return spread_over(self.schema.inputs, self.account.low, self.account.high)

    @cached_property
    def explained(self) -> dict[str, Any]:
        """Costly explanations that the console, the pictures and the report all ask for."""
        return {}

    @property
    def has_errors(self) -> bool:
        return self.posterior is not None and not self.posterior.objection

    def covariance_roots(self) -> list[dict[str, Floats]]:
        """For each output, and each coefficient that users read, its row of a root of their
        covariance. It is NaN if the data does not determine that coefficient."""
        posterior = self.uncertainty.posterior
        tables = map(self.predictor.expansion.readable, posterior.covariance_roots())
        unknown = dict.fromkeys(posterior.undetermined, np.nan)
        return [{k: row + unknown.get(k, 0) for k, row in table.items()} for table in tables]

    def own_variances(self) -> dict[str, float]:
        """What the variances of a large category's levels have beyond those roots."""
        if (own := self.uncertainty.posterior.own_variances()) is None:
            return {}
        return {k: float(v[0]) for k, v in self.predictor.expansion.readable(own[:, None]).items()}

    def errors_by_output(self) -> list[dict[str, float]]:
        own = self.own_variances()
        return [
            {name: float(np.sqrt(row @ row + own.get(name, 0))) for name, row in table.items()}
            for table in self.covariance_roots()
        ]

    def standard_errors(self) -> dict[str, float]:
        errors = (error for table in self.errors_by_output() for error in table.values())
        return dict(zip(self.predictor.named(), errors, strict=True))

    def band(
        self, x: Floats, level: float, stated: Floats | None = None, exposure: Floats | float = 1.0
    ) -> tuple[Floats, Floats, Floats]:
        """The ends and the centre of prediction intervals, on the scale of the target's formula.

        `stated` has the rows' relative variances, and NaN where one is not known.
        """
        check_level(level)
        if (noise := self.noise) is None:
            raise ConfigError("Intervals need a regression with enough rows to hold some out.")
        if not noise.is_standardised:
            centre, ones = self.predictor.point(x), np.ones(len(x))
            return *noise.around(x, centre, ones, level), centre
        forecast = self.uncertainty.forecast(x)
        centre, relative = forecast.centre, noise.relative_variances(x, forecast.centre)
        relative = (
            relative if stated is None else np.where(stated > 0, stated, relative)
        ) / exposure
        deviations = noise.deviations(x, forecast, relative)
        critical = self.uncertainty.posterior.critical(level)
        if not len(noise.ratios):
            return centre - critical * deviations, centre + critical * deviations, centre
        low, high = noise.around(x, centre, deviations, level)
        # Residuals tell of the noise, so they cannot shrink a curve's variance that outweighs it.
        excess = np.maximum(forecast.curve - forecast.noise * relative, 0) * self.has_errors
        least = critical * np.sqrt(excess)
        return (
            np.where(excess > 0, np.fmin(low, centre - least), low),
            np.where(excess > 0, np.fmax(high, centre + least), high),
            centre,
        )


def _summaries(predictor: Predictor) -> list[TermSummary]:
    terms = predictor.expansion.terms
    return [TermSummary(label=term.label, size=term.size, freedom=None) for term in terms]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ConfigError(f"level: got {level!r}; it must lie between 0 and 1, such as 0.9.")
