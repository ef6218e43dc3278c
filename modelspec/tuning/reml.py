"""Penalty strengths by restricted maximum likelihood, in p × p work.

With H = G + diag(s) and s = Σₖ λₖ dₖ, coefficient j uses eⱼ = 1 − sⱼ (H⁻¹)ⱼⱼ degrees of freedom.
At the optimum each part has λₖ Σⱼ dₖⱼ αⱼ² = σ² Σⱼ (λₖ dₖⱼ / sⱼ) eⱼ. Fellner and Schall's update
iterates that equation; the secant method on the logarithms speeds it up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.linalg import cholesky, inverse_root, root_of_inverse, squared_lengths
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for
from modelspec.solvers.bordered import Bordered
from modelspec.solvers.design import Moments
from modelspec.solvers.whitening import REDUNDANT

MAX_ITERATIONS = 80
LONGEST_STEP = 4.0  # in log λ: the criterion is far from a parabola over longer ones
NEGLIGIBLE_GAIN = 2e-3  # in −2 log likelihood, where 1 is a standard error of a strength
PRECISE_GAIN = 1e-8  # it fixes a standard deviation to four digits
WIDE, FEWEST_WIDE = 2, 300  # columns a row, and in all, from which working in the rows is faster
WEAKEST = 1e-8  # of a column's squares: in the rows, a weaker ridge would lose half of the digits
MANY_FREEDOMS = 32  # past this many degrees of freedom, that threshold grows with their square


@dataclass(frozen=True)
class Smoothing:
    """A penalised least squares fit. `update` is Fellner and Schall's step in log λ."""

    strengths: Floats
    alpha: Floats
    freedom: Floats
    part_freedom: Floats
    criterion: float
    update: Floats


