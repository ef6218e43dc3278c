"""The basis and the penalty to design for, before the targets that would tune them exist."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec.bases.basis import Declaration
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.data.rows import Examples
from modelspec.fitting.candidates import open_choices
from modelspec.fitting.learning import expand, training_of
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.objective.losses import L2
from modelspec.solvers import Automatic
from modelspec.terms.expansion import Expansion
from modelspec.theory.inputs import Inputs

TYPICAL_ROWS = 2_000


@dataclass(frozen=True)
class Assumptions:
    """A penalty is a prior: coefficient j has the variance σ² / ridgeⱼ."""

    expansion: Expansion
    ridge: Floats
    noise_sd: float | None
    notes: list[str]


def planned_basis(spec: Specification) -> Declaration | None:
    """None if only targets can choose or learn it."""
    basis = spec.basis.for_planning()
    return None if not basis or open_choices(basis) else basis


def assume(spec: Specification, inputs: Inputs, n: int, signal: float) -> Assumptions:
    """Measured targets tune what they can. For the rest, the target is `signal` times the noise."""
    spec, notes = _for_least_squares(spec)
    estimate = None
    if inputs.has_targets:
        estimate = select(spec, inputs.schema, Examples.of(inputs.measured, spec.seed))
    is_law = estimate and estimate.expansion.has_parameters  # best planned for as it was fitted
    if not is_law and (basis := planned_basis(estimate.settled if estimate else spec)):
        expansion = _spanning(spec.but(basis=basis), inputs, n)
    else:
        assert estimate
        expansion = estimate.expansion

    parts = spec.penalty.parts(expansion)
    typical = inputs.everywhere.some(TYPICAL_ROWS, spec.seed)
    sizes = np.mean(expansion.design(typical.x) ** 2, axis=0)
    ridge, given = np.zeros(expansion.size), spec.penalty.given(parts)
    for part, strength in zip(parts, given, strict=True):
        if np.isnan(strength):
            # At this strength the parts together vary as much as the noise does.
            own = part.diagonal > 0
            faint = len(parts) * float(np.sum(sizes[own] / part.diagonal[own])) or 1.0
            tuned = estimate.strengths.get(part.label) if estimate else None
            # A few rows can tune a term away, and then no run would ever look for it.
            strength = faint / signal**2 if tuned is None else min(tuned, faint)
        ridge += strength * part.diagonal
    if np.isnan(given).any() and not estimate:
        notes.append(
            f"No target tunes the penalty: it assumes a signal {signal:g} times the noise."
        )
    solved = estimate and estimate.solved[0]
    # With less than one degree of freedom left, the residuals say nothing of the noise.
    dispersion = solved.dispersion if solved and solved.residual_freedom > 1 - 1e-6 else None
    noise_sd = dispersion**0.5 if dispersion else None
    return Assumptions(expansion, ridge, noise_sd, notes)


def _for_least_squares(spec: Specification) -> tuple[Specification, list[str]]:
    if not spec.penalty.is_quadratic:
        raise ConfigError(f"penalty={spec.penalty.kind}: a design needs auto, ridge or none.")
    is_same = spec.loss.simplest().is_squared and not spec.constraints
    notes = [] if is_same else ["The design and its errors are those of unconstrained L2."]
    return spec.but(loss=L2(), constraints={}, solver=Automatic()), notes


def _spanning(spec: Specification, inputs: Inputs, n: int) -> Expansion:
    """Over all the inputs, with the automatic sizes that the later fit's rows will get."""
    training, fill = training_of(spec, inputs.schema, Examples.of(inputs.everywhere, spec.seed))
    extent = replace(training.extent, observations=len(inputs.measured) + n)
    return expand(spec, training.but(extent=extent, has_targets=False), fill)[1]
