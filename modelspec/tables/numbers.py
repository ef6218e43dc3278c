"""Numbers as people write them: decimal commas, thousands, units and currencies."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.core.arrays import Floats
from modelspec.tables.cells import Cells, floats, matches, parts
from modelspec.tables.reading import Reading

GAP = "[ \u00a0\u202f\u2009]"
GROUPER = "[ \u00a0\u202f\u2009'’]"
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF|Rs\.?"
LETTERS = "[A-Za-zµÀ-ῼ⺀-힣]+"
UNIT = rf"[%‰\"℃℉]|°[CF]?|(?:{LETTERS}/)?(?:{LETTERS}|[a-z]?[ms][23²³])\.?"
OTHER_MARK = {".": ",", ",": "."}
FEW_CODES = 20  # more distinct cells such as 3A and 4B are quantities in several units


def _digits(decimal: str) -> str:
    """The pattern of an unsigned number. Groups of two are Indian: 12,34,567."""
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{GROUPER}|[{OTHER_MARK[decimal]}])[0-9]{{3}})+"
    whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (decimal == ".")
    return f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


DIGITS = {mark: f"{_digits(mark)}|(?i:inf|infinity|∞)" for mark in ".,"}
QUANTITY = (
    f"(?P<lead>[-+−–(]?)(?P<before>(?:{CURRENCY})?){GAP}?(?P<sign>[-+−–(]?)"
    f"(?P<digits>{DIGITS['.']}|{DIGITS[',']})(?P<trail>[-−–]?){GAP}?"
    rf"(?P<after>(?:{CURRENCY}|{UNIT})?)(?P<close>\)?)$"
)
NO_QUANTITY = "[0-9]+(?:st|nd|rd|th)|(?i:inf(?:inity)?[^i].*|infi[^n].*)"


def plain_numbers(text: Cells, reading: Reading) -> Floats | None:
    """A short cut for cells that hold digits and an undisputed decimal mark alone."""
    settled, values = _settled(text, reading), text.values
    marks = {settled} if settled else {reading.decimal, *text.origin.decimals} - {None}
    if marks == {","} and not pc.any(pc.match_substring(values, ".")).as_py():
        return floats(pc.replace_substring(values, ",", "."))
    return None if "," in marks else floats(values)


def learn_numbers(distinct: Cells, counts: Floats, reading: Reading) -> Reading | None:
    """How a column writes numbers, or None if it holds codes or words."""
    found = _quantities(distinct.values)
    is_number, digits = np.asarray(found["digits"].is_valid()), found["digits"].drop_null()
    units = Counter(found["unit"].filter(matches(found["digits"], ".*[^0.,].*")).to_pylist())
    unit = max(sorted(units), key=units.__getitem__, default="")
    # Codes such as 3A, 3B, 4A, 4B are few and whole, and no letter is usual among them.
    are_few = len(digits) <= FEW_CODES or len(units) > 3
    are_codes = unit and 2 * units[unit] <= len(distinct) and matches(digits, "[0-9]+").all()
    is_usual = 2 * counts[is_number].sum() >= counts.sum() or is_number.mean() > 0.5
    if (are_codes and are_few) or not is_usual:
        return None
    decimal = _decimal_mark(distinct, found["digits"], reading.but(unit=unit))
    if decimal is None:
        return reading.but(unit=unit)
    own = digits.filter(matches(digits, DIGITS[decimal]))
    return reading.but(
        unit=unit,
        decimal=decimal,
        is_grouped=bool(matches(own, f".*[{OTHER_MARK[decimal]}].*").any()),
        is_firm=bool(distinct.origin.dialect.decimal_mark or distinct.origin.decimals - {decimal}),
    )


def read_numbers(distinct: Cells, reading: Reading) -> Floats:
    found = _quantities(distinct.values)
    decimal = _decimal_mark(distinct, found["digits"], reading) or "."
    units = [
        name for name, _ in Counter(found["unit"].drop_null().to_pylist()).most_common() if name
    ]
    unit = units and (reading.unit or units[0])
    if unit == "%" and reading.is_fraction and not reading.unit:
        problem = "is a percentage, but the model was fitted on plain numbers up to 1"
        raise distinct.error(matches(found["unit"], "%"), f"{problem}. Write it as they were.")
    # Only a zero may go without the unit that others have: 300 beside 5k is not 300k.
    is_read = matches(found["unit"], re.escape(unit or "")) | matches(distinct.values, "0[.,]?0*")
    is_number = matches(found["digits"], DIGITS[decimal])
    expected = f"a number in {unit}" if unit else "a number"
    if (is_read & ~is_number).any():
        expected += f" with a decimal {'point' if decimal == '.' else 'comma'}, as the others are"
    is_signed_once = matches(found["signs"], r"[-+−–]?|\(\)")
    distinct.refuse_strays(~(is_read & is_number & is_signed_once), expected)
    digits = pc.replace_substring_regex(found["digits"], f"{GROUPER}|[{OTHER_MARK[decimal]}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "∞", "inf")
    return np.where(matches(found["signs"], r"\+?"), 1, -1) * np.asarray(digits.cast(pa.float64()))


def proven_decimal(cells: list[str]) -> str | None:
    """The mark that most of a few cells prove."""
    digits = [found["digits"] for cell in cells if (found := re.fullmatch(QUANTITY, cell))]
    votes = Counter(
        mark for cell in digits for mark in ".," if not re.fullmatch(DIGITS[OTHER_MARK[mark]], cell)
    )
    return max(votes, key=votes.__getitem__, default=None)


def _quantities(text: Any) -> dict[str, Any]:
    found = parts(pc.if_else(matches(text, NO_QUANTITY), None, text), QUANTITY)
    groups = {"signs": ("lead", "sign", "trail", "close"), "unit": ("before", "after")}
    joined = {k: pc.binary_join_element_wise(*map(found.get, v), "") for k, v in groups.items()}
    return joined | {"digits": found["digits"]}


def _settled(cells: Cells, reading: Reading) -> str | None:
    return cells.origin.dialect.decimal_mark or (reading.decimal if reading.is_firm else None)


def _decimal_mark(distinct: Cells, digits: Any, reading: Reading) -> str | None:
    """What the column proves, else what was set, else what the other columns and the model show."""
    settled, origin = _settled(distinct, reading), distinct.origin
    is_valid = {mark: matches(digits, DIGITS[mark]) for mark in ".,"}
    proofs = {mark: (is_valid[mark] & ~is_valid[OTHER_MARK[mark]]).sum() for mark in ".,"}
    if any(proofs.values()):
        return settled if settled and proofs[settled] else max(proofs, key=proofs.__getitem__)
    if settled or not (is_open := matches(digits, ".*[.,].*")).any():
        return settled
    mark = "," if "," in digits[int(is_open.argmax())].as_py() else "."
    shown = {reading.decimal, *origin.decimals} - {None}
    if shown == {mark} or (mark == "." and not shown):
        return mark
    # Commas part thousands beside decimal points. Beside decimal commas, points often do not.
    is_english = mark == "," and (origin.decimals or reading.unit in ("$", "£"))
    if mark not in shown and (reading.is_grouped or is_english):
        return OTHER_MARK[mark]
    name = "point" if mark == "." else "comma"
    raise distinct.error(
        is_open,
        f"reads in two ways. Set {origin.setting('decimal', name)} if its {name} is a decimal "
        f"mark, or {origin.setting('thousands', name)} if it parts thousands.",
    )
