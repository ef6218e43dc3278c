"""The reference tables, with the splits that all their figures use."""

import numpy as np
import pandas as pd

from benchmarks.measure import reference_folder

TRAINING_ROWS, TEST_ROWS, LARGE = 2_500, 6_000, 3_300


def tables(names=None):
    """Each table's name, inputs and target. The target is its last column."""
    if folder := reference_folder():
        for path in sorted((folder / "tables").glob("*.csv.gz")):
            if (name := path.name.removesuffix(".csv.gz")) in (names or [name]):
                table = pd.read_csv(path)
                yield name, table.iloc[:, :-1], table.iloc[:, -1]


def splits(count, training_rows=TRAINING_ROWS):
    """A large table's first rows train and the next ones test. A small one has three folds."""
    rows = np.arange(count)
    if count >= LARGE:
        return [(rows[:training_rows], rows[training_rows : training_rows + TEST_ROWS])]
    return [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
