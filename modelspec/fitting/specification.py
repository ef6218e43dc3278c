"""Everything that decides a fit, but for the data."""

from typing import Any, Self

from pydantic import Field, NonNegativeInt

from modelspec.bases.basis import Declaration
from modelspec.bases.products import Additive
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record
from modelspec.data.dataset import Needs
from modelspec.data.schema import Variable
from modelspec.fitting.evaluation import Evaluation, Suitable
from modelspec.objective.constraints import Shapes
from modelspec.objective.losses import L2, Logistic, Loss
from modelspec.objective.penalties import Natural, Penalty
from modelspec.solvers import Automatic, Solver


class Specification(Record):
    basis: Declaration = Field(default_factory=Additive)
    loss: Loss = Field(default_factory=L2)
    penalty: Penalty = Field(default_factory=Natural)
    solver: Solver = Field(default_factory=Automatic)
    evaluation: Evaluation = Field(default_factory=Suitable)
    constraints: dict[str, Shapes] = Field(default_factory=dict)
    """For an input's name: increasing, decreasing, convex or concave; or a list of two."""
    intercept: bool = True
    """Whether the model has a constant term. It is never penalised."""
    seed: NonNegativeInt = 0
    """Fixes the splits, the samples and synthetic data."""

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Self:
        """Resolve the settings, and refuse those that do not go together."""
        spec = cls.resolve(settings)
        spec._check()
        return spec

    @property
    def needs(self) -> Needs:
        loss = self.loss.simplest()
        return Needs(
            seed=self.seed,
            classes=loss.has_classes,
            groups=self.evaluation.groups,
            order=self.evaluation.order,
            loss_degree=loss.degree,
            worst_case=loss.is_worst_case,
            intercept=self.intercept,
            numbers=list(self.constraints),
        )

    def for_target(self, target: Variable) -> "Specification":
        """A target of labels turns the default loss into the default for classes."""
        if target.levels is None and self.loss.has_classes:
            raise ConfigError(f'loss={self.loss.kind} needs classes, and "{target.name}" has none.')
        if target.levels is None or self.loss.has_classes:
            return self
        if not self.loss.is_squared:
            raise ConfigError(
                f'loss={self.loss.kind} needs numbers, and "{target.name}" holds labels such as '
                f"{target.levels[0]!r}. Use loss=logistic or loss=hinge."
            )
        spec = self.but(loss=Logistic())
        spec._check()
        return spec

    def _check(self) -> None:
        self.solver.check(self.loss.simplest(), self.penalty)
