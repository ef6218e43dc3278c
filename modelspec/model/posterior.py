"""How uncertain a fit is: the variance of any linear function of its values."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field
from scipy.linalg import solve_triangular

from modelspec.core.arrays import Floats, Stored
from modelspec.core.errors import ConfigError
from modelspec.core.linalg import cholesky, squared_lengths
from modelspec.core.registry import Component
from modelspec.core.threads import blas_for
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.term import Combinations

Variances = Callable[[Combinations, int], Floats]
"""For combinations of one output's scores, their variances over the dispersion."""


class Posterior(Component, group="posterior"):
    dispersion: float
    """With `variance`, a formula of the mean y, the variance of an observation of weight 1."""
    variance: str = "1"
    freedom: float | None = None
    """Of the dispersion's estimate. None if it is known."""
    priors: dict[str, float] = Field(default_factory=dict)
    """By a term's label, the factor on what its functions leave unexplained."""
    undetermined: list[str] = Field(default_factory=list)
    """The coefficients that the data does not determine."""
    objection: str | None = None
    """Why it only ranks uncertainties, and gives no standard errors."""

    @abstractmethod
    def variances(self, expansion: Expansion) -> Variances: ...

    @abstractmethod
    def check_sizes(self, expansion: Expansion) -> None:
        """Raise a `ValueError` if it is not of this expansion."""

    def covariance_roots(self) -> list[Floats]:
        """For each output, R such that R Rᵀ is the covariance of its coefficients."""
        raise ConfigError(
            "The coefficients of a large kernel have no standard errors of their own. "
            "Use confidence_interval, which gives those of its predictions."
        )

    def is_unusual(self, expansion: Expansion, x: Floats) -> Any:
        """For each row, whether its inputs come in a combination that training hardly saw."""
        return False

    def check(self) -> None:
        if self.objection:
            raise ConfigError(f"This model has no standard errors: {self.objection}.")

    def critical(self, level: float) -> float:
        """The half width of an interval, in standard errors."""
        from scipy.special import ndtri, stdtrit

        share = (1 + level) / 2
        return float(ndtri(share) if self.freedom is None else stdtrit(max(self.freedom, 1), share))


class Gaussian(Posterior, kind="gaussian"):
    """Each output's coefficients have the covariance `dispersion` R Rᵀ, for its R in `roots`."""

    roots: list[Stored]
    usual_leverage: float | None = None
    """A row is unusual if |φR|² is above this."""

    def variances(self, expansion: Expansion) -> Variances:
        return partial(self._variances, expansion)

    def check_sizes(self, expansion: Expansion) -> None:
        if {root.shape[:-1] for root in self.roots} != {(expansion.size,)}:
            raise ValueError("The posterior does not match the basis.")

    def covariance_roots(self) -> list[Floats]:
        self.check()
        return [self.dispersion**0.5 * root for root in self.roots]

    def leverages(self, expansion: Expansion, x: Floats) -> Floats:
        return squared_lengths(expansion.values(x, self.roots[0]))

    def is_unusual(self, expansion: Expansion, x: Floats) -> Any:
        return self.usual_leverage and self.leverages(expansion, x) > self.usual_leverage

    def _variances(self, expansion: Expansion, wanted: Combinations, output: int) -> Floats:
        total = squared_lengths(wanted.of(expansion.design) @ self.roots[output])
        known = Combinations(filled_in(wanted.x, expansion.fill), wanted.factors)
        for term in expansion.terms:
            if prior := self.priors.get(term.label):
                total += prior * term.unexplained(known)
        return total


class Process(Posterior, kind="process"):
    """That of a Gaussian process, for kernels too large to store their coefficients' covariance.

    The centres of the term `anchor` stand for the training rows, with these `precisions`. Terms in
    `priors` are processes, and the others' coefficients have the prior precisions `ridge`.
    """

    anchor: str
    precisions: Stored
    ridge: Stored

    def variances(self, expansion: Expansion) -> Variances:
        return _Conditioned(self, expansion)

    def check_sizes(self, expansion: Expansion) -> None:
        sizes = {term.label: term.size for term in expansion.terms}
        others = expansion.size - sum(sizes[label] for label in self.priors)
        if (len(self.precisions), len(self.ridge)) != (sizes[self.anchor], others):
            raise ValueError("The posterior does not match the basis.")


class _Conditioned:
    """With C = K + diag(1 / precisions) = L Lᵀ at the centres, and the other terms' values H there:

    variance = k(x, x) − |L⁻¹k|² + rᵀ (ridge + HᵀC⁻¹H)⁻¹ r,    r = h(x) − HᵀC⁻¹k.
    """

    def __init__(self, posterior: Process, expansion: Expansion) -> None:
        anchor: Any = next(term for term in expansion.terms if term.label == posterior.anchor)
        rows, self.fill = np.tile(expansion.fill, (anchor.size, 1)), expansion.fill
        rows[:, anchor.columns] = anchor.centres
        self.kernels: list[tuple[float, Any]] = [
            (posterior.priors[term.label], term.but(centres=rows[:, term.columns]))
            for term in expansion.terms
            if term.label in posterior.priors
        ]
        others = [term for term in expansion.terms if term.label not in posterior.priors]
        self.others = Expansion(terms=others, fill=expansion.fill)
        with blas_for(len(rows)):
            self.lower = cholesky(self._cross(rows), 1 / posterior.precisions)
            self.whitened = _solved(self.lower, self.others.design(rows).T)
        self.inner = cholesky(self.whitened.T @ self.whitened, posterior.ridge)

    def __call__(self, wanted: Combinations, output: int) -> Floats:
        known = Combinations(filled_in(wanted.x, self.fill), wanted.factors)
        with blas_for(len(self.lower)):
            seen = _solved(self.lower, known.of(self._cross)).T
        prior = sum(size * known.variances(term.covariance) for size, term in self.kernels)
        rest = _solved(self.inner, wanted.of(self.others.design) - seen @ self.whitened)
        return np.maximum(prior - squared_lengths(seen), 0) + squared_lengths(rest.T)

    def _cross(self, x: Floats) -> Floats:
        return np.asarray(sum(size * term.design(x) for size, term in self.kernels))


def _solved(lower: Floats, rows: Floats) -> Floats:
    """L⁻¹ times each row, as columns."""
    return np.asarray(solve_triangular(lower, rows.T, lower=True, check_finite=False))
