"""The levels of a category, as indicator functions."""

import numpy as np

from modelspec.arrays import Floats, Integers, Stored
from modelspec.bases.basis import Axis, Training
from modelspec.bases.families.family import Factor


class Levels(Factor, kind="levels"):
    """[x = codeⱼ], less shareⱼ if centred. A level that training never saw has the shares
    in place of the indicators, and so gets the average effect."""

    codes: list[int]
    labels: list[str]
    shares: Stored
    reference: int | None
    """The code that has no function of its own."""
    is_shrunk: bool
    is_centred: bool

    @property
    def size(self) -> int:
        return len(self.codes)

    @property
    def degrees(self) -> Integers:
        return np.ones(self.size, dtype=int)

    @property
    def roughness(self) -> Floats | None:
        return np.ones(self.size) if self.is_shrunk else None

    def functions(self, x: Floats) -> Floats:
        matches = np.array(self.codes)[:, None] == x
        is_known = matches.any(axis=0) | (x == self.reference)
        shares = self.shares[:, None]
        return np.asarray(np.where(is_known, matches, shares) - shares * self.is_centred).T

    def readable(self) -> tuple[list[str], Floats]:
        names = ["", *(f"{self.name}[{label}]" for label in self.labels)]
        conversion = np.vstack([-self.shares * self.is_centred, np.eye(self.size)])
        if self.reference is None and self.is_centred:
            # Users read each level against the first, whether or not it was fitted so.
            conversion[0] += conversion[1]
            conversion[2:] -= conversion[1]
            return names[:1] + names[2:], np.delete(conversion, 1, axis=0)
        return names, conversion


def levels_of(axis: Axis, training: Training, shrunk: bool) -> Levels:
    """Shrunk levels all get a function, so that none is favoured; else the first has none."""
    levels = axis.variable.levels or []
    weights = np.bincount(axis.values.astype(int), training.sample.w, len(levels))
    codes = np.flatnonzero(weights) if training.is_complete else np.arange(len(levels))
    reference = None
    if training.intercept and (not shrunk or training.plain or len(codes) == 1):
        reference, codes = int(codes[0]), codes[1:]
    return Levels(
        name=axis.name,
        column=axis.column,
        codes=codes.tolist(),
        labels=["missing" if levels[code] is None else str(levels[code]) for code in codes],
        shares=weights[codes] / weights.sum(),
        is_centred=training.intercept and not training.plain,
        reference=reference,
        is_shrunk=shrunk,
    )
