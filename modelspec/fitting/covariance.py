"""The covariance of one solved problem's coefficients.

Near the fit the objective is a sum of squares with the Hessian 2H, and its gradient is a sum of the
rows' own, with the variance 4B. With the penalty S as a prior, the covariance is the sandwich

    H⁻¹ (B + σ² S) H⁻¹,

which is σ² H⁻¹ where the loss is the noise's likelihood. All of it is in whitened coordinates.
An empirical H or B is noisy, so it is shrunk toward the model's, as by Ledoit and Wolf.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.limits import MAX_COEFFICIENTS
from modelspec.core.linalg import (
    cholesky,
    cholesky_solve,
    gram,
    inverse_root,
    root_of_inverse,
    squared_lengths,
)
from modelspec.fitting.solved import NO_FREEDOM, Solved
from modelspec.solvers.bordered import BorderedRoot
from modelspec.solvers.design import Block
from modelspec.solvers.whitening import whiten
from modelspec.solvers.wide import principal

SANDWICH_TERMS = 500  # a larger model's empirical matrices are nearly all noise
EVIDENCE = 2.0  # times its own noise, by which an empirical matrix must differ to count at all
NO_ROOM = 1e-3  # degrees of freedom that are left to the residuals
MOST_CLUSTERS = 2_000  # neighbouring groups beyond these are merged, which leaves the sum unbiased


@dataclass(frozen=True)
class Covariance:
    """σ² R Rᵀ for the flattened α, and the whitening and the ridge that it was found with.

    `curvatures` are the sample rows' own, over 2.
    """

    root: Any
    dispersion: float
    freedom: float | None
    whitening: Any
    ridge: Floats
    curvatures: Floats
    objection: str | None = None


def covariance_of(solved: Solved, known: float | None, needs_root: bool = True) -> Covariance:
    """`known` is σ², where the rows state their uncertainties."""
    problem, alpha = solved.problem, solved.solution.alpha
    design, loss, rows = problem.design, problem.loss, problem.design.sample.whole
    working = loss.working_model(rows.scores(alpha), rows) if loss.has_working_model else None
    if working and not loss.is_residual:
        hessian, squares = design.reduce(partial(_expected, loss, alpha))
    else:
        hessian, squares = None, (working.squares if working else 0) * design.count / len(rows)
    dispersion, freedom, objection = dispersion_of(solved, squares, known)
    if problem.penalty.is_sparse and design.size > MAX_COEFFICIENTS:
        return _of_chosen(solved, dispersion, freedom)
    ridge = problem.ridge
    if problem.penalty.is_sparse:  # the Gaussian prior that is as wide as the lasso's Laplace one
        ridge = problem.diagonal**2 / (8 * dispersion + 1e-300)
    if problem.has_kinks:  # a constraint can only lower the variance, so it is left out
        whitening = whiten(design, ridge, np.zeros((0, design.size))).matrix
    else:
        whitening = problem.whitening.matrix
    curvatures = np.ones(len(rows)) * (
        working.curvature / 2 if working and problem.width == 1 else 1
    )
    found = partial(
        Covariance,
        dispersion=dispersion,
        whitening=whitening,
        ridge=ridge,
        curvatures=curvatures,
        objection=objection,
    )
    if isinstance(whitening, BorderedRoot):
        if rows.group is not None:
            found = partial(found, objection="beside so many levels, they cannot allow for groups")
        data = design.moments.gram * curvatures[0] if hessian is None else hessian / 2
        return found(root_of_inverse(data, ridge), freedom=freedom)
    # The textbook's estimators keep their textbook errors, and a mixed model is its own likelihood.
    is_textbook = known or not ridge.any() or loss.dispersion
    is_robust = loss.is_residual and not loss.is_squared
    by_row = (is_robust or not is_textbook) and design.size <= SANDWICH_TERMS
    is_sandwich = (by_row or rows.group is not None) and not solved.tuning.is_precise
    is_sandwich = is_sandwich and problem.width == 1 and dispersion > 0 and not objection
    if not (working and needs_root) or (loss.is_squared and not is_sandwich):
        return found(np.kron(whitening, np.eye(problem.width)), freedom=freedom)
    directions = np.kron(whitening, np.eye(problem.width)) if problem.width > 1 else whitening
    prior = gram(directions, ridge.repeat(problem.width))
    if hessian is None:
        data = curvatures[0] * (np.eye(len(prior)) - prior)
    else:
        data = directions.T @ hessian @ directions / 2
    if not is_sandwich:
        return found(directions @ inverse_root(cholesky(data + prior)), freedom=freedom)
    z, boost, counts = rows.phi @ whitening, design.count / len(rows), _counts(rows)
    weighted, slopes = _variances(rows, working, dispersion, is_robust), working.slope / 2
    meat = boost * gram(z, weighted) if is_robust else dispersion * data
    if working.local_curvature is not None and is_robust:
        data += boost * _departure(z, rows.w * (working.local_curvature / 2 - curvatures), counts)
    bread = cholesky(data + prior)
    if rows.group is not None:
        meat, freedom = _clustered(solved, whitening, meat, bread, dispersion, is_robust)
    else:
        observed = np.where(slopes == 0, weighted, (rows.w * slopes) ** 2 / counts)
        level = np.average(observed / weighted, weights=counts)
        meat += boost * _departure(z, observed / level - weighted, counts)
    root = cholesky_solve(bread, cholesky(meat / dispersion + prior))
    return found(whitening @ root, freedom=freedom)


def _of_chosen(solved: Solved, dispersion: float, freedom: float | None) -> Covariance:
    """As if the lasso's terms were the only ones, which still ranks the rows' uncertainties."""
    design, chosen = solved.problem.design, np.flatnonzero(solved.solution.alpha)
    root = np.zeros((design.size, max(len(chosen), 1)))
    if len(chosen):
        root[chosen] = root_of_inverse(principal(design.moments.gram, chosen), 0 * root[chosen, 0])
    objection = "the lasso chose among too many terms to say what others it might have taken"
    ones = np.ones(design.sample.count)
    return Covariance(root, dispersion, freedom, root, solved.problem.ridge, ones, objection)


def rough_root(solved: Solved) -> Any:
    """R such that R Rᵀ is about the covariance, for little work and under any loss."""
    problem, alpha, loss = solved.problem, solved.solution.alpha, solved.problem.loss
    if loss.is_squared:
        return problem.whitening.matrix * (solved.squares / max(solved.residual_freedom, 1)) ** 0.5
    rows = problem.design.sample.whole
    if loss.is_residual or not loss.has_working_model:
        return problem.whitening.matrix * np.mean(rows.w * rows.residuals(alpha) ** 2) ** 0.5
    hessian, squares = problem.design.reduce(partial(_expected, loss, alpha))
    root = root_of_inverse(hessian / 2, problem.ridge)
    return root * dispersion_of(solved, squares, None)[0] ** 0.5


def dispersion_of(
    solved: Solved, squares: float, known: float | None
) -> tuple[float, float | None, str | None]:
    """σ², the degrees of freedom of its estimate, and why no standard error follows from it."""
    loss, design, spare = solved.problem.loss, solved.problem.design, solved.residual_freedom
    if loss.dispersion:
        return loss.dispersion * design.unit_weight, None, None
    if known and loss.is_squared:
        return known, None, None
    if not loss.has_working_model:
        return 1.0, None, f"loss={loss.kind} has no quadratic model, and so no honest variance"
    # Where only exact copies of rows leave it any freedom, they are no evidence of small noise.
    originals = design.observations * solved.tuning.originals
    spare = own if (own := spare - design.observations + originals) < spare / 2 else spare
    if solved.problem.ridge.any() and (solved.is_exact or (loss.is_squared and spare < NO_ROOM)):
        # The residuals are rounding, but the likelihood still gives the prior's scale. Such a
        # fit's errors are one smooth function, so they count as very few.
        return solved.solution.objective / max(originals - 1, 1), float(np.clip(spare, 0, 2)), None
    if spare <= NO_FREEDOM:
        return 1.0, None, "it passes through every row, which leaves nothing to measure the noise"
    if not loss.is_smooth:
        return squares / design.observations, spare, None  # fitting does not shrink a sign
    squares = solved.squares if loss.is_squared else squares
    totals = solved.tuning.splitter.sample.y * solved.tuning.splitter.sample.sizes
    least = loss.least_dispersion(solved.posed.scale) * design.unit_weight
    if squares / spare < least and np.allclose(totals, np.rint(totals), rtol=0, atol=1e-6):
        return least, None, None
    return squares / spare, spare, None


def _expected(loss: Any, alpha: Floats, block: Block) -> tuple[Floats, float]:
    working = loss.working_model(block.scores(alpha), block)
    return block.pulled_back(working.slope, working.curvature)[1], working.squares


def _counts(rows: Block) -> Floats:
    return np.ones(len(rows)) if rows.counts is None else rows.counts


def _variances(rows: Block, working: Any, dispersion: float, is_robust: bool) -> Floats:
    """Of each row's weighted slope over 2, as the model has them."""
    shared = dispersion * working.curvature / 2 + 1e-300
    if not is_robust:
        return np.asarray(shared * rows.w)
    # A robust loss's slope is no smaller on a heavy row, so the weight counts twice.
    counts = _counts(rows)
    return np.asarray(shared * rows.w**2 / counts * counts.sum() / rows.w.sum())


