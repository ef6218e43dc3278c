"""A run's page: its console report, and the pictures in its folder."""

import re
from pathlib import Path

from modelspec.app.layout import HEADING_WIDTH
from modelspec.app.pages.frame import inlined, write_page


def write_run_page(folder: Path, name: str, text: str) -> Path:
    """`text` is laid out as by `sections`. Any other text is shown whole."""
    parts = [part.splitlines() for part in re.split(r"\n(?=\S)", text)]
    sections = [(p[0][:HEADING_WIDTH], [line[HEADING_WIDTH:] for line in p]) for p in parts if p]
    if not all(re.fullmatch(r"\w+ +", heading) for heading, _ in sections):
        sections = [("Report", text.splitlines())]
    files = sorted(folder.glob("*.png"), key=lambda file: (file.stem != "fit", file.stem))
    pictures = {file.stem: inlined(file) for file in files}
    return write_page(
        folder, "run.html", kind="Run", title=name, sections=sections, pictures=pictures
    )
