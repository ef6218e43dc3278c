"""Noisy examples of a known function."""

from typing import Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, model_validator

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.limits import require_memory
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.given import dataset_from
from modelspec.data.sources.known import FUNCTIONS, NOISES, even_points
from modelspec.data.sources.source import Source

TEST_ROWS = 2_000
INTEGRATION_POINTS = 16_384


class Synthetic(Source, kind="synthetic"):
    """A named function plus noise, so that the true error J can be integrated."""

    function: Literal[*FUNCTIONS] = "franke"  # type: ignore[valid-type]
    """On [−1, 1] in each input. `waves` (additive) and `ridge` take any number of inputs."""
    dimensions: int | None = Field(default=None, ge=1, le=1_000)
    """By default, the function's own. Inputs beyond those have no effect."""
    distribution: Literal["uniform", "gaussian"] = "uniform"
    """Of each input: uniform on [−1, 1], or standard Gaussian."""
    noise: Literal[*NOISES] = "gaussian"  # type: ignore[valid-type]
    """`student` has 3 degrees of freedom. `outliers` enlarges a tenth of the errors 20 times."""
    noise_sd: NonNegativeFloat = 0.05
    """The noise's deviation."""
    size: int = Field(default=300, ge=1)
    """The number of training rows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = FUNCTIONS[self.function]
        if not known.grows and self.input_count < known.dimensions:
            raise ValueError(f"{self.function} needs data.dimensions={known.dimensions} or more.")
        return self

    @property
    def input_count(self) -> int:
        return self.dimensions or FUNCTIONS[self.function].dimensions

    def truth(self, x: Floats) -> Floats:
        return FUNCTIONS[self.function].formula(x)

    def draw_inputs(self, random: Generator, count: int) -> Floats:
        shape = (count, self.input_count)
        return (
            random.uniform(-1, 1, shape)
            if self.distribution == "uniform"
            else random.normal(size=shape)
        )

    def draw_noise(self, random: Generator, count: int) -> Floats:
        return self.noise_sd * NOISES[self.noise](random, count)

    def integration_points(self) -> Floats:
        """Equally weighted points whose mean stands for an integral over the inputs' law."""
        cube = even_points(INTEGRATION_POINTS, self.input_count)
        if self.distribution == "uniform":
            return 2 * cube - 1
        from scipy.special import ndtri

        return np.asarray(ndtri(cube))

    def load(self, needs: Needs) -> Dataset:
        if needs.classes:
            raise ConfigError("data=synthetic has no classes. Give a classifier data=file.")
        require_memory(
            32.0 * self.size * (self.input_count + 2), f"data.size={self.size:,}", "Lower it."
        )

        def examples(x: Floats, noise: Floats | float, name: str) -> Dataset:
            dataset = dataset_from(x, self.truth(x) + noise, None, None, None, "fill", needs)
            return dataset.but(name=name)

        def drawn(stream: int, count: int, name: str) -> Dataset:
            random = np.random.default_rng([needs.seed, stream])
            return examples(self.draw_inputs(random, count), self.draw_noise(random, count), name)

        return drawn(0, self.size, self.function).but(
            notes=[f"synthetic, with {self.noise} noise of deviation {self.noise_sd:g}"],
            test=drawn(1, TEST_ROWS, f"{TEST_ROWS:,} fresh rows"),
            truth=examples(self.integration_points(), 0.0, "truth").examples,
        )
