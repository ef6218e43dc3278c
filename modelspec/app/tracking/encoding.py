"""Keys, values and tables in the forms that MLflow accepts.

One key that MLflow refuses loses the whole batch, and keys are often made from column names.
"""

import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

MAX_KEY = 240  # MLflow's 250, less room for a suffix
MAX_VALUE = 6000

T = TypeVar("T")


def flatten(settings: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves by their dotted paths. A component's `kind` stands for the component."""
    if isinstance(settings, list | tuple) and any(isinstance(item, Mapping) for item in settings):
        settings = dict(enumerate(settings))
    if not isinstance(settings, Mapping):
        yield path, settings
        return
    for key, value in settings.items():
        if path and key == "kind" and isinstance(value, str):
            yield path, value
        else:
            yield from flatten(value, f"{path}.{key}" if path else str(key))


def with_valid_keys(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Every value, under a key of its own."""
    result: dict[str, T] = {}
    for name, value in pairs:
        key = first_choice = _valid_key(name)
        repeat = 1
        while key in result:
            repeat += 1
            key = f"{first_choice}-{repeat}"
        result[key] = value
    return result


def as_text(value: Any) -> str:
    """Text as it is, and anything else as a config would spell it."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=_plain)
    # A file name that is not UTF-8 holds surrogates, which no database takes.
    return str(value.encode(errors="backslashreplace").decode())


def as_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def shorten(text: str, limit: int = MAX_VALUE) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def model_name(run_name: str) -> str:
    """Without the characters that MLflow refuses in the name of a logged model."""
    return re.sub(r"""[/:.%"']""", "_", run_name) or "model"


def table_json(rows: Sequence[Mapping[str, Any]]) -> str:
    """The layout that MLflow's UI shows as a table."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    data = [[_cell(row.get(column)) for column in columns] for row in rows]
    return as_json({"columns": columns, "data": data})


def _valid_key(name: str) -> str:
    key = re.sub(r"^\.+|[^\w.\- ]+", "_", name)[:MAX_KEY]
    if key and key == name:
        return key
    # A checksum, unlike a counter, gives a name the same key in every run.
    return f"{key[: MAX_KEY - 9]}-{zlib.crc32(as_text(name).encode()):08x}"


def _cell(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
