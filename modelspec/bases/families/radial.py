"""Gaussian bumps."""

import numpy as np
from pydantic import PositiveFloat

from modelspec.arrays import Floats, Stored
from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import (
    Factor,
    Family,
    Size,
    automatic_size,
    distinct_values,
    spread_over,
)


class Bumps(Factor, kind="bumps"):
    """exp(−(x − centreⱼ)² / (2 widthⱼ²))."""

    centres: Stored
    widths: Stored
    prefix: str

    @property
    def size(self) -> int:
        return len(self.centres)

    @property
    def roughness(self) -> Floats:
        return np.ones(self.size)

    def functions(self, x: Floats) -> Floats:
        return np.exp(-(((x[:, None] - self.centres) / self.widths) ** 2) / 2)

    def readable(self) -> tuple[list[str], Floats]:
        names = [f"{self.prefix}R{j + 1}/{self.size}({self.name})" for j in range(self.size)]
        return names, np.eye(self.size)


class Radial(Family, kind="rbf"):
    """Gaussian bumps, closer together where the data is dense."""

    size: Size = "auto"
    """The number of bumps for each input."""
    width: PositiveFloat | None = None
    """In the input's units. By default, 1.5 times the distance between neighbours."""

    is_smoothed = True

    def factor(self, axis: Axis, training: Training, room: int) -> Factor | None:
        if axis.low == axis.high:
            return None
        size = automatic_size(training, room) if self.size == "auto" else self.size
        centres = spread_over(distinct_values(axis), size)
        widths = np.full(len(centres), self.width) if self.width else 1.5 * np.gradient(centres)
        return Bumps(
            name=axis.name,
            column=axis.column,
            centres=centres,
            widths=widths,
            prefix=training.prefix,
        )
