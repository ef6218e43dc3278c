"""Numbers, tables and paths as a console shows them."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

HEADING_WIDTH = 8


def say(text: str) -> None:
    """Print at once. A reader that has gone, as after `| head`, must not cost the run."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def sections(parts: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each part's lines, with its heading beside the first."""
    return "\n".join(
        f"{heading if place == 0 else '':{HEADING_WIDTH}}{line}".rstrip()
        for heading, lines in parts
        for place, line in enumerate(lines)
    )


def short_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
