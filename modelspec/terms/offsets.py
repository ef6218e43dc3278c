"""A category of many levels, in work and memory that grow only with their number."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import UNSEEN, Variable
from modelspec.formulas.graph import Expression, call, entry
from modelspec.terms.term import BasisFunction, Combinations, Roughness, Table, Term


class Offsets(Term, kind="offsets"):
    """[x = codeⱼ]. A level that training never saw has the `shares` in place of those."""

    name: str
    codes: list[int]
    labels: list[str]
    shares: Stored
    reference: int | None
    """The code that has no function of its own. Shrunk levels need none."""
    lone_weights: Stored | None = None

    is_indicators = True

    @property
    def size(self) -> int:
        return len(self.codes)

    @cached_property
    def _cases(self) -> Integers:
        """By code, a level's own place; then comes the reference's, and last any other code's."""
        cases = np.full(max([self.reference or 0, *self.codes]) + 2, self.size + 1)
        cases[self.codes] = np.arange(self.size)
        if self.reference is not None:
            cases[self.reference] = self.size
        return cases

    def _located(self, codes: Floats) -> tuple[Integers, None]:
        return self._cases.take(codes.clip(UNSEEN, len(self._cases) - 1).astype(int)), None

    @property
    def table(self) -> Table:
        return Table(self.size + 2, 1, None, self._located)

    def write(self, x: Floats, out: Floats) -> None:
        cases = self._located(x[:, self.columns[0]])[0]
        out[:], own = 0, np.flatnonzero(cases < self.size)
        out[own, cases[own]] = 1
        out[cases > self.size] = self.shares

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        cases = self._located(x[:, self.columns[0]])[0]
        values = coefficients.take(cases, axis=0, mode="clip")
        values[cases == self.size] = 0
        if (is_unseen := cases > self.size).any():
            values[is_unseen] = self.shares @ coefficients
        return values

    def combined(self, wanted: Combinations) -> Any:
        from scipy.sparse import csr_array

        cases = self._located(wanted.x[..., self.columns[0]])[0]
        rows = np.arange(len(wanted)).repeat(cases.shape[1])
        shape = len(wanted), self.size + 2
        sums = csr_array((wanted.factors.ravel(), (rows, cases.ravel())), shape)
        return sums[:, : self.size] + sums[:, [-1]] @ csr_array(self.shares[None])

    @property
    def work(self) -> int:
        return 1

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels]

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return self.names, coefficients

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        x, levels = inputs[self.columns[0]].name, inputs[self.columns[0]].levels or []
        return {
            name: BasisFunction(
                [{"kind": "level", "input": x, "level": levels[code]}], call("equals", x, code)
            )
            for name, code in zip(self.names, self.codes, strict=True)
        }

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        variable = inputs[self.columns[0]]
        codes = np.append(np.arange(len(variable.levels or [])), UNSEEN)
        x = np.broadcast_to(codes[:, None], (len(codes), self.columns[0] + 1))
        return entry(self.values(x, alpha), "c", variable.name)

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), self.alias)] * (self.reference is None)

    @property
    def least_ridge(self) -> Floats | float:
        return 0.0 if self.lone_weights is None else self.lone_weights
