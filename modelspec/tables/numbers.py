"""Numbers as people write them: decimal commas, thousands, units and currencies."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Floats
from modelspec.tables.cells import Cells, cast, matches
from modelspec.tables.reading import Reading

GAPS = " \u00a0\u202f\u2009"
FLAGS = "*#†"  # after a number, they point to a footnote
MINUS, SIGN = "[-−–]", "[-+−–]"
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF|Rs\.?"
UNIT = r"[%‰\"℃℉]|°[CF]?|(?!(?:st|nd|rd|th)$)[^\W\d_]+(?:/[^\W\d_]+)?(?:(?<=[ms])[23])?\.?"
OTHER_MARK = {".": ",", ",": "."}
MARK_NAME = {".": "point", ",": "comma"}
FEW_CODES = 20  # more distinct cells such as 3A and 4B are quantities in several units


def _digits(decimal: str) -> str:
    """The pattern of an unsigned number. Groups of two are Indian: 12,34,567."""
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{GAPS}'’{OTHER_MARK[decimal]}][0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (decimal == ".")
    fraction = f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"(?:{fraction}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity|∞)$)"


DIGITS = {mark: _digits(mark) for mark in ".,"}
SIGNED = {m: rf"{SIGN}? ?{d}|{d}{MINUS}|\( ?{d} ?\)" for m, d in DIGITS.items()}
QUANTITY = re.compile(
    rf"\(?{SIGN}?(?P<before>{CURRENCY})?[{GAPS}]?\(?{SIGN}?(?P<digits>{DIGITS['.']}|{DIGITS[',']})"
    rf"{MINUS}?[{GAPS}]?(?P<after>{CURRENCY}|{UNIT})?\)?[{FLAGS}]*"
)


def plain_numbers(text: Cells, reading: Reading) -> Any:
    """A short cut for cells that hold only digits and an undisputed decimal mark; else None."""
    settled, values = _settled(text, reading), text.values
    marks = {settled} if settled else {reading.decimal, *text.origin.decimals} - {None}
    if marks == {","} and not pc.any(pc.match_substring(values, ".")).as_py():
        return cast(pc.replace_substring(values, ",", "."), pa.float64())
    return None if "," in marks else cast(values, pa.float64())


def are_numbers(cells: list[str]) -> bool:
    """Whether most cells, or most distinct ones, are quantities rather than codes or words."""
    found = {cell: match for cell in set(cells) if (match := QUANTITY.fullmatch(cell))}
    if 2 * sum(cell in found for cell in cells) < len(cells) and 2 * len(found) <= len(set(cells)):
        return False
    # Codes such as 3A, 3B, 4A, 4B are few, and no letter is usual among them.
    units = Counter(map(_unit, found.values()))
    is_usual = 2 * units[""] >= len(found) or 2 * max(units.values()) > len(set(cells))
    return is_usual or (len(found) > FEW_CODES and len(units) <= 3)


def learn_numbers(text: Cells, reading: Reading) -> Reading:
    origin = text.origin
    if not ("," in origin.decimals or _settled(text, reading)) and cast(text.values, pa.float64()):
        return reading.but(decimal="." if "." in "".join(text.sample) else None)
    reading = reading.but(unit=_usual_unit(text))
    bare = _without_unit(text, reading.unit)
    if (decimal := _decimal_mark(text, bare, reading)) is None:
        return reading
    is_grouped = matches(bare, SIGNED[decimal]) & matches(bare, f".*[{OTHER_MARK[decimal]}].*")
    is_firm = bool(origin.dialect.decimal_mark or origin.decimals - {decimal})
    return reading.but(decimal=decimal, is_grouped=bool(is_grouped.any()), is_firm=is_firm)


def read_numbers(text: Cells, reading: Reading) -> Floats:
    unit = _usual_unit(text) and (reading.unit or _usual_unit(text))
    bare = _without_unit(text, unit)
    has_unit = matches(text.values, f"[^0-9]*{re.escape(unit)}.*|.*{re.escape(unit)}[^0-9]*")
    if unit == "%" and reading.is_fraction and not reading.unit:
        raise text.error(has_unit, "is a percentage, but the model was fitted on fractions of 1.")
    decimal = _decimal_mark(text, bare, reading) or "."
    is_number = matches(bare, SIGNED[decimal])
    expected = f"a number in {unit}" if unit else "a number"
    if matches(bare.filter(~is_number), SIGNED[OTHER_MARK[decimal]]).any():
        expected += f" with a decimal {MARK_NAME[decimal]}, as the others are"
    # Only a zero may go without the unit that others have: 300 beside 5k is not 300k.
    text.refuse_strays(~is_number | ~(has_unit | matches(bare, "0[.,]?0*")), expected)
    is_negative = matches(bare, rf"(?:{MINUS}|\().*|.*{MINUS}")
    bare = pc.utf8_trim(pc.replace_substring(bare, OTHER_MARK[decimal], ""), "-+−–() ")
    bare = pc.replace_substring_regex(pc.replace_substring(bare, ",", "."), f"[{GAPS}'’]", "")
    sizes = np.asarray(pc.replace_substring(bare, "∞", "inf").cast(pa.float64()))
    return np.where(is_negative, -sizes, sizes)


def proven_decimals(cells: Iterable[str]) -> frozenset[str]:
    """The decimal marks under which alone some of the cells are numbers."""
    digits = {found["digits"] for found in map(QUANTITY.fullmatch, cells) if found}
    fits = {mark: re.compile(pattern).fullmatch for mark, pattern in DIGITS.items()}
    return frozenset(OTHER_MARK[mark] for mark in ".," if not all(map(fits[mark], digits)))


def _unit(quantity: re.Match[str]) -> str:
    return quantity["before"] or quantity["after"] or ""


def _usual_unit(text: Cells) -> str:
    found = filter(None, map(QUANTITY.fullmatch, set(text.sample)))
    units = Counter(_unit(match) for match in found if match["digits"].strip("0.,"))
    return max(sorted(units), key=units.__getitem__, default="")


def _without_unit(text: Cells, unit: str) -> Any:
    bare = pc.replace_substring(text.values, unit, "") if unit else text.values
    return pc.utf8_trim(pc.utf8_rtrim(bare, FLAGS), GAPS)


def _settled(text: Cells, reading: Reading) -> str | None:
    return text.origin.dialect.decimal_mark or (reading.decimal if reading.is_firm else None)


def _decimal_mark(text: Cells, bare: Any, reading: Reading) -> str | None:
    """What the column proves, else what was set, else what the other columns and the model show."""
    settled, origin = _settled(text, reading), text.origin
    fits = {mark: matches(bare, SIGNED[mark]) for mark in ".,"}
    proofs = {mark: (fits[mark] & ~fits[OTHER_MARK[mark]]).sum() for mark in ".,"}
    if any(proofs.values()):
        return settled if settled and proofs[settled] else max(proofs, key=proofs.__getitem__)
    if settled or not (is_open := fits["."] & matches(bare, ".*[.,].*")).any():
        return settled
    mark = "," if "," in bare[int(is_open.argmax())].as_py() else "."
    shown = {reading.decimal, *origin.decimals} - {None}
    if shown == {mark} or (mark == "." and not shown):
        return mark
    # Commas part thousands beside decimal points. Beside decimal commas, points often do not.
    is_english = mark == "," and (origin.decimals or reading.unit in ("$", "£"))
    if mark not in shown and (reading.is_grouped or is_english):
        return OTHER_MARK[mark]
    name = MARK_NAME[mark]
    raise text.error(
        is_open,
        f"reads in two ways. Set {origin.setting('decimal', name)} if its {name} is a decimal "
        f"mark, or {origin.setting('thousands', name)} if it parts thousands.",
    )
