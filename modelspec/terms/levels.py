"""The levels of a category, as indicator functions."""

import numpy as np

from modelspec.core.arrays import Floats, Integers, Stored
from modelspec.data.schema import UNSEEN, Variable
from modelspec.formulas.graph import call
from modelspec.terms.factor import Factor, Form
from modelspec.terms.offsets import Offsets
from modelspec.terms.term import BasisFunction

MANY_LEVELS = 200  # from which a table of levels by functions is too large to carry around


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
    lone_weights: Stored | None = None
    """For each level that only one row has, that row's weight, and else 0. Such a level gets the
    others' average effect besides its own."""

    @property
    def size(self) -> int:
        return len(self.codes)

    @property
    def degrees(self) -> Integers:
        return np.ones(self.size, dtype=int)

    @property
    def roughness(self) -> Floats | None:
        return np.ones(self.size) if self.is_shrunk else None

    @property
    def least_ridge(self) -> Floats | float:
        return 0.0 if self.lone_weights is None else self.lone_weights

    def design(self, x: Floats) -> Floats:
        matches = np.array(self.codes)[:, None] == x
        is_known = matches.any(axis=0) | (x == self.reference)
        shares = self.shares[:, None]
        return self._leaning((np.where(is_known, matches, shares) - shares * self.is_centred).T)

    def combined(self, x: Floats, coefficients: Floats) -> Floats:
        if len(x) <= (count := max([self.reference or 0, *self.codes]) + 2):
            return super().combined(x, coefficients)
        table = self.design(np.arange(-1.0, count)) @ coefficients
        return np.asarray(table.take(x.clip(-1, count - 1).astype(int) + 1, axis=0))

    def readable(self) -> tuple[list[str], Floats]:
        names = ["", *(f"{self.name}[{label}]" for label in self.labels)]
        conversion = self._leaning(np.vstack([-self.shares * self.is_centred, np.eye(self.size)]))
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

    def alone(self) -> Offsets | None:
        """Shrunk levels then scatter around the intercept."""
        if self.size < MANY_LEVELS or not self.is_centred:
            return None
        return Offsets(
            label=self.name,
            columns=[self.column],
            name=self.name,
            codes=self.codes,
            labels=self.labels,
            shares=self.shares * (self.reference is not None),
            reference=self.reference,
            lone_weights=self.lone_weights,
        )

    def _leaning(self, indicators: Floats) -> Floats:
        if self.lone_weights is None:
            return indicators
        is_lone = self.lone_weights > 0
        others = self.shares * ~is_lone / (self.shares @ ~is_lone)
        return np.asarray(indicators + np.outer(indicators @ is_lone, others))
