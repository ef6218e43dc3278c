"""Writing a file so that a reader sees all of it or none."""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from modelspec.core.errors import DataError


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
