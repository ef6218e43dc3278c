"""Named bases, added up."""

from itertools import product
from math import prod

import numpy as np
from pydantic import Field

from modelspec.arrays import Floats
from modelspec.bases.basis import Basis, Learned, Training
from modelspec.bases.expansion import Expansion
from modelspec.bases.term import Intercept, Term
from modelspec.errors import ConfigError

MAX_CANDIDATES = 500


class Sum(Basis, kind="sum"):
    """Bases of any kinds, each on its own inputs."""

    terms: dict[str, Basis] = Field(min_length=1)
    """A basis for each name. One that learns from the target sees what those before it leave."""

    @property
    def title(self) -> str:
        return " + ".join(f"{name} ({basis.title})" for name, basis in self.terms.items())

    @property
    def has_choices(self) -> bool:
        return any(basis.has_choices for basis in self.terms.values())

    def candidates(self, training: Training) -> list[Basis]:
        choices = [basis.candidates(training.on(basis.inputs)) for basis in self.terms.values()]
        if (count := prod(map(len, choices))) > MAX_CANDIDATES:
            raise ConfigError(
                f"basis.terms: their automatic choices make {count:,} combinations, and the limit "
                f"is {MAX_CANDIDATES}. Fix one term's degree or kind."
            )
        return [self.but(terms=dict(zip(self.terms, c, strict=True))) for c in product(*choices)]

    def extended(self, settled: Basis) -> Basis:
        assert isinstance(settled, Sum)
        terms = {n: basis.extended(settled.terms[n]) for n, basis in self.terms.items()}
        return self.but(terms=terms)

    def learn(self, training: Training) -> Learned:
        parts: dict[str, Learned] = {}
        terms: list[Term] = []
        for name, basis in self.terms.items():
            own = training.on(basis.inputs).but(prefix=f"{training.prefix}{name}: ")
            if basis.reads_targets and terms:
                own = own.but(remainder=_remainder(terms, training))
            parts[name] = basis.learn(own)
            terms += parts[name].terms
        return Learned(
            terms,
            self.but(terms={name: part.settled for name, part in parts.items()}),
            [f"{name}: {note}" for name, part in parts.items() for note in part.notes],
            {f"{n}.{key}": curve for n, p in parts.items() for key, curve in p.curves.items()},
            sum(part.freedom for part in parts.values()),
        )


def _remainder(terms: list[Term], training: Training) -> Floats:
    """The residuals of a rough, lightly penalised fit of the terms so far."""
    sample, targets = training.sample, training.targets
    expansion = Expansion(terms=[Intercept(), *terms], fill=np.zeros(sample.x.shape[1]))
    chosen = np.isin(sample.index, sample.some(3_000, training.seed).index)
    phi, y, w = expansion.design(sample.x[chosen]), targets[chosen], sample.w[chosen]
    trust = training.loss.trust(y[:, 0], w)
    weighted = phi.T * (w if trust is None else w * trust) / w.mean()
    ridge = np.full(expansion.size, 1e-6)
    for part in expansion.roughness():
        ridge += part.weights * (part.guess or 1 / part.weights[part.weights > 0].min())
    coefficients = np.linalg.solve(weighted @ phi + np.diag(ridge), weighted @ y)
    return targets - expansion.values(sample.x, coefficients)
