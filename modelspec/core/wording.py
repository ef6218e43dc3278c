"""Numbers, lists and tables as people read them, in a console and on a page alike."""

from collections.abc import Iterable, Sequence
from math import floor, log10

DIGITS = 4
WIDEST_SPAN = 1e4  # between numbers that share their decimals: more would show too many digits


class TableLine(str):
    """A line of a table, whose `cells` a page lays out anew."""

    cells: Sequence[str]
    is_header: bool


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.{DIGITS}g}"


def precise(value: float) -> str:
    """Six digits, or all those of a large whole number."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:,.6g}"


def alike(values: Sequence[float | None]) -> list[str]:
    """All with the same decimals, which give the smallest four digits, or all with an exponent."""
    sizes = [abs(value) for value in values if value] or [1.0]
    low, high = min(sizes), max(sizes)
    style = f".{DIGITS - 1}e"
    if low >= 1e-4 and high < min(1e12, WIDEST_SPAN * low):
        style = f",.{max(0, DIGITS - 1 - floor(log10(low)))}f"
    return ["–" if value is None else format(value, style) for value in values]


def percent(share: float) -> str:
    """With a decimal only near either end, where it says something."""
    return f"{share:.0%}" if 0.0995 <= abs(share) < 0.99 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def columns(rows: Sequence[Sequence[str]], has_header: bool = True) -> list[str]:
    """The first column to the left, and the others to the right."""
    widths, lines = [max(map(len, column)) for column in zip(*rows, strict=True)], list[str]()
    for row in rows:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        line = TableLine("  ".join(cells).rstrip())
        line.cells, line.is_header = row, has_header and not lines
        lines.append(line)
    return lines
