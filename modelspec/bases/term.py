"""A term: fitted basis functions that belong together."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from modelspec.arrays import Floats
from modelspec.registry import Component

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Roughness:
    """A penalty Σ weightsⱼ αⱼ² with a strength of its own. Parts of one label share it.

    One that is `only_when_tuned` lets a term vanish altogether; a strength that the user gives
    for all terms leaves it out. `guess` is where tuning starts.
    """

    label: str
    weights: Floats
    group: str = ""
    only_when_tuned: bool = False
    guess: float | None = None


class Term(Component, group="term"):
    """Plain data, saved with the model. Inputs `x` are n × d, and coefficients are size × k."""

    label: str
    columns: list[int]
    """The places of its inputs in x."""

    sees_gaps: ClassVar[bool] = False
    """Whether it gets NaN for a missing input, rather than the value that fills it."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def fill(self, x: Floats, out: Floats) -> None:
        """Write the n × size values of its functions, which should be of order 1, into `out`."""

    @abstractmethod
    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        """The coefficients that users read, by name: a linear map. Equal names add up."""

    def design(self, x: Floats) -> Floats:
        out = np.empty((len(x), self.size), order="F")
        self.fill(x, out)
        return out

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        return self.design(x) @ coefficients

    def roughness(self) -> list[Roughness]:
        """What `penalty=auto` charges."""
        return []

    def finished(self, coefficients: Floats) -> tuple["Term", Floats]:
        """The same function without what only fitting needs: a linear map again."""
        return self, coefficients

    def derivative_signs(self, column: int, order: int) -> Floats | None:
        """A matrix A such that A α ≥ 0 keeps this derivative from being negative anywhere."""
        return None


class Intercept(Term, kind="intercept"):
    label: str = INTERCEPT
    columns: list[int] = []  # noqa: RUF012  (a record copies its defaults)

    @property
    def size(self) -> int:
        return 1

    def fill(self, x: Floats, out: Floats) -> None:
        out[:] = 1

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [INTERCEPT], coefficients


class Gap(Term, kind="gap"):
    """An offset for the rows in which one input is missing."""

    sees_gaps = True

    @property
    def size(self) -> int:
        return 1

    def fill(self, x: Floats, out: Floats) -> None:
        out[:] = np.isnan(x[:, self.columns])

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return [self.label], coefficients

    def roughness(self) -> list[Roughness]:
        return [Roughness(self.label, np.ones(1), self.label, only_when_tuned=True)]

    def derivative_signs(self, column: int, order: int) -> Floats:
        return np.zeros((0, 1))
