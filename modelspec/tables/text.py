"""A text file, packed or not, as pieces of whole lines."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
from charset_normalizer import from_bytes

from modelspec.core.limits import require_memory
from modelspec.tables.origin import TO_PARQUET, Origin

MAX_LINE = 2_000_000  # characters: forty for each of the most columns
MAX_LINES = 50_000_000
PIECE = MAX_LINE  # so only a piece's last line can be too long
MEMORY_PER_CHARACTER, MEMORY_PER_CELL = 3, 24  # as text, as cells, and as typed values
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # strictest first
SAMPLE_BYTES = 1 << 23
UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(path)),
    ".zip": lambda path: _only_member(zipfile.ZipFile(path)),
}


class Piece(NamedTuple):
    """The lines from `first` to `last`, each with its line end."""

    first: int
    last: int
    text: str
    ends_file: bool = False

    def between(self, first: int, last: int) -> "Piece":
        text = self.text.split("\n", first - self.first)[-1].rsplit("\n", self.last - last + 1)[0]
        return Piece(first, last, f"{text}\n", self.ends_file)


@contextmanager
def open_text(path: Path, origin: Origin) -> Iterator[IO[str]]:
    unpack: Callable[[Path], Any] = UNPACKERS.get(path.suffix.lower(), lambda p: p.open("rb"))
    try:
        with unpack(path) as file:
            sample = file.read(SAMPLE_BYTES) + file.readline(MAX_LINE)
        encoding = origin.dialect.encoding or _encoding(sample, origin)
        with io.TextIOWrapper(unpack(path), encoding) as stream:
            yield stream
    except UnicodeError:
        raise origin.error(f"part of the text is not {encoding}. Set data.encoding.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise origin.error(f"the file cannot be read: {error}.") from None


def pieces_of(stream: IO[str], origin: Origin) -> Iterator[Piece]:
    """Up to the last of `data.lines`. The last piece is long enough for any footer."""
    first, text, end = 1, _read(stream, origin).removeprefix("\ufeff"), origin.dialect.last_line
    while text:
        if len(following := _read(stream, origin)) < PIECE:
            text, following = (text + following).removesuffix("\n") + "\n", ""
        piece = Piece(first, first + text.count("\n") - 1, text, not (following or end))
        if end and end <= piece.last:
            yield piece.between(first, end)
            return
        yield piece
        first, text = piece.last + 1, following


def held(pieces: Iterable[Piece], path: Path, origin: Origin, width: int) -> list[Piece]:
    """All the text, or a refusal before any of it is parsed."""
    kept, size, is_packed = [], 0, path.suffix.lower() in UNPACKERS
    for piece in pieces:
        size += len(piece.text)
        origin.check_unpacked(size * is_packed)
        whole = 1 if is_packed or origin.dialect.lines else path.stat().st_size / size
        if whole * piece.last > MAX_LINES:
            raise origin.error(f"the limit is {MAX_LINES:,} lines. {TO_PARQUET.format(path)}")
        need = MEMORY_PER_CHARACTER * size + MEMORY_PER_CELL * (width + 2) * piece.last
        require_memory(whole * need - size, f"Reading {path.name}", TO_PARQUET.format(path))
        kept.append(piece)
    return kept


def _read(stream: IO[str], origin: Origin) -> str:
    text = stream.read(PIECE) + stream.readline(MAX_LINE + 1)
    if len(text) - text.rfind("\n", 0, -1) > MAX_LINE + 2:
        raise origin.error(f"a line is longer than the limit of {MAX_LINE:,} characters.")
    if '"' in text and text.count('"') % 2:  # a quoted cell runs on
        for line in islice(iter(lambda: stream.readline(MAX_LINE), ""), 100):
            text += line
            if line.count('"') % 2:
                break
    return text


def _encoding(sample: bytes, origin: Origin) -> str:
    sample += b"\0" * (len(sample) % 2)  # the other half of a line end in UTF-16
    readings = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=10.0)
    possible = {name for reading in readings for name in reading.could_be_from_charset}
    encoding = next((name for name in ENCODINGS if name in possible), None)
    start = sample[:4096]
    is_binary = encoding != "utf_16" and 20 * len(re.findall(b"[\0-\x08]", start)) > len(start) + 20
    if sample and (is_binary or not encoding):
        raise origin.error(
            f"this is not text in {', '.join(ENCODINGS.values())}. Give a CSV, xlsx or Parquet "
            "file, a packed one with its suffix, or set data.encoding."
        )
    origin.note(*(f"{ENCODINGS[name]} text" for name in {encoding or "utf_8"} - {"utf_8"}))
    return encoding or "utf_8"


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    files = [item for item in archive.infolist() if not re.search(r"/$|(^|/)\.", item.filename)]
    if len(files) != 1 or files[0].flag_bits & 1:
        raise OSError(f"the archive holds {len(files)} files, or has a password; unpack the table")
    return archive.open(files[0])
