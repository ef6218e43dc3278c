"""Functions that are given as formulas, which is all that a new basis needs to provide."""

from collections.abc import Sequence

from modelspec.core.arrays import Floats, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Expression, combination, evaluate, substituted
from modelspec.formulas.parsing import as_factor, parse
from modelspec.terms.term import BasisFunction, Term


class Formulas(Term, kind="formulas"):
    """Each of `formulas` over its `scale`. They call the inputs by the names in `inputs`."""

    inputs: list[str]
    formulas: list[str]
    scale: Stored

    @property
    def size(self) -> int:
        return len(self.formulas)

    def write(self, x: Floats, out: Floats) -> None:
        values = dict(zip(self.inputs, x[:, self.columns].T, strict=True))
        for place, formula in enumerate(self.formulas):
            out[:, place] = evaluate(parse(formula), values) / self.scale[place]

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [as_factor(formula) for formula in self.formulas], coefficients / self.scale[:, None]

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        return {
            name: BasisFunction([{"kind": "formula", "formula": name}], graph)
            for name, graph in zip(self.names, self._graphs(inputs), strict=True)
        }

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        return combination((alpha / self.scale).tolist(), self._graphs(inputs))

    def _graphs(self, inputs: Sequence[Variable]) -> list[Expression]:
        names = {own: inputs[j].name for own, j in zip(self.inputs, self.columns, strict=True)}
        return [substituted(parse(formula), names) for formula in self.formulas]
