"""Named bases, added up."""

from typing import cast

import numpy as np
from pydantic import Field

from modelspec.bases.basis import Basis, Declaration, Learned, Training
from modelspec.core.arrays import Floats
from modelspec.terms.expansion import Expansion
from modelspec.terms.term import Intercept, Term

ROUGH_ROWS = 3_000  # the remainder only guides a basis, so a small sample will do


class Sum(Basis, kind="sum"):
    """Bases of any kinds, each on its own inputs."""

    terms: dict[str, Declaration] = Field(min_length=1)
    """A basis for each name. One that learns from the target sees what those before it leave."""

    @property
    def title(self) -> str:
        return " + ".join(f"{name} ({basis.title})" for name, basis in self.terms.items())

    @property
    def is_smoothed(self) -> bool:
        return any(basis.is_smoothed for basis in self.terms.values())

    @property
    def categories(self) -> list[str]:
        return [name for basis in self.terms.values() for name in basis.categories]

    def for_planning(self) -> Declaration | None:
        terms = {name: basis.for_planning() for name, basis in self.terms.items()}
        return self.but(terms=terms) if all(terms.values()) else None

    def learn(self, training: Training) -> Learned:
        parts: dict[str, Learned] = {}
        terms: list[Term] = []
        for name, basis in self.terms.items():
            own = training.on(basis.selection).but(allows_cells=False, earlier=None)
            if basis.reads_targets and terms:
                own = own.but(remainder=_remainder(terms, training))
            parts[name] = cast(Basis, basis).learn(own)  # a search has settled any choice
            terms += [term.within(name) for term in parts[name].terms]
        return Learned(
            terms,
            self.but(terms={name: part.settled for name, part in parts.items()}),
            [type(note)(f"{name}: {note}") for name, part in parts.items() for note in part.notes],
            {f"{n}.{key}": curve for n, p in parts.items() for key, curve in p.curves.items()},
            sum(part.tuned_settings for part in parts.values()),
        )


def _remainder(terms: list[Term], training: Training) -> Floats:
    """The residuals of a rough, lightly penalised fit of the terms so far."""
    sample, targets = training.sample, training.targets
    expansion = Expansion(terms=[Intercept(), *terms], fill=np.zeros(sample.x.shape[1]))
    chosen = np.isin(sample.index, sample.some(ROUGH_ROWS, training.seed).index)
    phi, y, w = expansion.design(sample.x[chosen]), targets[chosen], sample.w[chosen]
    weighted = phi.T * w * training.loss.outlier_factors(y[:, 0], w) / w.mean()
    ridge = np.full(expansion.size, 1e-6)
    for part in expansion.roughness():
        ridge += part.diagonal * (part.guess or 1 / part.diagonal[part.diagonal > 0].min())
    coefficients = np.linalg.solve(weighted @ phi + np.diag(ridge), weighted @ y)
    return targets - expansion.values(sample.x, coefficients)
