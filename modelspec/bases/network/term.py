"""A fitted network term."""

import numpy as np

from modelspec.arrays import Floats, Stored
from modelspec.bases.expansion import group_of
from modelspec.bases.term import Roughness, Term


class Units(Term, kind="network"):
    """tanh(uⱼ · p), for the rows uⱼ of `hidden` and the coordinates p of `points`."""

    levels: list[int]
    """The number of levels of each input, and 0 for a number."""
    origin: Stored
    spreads: Stored
    hidden: Stored
    guess: float | None = None

    @property
    def size(self) -> int:
        return len(self.hidden)

    def points(self, x: Floats) -> Floats:
        """Numbers in deviations, an indicator for each level of a category, and last a 1."""
        inputs = (x[:, self.columns] - self.origin) / self.spreads
        coordinates = [
            values[:, None] == np.arange(count) if count else values
            for values, count in zip(inputs.T, self.levels, strict=True)
        ]
        return np.column_stack([*coordinates, np.ones(len(x))])

    def fill(self, x: Floats, out: Floats) -> None:
        np.tanh(self.points(x) @ self.hidden.T, out=out)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        prefix = self.label.removesuffix(self.kind)
        return [f"{prefix}unit[{number + 1}]" for number in range(self.size)], coefficients

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(self.size), group_of(self.label), guess=self.guess)]
