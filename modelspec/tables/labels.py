"""Categories: which spellings are one label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
        sizes = np.bincount(self.codes + 1, minlength=len(self.labels) + 1).tolist()
        return +Counter(dict(zip([None, *self.labels], sizes, strict=True)))

    def positions(self, levels: Sequence[Label | None]) -> Integers:
        """Each row's level: that of its spelling, else the only one that means the same, else −1."""
        places: dict[str, int] = {str(v): k for k, v in enumerate(levels) if v is not None}
        found = [places.get(str(label), -1) for label in self.labels]
        if -1 in found:
            alike: dict[Label, int] = {}
            for text, place in places.items():
                alike[meaning(text)] = -1 if meaning(text) in alike else place
            found = [
                place if place >= 0 else places.get(tidy(str(label)), alike.get(meaning(label), -1))
                for place, label in zip(found, self.labels, strict=True)
            ]
        return np.array([*found, levels.index(None) if None in levels else -1])[self.codes]


def meaning(label: Label) -> Label:
    """The number or the truth that a label spells, or else the key that its spellings share."""
    if isinstance(label, str):
        text = canonical(label).removesuffix(" 00:00:00")
        if not re.fullmatch(r"[-+]?\d{1,100}(\.\d*)?", text):
            return TRUTHS.get(text, text)
        with suppress(ValueError):
            return int(text)
        label = float(text)
    return int(label) if isinstance(label, float) and label.is_integer() else label


def find_levels(
    counts: Mapping[Label | None, int], reading: Reading
) -> tuple[list[Label | None], list[str]]:
    """A category's levels in order, each in its commonest spelling; and a remark on spellings."""
    ranked = sorted((k for k in counts if k is not None), key=lambda k: (-counts[k], str(k)))
    gap: list[Label | None] = [None] * (None in counts)
    texts, values = [label for label in ranked if isinstance(label, str)], set(map(meaning, ranked))
    are_values = not any(isinstance(v, str) for v in values) and not any(
        map(PADDED.fullmatch, texts)
    )
    if are_values and not (texts and reading.kind == "text"):
        return [*sorted(values), *gap], []
    spellings: dict[str, list[str]] = {}
    for text in dict.fromkeys(tidy(str(label)) for label in ranked):
        spellings.setdefault(canonical(text), []).append(text)
    twins = [f'"{same[1]}" and "{same[0]}"' for same in spellings.values() if same[1:]][:1]
    # In genotypes such as AA, Aa and aa, or AaBb and aabb, the case is the label.
    if reading.is_firm or len(spellings) == 1 or max(map(len, spellings)) <= LONGEST_CODE:
        levels = [text for same in spellings.values() for text in same]
        return [*sorted(levels), *gap], [f"{pair} are kept apart" for pair in twins]
    levels = [same[0] for same in spellings.values()]
    return [*sorted(levels), *gap], [f"{pair} are one label" for pair in twins]
