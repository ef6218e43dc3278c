"""What an analysis knows and a fit does not: the true function, and the law of the noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from modelspec.core.arrays import Floats
from modelspec.data.dataset import Needs
from modelspec.data.given import dataset_from
from modelspec.data.rows import Examples, Rows
from modelspec.data.schema import Schema
from modelspec.data.sources.known import OUTLIER_DEVIATIONS, OUTLIER_SHARE


@dataclass(frozen=True)
class NoiseLaw:
    """Independent errors of mean zero, by a law's name and its nominal deviation."""

    law: str
    deviation: float
    draw: Callable[[Generator, int], Floats]

    @property
    def variance(self) -> float:
        """Under `outliers` the nominal deviation is that of the ordinary rows alone."""
        share = OUTLIER_SHARE * (self.law == "outliers")
        return self.deviation**2 * (1 - share + share * OUTLIER_DEVIATIONS**2)


@dataclass(frozen=True)
class Experiment:
    """`rows` have no noise. A mean over `test_x` stands for an integral over the test inputs."""

    schema: Schema
    rows: Rows
    test_x: Floats
    test_y: Floats
    noise: NoiseLaw

    def observed(self, errors: Floats, seed: int) -> Examples:
        return Examples.of(self.rows.but(y=self.rows.y + errors), seed)


def noiseless(
    inputs: Any, values: Floats, weights: Any, names: list[str] | None = None
) -> tuple[Schema, Rows]:
    """Training inputs and the truth at them, read as a fit would read them."""
    dataset = dataset_from(inputs, values, weights, names, None, "fill", Needs())
    return dataset.schema, dataset.examples.gathered()
