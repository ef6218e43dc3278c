"""Categories and booleans."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.tables.cells import Text, to_mask
from modelspec.tables.spelling import canonical, tidy

TRUTHS = {"true": True, "false": False}


class Booleans:
    """A column of true and false. Yes and no stay labels, so that a classifier returns them."""

    def read(self, text: Text) -> NDArray[Any]:
        positions = pc.index_in(pc.utf8_lower(text.cells), pa.array(TRUTHS))
        text.refuse_strays(to_mask(positions.is_valid()), "true or false")
        return _pick(list(TRUTHS.values()), positions)


@dataclass
class Labels:
    """A column of categories. Each keeps its commonest spelling, in later chunks too."""

    spellings: dict[str, str] = field(default_factory=dict)

    def learn(self, text: Text) -> dict[str, str]:
        """The label of each distinct cell."""
        counted = pc.value_counts(text.cells.drop_null())
        cells, counts = (counted.field(name).to_pylist() for name in ("values", "counts"))
        ranked = sorted(zip(cells, counts, strict=True), key=lambda pair: (-pair[1], pair[0]))
        return {cell: self.spellings.setdefault(canonical(cell), tidy(cell)) for cell, _ in ranked}

    def read(self, text: Text) -> NDArray[Any]:
        labels = self.learn(text)
        if merged := next((cell for cell, label in labels.items() if tidy(cell) != label), None):
            text.origin.note(
                f'labels of "{text.name}" merged, as "{merged}" with "{labels[merged]}"'
            )
        positions = pc.index_in(text.cells, pa.array(list(labels), text.cells.type))
        return _pick(list(labels.values()), positions)


def find_booleans(text: Text) -> Booleans | None:
    """A third word among many of true and false is a slip."""
    if not all(word.lower() in TRUTHS for word in text.sample):
        truths = sum(word.lower() in TRUTHS for word in text.sample)
        return Booleans() if truths > 0.9 * len(text.sample) else None
    words = set(pc.unique(pc.utf8_lower(text.cells.drop_null())).to_pylist())
    return Booleans() if words <= set(TRUTHS) or words >= set(TRUTHS) else None


def _pick(choices: list[Any], positions: pa.ChunkedArray) -> NDArray[Any]:
    picks = np.asarray(positions.fill_null(len(choices)))
    return np.asarray(np.array([*choices, None], dtype=object)[picks])
