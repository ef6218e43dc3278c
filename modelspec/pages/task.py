"""The page of a run that fits no model to keep: an analysis, or a plan of measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from modelspec.pages.frame import PAGE_FILE, tiles, write_page


@dataclass(frozen=True)
class Chapter:
    """`lines` are as the console shows them, and `meaning` says how to read them."""

    title: str
    lines: Sequence[str]
    meaning: str = ""


def write_task_page(
    folder: Path,
    kind: str,
    title: str,
    lead: str,
    figures: Mapping[str, str],
    chapters: Sequence[Chapter],
    commands: Sequence[str],
) -> Path:
    """The pictures in the folder go into the first chapter."""
    pictures = [tile for file in sorted(folder.glob("*.png")) for tile in tiles(file.read_bytes())]
    heading = {"kind": kind, "title": title, "lead": lead, "figures": figures}
    content = {"chapters": chapters, "pictures": pictures, "commands": commands}
    return write_page(folder / PAGE_FILE, "task.html", **heading, **content)
