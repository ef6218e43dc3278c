"""Everything that decides a fit, but for the data."""

from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from modelspec.bases.basis import Declaration
from modelspec.bases.products import Additive
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.rows import Rows
from modelspec.data.schema import Variable
from modelspec.fitting.evaluation import Evaluation, Suitable
from modelspec.objective.constraints import Shapes
from modelspec.objective.losses import Linf, Logistic, Loss, Suited
from modelspec.objective.penalties import Natural, Penalty, Unpenalised
from modelspec.solvers import Automatic, Solver
from modelspec.terms.term import Roughness


class Specification(Record):
    basis: Declaration = Field(default_factory=Additive)
    loss: Loss = Field(default_factory=Suited)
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
    def has_intercept(self) -> bool:
        return self.intercept and self.basis.takes_intercept

    @property
    def needs(self) -> Needs:
        loss = self._for_tolerance().loss.simplest()
        return Needs(
            seed=self.seed,
            classes=loss.has_classes,
            groups=self.evaluation.groups,
            order=self.evaluation.order,
            loss_degree=loss.degree,
            worst_case=loss.is_worst_case,
            has_variance=not (loss.is_residual or loss.has_classes),
            intercept=self.has_intercept,
            numbers=list(self.constraints),
            categories=self.basis.categories,
            named=self.basis.named_among,
            takes_others=not self.basis.is_law,
        )

    @property
    def allows_cells(self) -> bool:
        """Whether a kernel may be solved with one unknown for each row: see `solvers/dual.py`."""
        loss, penalty = self.loss.simplest(), self.penalty
        is_likelihood = loss.is_squared or (loss.is_smooth and not loss.is_residual)
        is_norm = penalty.kind == "auto" and penalty.tuned_by != "loo"
        is_norm = is_norm and not (penalty.given([Roughness("kernel", np.ones(1))]) == 0).any()
        return is_likelihood and is_norm and self.solver.kind == "auto" and not self.constraints

    @property
    def is_self_tuned(self) -> bool:
        return self.basis.is_smoothed and getattr(self.penalty, "strength", None) == "auto"

    def typed(self, dataset: Dataset) -> Dataset:
        """Under `loss=auto`, a column of both 0 and 1 and nothing else holds classes."""
        schema, extent = dataset.schema, dataset.examples.extent
        may_be = getattr(self.loss, "classes", False) and not (schema.sigma or schema.exposure)
        is_spanned = (extent.lowest_target, extent.highest_target) == (0, 1)
        if schema.target.formula or schema.target.levels or not (may_be and is_spanned):
            return dataset
        parts = [dataset.examples, *([dataset.test.examples] if dataset.test else [])]
        return dataset if any(part.blocks.reduce(_others) for part in parts) else dataset.binary()

    def for_target(self, target: Variable) -> "Specification":
        """A target of labels turns the default loss into the default for classes."""
        if target.levels is None and self.loss.has_classes:
            raise ConfigError(f'loss={self.loss.kind} needs classes, and "{target.name}" has none.')
        if target.levels is None or self.loss.has_classes:
            return self._for_tolerance()
        if not self.loss.is_squared:
            raise ConfigError(
                f'loss={self.loss.kind} needs numbers, and "{target.name}" holds labels such as '
                f"{target.levels[0]!r}. Use loss=logistic or loss=hinge."
            )
        spec = self.but(loss=Logistic())
        spec._check()
        return spec

    def _for_tolerance(self) -> "Specification":
        """A tolerance is on the largest error, which L∞ makes least, and smoothing only raises."""
        if not self.basis.asked_tolerance:
            return self
        is_automatic = (
            self.penalty.kind == "auto" and getattr(self.penalty, "strength", 0) == "auto"
        )
        return self.but(
            loss=Linf() if self.loss.is_open and self.solver.kind == "auto" else self.loss,
            penalty=Unpenalised() if is_automatic else self.penalty,
        )

    def _check(self) -> None:
        self.solver.check(self.loss.simplest(), self.penalty)


def _others(rows: Rows) -> int:
    return int(((rows.y != 0) & (rows.y != 1)).sum())
