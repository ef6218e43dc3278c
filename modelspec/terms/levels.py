"""The levels of a category, as indicator functions."""

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import UNSEEN, Variable
from modelspec.formulas.graph import call
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import BasisFunction


class Levels(Factor, kind="levels"):
    """[x = codeⱼ], less shareⱼ if centred. A level that training never saw has the shares
    in place of the indicators, and so gets the average effect."""

    codes: list[int]
    labels: list[str]
    shares: Stored
    reference: int | None
    """The code that has no function of its own."""
    is_shrunk: bool
    is_centred: bool

    @property
    def size(self) -> int:
        return len(self.codes)

    @property
    def degrees(self) -> Integers:
        return np.ones(self.size, dtype=int)

    @property
    def roughness(self) -> Floats | None:
        return np.ones(self.size) if self.is_shrunk else None

    def design(self, x: Floats) -> Floats:
        matches = np.array(self.codes)[:, None] == x
        is_known = matches.any(axis=0) | (x == self.reference)
        shares = self.shares[:, None]
        return np.asarray(np.where(is_known, matches, shares) - shares * self.is_centred).T

    def readable(self) -> tuple[list[str], Floats]:
        names = ["", *(f"{self.name}[{label}]" for label in self.labels)]
        conversion = np.vstack([-self.shares * self.is_centred, np.eye(self.size)])
        if self.reference is None and self.is_centred:
            # Users read each level against the first, whether or not it was fitted so.
            conversion[0] += conversion[1]
            conversion[2:] -= conversion[1]
            return names[:1] + names[2:], np.delete(conversion, 1, axis=0)
        return names, conversion

    def described(self, variable: Variable) -> list[BasisFunction]:
        x, levels = variable.name, variable.levels or []
        return [
            BasisFunction([{"kind": "level", "input": x, "level": levels[c]}], call("equals", x, c))
            for c in self.codes[self.reference is None and self.is_centred :]
        ]

    def form(self, variable: Variable) -> Form:
        codes = np.append(np.arange(len(variable.levels or [])), UNSEEN)
        return Form(self.design(codes)[:, None], case=variable.name)
