"""A fitted basis: terms side by side, which turn inputs into the design matrix Φ."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from modelspec.core.arrays import Floats, Mask, Stored
from modelspec.core.registry import Record
from modelspec.data.rows import BLOCK_ROWS, spans
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Expression, call, substituted, total
from modelspec.terms.term import INTERCEPT, BasisFunction, Intercept, Roughness, Term

BLOCK_CELLS = 24_000_000  # 190 MB of Φ


class Expansion(Record):
    terms: list[Term]
    fill: Stored
    """For each input, the value that stands in when it is missing."""

    @cached_property
    def layout(self) -> list[tuple[Term, slice]]:
        """Each term with its columns of Φ."""
        placed, start = [], 0
        for term in self.terms:
            placed.append((term, slice(start, start + term.size)))
            start += term.size
        return placed

    @property
    def size(self) -> int:
        return int(self.layout[-1][1].stop) if self.terms else 0

    @property
    def has_intercept(self) -> bool:
        return isinstance(self.terms[0], Intercept)

    @cached_property
    def is_parameter(self) -> Mask:
        """For each column of Φ, whether it belongs to a law."""
        return np.repeat([t.has_parameters for t in self.terms], [t.size for t in self.terms])

    @property
    def has_parameters(self) -> bool:
        return any(term.has_parameters for term in self.terms)

    @property
    def block_rows(self) -> int:
        """How many rows may be evaluated at once."""
        return max(1, min(BLOCK_ROWS, BLOCK_CELLS // self.width))

    @cached_property
    def width(self) -> int:
        """How many numbers one row's values take on the way."""
        return sum(1 if term.is_indicators else term.size for term in self.terms)

    def design(self, x: Floats) -> Floats:
        phi = np.empty((len(x), self.size), order="F")
        filled = filled_in(x, self.fill)
        for term, span in self.layout:
            term.write(x if term.sees_missing else filled, phi[:, span])
        return phi

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        """Φ α, without ever holding all of Φ."""
        matrix = coefficients.reshape(self.size, -1)
        result = np.zeros((len(x), matrix.shape[1]))
        for rows in spans(len(x), self.block_rows):
            filled = filled_in(x[rows], self.fill)
            for term, span in self.layout:
                result[rows] += term.values(x[rows] if term.sees_missing else filled, matrix[span])
        return result.reshape(len(x), *coefficients.shape[1:])

    def offset(self, x: Floats) -> Floats | None:
        """What the laws that are being fitted add to Φ α."""
        if not self.has_parameters:
            return None
        filled = filled_in(x, self.fill)
        return np.asarray(sum(term.offset(filled) for term in self.terms))

    def for_output(self, output: int) -> "Expansion":
        if not self.has_parameters:
            return self
        return self.but(terms=[term.for_output(output) for term in self.terms])

    def readable(self, coefficients: Floats) -> dict[str, Floats]:
        """The coefficients that users read: for each name, a row of k values."""
        table: dict[str, Floats] = {}
        for term, span in self.layout:
            for name, row in zip(*term.readable(coefficients[span]), strict=True):
                table[name] = table[name] + row if name in table else row
        return {name: row.astype(float) for name, row in table.items()}

    def functions(self, inputs: Sequence[Variable]) -> dict[str, tuple[Term, BasisFunction]]:
        """For each of those names, its term and what it multiplies."""
        known: dict[str, tuple[Term, BasisFunction]] = {}
        for term in reversed(self.terms):
            known |= {name: (term, function) for name, function in term.functions(inputs).items()}
            if term.is_absence:
                known[term.label][1].factors[0]["fill"] = float(self.fill[term.columns[0]])
        return known | {INTERCEPT: (Intercept(), BasisFunction([], 1.0))}

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression | None:
        """Φ α, over inputs that may be missing."""
        known = {
            v.name: call("missing", v.name, fill, v.name, hint=f"{v.name}_known")
            for v, fill in zip(inputs, self.fill.tolist(), strict=True)
            if v.levels is None
        }
        addends = []
        for term, span in self.layout:
            if (graph := term.graph(inputs, alpha[span])) is None:
                return None
            addends.append(graph if term.sees_missing else substituted(graph, known))
        return total(addends)

    def centred(self) -> tuple["Expansion", dict[str, tuple[float, float]]]:
        terms, scales = zip(*(term.centred() for term in self.terms), strict=True)
        return self.but(terms=list(terms)), {k: v for own in scales for k, v in own.items()}

    def finished(self, coefficients: Floats) -> tuple["Expansion", Floats]:
        pairs = [term.finished(coefficients[span]) for term, span in self.layout]
        return self.but(terms=[term for term, _ in pairs]), np.vstack([c for _, c in pairs])

    def anchored(self, coefficients: Floats) -> Floats:
        """Those of finished terms, with the laws themselves in place of any step from them."""
        for term, span in self.layout:
            if term.has_parameters:
                coefficients[span] = term.anchors
        return coefficients

    def reaching(self, alpha: Floats, root: Callable[[], Floats]) -> "Expansion":
        def own(span: slice) -> Floats:
            return root()[span]

        terms = [term.reaching(alpha[span], partial(own, span)) for term, span in self.layout]
        return self.but(terms=terms)

    def forgone(self, x: Floats, alpha: Floats) -> Floats:
        filled, gain = filled_in(x, self.fill), np.zeros(len(x))
        for term, span in self.layout:
            gain += term.forgone(filled, alpha[span])
        return gain

    @property
    def least_ridge(self) -> Floats:
        return np.concatenate([np.zeros(term.size) + term.least_ridge for term in self.terms])

    def roughness(self) -> list[Roughness]:
        return self._widened(
            (part, span) for term, span in self.layout for part in term.roughness()
        )

    def penalisable(self) -> list[Roughness]:
        """A unit diagonal on each term but the intercept and the laws."""
        return self._widened(
            (Roughness(term.label, np.ones(term.size), term.alias), span)
            for term, span in self.layout[self.has_intercept :]
            if not term.has_parameters
        )

    def _widened(self, parts: Iterable[tuple[Roughness, slice]]) -> list[Roughness]:
        by_label: dict[str, Roughness] = {}
        for part, span in parts:
            if part.label not in by_label:
                by_label[part.label] = replace(part, diagonal=np.zeros(self.size))
            by_label[part.label].diagonal[span] += part.diagonal
        return [part for part in by_label.values() if part.diagonal.any()]


def filled_in(x: Floats, fill: Floats) -> Floats:
    return np.where(np.isnan(x), fill, x) if np.isnan(x.sum()) else x
