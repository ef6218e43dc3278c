"""Writes settings.md from the components: `python docs/settings.py`."""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path

from modelspec.app import tasks  # noqa: F401  (they register)
from modelspec.app.composing import GROUP_FOLDERS
from modelspec.app.job import Job
from modelspec.app.tracking import Tracking
from modelspec.core.registry import Record, options

PAGE = Path(__file__).with_suffix(".md")
OPENING = """# Every setting

Choose an option with `group=option`, and change one of its settings with `group.setting=value`.
`python -m modelspec --cfg` shows the result and runs nothing. In Python an option is its name, or a
dictionary of its settings with the name as `kind`.

This page is written from the components by `python docs/settings.py`.
"""


def descriptions(owner):
    """The string under each field, in the class and in those that it inherits from."""
    found = {}
    for parent in reversed(owner.__mro__):
        if issubclass(parent, Record):
            for field, text in pairwise(ast.parse(inspect.getsource(parent)).body[0].body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[field.target.id] = text.value.value
    return found


def one_line(text):
    return " ".join(text.split()).replace("|", r"\|")


def table(owner, prefix):
    rows = []
    for name, text in descriptions(owner).items():
        if field := owner.model_fields.get(name):
            default = (
                "required" if field.is_required() else field.get_default(call_default_factory=True)
            )
            default = default.kind if isinstance(default, Record) else default
            shown = default if isinstance(default, str) else json.dumps(default)
            rows.append(f"| `{prefix}{name}` | `{shown}` | {one_line(text)} |")
    return ["", "| Setting | Default | Meaning |", "| --- | --- | --- |", *rows] if rows else []


def page():
    lines = [OPENING, "## General", *table(Job, ""), *table(Tracking, "tracking.")[3:]]
    for group, folder in GROUP_FOLDERS.items():
        lines += ["", f"## {folder}"]
        for kind, component in sorted(options(group).items()):
            if component.__module__.startswith("modelspec."):
                lines += ["", f"### `{folder}={kind}`", "", one_line(component.__doc__)]
                lines += table(component, folder.replace("/", ".") + ".")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
