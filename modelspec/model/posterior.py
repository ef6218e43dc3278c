"""How uncertain a fit is: the variance of any linear function of its values."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats, Stored
from modelspec.core.errors import ConfigError
from modelspec.core.lapack import solve_lower
from modelspec.core.linalg import cholesky, squared_lengths
from modelspec.core.registry import Component
from modelspec.core.threads import blas_for
from modelspec.data.rows import spans
from modelspec.terms.expansion import Expansion, filled_in
from modelspec.terms.term import Combinations, Term

BLOCK_CELLS = 4_000_000
SKETCH, CLEARED = 16, 2.5  # χ² on so many degrees of freedom is below this once in 20,000 rows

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
            "The coefficients of a large kernel or a blend have no standard errors of their own. "
            "Use confidence_interval, which gives those of its predictions."
        )

    def own_variances(self) -> Floats | None:
        """What each coefficient's variance has beyond those roots, if any has more."""
        return None

    def in_terms(
        self, expansion: Expansion, spans: list[slice], wanted: Combinations, output: int
    ) -> Floats:
        """As `variances`, but of the terms at these spans alone, where it has their roots."""
        raise NotImplementedError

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
    """Each output's coefficients have the covariance `dispersion` R Rᵀ, for its R in `roots`.

    The levels of a large category each have a variance of their `own` besides.
    """

    roots: list[Stored]
    own: Stored | None = None
    usual_leverage: float | None = None
    """A row is unusual if |φR|² is above this."""

    def variances(self, expansion: Expansion) -> Variances:
        return partial(self._variances, expansion)

    def check_sizes(self, expansion: Expansion) -> None:
        shapes = [root.shape[:-1] for root in self.roots]
        if {*shapes, *([] if self.own is None else [self.own.shape])} != {(expansion.size,)}:
            raise ValueError("The posterior does not match the basis.")

    def covariance_roots(self) -> list[Floats]:
        self.check()
        return [self.dispersion**0.5 * root for root in self.roots]

    def own_variances(self) -> Floats | None:
        return None if self.own is None else self.dispersion * self.own

    def in_terms(
        self, expansion: Expansion, spans: list[slice], wanted: Combinations, output: int
    ) -> Floats:
        parts = [(span, term) for term, span in expansion.layout if span in spans]
        rows, own = np.zeros((len(wanted), self.roots[output].shape[1])), 0.0
        for span, term in parts:
            sums = term.combined(_as_seen(wanted, term, expansion))
            rows += sums @ self.roots[output][span]
            own += 0.0 if self.own is None else (sums * sums) @ self.own[span]
        return squared_lengths(rows) + own

    def leverages(self, expansion: Expansion, x: Floats) -> Floats:
        return squared_lengths(expansion.values(x, self.roots[0]))

    def is_unusual(self, expansion: Expansion, x: Floats) -> Any:
        if not self.usual_leverage:
            return False
        is_high, root = np.ones(len(x), dtype=bool), self.roots[0]
        if root.shape[1] > 3 * SKETCH:  # a few random directions clear most rows, for less work
            sketch = root @ np.random.default_rng(0).standard_normal((root.shape[1], SKETCH))
            is_high = squared_lengths(expansion.values(x, sketch)) > CLEARED * self.usual_leverage
        is_high[is_high] = self.leverages(expansion, x[is_high]) > self.usual_leverage
        return is_high

    def _variances(self, expansion: Expansion, wanted: Combinations, output: int) -> Floats:
        def of_block(some: Combinations) -> Floats:
            total = self.in_terms(expansion, [span for _, span in expansion.layout], some, output)
            for term in expansion.terms:
                if prior := self.priors.get(term.label):
                    total += prior * term.unexplained(_as_seen(some, term, expansion))
            return total

        return _in_blocks(of_block, wanted, expansion.width + self.roots[output].shape[1])


