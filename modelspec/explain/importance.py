"""Which inputs matter: how far the scores move when background rows swap that input alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.explain.addends import Addend, Encoded, addends_of, affordable
from modelspec.model.fitted import FittedModel

WORK = 2e6  # values of basis functions: a few hundredths of a second
MOST_SWAPS = 32  # partners for each row, beyond which the shares hardly change
PAIRED_INPUTS = 6  # two inputs that interact strongly are both important
STRONG = 0.15  # of the largest movement by one input: less would not show in a picture


def importance(model: FittedModel) -> dict[str, float]:
    """Each input's share of the movements, the largest first. All are 0 for a constant."""
    sizes = movements(model)
    order = np.argsort(-sizes, kind="stable")
    return {model.inputs[j]: float(sizes[j] / (sizes.sum() or 1)) for j in order}


def movements(model: FittedModel) -> Floats:
    """For each input, the mean distance that the scores move."""
    if "movements" not in model.explained:
        swaps = _Exchanges.of(model, len(model.inputs))
        model.explained["movements"] = [swaps.size([j]) for j in range(len(model.inputs))]
    return np.array(model.explained["movements"])


def strongest_pairs(model: FittedModel) -> list[tuple[str, str]]:
    """The inputs that change each other's effect visibly, the strongest pair first."""
    leading = [model.inputs.index(name) for name in importance(model)][:PAIRED_INPUTS]
    if not (pairs := list(combinations(leading, 2))):
        return []
    swaps = _Exchanges.of(model, 3 * len(pairs))
    sizes, least = {pair: swaps.size(pair) for pair in pairs}, STRONG * swaps.size(leading[:1])
    strong = sorted((pair for pair in pairs if sizes[pair] > least), key=lambda p: -sizes[p])
    return [(model.inputs[first], model.inputs[second]) for first, second in strong]


@dataclass(frozen=True)
class _Exchanges:
    """For each input, the addends that use it with their values on the background. Each row of
    `partners` has, for every background row, the row that it takes inputs from."""

    addends: dict[int, list[tuple[Addend, Floats]]]
    background: Encoded
    partners: Integers

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: FittedModel, questions: int) -> "_Exchanges":
        background, count = Encoded.of(model, model.background), len(model.background)
        by_input: dict[int, list[tuple[Addend, Floats]]] = {}
        work = 0.0
        for addend in addends_of(model):
            values = addend.values(addend.seen(background))
            for column in addend.columns:
                by_input.setdefault(column, []).append((addend, values))
            if len(addend.columns) > 1:
                work += addend.term.work * len(addend.columns) / len(model.inputs)
        shifts = 1 + np.arange(affordable(WORK, work * count * questions, 1, MOST_SWAPS))
        return cls(by_input, background, (np.arange(count) + shifts[:, None]) % count)

    @np.errstate(all="ignore")
    def size(self, columns: Sequence[int]) -> float:
        """The mean size of the scores' difference in one input, or of their mixed one in two."""
        total = np.zeros((*self.partners.shape, 1))
        for addend, values in self.addends.get(columns[0], []):
            if columns[-1] in addend.columns:
                difference = self._swapped(addend, values, columns) - values
                for column in columns if columns[1:] else []:
                    difference -= self._swapped(addend, values, [column]) - values
                total = total + difference
        sizes = np.abs(total[np.isfinite(total)])  # a formula may be undefined for some mixtures
        return float(sizes.mean()) if sizes.size else 0.0

    def _swapped(self, addend: Addend, values: Floats, columns: Sequence[int]) -> Floats:
        if set(addend.columns) <= set(columns):
            return values[self.partners]
        rows = addend.seen(self.background)
        mixed = np.tile(rows, (len(self.partners), 1))
        mixed[:, columns] = rows[:, columns][self.partners.ravel()]
        return addend.values(mixed).reshape(*self.partners.shape, -1)
