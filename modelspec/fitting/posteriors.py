"""From the solved problems to a model's posterior, in the user's units."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from modelspec.core import statistics
from modelspec.core.arrays import Floats
from modelspec.core.linalg import squared_lengths
from modelspec.core.threads import blas_for
from modelspec.data.rows import Rows
from modelspec.fitting.cells import SolvedInCells
from modelspec.fitting.covariance import SANDWICH_TERMS, Covariance, covariance_of, dispersion_of
from modelspec.fitting.learning import Estimate
from modelspec.fitting.solved import Solved
from modelspec.model.blend import Blended, Member
from modelspec.model.posterior import Gaussian, Posterior, Process
from modelspec.solvers.bordered import BorderedRoot
from modelspec.terms.expansion import Expansion, filled_in

UNUSUAL = 3.0  # times the largest leverage in training
LEVERAGE_ROWS = 2_000  # enough to know what leverage is ordinary
DETERMINED = (
    1e-6  # of a coefficient's size, that a direction which the data leaves open may move it
)
NEGLIGIBLE = 1e-4  # of the least variance that data allows: smaller columns of a root are dropped


def posterior_of(estimate: Estimate, sample: Rows, has_sigma: bool) -> Posterior:
    expansion, solved = estimate.expansion, estimate.solved[len(estimate.solved) // 2]
    if estimate.members:
        return _blended(estimate, sample, has_sigma)
    if isinstance(solved, SolvedInCells):
        return _of_cells(estimate, solved, has_sigma)
    anchor = _anchor(estimate)
    with blas_for(expansion.size):
        found = [
            covariance_of(one, one.posed.scale**-2 if has_sigma else None, anchor is None)
            for one in estimate.solved
        ]
    covariance = found[len(found) // 2]
    dispersion = _noise_variance(solved, covariance, sample)

    def relative(one: Solved, own: Covariance) -> Floats:
        """From α to scores whose variance is in units of the dispersion."""
        share = own.dispersion / dispersion if dispersion else one.posed.scale**-2
        return np.asarray(one.posed.back * np.sqrt(share))

    factor = float(relative(solved, covariance)[0, 0]) ** 2
    strengths = {term.label: estimate.strengths.get(term.label) for term in expansion.terms}
    shared: dict[str, Any] = {
        "dispersion": dispersion,
        "variance": solved.problem.loss.variance,
        "freedom": covariance.freedom,
        "objection": covariance.objection,
        "priors": {label: factor / strength for label, strength in strengths.items() if strength},
    }
    if anchor:
        return _process(estimate, anchor, sample, covariance, factor, shared)
    if isinstance(root := covariance.root, BorderedRoot):
        found, shared["own"] = [replace(covariance, root=root.shared)], factor * root.own**2
    roots = [
        _compact(expansion.for_output(output), root, one)
        for output, (one, own) in enumerate(zip(estimate.solved, found, strict=True))
        for root in np.einsum(
            "pwr,wk->kpr",
            own.root.reshape(expansion.size, one.problem.width, -1),
            relative(one, own),
        )
    ]
    posterior = Gaussian(roots=roots, undetermined=_undetermined(estimate, covariance), **shared)
    usual = posterior.leverages(
        estimate.predictor.expansion, sample.x[:: 1 + len(sample) // LEVERAGE_ROWS]
    )
    return posterior.but(usual_leverage=UNUSUAL * float(usual.max()))


def level_deviations(
    estimate: Estimate, posterior: Posterior, low: Floats, high: Floats
) -> dict[str, float]:
    """For each term of `basis.by`, the prior deviation of a level's intercept or its mean slope."""
    solved, deviations = estimate.solved[0], {}
    problem = solved.problem
    for term, span in estimate.expansion.layout:
        if (
            term.varies_by is not None
            and problem.ridge[span].all()
            and problem.loss.has_working_model
        ):
            x = np.where(np.arange(len(high)) == term.varies_by, low, high)[None]
            variance = (term.design(x)[0] ** 2 / problem.ridge[span]).sum()
            scale = posterior.dispersion / solved.unit * solved.posed.back[0, 0] ** 2
            run = np.prod((high - low)[[j for j in term.columns if j != term.varies_by]])
            deviations[term.label] = float(np.sqrt(variance * scale) / run)
    return deviations if problem.loss.is_squared or not problem.loss.is_residual else {}


def _blended(estimate: Estimate, sample: Rows, has_sigma: bool) -> Blended:
    """The noise is that of the member with the largest share, in the target's own units."""
    members = [posterior_of(member, sample, has_sigma) for member in estimate.members]
    first, term = members[0], cast(Member, estimate.expansion.terms[0])
    return Blended(
        dispersion=first.dispersion / term.power**2,
        variance=first.variance if term.power == 1 else f"y^{2 - 2 * term.power!r}",
        freedom=first.freedom,
        objection=next(filter(None, (member.objection for member in members)), None),
        members=members,
        shares=estimate.predictor.coefficients[:: term.size, 0].tolist(),
    )


