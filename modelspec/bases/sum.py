"""Named bases, added up."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
from pydantic import Field

from modelspec.bases.basis import Basis, Declaration, Learned, Training
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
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
        # A law is written for one scale of the target, which a search must then leave alone.
        bases = self.terms.values()
        return any(basis.is_smoothed for basis in bases) and not self.has_law

    @property
    def asked_tolerance(self) -> float | None:
        return min(filter(None, (b.asked_tolerance for b in self.terms.values())), default=None)

    @property
    def has_law(self) -> bool:
        return any(basis.has_law for basis in self.terms.values())

    @property
    def is_law(self) -> bool:
        return all(basis.is_law for basis in self.terms.values())

    @property
    def categories(self) -> list[str]:
        return [name for basis in self.terms.values() for name in basis.categories]

    def named_among(self, columns: Sequence[str], target: str) -> list[str]:
        names = (n for basis in self.terms.values() for n in basis.named_among(columns, target))
        return self._within_inputs(list(dict.fromkeys(names)))

    def for_planning(self) -> Declaration | None:
        terms = {name: basis.for_planning() for name, basis in self.terms.items()}
        return self.but(terms=terms) if all(terms.values()) else None

    def learn(self, training: Training) -> Learned:
        parts: dict[str, Learned] = {}
        terms: list[Term] = []
        # A law is sought beside all the other terms, so it comes last.
        for name, basis in sorted(self.terms.items(), key=lambda pair: pair[1].has_law):
            own = training.on(basis.selection).but(allows_cells=False, earlier=None)
            if basis.has_law:
                own = own.but(beside=[*(training.beside or []), *terms])
            elif terms and not basis.for_planning():
                own = own.but(remainder=_remainder(terms, training))
            parts[name] = cast(Basis, basis).learn(own)  # a search has settled any choice
            terms += [term.within(name) for term in parts[name].terms]
        _check_parameters(terms)
        parts = {name: parts[name] for name in self.terms}
        return Learned(
            [term.within(name) for name, part in parts.items() for term in part.terms],
            self.but(terms={name: part.settled for name, part in parts.items()}),
            [type(note)(f"{name}: {note}") for name, part in parts.items() for note in part.notes],
            {f"{n}.{key}": curve for n, p in parts.items() for key, curve in p.curves.items()},
            sum(part.tuned_settings for part in parts.values()),
        )


def _check_parameters(terms: list[Term]) -> None:
    """Coefficients of one name add up, which would merge two parameters."""
    names = [name for term in terms if term.has_parameters for name in term.names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ConfigError(
            f'basis.terms: two formulas have a parameter "{repeated[0]}". Rename one, or if it '
            "is the same, add them up in one formula."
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
