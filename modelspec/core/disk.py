"""Writing a file so that a reader sees all of it or none."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

from modelspec.core.errors import DataError


def write_atomically(path: Path, content: str | bytes) -> None:
    with open_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def open_atomically(path: Path) -> Iterator[IO[bytes]]:
    """An old file changes only if the block succeeds, and keeps its permissions and its links."""
    try:
        is_stream = path.exists() and not path.is_file()  # a pipe or a device must stay one
        with path.open("wb") if is_stream else _draft_of(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _draft_of(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if old := os.path.lexists(path) and path.stat():
        path.open("ab").close()  # a rename alone would get past a read-only file
    draft = path.with_name(f".{uuid4().hex}.part")
    draft.touch(0o600 if old else 0o666)
    try:
        with draft.open("wb") as file:
            yield file
        new = draft.stat()
        if old and (old.st_nlink, old.st_uid, old.st_gid) != (1, new.st_uid, new.st_gid):
            shutil.copyfile(draft, path)  # a rename would lose its other names, or its owners
            return
        if old:
            shutil.copystat(path, draft)
            draft.touch()  # that copied the old date too
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