def _of_cells(estimate: Estimate, solved: SolvedInCells, has_sigma: bool) -> Process:
    known = solved.posed.scale**-2 if has_sigma else None
    dispersion, freedom, objection = dispersion_of(solved, solved.pearson, known)
    (
        factor,
        (label, strength),
    ) = solved.posed.back[0, 0] ** 2 / solved.unit, *estimate.strengths.items()
    return Process(
        dispersion=dispersion * solved.unit,
        variance=solved.problem.loss.variance,
        freedom=freedom,
        objection=objection,
        priors={label: factor / strength},
        anchor=label,
        precisions=solved.precisions / factor,
        ridge=np.zeros(int(estimate.expansion.has_intercept)),
    )


def _noise_variance(solved: Solved, covariance: Covariance, sample: Rows) -> float:
    """At a weight of 1. A robust loss's σ² is not that of the noise, which is then measured."""
    loss, design = solved.problem.loss, solved.problem.design
    if loss.is_squared or not loss.is_residual:
        return covariance.dispersion * solved.unit
    residuals = design.sample.whole.residuals(solved.solution.alpha) * solved.posed.scale
    residuals *= sample.relative_weights ** (1 / loss.degree) * np.sqrt(sample.sizes)
    inflation = design.observations / max(solved.residual_freedom, 1)
    return statistics.robust_deviation(residuals, sample.repeats) ** 2 * inflation


def _compact(expansion: Expansion, root: Floats, solved: Solved) -> Floats:
    """For the finished terms. A large root loses its erased directions, and its last digits."""
    if len(root) > SANDWICH_TERMS and not any(term.is_process for term in expansion.terms):
        weight = solved.problem.design.count * solved.problem.design.unit_weight
        sizes = squared_lengths(root.T)
        root = root[:, sizes > NEGLIGIBLE * min(1 / weight, sizes.max()) / len(root)]
        root = root.astype(np.float32).astype(float)
    return expansion.finished(root)[1]


def _undetermined(estimate: Estimate, covariance: Covariance) -> list[str]:
    """The coefficients that change along a direction which is redundant, or which ran away."""
    expansion, solved, whitening = estimate.expansion, estimate.solved[0], covariance.whitening
    directions = solved.runaway / np.abs(solved.runaway).max(axis=0, initial=0)
    if solved.rank < expansion.size > whitening.shape[1]:
        hessian = solved.problem.design.moments.gram + np.diag(covariance.ridge)
        axes = np.linalg.svd(whitening, full_matrices=True)[0][:, whitening.shape[1] :]
        directions = np.hstack([directions, axes - whitening @ (whitening.T @ (hessian @ axes))])
    if not directions.size:
        return []
    sizes, moved = expansion.readable(np.eye(expansion.size)), expansion.readable(directions)
    limit = DETERMINED**0.5 if solved.runaway.size else DETERMINED
    return [k for k, row in moved.items() if np.abs(row).max() > limit * np.abs(sizes[k]).max()]


def _anchor(estimate: Estimate) -> Any:
    """A large kernel whose centres can stand for the training rows."""
    terms = estimate.predictor.expansion.terms
    kernels = [t for t in terms if t.is_process and estimate.strengths.get(t.label)]
    largest = max(kernels, key=lambda term: term.size, default=None)
    is_single = len(estimate.predictor.response.outputs) == 1
    if not (largest and is_single and estimate.expansion.size > SANDWICH_TERMS):
        return None
    return largest if all(set(term.columns) <= set(largest.columns) for term in terms) else None


def _process(
    estimate: Estimate,
    anchor: Any,
    sample: Rows,
    covariance: Covariance,
    factor: float,
    shared: dict[str, Any],
) -> Process:
    expansion, design = estimate.predictor.expansion, estimate.solved[0].problem.design
    nearest = anchor.nearest(
        sample.x if anchor.sees_missing else filled_in(sample.x, expansion.fill)
    )
    weights = sample.w * covariance.curvatures * design.count / len(sample)
    kernels = {term.label for term in expansion.terms if term.is_process} & set(shared["priors"])
    shared["priors"] = {label: shared["priors"][label] for label in sorted(kernels)}
    ridge = [covariance.ridge[span] for term, span in expansion.layout if term.label not in kernels]
    return Process(
        anchor=anchor.label,
        precisions=np.maximum(np.bincount(nearest, weights, anchor.size), 1e-9 * weights.min())
        / factor,
        ridge=np.concatenate([np.zeros(0), *ridge]) / factor,
        **shared,
    )
