"""Sections and paths as a console shows them."""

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


def sections(parts: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each part's lines, with its heading beside the first."""
    return "\n".join(
        f"{heading if place == 0 else '':{HEADING_WIDTH}}{line}".rstrip()
        for heading, lines in parts
        for place, line in enumerate(lines)
    )


def short_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
