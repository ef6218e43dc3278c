"""The order in which a picture shows a category's levels."""

import calendar
import re
from collections.abc import Sequence
from typing import Any

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
_CALENDARS = [
    [name.lower() for name in names if name]
    for names in (calendar.day_name, calendar.day_abbr, calendar.month_name, calendar.month_abbr)
]
_BESIDE_A_NUMBER = re.compile(r"[\d\s.<>=+\-–≤≥,\[\]()]")


def natural_order(levels: Sequence[Any]) -> list[int] | None:
    """The places of days, of months, or of labels that differ only in numbers, such as `<25` and
    `25-29`. A blank comes last. Other labels have no order of their own."""
    texts = {place: str(level).lower() for place, level in enumerate(levels) if level is not None}
    blank = [place for place, level in enumerate(levels) if level is None]
    for names in _CALENDARS:
        if set(texts.values()) <= set(names):
            return sorted(texts, key=lambda place: names.index(texts[place])) + blank
    numbers = {place: list(map(float, _NUMBER.findall(text))) for place, text in texts.items()}
    words = {_BESIDE_A_NUMBER.sub("", text) for text in texts.values()}
    if len(words) > 1 or not all(numbers.values()):
        return None
    return sorted(texts, key=lambda p: (numbers[p][0], "<" not in texts[p], numbers[p])) + blank
