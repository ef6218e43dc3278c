"""A family as users declare it, and the factor that it becomes on one input."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from modelspec.bases.basis import Axis, Choice, Pulls, Training
from modelspec.bases.families.seasons import period_of
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Component
from modelspec.tables.frames import match_name
from modelspec.terms.factor import Factor

Size = Annotated[int, Field(ge=2, le=2_000)] | Literal["auto"]
Degree = Annotated[int, Field(ge=0, le=200)]

HIGHEST_ON_NOISY_DATA = 15  # beyond this degree a spline serves better
HIGHEST_FOR_A_TOLERANCE = 60  # a smooth function has reached rounding by this degree
# A spline's best size grows as the fifth root of the rows, so the fourth root is generous.
FEWEST_FUNCTIONS, FUNCTIONS_A_ROOT = 8, 6


class Family(Component, group="family"):
    is_smoothed: ClassVar[bool] = False
    """Whether `penalty=auto` penalises it. Categories beside it are then shrunk too."""

    @abstractmethod
    def factor(self, axis: Axis, training: Training, max_size: int) -> Factor | None:
        """`max_size` is the most functions that an automatic size should take."""

    @property
    def title(self) -> str:
        return self.kind

    @property
    def is_sized_by_data(self) -> bool:
        return getattr(self, "size", None) == "auto"

    def settled(self, training: Training) -> Self:
        """With any period that it leaves to the targets."""
        is_open = getattr(self, "period", None) == "auto"
        return self.but(period=period_of(training)) if is_open else self

    def revisions(self, training: Training, pulls: Pulls, max_size: int) -> Iterator[Self]:
        """See `Basis.revisions`."""
        return iter(())


class Graded(Family, Choice):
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

    @property
    def is_open(self) -> bool:
        return self.degree == "auto"

    def options(self, training: Training) -> list[Family]:
        most = (len(training.sample) - 1) // self.functions_a_degree
        highest = min(most, HIGHEST_FOR_A_TOLERANCE if self.tolerance else HIGHEST_ON_NOISY_DATA)
        degrees = range(not training.intercept, max(highest, 1) + 1)
        return [self.but(degree=degree, tolerance=None) for degree in degrees]


def distinct_values(axis: Axis) -> Floats:
    values = np.unique(np.append(axis.values, [axis.low, axis.high]))
    # Values that differ by rounding alone, such as 0.3 and 0.1 + 0.2, would make knots coincide.
    is_distinct = np.diff(values, prepend=-np.inf) > 1e-14 * np.abs(values[[0, -1]]).max()
    values = values[is_distinct]
    return np.append(values[: max(len(values) - 1, 1)], [axis.high] * (axis.high > axis.low))


def automatic_size(training: Training, max_size: int) -> int:
    return min(
        max_size,
        max(FEWEST_FUNCTIONS, round(FUNCTIONS_A_ROOT * training.extent.observations**0.25)),
    )


def spread_over(distinct: Floats, count: int) -> Floats:
    """`count` points with equally many distinct values between them, from end to end."""
    places = np.linspace(0, len(distinct) - 1, min(count, len(distinct)))
    return np.asarray(np.interp(places, np.arange(len(distinct)), distinct))