@dataclass(frozen=True)
class Smoother:
    """`diagonals` holds the dₖ as rows. `dispersion` is σ², where the loss fixes it, and no
    strength falls below `least`. The moments may have several columns of targets, which share G."""

    moments: Moments
    observations: float
    diagonals: Floats
    dispersion: float | None = None
    least: Floats | float = 0.0
    is_precise: bool = False

    def tune(self, given: Floats, guesses: Floats) -> Smoothing:
        """The best strengths among those that are NaN in `given`. A guess may be NaN too."""
        is_free = np.isnan(given)
        lowest, middle, highest = self._range()
        # A kernel that has found no noise may go further, as its own tuning resolved that.
        lowest = np.fmin(lowest, np.maximum(guesses, np.maximum(lowest / 100, self.least)))
        start = np.clip(np.where(np.isnan(guesses), middle, guesses), lowest, highest)
        current = self.at(np.where(is_free, start, given))
        boost = np.ones(len(given))
        for _ in progress(range(MAX_ITERATIONS * bool(is_free.any())), "Tuning the smoothness"):
            move = np.clip(boost * current.update, -LONGEST_STEP, LONGEST_STEP)
            strengths = np.clip(current.strengths * np.exp(move), lowest, highest)
            strengths = np.where(is_free, strengths, given)
            move = np.log(np.where(is_free, strengths, 1) / np.where(is_free, current.strengths, 1))
            # The criterion's slope in log λₖ is about the part's freedom times its update.
            promises = np.abs(current.part_freedom * np.expm1(-current.update) * move)
            gain = promises @ (1 / _coarseness(current.part_freedom))
            if gain < (PRECISE_GAIN if self.is_precise else NEGLIGIBLE_GAIN):
                break
            trial = self.at(strengths)
            if trial.criterion > current.criterion + NEGLIGIBLE_GAIN / 2:
                if boost.max() < 0.2:
                    break
                boost = np.minimum(boost, 2) / 2
                continue
            response = (current.update - trial.update) / np.where(move == 0, np.inf, move)
            boost = np.clip(1 / np.maximum(response, 0.05), 0.5, 2.5 * boost)
            current = trial
        return current

    def at(self, strengths: Floats) -> Smoothing:
        moments, ridge = self.moments, strengths @ self.diagonals
        # Redundant columns that no penalty reaches would make H singular.
        nudge = (REDUNDANT * moments.gram.diagonal().max() or 1.0) * (ridge == 0)
        with blas_for(len(ridge)):
            solve = self._in_columns if self._rows is None else self._in_rows
            alpha, variances, log_determinant = solve(ridge + nudge)
        freedom = np.maximum(1 - ridge * variances, 1e-14)
        is_penalised = ridge > 0
        squares, columns = np.square(alpha).reshape(len(alpha), -1).sum(axis=1), alpha[0].size
        misfit = moments.squared_error(alpha) + float(ridge @ squares)
        misfit = misfit if self.dispersion else max(misfit, 1e-15 * moments.square, 1e-300)
        spare = max(self.observations - np.sum(~is_penalised), 1)
        variance = self.dispersion or misfit / spare
        criterion = (misfit / variance if self.dispersion else spare * np.log(misfit)) + columns * (
            log_determinant - np.log(ridge[is_penalised]).sum()
        )
        shares = columns * freedom / np.where(is_penalised, ridge, 1)
        part_freedom, cost = (strengths * (self.diagonals @ own) for own in (shares, squares))
        update = np.log(variance * part_freedom + 1e-300) - np.log(cost + 1e-300)
        return Smoothing(
            strengths, alpha, freedom, part_freedom, criterion, np.clip(update, -30, 30)
        )

    def _in_columns(self, ridge: Floats) -> tuple[Floats, Floats, float]:
        """α, the diagonal of H⁻¹, and log |H|."""
        root = root_of_inverse(self.moments.gram, ridge)
        alpha = root @ (self.moments.cross.T @ root).T
        return alpha, squared_lengths(root), -2 * np.log(root.diagonal()).sum()

    def _in_rows(self, ridge: Floats) -> tuple[Floats, Floats, float]:
        """Likewise by Woodbury's identity, with G = R Rᵀ and ΦᵀWy = R t."""
        assert self._rows
        factor, targets = self._rows
        ridge = np.maximum(ridge, WEAKEST * self.moments.gram.diagonal().max())
        scaled = factor / ridge[:, None]
        root = inverse_root(cholesky(scaled.T @ factor, np.ones(len(targets))))
        spread = scaled @ root
        variances = 1 / ridge - squared_lengths(spread)
        log_determinant = np.log(ridge).sum() - 2 * np.log(root.diagonal()).sum()
        return spread @ (targets.T @ root).T, variances, log_determinant

    @cached_property
    def _rows(self) -> tuple[Floats, Floats] | None:
        """R and t, where the rows are far fewer than the columns."""
        from scipy.linalg import lapack, solve_triangular

        gram = self.moments.gram
        if len(gram) < max(WIDE * self.observations, FEWEST_WIDE) or isinstance(gram, Bordered):
            return None
        lower, order, rank, _ = lapack.dpstrf(np.asarray(gram), lower=1)
        if WIDE * rank > len(gram):
            return None
        lower, order = np.tril(lower[:, :rank]), order - 1
        targets = solve_triangular(lower[:rank], self.moments.cross[order[:rank]], lower=True)
        return lower[np.argsort(order)], targets

    def _range(self) -> tuple[Floats, Floats, Floats]:
        """For each part: a strength that no longer acts, a moderate one, and one that erases it."""
        sizes = self.moments.gram.diagonal()
        largest, is_in = sizes.max() or 1.0, self.diagonals > 0
        mildest = np.min(self.diagonals, axis=1, where=is_in, initial=np.inf)
        typical = np.exp(np.mean(np.log(np.where(is_in, self.diagonals, 1)), axis=1, where=is_in))
        evidence = (is_in @ sizes) / is_in.sum(axis=1)
        lowest = np.maximum(1e-14 * largest / mildest, self.least)
        return lowest, 0.1 * evidence / typical, np.maximum(1e6 * largest / mildest, lowest)


def _coarseness(freedoms: Floats) -> Floats:
    """A large model is tuned less finely. One huge part does not make it large for the others."""
    total = np.minimum(freedoms, 2 * MANY_FREEDOMS).sum()
    return np.asarray(1 + (np.maximum(total, freedoms) / MANY_FREEDOMS) ** 2)