@np.errstate(over="ignore", invalid="ignore")  # a wild row leaves no evidence of a departure
def _departure(z: Floats, excess: Floats, counts: Floats) -> Floats:
    """Σ excess z zᵀ, as far as it stands out from its own noise."""
    noise = float(np.sum((excess * squared_lengths(z)) ** 2 / counts))
    if not np.isfinite(noise):
        return np.zeros((z.shape[1], z.shape[1]))
    return _shrunk(gram(z, excess), EVIDENCE * noise)


def _shrunk(difference: Floats, noise: float) -> Floats:
    return difference * max(1 - noise / (float(np.sum(difference**2)) + 1e-300), 0)


def _clustered(
    solved: Solved,
    whitening: Floats,
    independent: Floats,
    bread: Floats,
    dispersion: float,
    is_robust: bool,
) -> tuple[Floats, float]:
    """B from each group's summed gradient, shrunk toward that of one correlation within groups."""
    design, alpha = solved.problem.design, solved.solution.alpha
    groups = np.unique(np.asarray(design.sample.whole.group))
    edges = groups[:: 1 + len(groups) // MOST_CLUSTERS][1:]
    sums = partial(_group_sums, solved.problem.loss, alpha, edges, dispersion, is_robust)
    gradients, shared, totals = design.reduce(sums)
    gradients, shared, (sizes, errors, squares) = (
        gradients @ whitening,
        shared @ whitening,
        totals.T,
    )
    # The fit follows the groups' means with this many degrees of freedom, and so hides them.
    used = np.sum(shared.T * cholesky_solve(bread, shared.T), axis=0) @ (1 / np.maximum(sizes, 1))
    freedom = max(len(sizes) - float(used) / dispersion, 1)
    inflation = len(sizes) / freedom
    pairs = max(sizes @ (sizes - 1), 1) * squares.sum() / sizes.sum()
    correlation = np.clip((inflation * errors @ errors - squares.sum()) / (pairs + 1e-300), 0, 1)
    model = (1 - correlation) * independent + correlation * shared.T @ shared
    empirical = inflation * gradients.T @ gradients
    noise = inflation**2 * np.sum(squared_lengths(gradients) ** 2) - np.sum(empirical**2) / len(
        sizes
    )
    # Where the groups' own sums vary more, as with slopes of their own, they are believed in full.
    sizes, axes = np.linalg.eigh(empirical - model)
    excess = gram(axes.T, np.maximum(sizes, 0))
    return model + excess + _shrunk(empirical - model - excess, float(noise)), freedom


def _group_sums(
    loss: Any, alpha: Floats, edges: Floats, dispersion: float, is_robust: bool, block: Block
) -> tuple[Floats, Floats, Floats]:
    """By group: Σ slope φ; Σ deviation φ; and the count, sum and squares of slope / deviation."""
    from scipy.sparse import csr_array

    assert block.group is not None
    working = loss.working_model(block.scores(alpha), block)
    slopes, deviations = np.zeros(len(block)), np.ones(len(block))
    if working:  # a block can be too small to have one
        slopes = block.w * working.slope / 2
        deviations = np.sqrt(_variances(block, working, dispersion, is_robust))
    places = edges.searchsorted(block.group, side="right"), np.arange(len(block))
    members = csr_array((np.ones(len(block)), places), shape=(len(edges) + 1, len(block)))
    phi, standardised = block.phi.dense(), slopes / deviations
    powers = standardised[:, None] ** np.arange(3)
    return (
        members @ (phi * slopes[:, None]),
        members @ (phi * deviations[:, None]),
        members @ powers,
    )
