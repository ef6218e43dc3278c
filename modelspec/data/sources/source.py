"""What every source of examples provides."""

import hashlib
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Self

from modelspec.core.registry import Component
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.rows import Examples
from modelspec.data.shards import Runner


class Source(Component, group="data"):
    @abstractmethod
    def load(self, needs: Needs) -> Dataset: ...

    def stream(self, needs: Needs, runner: Runner) -> Dataset:
        """The same rows, with `runner` making the passes. Generated rows are made here first."""
        dataset = self.load(needs)
        nbytes = 8.0 * dataset.read * (len(dataset.schema.inputs) + 4)
        blocks = replace(dataset.examples.blocks, runner=runner).kept(nbytes)
        return dataset.but(examples=Examples(blocks, dataset.examples.seed))

    def is_better_streamed(self) -> bool:
        """Whether it can be read in blocks, and would crowd the memory if it were not."""
        return False

    def anchored(self, folder: Path) -> Self:
        """With its relative paths made absolute, so that a job may run anywhere."""
        return self

    def digest(self, dataset: Dataset) -> str:
        """A hash that tells whether two runs saw the same data."""
        rows = dataset.examples.sample
        return hashlib.sha256(rows.x.tobytes() + rows.y.tobytes()).hexdigest()[:16]
