"""What every source of examples provides."""

import hashlib
from abc import abstractmethod
from pathlib import Path
from typing import Self

from modelspec.data.dataset import Dataset, Needs
from modelspec.registry import Component


class Source(Component, group="data"):
    @abstractmethod
    def load(self, needs: Needs) -> Dataset: ...

    def anchored(self, folder: Path) -> Self:
        """With its relative paths made absolute, so that a job may run anywhere."""
        return self

    def digest(self, dataset: Dataset) -> str:
        """A hash that tells whether two runs saw the same data."""
        rows = dataset.examples.sample
        return hashlib.sha256(rows.x.tobytes() + rows.y.tobytes()).hexdigest()[:16]
