"""The frame that all pages share. A template extends `base.html`, and all text is escaped."""

import base64
import importlib.metadata
import time
from collections.abc import Iterable
from functools import cache
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

from modelspec.core.disk import write_atomically
from modelspec.core.wording import TableLine, counted, number, percent

PAGE_FILE = "report.html"


def render(template: str, is_embedded: bool = False, **values: Any) -> str:
    """`base.html` needs a `title`, and a `kind` to stand above it. A notebook embeds a page."""
    page = _templates().get_template(template)
    return str(page.render(is_embedded=is_embedded, date=time.strftime("%Y-%m-%d %H:%M"), **values))


def write_page(path: Path, template: str, **values: Any) -> Path:
    write_atomically(path, render(template, **values).encode(errors="replace"))
    return path


def inlined(figure: Any) -> str:
    """The address that holds a figure from `pictures` in the page itself."""
    return _address(figure._repr_png_())


def tiles(png: bytes) -> list[str]:
    """Such an address for each panel of a picture, so that a page can fit them to any width."""
    from PIL import Image

    with Image.open(BytesIO(png)) as sheet:
        count, across = map(int, sheet.info.get("Panels", "1 1").split())
        width, height, addresses = sheet.width // across, sheet.height // -(-count // across), []
        for place in range(count if count > 1 else 0):
            left, top, buffer = place % across * width, place // across * height, BytesIO()
            panel = sheet.crop((left, top, left + width, top + height))
            panel.convert("RGB").save(buffer, "png", compress_level=3)
            addresses.append(_address(buffer.getvalue()))
    return addresses or [_address(png)]


def _address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _blocks(lines: Iterable[str]) -> list[tuple[bool, list[str]]]:
    """Runs of a console's lines, each with whether it is a table. A blank line ends one."""
    runs = groupby(lines, lambda line: isinstance(line, TableLine) if line else None)
    return [(is_table, list(run)) for is_table, run in runs if is_table is not None]


@cache
def _templates() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": number,
        "counted": counted,
        "percent": percent,
        "blocks": _blocks,
    }
    templates.globals["version"] = importlib.metadata.version("modelspec")
    return templates
