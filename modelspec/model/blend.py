"""A blend: each of its terms is a whole model, whose coefficient is its share."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from modelspec.core.arrays import Floats, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import (
    COUNTER,
    Expression,
    call,
    combination,
    entry,
    kept,
    looped,
    plus,
    times,
)
from modelspec.model.posterior import Posterior, Variances
from modelspec.model.predictor import Predictor
from modelspec.terms.expansion import Expansion
from modelspec.terms.term import BasisFunction, Combinations, Term


class Member(Term, kind="member"):
    """A function for each of the `predictor`'s scores, on the blend's own scale.

    If it `is_linked`, that is its mean. If it was fitted to a `power` of the target, that is undone
    for the score plus each of the `smears`, and those results are averaged.
    """

    predictor: Predictor
    is_linked: bool
    power: float
    smears: Stored

    @property
    def size(self) -> int:
        return len(self.predictor.response.outputs)

    @property
    def sees_missing(self) -> bool:
        return True

    @np.errstate(over="ignore")  # far outside the data
    def decoded(self, scores: Floats) -> Floats:
        if self.power == 1:
            return self.predictor.response.means(scores) if self.is_linked else scores
        total = sum(np.maximum(scores + smear, 0) ** (1 / self.power) for smear in self.smears)
        return np.asarray(total / len(self.smears))

    def write(self, x: Floats, out: Floats) -> None:
        out[:] = self.decoded(self.predictor.scores(x))

    def addends(self, coefficients: Floats) -> list[tuple[Term, Floats]]:
        if self.power != 1 or self.is_linked or self.size > 1:
            return [(self, coefficients)]
        alpha, layout = self.predictor.coefficients @ coefficients, self.predictor.expansion.layout
        return [addend for term, span in layout for addend in term.addends(alpha[span])]

    @property
    def work(self) -> int:
        return sum(term.work for term in self.predictor.expansion.terms)

    @property
    def is_local(self) -> bool:
        return any(term.is_local for term in self.predictor.expansion.terms)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [self.label], coefficients.sum(axis=0, keepdims=True)

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        factor = {"kind": "member", "power": self.power, "smears": self.smears.tolist()}
        return {self.label: BasisFunction([factor])}

    def target(self, blended: Variable) -> Variable:
        """What its own scores predict."""
        return blended if self.power == 1 else Variable(name=f"{blended.name}^{self.power:g}")

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression | None:
        expansion, response = self.predictor.expansion, self.predictor.response
        graphs = [expansion.graph(inputs, own) for own in self.predictor.coefficients.T]
        if None in graphs:
            return None
        scores = response.ordered_graphs([kept(cast(Expression, g), "score") for g in graphs])
        return combination(alpha.tolist(), map(self._decoded_graph, scores))

    def _decoded_graph(self, score: Expression) -> Expression:
        if self.power == 1:
            return self.predictor.response.mean_graph(score) if self.is_linked else score
        smeared = call("max", plus(score, entry(self.smears, "smears", COUNTER)), 0.0)
        summed = looped(call("^", smeared, 1 / self.power), len(self.smears))
        return times(summed, 1 / len(self.smears))

    def slopes(self, x: Floats) -> Floats | float:
        """Of its function in its score."""
        if self.power == 1 and not self.is_linked:
            return 1.0
        scores, step = (
            self.predictor.scores(x)[:, 0],
            1e-4 * (np.ptp(self.smears) if self.smears.size else 1),
        )
        return (self.decoded(scores + step) - self.decoded(scores - step)) / (2 * step + 1e-300)


class Blended(Posterior, kind="blend"):
    """The `members`' standard errors add up by their `shares`, since all saw the same rows."""

    members: list[Posterior]
    shares: list[float]

    def variances(self, expansion: Expansion) -> Variances:
        terms = cast(list[Member], expansion.terms)
        own = [p.variances(t.predictor.expansion) for p, t in zip(self.members, terms, strict=True)]
        return partial(self._variances, terms, own)

    def check_sizes(self, expansion: Expansion) -> None:
        for posterior, term, _ in zip(self.members, expansion.terms, self.shares, strict=True):
            posterior.check_sizes(cast(Member, term).predictor.expansion)

    def _variances(
        self, terms: list[Member], own: list[Variances], wanted: Combinations, output: int
    ) -> Floats:
        total, points = np.zeros(len(wanted)), wanted.x.reshape(-1, wanted.x.shape[-1])
        for share, posterior, term, variances in zip(
            self.shares, self.members, terms, own, strict=True
        ):
            factors = (wanted.factors.ravel() * term.slopes(points)).reshape(wanted.factors.shape)
            total += share * np.sqrt(
                posterior.dispersion * variances(wanted.but(factors=factors), output)
            )
        return total**2 / (self.dispersion or 1.0)
