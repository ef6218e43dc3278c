"""Categories: which spellings are one label."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from modelspec.core.arrays import Integers
from modelspec.tables.reading import Reading
from modelspec.tables.spelling import TRUTHS, canonical, tidy

Label = bool | int | float | str
PADDED = re.compile(r"0\d.*|.*\.\d*[1-9]0+")  # 02134 and 1.10 would lose their zeros as numbers
LONGEST_CODE = 2  # up to this many letters, their case may be all that tells labels apart


@dataclass(frozen=True)
class Labels:
    """A column of categories: for each row a position among `labels`, or −1 if it has none."""

    codes: Integers
    labels: Sequence[Label]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.codes[chosen], self.labels)

    def counts(self) -> Counter[Label | None]:
        counts, sizes = Counter[Label | None](), np.bincount(self.codes + 1).tolist()
        for label, size in zip([None, *self.labels], sizes, strict=False):
            counts[label] += size
        return +counts

    def positions(self, levels: Sequence[Label | None]) -> Integers:
        """Each row's level: that of its spelling, else the only one that means the same, or −1."""
        found = [-1] * len(self.labels)
        keys: list[Callable[[Any], Any]] = [str, lambda label: tidy(str(label)), meaning]
        for key in (key for key in keys if -1 in found):
            places: dict[Label, int] = {}
            for place, own in enumerate(key(level) for level in levels if level is not None):
                places[own] = -1 if own in places else place
            pairs = zip(found, self.labels, strict=True)
            found = [place if place >= 0 else places.get(key(label), -1) for place, label in pairs]
        return np.array([*found, len(levels) - 1 if None in levels else -1]).take(self.codes)


def meaning(label: Label) -> Label:
    """The number or the truth that a label spells, or else the key that its spellings share."""
    if isinstance(label, str):
        text = canonical(label).removesuffix(" 00:00:00")
        if not (found := re.fullmatch(r"([-+]?\d{1,100})(\.\d*|,00?)?", text)):
            return TRUTHS.get(text, text)
        label = float(text) if "." in text else int(found[1])
    return int(label) if isinstance(label, float) and label.is_integer() else label


def find_levels(
    counts: Mapping[Label | None, int], reading: Reading
) -> tuple[list[Label | None], list[str]]:
    """A category's levels in order, None last; and a remark if spellings differ only in case."""
    gap, remarks = [None] * (None in counts), []
    # From the rarest up, so that the commonest spelling comes to stand for the others.
    ranked = sorted((k for k in counts if k is not None), key=lambda k: (counts[k], str(k)))
    texts, values = [label for label in ranked if isinstance(label, str)], set(map(meaning, ranked))
    is_text = any(isinstance(value, str) for value in values) or any(map(PADDED.fullmatch, texts))
    if not (is_text or (texts and reading.kind == "text")):
        return [*sorted(values), *gap], []
    spelled = {tidy(label): label for label in map(str, ranked)}
    merged = {canonical(label): label for label in map(str, ranked)}
    # In genotypes such as AA, Aa and aa, or AaBb and aabb, the case is the label.
    keeps_case = reading.is_firm or len(merged) == 1 or max(map(len, merged)) <= LONGEST_CODE
    for twin in [text for text in spelled if text != tidy(merged[canonical(text)])][:1]:
        outcome = "kept apart" if keeps_case else "one label"
        remarks.append(f'"{twin}" and "{merged[canonical(twin)]}" are {outcome}')
    return [*sorted((spelled if keeps_case else merged).values()), *gap], remarks
