"""A learner's expected generalization error over the noise, and what it is made of.

A linear learner has α̂ = L y. With U = ∫ φφᵀ p dx, the best coefficients α* and their error A:

    E J = bias² + variance,    bias² = ‖L f − α*‖²_U + A,    variance = σ² tr(U L Lᵀ).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record
from modelspec.fitting.candidates import open_choices
from modelspec.fitting.learning import Estimate, expand, training_of
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.terms.expansion import Expansion
from modelspec.theory.experiment import Experiment
from modelspec.theory.matrices import design_at, determines, second_moment, whitening_of
from modelspec.theory.simulation import simulated_errors, split

ESTIMATES = ("expected_error", "bias2", "variance")
QUANTITIES = (
    *ESTIMATES, "approximation_error", "estimation_bias2", "cramer_rao", "efficiency", "terms"
)  # fmt: skip
EVIDENT = 3.0  # standard errors
FEWEST_REPEATS = 3  # that give a variance its standard error


class Method(Record):
    """How the expectation over the noise is taken."""

    method: Literal["auto", "monte_carlo"] = "auto"
    """`auto` takes the closed form for a linear learner, and Monte Carlo for any other."""
    repeats: int = Field(default=100, ge=FEWEST_REPEATS)
    """The number of fits in Monte Carlo."""


@dataclass(frozen=True)
class Analysis:
    """`U` and `L` refer to the functions of `expansion`. Only a linear learner has an `L`.

    `cramer_rao` is None where the training inputs allow no unbiased learner. `repeats` is 0 for
    the closed form. `negligible` is a squared error that rounding alone can cause.
    """

    bias2: float
    variance: float
    approximation_error: float
    cramer_rao: float | None
    standard_errors: dict[str, float]
    repeats: int
    negligible: float = field(repr=False)
    U: Floats = field(repr=False)
    L: Floats | None = field(repr=False)
    expansion: Expansion = field(repr=False)

    @property
    def expected_error(self) -> float:
        return self.bias2 + self.variance

    @property
    def estimation_bias2(self) -> float:
        """The part of the squared bias that better coefficients would remove."""
        return max(self.bias2 - self.approximation_error, 0.0)

    @property
    def is_realizable(self) -> bool:
        return self.approximation_error <= self.negligible

    @property
    def is_unbiased(self) -> bool:
        """Under Monte Carlo: whether no bias stands out from the simulation's own noise."""
        chance = EVIDENT * self.standard_errors.get("bias2", 0.0) * bool(self.repeats)
        return self.is_realizable and self.bias2 <= self.negligible + chance

    @property
    def efficiency(self) -> float | None:
        """The bound over the variance. A biased learner may exceed 1."""
        return self.cramer_rao / self.variance if self.cramer_rao and self.variance else None

    @property
    def terms(self) -> int:
        return self.expansion.size

    @property
    def metrics(self) -> dict[str, float | None]:
        standard_errors = {f"{name}_se": value for name, value in self.standard_errors.items()}
        return {name: getattr(self, name) for name in QUANTITIES} | standard_errors


def analyse(
    spec: Specification, experiment: Experiment, how: Method, random: Generator | None = None
) -> Analysis:
    """A basis that learns from the targets gives U, A and the bound as one draw shaped it."""
    if spec.loss.has_classes:
        raise ConfigError(f"loss={spec.loss.kind}: an analysis is of a regression, not of classes.")
    spec = spec.but(loss=spec.loss.simplest()) if spec.loss.is_open else spec
    random = random or np.random.default_rng([spec.seed, 2])
    rows, truth, noise = experiment.rows, experiment.test_y, experiment.noise
    examples = experiment.observed(noise.draw(random, len(rows)), spec.seed)
    estimate = select(spec, experiment.schema, examples)
    expansion, beyond_laws = estimate.expansion, truth
    if expansion.has_parameters:  # a law is taken by its tangent where it fits the truth best
        noiseless = experiment.observed(np.zeros(len(rows)), spec.seed)
        expansion = select(spec, experiment.schema, noiseless).expansion
        beyond_laws = truth - np.asarray(expansion.offset(experiment.test_x))
    phi, test = design_at(expansion, rows.x), design_at(expansion, experiment.test_x)

    learning, repeats = None, 0
    standard_errors: dict[str, float] = {}
    if _is_linear(spec, experiment, estimate, phi):
        root = np.asarray(estimate.solved[0].problem.whitening.matrix)
        whitened = (phi @ root).T * rows.w  # L = W · this; it keeps the trace well conditioned
        learning = root @ whitened
        bias2 = _mean_square(test @ (root @ (whitened @ rows.y)) - truth)
        variance = noise.variance * float(np.sum(second_moment(test @ root) @ whitened * whitened))
    if learning is None or how.method == "monte_carlo":
        repeats = how.repeats if noise.variance else FEWEST_REPEATS
        bias2, variance, standard_errors = split(
            simulated_errors(spec, experiment, repeats, random)
        )
    return Analysis(
        bias2,
        variance,
        approximation_error=_mean_square(
            test @ whitening_of(test, beyond_laws).least_squares - beyond_laws
        ),
        cramer_rao=_cramer_rao(phi, test, noise.variance),
        standard_errors=standard_errors,
        repeats=repeats,
        negligible=1e-16 * float(truth.var()) + 1e-24 * _mean_square(truth),
        U=second_moment(test),
        L=learning,
        expansion=expansion,
    )


def averaged(analyses: Sequence[Analysis]) -> Analysis:
    """The mean over several draws of the training inputs, with the first one's matrices."""
    if len(analyses) == 1:
        return analyses[0]

    def mean(name: str) -> float:
        return float(np.mean([getattr(analysis, name) for analysis in analyses]))

    def standard_error(name: str) -> float:
        values = [getattr(analysis, name) for analysis in analyses]
        return float(np.std(values, ddof=1) / np.sqrt(len(values)))

    has_bound = all(analysis.cramer_rao is not None for analysis in analyses)
    return replace(
        analyses[0],
        bias2=mean("bias2"),
        variance=mean("variance"),
        approximation_error=mean("approximation_error"),
        cramer_rao=mean("cramer_rao") if has_bound else None,
        standard_errors={name: standard_error(name) for name in ESTIMATES},
    )


def _is_linear(
    spec: Specification, experiment: Experiment, estimate: Estimate, phi: Floats
) -> bool:
    """Least squares under a fixed ridge, on a basis that other targets leave as it is."""
    if not (spec.loss.simplest().is_squared and spec.penalty.is_quadratic):
        return False
    is_tuned = np.isnan(spec.penalty.given(spec.penalty.parts(estimate.expansion))).any()
    if is_tuned or spec.constraints or open_choices(spec) or estimate.expansion.has_parameters:
        return False
    rows = experiment.rows
    unrelated = np.random.default_rng(0).standard_normal(len(rows)) - rows.y
    training = training_of(spec, experiment.schema, experiment.observed(unrelated, spec.seed))
    return np.array_equal(expand(spec, *training)[1].design(rows.x), phi)


def _cramer_rao(phi: Floats, test: Floats, noise_variance: float) -> float | None:
    """σ² tr(U (ΦᵀΦ)⁻¹). The weights are the learner's choice, and do not enter it."""
    whitening = whitening_of(phi)
    if not determines(phi, whitening, test):
        return None
    return noise_variance * float(np.sum((test @ whitening.matrix) ** 2)) / len(test)


def _mean_square(values: Floats) -> float:
    return float(np.mean(values**2))
