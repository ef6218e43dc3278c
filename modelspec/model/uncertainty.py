"""A model's variances at new rows, from its posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.schema import UNSEEN, Schema
from modelspec.formulas.graph import evaluate
from modelspec.formulas.parsing import parse
from modelspec.model.posterior import Posterior, Variances
from modelspec.model.predictor import Predictor
from modelspec.terms.term import Combinations

STAND_INS = 20  # known levels, whose spread is that of an unseen one to within a sixth


@dataclass(frozen=True)
class Forecast:
    """For each row, on the scale of the target's formula: the prediction, its variance, and that
    of an observation of weight 1 around the true curve."""

    centre: Floats
    curve: Floats
    noise: Floats


@dataclass(frozen=True)
class Uncertainty:
    schema: Schema
    predictor: Predictor
    posterior: Posterior

    @cached_property
    def _relative(self) -> Variances:
        return self.posterior.variances(self.predictor.expansion)

    def of(self, wanted: Combinations, output: int) -> Floats:
        """The variances of combinations of one output's scores."""
        expansion, alpha = self.predictor.expansion, self.predictor.coefficients[:, output]
        # Where a curve levels off, the truth may as well go on.
        forgone = wanted.of(lambda x: expansion.forgone(x, alpha)[:, None])[:, 0]
        return self.posterior.dispersion * self._relative(wanted, output) + forgone**2

    def at(self, x: Floats, output: int) -> Floats:
        """Those of the scores. An unseen level may be like any of the known ones."""
        variances = self.of(Combinations.at(x), output)
        for column, variable in enumerate(self.schema.inputs):
            if variable.levels and (is_unseen := x[:, column] == UNSEEN).any():
                rows, count = x[is_unseen], len(variable.levels)
                centre, mixture = self._scores(rows, output), []
                for code in np.unique(np.linspace(0, count - 1, STAND_INS).round()):
                    rows[:, column] = code
                    apart = self._scores(rows, output) - centre
                    mixture.append(apart**2 + self.of(Combinations.at(rows), output))
                variances[is_unseen] = np.maximum(variances[is_unseen], np.mean(mixture, axis=0))
        return variances

    def forecast(self, x: Floats) -> Forecast:
        response, scores = self.predictor.response, self.predictor.scores(x)
        centre, middle = response.point(response.means(scores)), scores.shape[1] // 2
        curve = self.at(x, middle) * response.slopes(scores[:, middle]) ** 2
        noise = self.posterior.dispersion * evaluate(parse(self.posterior.variance), {"y": centre})
        return Forecast(centre, curve, noise * np.ones(len(x)))

    def _scores(self, x: Floats, output: int) -> Floats:
        return self.predictor.expansion.values(x, self.predictor.coefficients[:, output])
