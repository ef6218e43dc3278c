"""A family as users declare it, and the factor that it becomes on one input."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from modelspec.arrays import Floats, Integers
from modelspec.bases.basis import Axis, Training
from modelspec.data.frames import match_name
from modelspec.errors import ConfigError
from modelspec.registry import Component

Size = Annotated[int, Field(ge=2, le=2_000)] | Literal["auto"]
Degree = Annotated[int, Field(ge=0, le=200)]


class Factor(Component, group="factor"):
    """Fitted functions of one input, without the constant."""

    name: str
    column: int

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def functions(self, x: Floats) -> Floats:
        """n × size."""

    @abstractmethod
    def readable(self) -> tuple[list[str], Floats]:
        """The functions that users read, and ours in terms of them. "" names the constant."""

    def combined(self, x: Floats, coefficients: Floats) -> Floats:
        return self.functions(x) @ coefficients

    @property
    def degrees(self) -> Integers:
        """Each function's part in a product's total degree, in rising order."""
        return np.arange(1, self.size + 1)

    @property
    def roughness(self) -> Floats | None:
        """What `penalty=auto` charges for each squared coefficient, if anything."""
        return None

    def derivative_signs(self, order: int) -> Floats | None:
        """See `Term.derivative_signs`."""
        return None


class Family(Component, group="family"):
    is_smoothed: ClassVar[bool] = False
    """Whether `penalty=auto` penalises it. Categories beside it are then shrunk too."""

    @abstractmethod
    def factor(self, axis: Axis, training: Training, room: int) -> Factor | None:
        """`room` is the most functions that an automatic size should take."""

    def candidates(self, training: Training) -> list["Family"]:
        return [self]

    @property
    def title(self) -> str:
        return self.kind


class Graded(Family):
    """A family whose size is a degree."""

    degree: Degree | dict[str, Degree] | Literal["auto"] = 3
    """The highest degree; or one for each input by name; or `auto`, to choose by held-out error."""
    tolerance: PositiveFloat | None = None
    """With `degree=auto`: take the smallest degree whose largest error is within this."""

    functions_a_degree: ClassVar[int] = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tolerance and self.degree != "auto":
            raise ValueError("a tolerance chooses the degree, so set basis.family.degree=auto.")
        return self

    @property
    def title(self) -> str:
        degrees = self.degree.values() if isinstance(self.degree, dict) else [self.degree]
        return f"{self.kind} of degree {', '.join(map(str, degrees))}"

    def degree_of(self, axis: Axis) -> int:
        if not isinstance(self.degree, dict):
            return int(self.degree)
        if (name := match_name(axis.variable.name, self.degree)) is None:
            raise ConfigError(f'basis.family.degree: give one for "{axis.variable.name}" too.')
        return self.degree[name]

    def candidates(self, training: Training) -> list[Family]:
        if self.degree != "auto":
            return [self]
        most = (len(training.sample) - 1) // self.functions_a_degree
        highest = min(most, 60 if self.tolerance else 15)
        degrees = range(not training.intercept, max(highest, 1) + 1)
        return [self.but(degree=degree, tolerance=None) for degree in degrees]


def distinct_values(axis: Axis) -> Floats:
    return np.unique(np.append(axis.values, [axis.low, axis.high]))


def automatic_size(training: Training, room: int) -> int:
    """Generous, since the penalty and not the size sets the smoothness."""
    return min(room, max(8, round(6 * training.extent.observations**0.25)))


def spread_over(distinct: Floats, count: int) -> Floats:
    """`count` points with equally many distinct values between them, from end to end."""
    places = np.linspace(0, len(distinct) - 1, min(count, len(distinct)))
    return np.asarray(np.interp(places, np.arange(len(distinct)), distinct))
