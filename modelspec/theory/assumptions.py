"""The basis and the penalty to design for, before the targets that would tune them exist."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec.arrays import Floats
from modelspec.bases.basis import Basis
from modelspec.bases.expansion import Expansion
from modelspec.bases.kernel.basis import Kernel
from modelspec.bases.sum import Sum
from modelspec.data.rows import Examples, Rows
from modelspec.errors import ConfigError
from modelspec.fitting.learning import Fitted, expand, training_of
from modelspec.fitting.selection import select
from modelspec.fitting.specification import Specification
from modelspec.objective.losses import L2, ResidualLoss
from modelspec.objective.penalties import Quadratic
from modelspec.solvers import Automatic
from modelspec.theory.inputs import Inputs

CENTRES = 400
TYPICAL_ROWS = 2_000


@dataclass(frozen=True)
class Assumptions:
    """A penalty is a prior: coefficient j has the variance σ² / ridgeⱼ."""

    expansion: Expansion
    ridge: Floats
    noise_sd: float | None
    notes: list[str]


def assume(spec: Specification, inputs: Inputs, n: int, signal: float) -> Assumptions:
    """Measured targets tune what they can. For the rest, the target is `signal` times the noise."""
    spec, notes = _for_least_squares(spec)
    fitted = None
    if inputs.has_targets:
        fitted = select(spec, inputs.schema, Examples.of(inputs.measured, spec.seed))
    basis = _ahead_of_targets(fitted.settled.basis if fitted else spec.basis)
    if basis:
        expansion = _spanning(spec.but(basis=basis), inputs, n)
    elif fitted:
        expansion = fitted.expansion
    else:
        raise ConfigError(
            f"basis: {spec.basis.title} is chosen or learned from the targets. Give measured rows "
            "with a target, or a basis that is fixed in advance."
        )

    parts = spec.penalty.parts(expansion)
    typical = inputs.everywhere.some(TYPICAL_ROWS, spec.seed)
    sizes = np.mean(expansion.design(typical.x) ** 2, axis=0)
    ridge, given = np.zeros(expansion.size), spec.penalty.given(parts)
    for part, strength in zip(parts, given, strict=True):
        if np.isnan(strength):
            # At this strength the parts together vary as much as the noise does.
            own = part.weights > 0
            faint = len(parts) * float(np.sum(sizes[own] / part.weights[own])) or 1.0
            tuned = fitted.strengths.get(part.label) if fitted else None
            # A few rows can tune a term away, and then no run would ever look for it.
            strength = faint / signal**2 if tuned is None else min(tuned, faint)
        ridge += strength * part.weights
    if np.isnan(given).any() and not fitted:
        notes.append(
            f"No target tunes the penalty: it assumes a signal {signal:g} times the noise."
        )
    noise_sd = _noise_sd(fitted, inputs.measured) if fitted else None
    return Assumptions(expansion, ridge, noise_sd, notes)


def _for_least_squares(spec: Specification) -> tuple[Specification, list[str]]:
    if not isinstance(spec.loss, ResidualLoss):
        raise ConfigError(f"loss={spec.loss.kind}: a design is for a regression, not for classes.")
    if not isinstance(spec.penalty, Quadratic):
        raise ConfigError(f"penalty={spec.penalty.kind}: a design needs auto, ridge or none.")
    is_same = isinstance(spec.loss.simplest(), L2) and not spec.constraints
    notes = [] if is_same else ["The design and its errors are those of unconstrained L2."]
    return spec.but(loss=L2(), constraints={}, solver=Automatic()), notes


def _ahead_of_targets(basis: Basis) -> Basis | None:
    """The basis as it can be laid out with no targets, or None if it cannot."""
    if isinstance(basis, Sum):
        terms = {name: _ahead_of_targets(term) for name, term in basis.terms.items()}
        return basis.but(terms=terms) if all(terms.values()) else None
    if isinstance(basis, Kernel):
        return basis.but(centers=CENTRES) if basis.centers == "auto" else basis
    return None if basis.reads_targets or basis.has_choices else basis


def _spanning(spec: Specification, inputs: Inputs, n: int) -> Expansion:
    """Over all the inputs, with the automatic sizes that the later fit's rows will get."""
    training, fill = training_of(spec, inputs.schema, Examples.of(inputs.everywhere, spec.seed))
    extent = replace(training.extent, weight=len(inputs.measured) + n)
    return expand(spec, training.but(extent=extent, has_targets=False), fill)[1]


def _noise_sd(fitted: Fitted, rows: Rows) -> float | None:
    """From the residuals, if they have a degree of freedom left."""
    freedom = fitted.solved[0].freedom
    assert freedom is not None
    if (spare := len(rows) - freedom.sum()) < 1 - 1e-6:
        return None
    residuals = rows.y - fitted.predictor.scores(rows.x)[:, 0]
    return float(np.sqrt(rows.w @ residuals**2 / spare)) or None