class Process(Posterior, kind="process"):
    """That of a Gaussian process, for kernels too large to store their coefficients' covariance.

    The centres of the term `anchor` stand for the training rows, with these `precisions`. Terms in
    `priors` are processes, and the others' coefficients have the prior precisions `ridge`.
    """

    anchor: str
    precisions: Stored
    ridge: Stored

    def variances(self, expansion: Expansion) -> Variances:
        return partial(self._variances, expansion, {})

    def check_sizes(self, expansion: Expansion) -> None:
        others = sum(term.size for term in expansion.terms if term.label not in self.priors)
        rows = len(self._anchor(expansion).geometry["centres"])
        if (len(self.precisions), len(self.ridge)) != (rows, others):
            raise ValueError("The posterior does not match the basis.")

    def _anchor(self, expansion: Expansion) -> Any:
        return {term.label: term for term in expansion.terms}[self.anchor]

    def _variances(
        self, expansion: Expansion, kept: dict[int, "_Conditioned"], wanted: Combinations, _: int
    ) -> Floats:
        """Each from the rows of one neighbourhood. `kept` holds the latest, for the next call."""
        anchor, variances = self._anchor(expansion), np.empty(len(wanted))
        numbers = anchor.neighbourhoods(_as_seen(wanted, anchor, expansion).x[:, 0])
        for number in np.unique(numbers).tolist():
            conditioned = kept.get(number) or _Conditioned(
                self, expansion, *anchor.neighbourhood(number)
            )
            kept.clear()
            kept[number], own = conditioned, numbers == number
            variances[own] = _in_blocks(conditioned, wanted[own], len(conditioned.lower))
        return variances


class _Conditioned:
    """With C = K + diag(1 / precisions) = L Lᵀ at the centres, and the other terms' values H there:

    variance = k(x, x) − |L⁻¹k|² + rᵀ (ridge + HᵀC⁻¹H)⁻¹ r,    r = h(x) − HᵀC⁻¹k.
    """

    def __init__(self, posterior: Process, expansion: Expansion, anchor: Any, span: slice) -> None:
        rows, self.expansion = np.tile(expansion.fill, (anchor.size, 1)), expansion
        rows[:, anchor.columns] = anchor.centres
        self.kernels: list[tuple[float, Any]] = []
        for term in expansion.terms:
            if prior := posterior.priors.get(term.label):
                seen = rows if term.sees_missing else filled_in(rows, expansion.fill)
                own = (
                    anchor
                    if term.label == anchor.label
                    else term.but(centres=seen[:, term.columns])
                )
                self.kernels.append((prior, own))
        others = [term for term in expansion.terms if term.label not in posterior.priors]
        self.others = Expansion(terms=others, fill=expansion.fill)
        with blas_for(len(rows)):
            self.lower = cholesky(self._cross(rows), 1 / posterior.precisions[span])
            self.whitened = solve_lower(self.lower, self.others.design(rows))
        self.inner = cholesky(self.whitened.T @ self.whitened, posterior.ridge)

    def __call__(self, wanted: Combinations) -> Floats:
        with blas_for(len(self.lower)):
            seen = solve_lower(self.lower, wanted.of(self._cross).T).T
        prior = sum(
            size * term.prior_variances(_as_seen(wanted, term, self.expansion))
            for size, term in self.kernels
        )
        rest = solve_lower(self.inner, (wanted.of(self.others.design) - seen @ self.whitened).T)
        return np.maximum(prior - squared_lengths(seen), 0) + squared_lengths(rest.T)

    def _cross(self, x: Floats) -> Floats:
        filled = filled_in(x, self.expansion.fill)
        return np.asarray(
            sum(s * t.design(x if t.sees_missing else filled) for s, t in self.kernels)
        )


def _as_seen(wanted: Combinations, term: Term, expansion: Expansion) -> Combinations:
    return wanted if term.sees_missing else wanted.but(x=filled_in(wanted.x, expansion.fill))


def _in_blocks(work: Callable[[Combinations], Floats], wanted: Combinations, size: int) -> Floats:
    points = wanted.factors.shape[1]
    blocks = spans(len(wanted), 1 + BLOCK_CELLS // (points * (size + points)))
    return np.concatenate([np.zeros(0), *(work(wanted[span]) for span in blocks)])
