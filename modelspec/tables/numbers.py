"""Numbers as people write them: decimal commas, thousands, units and currencies."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Floats
from modelspec.core.notes import Doubt
from modelspec.tables.cells import Text, matches, spread

GAP = "[ \u00a0\u202f\u2009]"
GROUPER = "[ \u00a0\u202f\u2009'’]"
MINUS = "[-−–]"
SIGN = "[-+−–]"
EXPONENT = "(?:[eE][-+]?[0-9]+)?"
INFINITY = "(?i:inf|infinity|∞)"
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF|Rs\.?"
UNIT = r"[%‰\"℃℉]|°[CF]?|[^\W\d_]+(?:/[^\W\d_]+)?(?:(?<=[ms])[23])?\.?"

QUANTITY = re.compile(
    rf"\(?{SIGN}?(?:(?P<before>{CURRENCY}){GAP}?)?\(?{SIGN}?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,]|{GROUPER}[0-9]{{3}})*{EXPONENT}|{INFINITY}$){MINUS}?"
    rf"(?:{GAP}?(?P<after>{CURRENCY}|{UNIT}))?\)?"
)
OTHER_MARK = {".": ",", ",": "."}
MARK_NAME = {".": "point", ",": "comma"}


def _digits(decimal: str, *, grouped: bool = True) -> str:
    """The pattern of an unsigned number. Groups of two are Indian: 12,34,567."""
    mark = f"(?:{GROUPER}|[{OTHER_MARK[decimal]}])" if grouped else GROUPER
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
    if grouped and decimal == ".":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return f"(?:(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){EXPONENT}|{INFINITY})"


DIGITS = {mark: re.compile(_digits(mark)) for mark in ".,"}


@dataclass(frozen=True)
class Quantity:
    digits: str
    unit: str
    decimals: str
    """The decimal marks under which the digits are a number."""


def quantity(cell: str) -> Quantity | None:
    """The parts of a cell that holds a number, with or without a unit."""
    if not (found := QUANTITY.fullmatch(cell)) or found["after"] in ("st", "nd", "rd", "th"):
        return None
    decimals = "".join(mark for mark in ".," if DIGITS[mark].fullmatch(found["digits"]))
    unit = found["before"] or found["after"] or ""
    return Quantity(found["digits"], unit, decimals) if decimals else None


def proven_decimals(cells: Iterable[str]) -> Counter[str]:
    """For each decimal mark, how many cells are numbers under it alone."""
    return Counter(q.decimals for q in map(quantity, cells) if q and len(q.decimals) == 1)


@dataclass(frozen=True)
class Numbers:
    """The way in which one column writes its numbers."""

    decimal: str = "."
    grouped: bool = False
    unit: str = ""

    def read(self, text: Text) -> Floats:
        if self == Numbers() and text.floats is not None:
            return text.floats
        self._check(text)
        digits = _digits(self.decimal, grouped=self.grouped)
        signed = pc.replace_substring(text.cells, self.unit, "") if self.unit else text.cells
        cells = pc.struct_field(pc.extract_regex(signed, f"(?P<n>{digits})[^0-9]*$"), "n")
        cells = pc.replace_substring_regex(cells, f"{GROUPER}|[{OTHER_MARK[self.decimal]}]", "")
        cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "∞", "inf")
        is_negative = matches(signed, rf"{GAP}?(?:{MINUS}|\().*|.*{MINUS}{GAP}?")
        sizes = np.asarray(cells.cast(pa.float64()))
        return np.where(is_negative, -sizes, sizes)

    def _check(self, text: Text) -> None:
        number = _digits(self.decimal, grouped=self.grouped)
        forms = [f"{SIGN}?{number}", f"{number}{MINUS}", rf"\({number}\)"]
        if self.unit:
            unit = re.escape(self.unit)
            priced = f"(?:{unit}{GAP}?{number}|{number}{GAP}?{unit})"
            # Only a zero may go without the unit: 300 beside 5k is not 300k.
            forms = [f"{unit}{GAP}?{form}|{form}{GAP}?{unit}" for form in forms]
            forms += [f"{SIGN}{priced}", rf"\({priced}\)", "0(?:[.,]0+)?"]
        is_number = matches(text.cells, "|".join(forms))
        expected = f"a number in {self.unit}" if self.unit else "a number"
        strays = spread(text.cells.filter(~is_number))
        hint = ""
        if any((found := quantity(cell)) and found.unit == self.unit for cell in strays):
            expected += f" with a decimal {MARK_NAME[self.decimal]}, as the others are"
            hint = "" if self.grouped else "set data.decimal=point or data.decimal=comma, "
        text.refuse_strays(is_number, expected, hint)


def find_numbers(text: Text, neighbours: Callable[[], set[str]]) -> Numbers | None:
    """How a column writes numbers, or None if it holds something else.

    `neighbours` gives the decimal marks that the file's columns prove.
    """
    unit = _shared_unit(text.sample)
    if unit is None:
        return None
    # One "1,200" or "1.200" among a million small numbers must be seen.
    cells = list(text.sample)
    for mark in ".,":
        if not any(mark in cell for cell in cells) and (mark == "." or text.floats is None):
            cells += spread(text.cells.filter(pc.match_substring(text.cells, mark)))
    decimal = _decimal_mark(text, cells, unit, neighbours)
    is_grouped = any(
        found and decimal in found.decimals and OTHER_MARK[decimal] in found.digits
        for found in map(quantity, cells)
    )
    if decimal == "," and any("," in cell for cell in cells):
        text.origin.note("decimal commas")
    if is_grouped:
        text.origin.note(f'{MARK_NAME[OTHER_MARK[decimal]]}s part thousands in "{text.name}"')
    if unit:
        text.origin.note(f'"{text.name}" is in {unit}')
    return Numbers(decimal, is_grouped or bool(text.origin.dialect.decimal_mark), unit)


def _shared_unit(cells: list[str]) -> str | None:
    """The usual unit of a column of numbers ("" for none), or None for codes and words."""
    found = {cell: quantity(cell) for cell in cells}
    numbers = [number for cell in cells if (number := found[cell])]
    if not numbers:
        return None
    distinct = {number for number in found.values() if number}
    units = Counter(number.unit for number in distinct if number.digits.strip("0.,"))
    unit = max(sorted(units), key=units.__getitem__, default="")
    # Codes such as 3A, 3B, 4A, 4B are few and whole, and no letter is usual among them.
    is_numeric = (
        2 * sum(not number.unit for number in numbers) >= len(cells)
        or 2 * sum(bool(n and n.unit in ("", unit)) for n in found.values()) > len(found)
        or (2 * len(numbers) > len(cells) and any(not n.digits.isdigit() for n in distinct))
        or (2 * len(numbers) > len(cells) and len(distinct) > 20 and len(units) <= 3)
    )
    return unit if is_numeric else None


def _decimal_mark(
    text: Text, cells: list[str], unit: str, neighbours: Callable[[], set[str]]
) -> str:
    declared = text.origin.dialect.decimal_mark
    if proven := proven_decimals(cells):
        if declared and declared in proven:
            return declared
        return (proven_decimals(text.sample) or proven).most_common(1)[0][0]
    doubtful = [
        (cell, mark)
        for cell in cells
        for mark in ".,"
        if mark in cell and (found := quantity(cell)) and mark in found.digits
    ]
    if declared or not doubtful:
        return declared or "."
    cell, mark = doubtful[0]
    if mark == ".":
        return _beside_decimal_commas(text, cell) if "," in neighbours() else "."
    if len(neighbours()) == 1:
        return next(iter(neighbours()))
    if unit in ("$", "£"):
        return "."
    raise text.error(
        matches(text.cells, ".*,.*"),
        "reads in two ways. Set data.decimal=comma if its comma is a decimal mark, or "
        "data.thousands=comma if it parts thousands.",
    )


def _beside_decimal_commas(text: Text, cell: str) -> str:
    """The mark for a column like 25.461 in a file that has decimal commas elsewhere."""
    # Decimal commas go with semicolons or tabs; beside commas, two habits met in one file.
    if text.origin.separator in ("", ","):
        decimal, taken, other = ".", "a decimal point", "parts thousands, set data.thousands=point"
    else:
        decimal, taken, other = ",", "a thousands mark", "is decimal, set data.decimal=point"
    found = f'"{cell}" in column "{text.name}" was read with {taken}'
    advice = f"other columns have decimal commas; if the point {other}"
    text.origin.note(Doubt(f"AMBIGUOUS: {found}, and {advice}"))
    return decimal
