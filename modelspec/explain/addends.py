"""A model's scores as a sum of functions of few inputs each. Explanations treat them in turn."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.rows import spans
from modelspec.model.fitted import FittedModel
from modelspec.terms.expansion import filled_in
from modelspec.terms.term import MIXED_CELLS, Term


@dataclass(frozen=True)
class Addend:
    """Rows `x` have all of the model's inputs, as they are `seen`. Values are n × k."""

    term: Term
    coefficients: Floats

    @property
    def columns(self) -> list[int]:
        return self.term.columns

    def seen(self, x: "Encoded") -> Floats:
        return x.given if self.term.sees_missing else x.filled

    def values(self, x: Floats) -> Floats:
        return np.vstack([self.term.values(x[rows], self.coefficients) for rows in self._blocks(x)])

    def averaged(self, x: Floats, kept: list[int], others: Floats) -> Floats:
        """The mean over the rows of `others`, with the `kept` inputs from each row of x."""
        if set(self.columns) <= set(kept):
            return self.values(x)
        term, alpha = self.term, self.coefficients
        return np.vstack([term.averaged(x[rows], kept, others, alpha) for rows in self._blocks(x)])

    def _blocks(self, x: Floats) -> Iterable[slice]:
        return spans(len(x), 1 + MIXED_CELLS // self.term.work)


@dataclass(frozen=True)
class Encoded:
    """Rows with their blanks, and with those filled in."""

    given: Floats
    filled: Floats

    @classmethod
    def of(cls, model: FittedModel, x: Floats) -> "Encoded":
        return cls(x, filled_in(x, model.predictor.expansion.fill))


def addends_of(
    model: FittedModel, layout: Iterable[tuple[Term, slice]] | None = None
) -> list[Addend]:
    """Of these terms, and by default of all."""
    alpha, known = model.predictor.coefficients, model.explained.setdefault("addends", {})
    found = []
    for term, span in model.predictor.expansion.layout if layout is None else layout:
        if span.start not in known:
            known[span.start] = [Addend(*addend) for addend in term.addends(alpha[span])]
        found += known[span.start]
    return found


def are_additive(addends: Iterable[Addend]) -> bool:
    return all(len(addend.columns) <= 1 for addend in addends)


def affordable(budget: float, work: float, fewest: int, most: int) -> int:
    """How often the work fits into the budget, as a power of two. No clock decides a result."""
    return int(np.clip(2 ** np.floor(np.log2(budget / max(work, 1))), fewest, most))
