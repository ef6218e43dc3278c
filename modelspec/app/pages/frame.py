"""The frame that all pages share. A template extends `base.html`, and all text is escaped."""

import base64
import time
from functools import cache
from pathlib import Path
from typing import Any

from modelspec.app import release
from modelspec.app.layout import counted, number
from modelspec.core.disk import write_atomically

PAGE_FILE = "report.html"


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """`base.html` needs a `title`, and a `kind` to stand above it."""
    stamp = {"version": release.version(), "date": time.strftime("%Y-%m-%d %H:%M")}
    page = _templates().get_template(template).render(**stamp, **values)
    write_atomically(folder / PAGE_FILE, page.encode(errors="replace"))
    return folder / PAGE_FILE


def inlined(picture: Any) -> str:
    """The address that holds a PNG file, or a figure from `pictures`, in the page itself."""
    content = picture.read_bytes() if isinstance(picture, Path) else picture._repr_png_()
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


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
    templates.filters |= {"number": number, "counted": counted}
    return templates
