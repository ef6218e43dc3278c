"""From a file's bytes, compressed or not, to text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
from charset_normalizer import from_bytes

from modelspec.tables.cells import Origin

PROBE_BYTES = 1 << 20
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh.1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "zstd")),
    b"PK\x03\x04": lambda raw: _only_member(zipfile.ZipFile(raw)),
}
ENCODING_NAMES = {"cp1252": "Windows-1252", "utf_16": "UTF-16"}


@contextmanager
def open_text(origin: Origin) -> Iterator[IO[str]]:
    encoding = origin.dialect.encoding or _find_encoding(origin)
    try:
        with _open_bytes(origin) as (stream, _):
            yield io.TextIOWrapper(stream, encoding)
    except UnicodeError:
        raise origin.error(
            f"part of the text is not {encoding}. Save it as UTF-8, or set data.encoding."
        ) from None


def text_size(origin: Origin) -> int:
    """The bytes of text in a file; if it is compressed, as its beginning suggests."""
    with _open_bytes(origin) as (stream, raw):
        unpacked = 0
        # Unpackers read ahead, so the ratio holds only after many of their buffers.
        while raw.tell() < 8 * PROBE_BYTES and unpacked < 512 * PROBE_BYTES:
            if not (piece := stream.read(PROBE_BYTES)):
                return unpacked
            unpacked += len(piece)
        return unpacked * origin.path.stat().st_size // raw.tell()


@contextmanager
def _open_bytes(origin: Origin) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The unpacked stream, and the file under it."""
    try:
        with origin.path.open("rb") as raw:
            start = raw.peek(8)
            unpack = next((f for magic, f in UNPACKERS.items() if re.match(magic, start)), None)
            yield (unpack(raw) if unpack else raw), raw
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise origin.error(f"the file cannot be read: {error}.") from None


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    files = [item for item in archive.infolist() if not re.search(r"/$|(^|/)\.", item.filename)]
    if len(files) != 1:
        raise OSError(f"the archive holds {len(files)} files; unpack it, and name the table")
    if files[0].flag_bits & 1:
        raise OSError("the archive has a password; unpack it first")
    return archive.open(files[0])


def _find_encoding(origin: Origin) -> str:
    with _open_bytes(origin) as (stream, _):
        probe = stream.read(PROBE_BYTES)
        is_wide = probe.count(0) > len(probe) / 8
        # Only bytes beyond ASCII tell the narrow encodings apart, and the first may come late.
        while probe and probe.isascii() and not is_wide:
            probe = stream.read(PROBE_BYTES)
        if not is_wide:
            probe += stream.readline(PROBE_BYTES)
    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if is_wide else ["utf_8", "cp1252"]
    readings = from_bytes(
        probe, cp_isolation=candidates, threshold=10.0, preemptive_behaviour=False
    )
    possible = [name for reading in readings for name in reading.could_be_from_charset]
    if not possible:
        raise origin.error(
            "this is not text in UTF-8, UTF-16 or Windows-1252. Give a CSV, xlsx or Parquet file, "
            "or set data.encoding."
        )
    # Bytes are hardly ever valid UTF-8 by chance, however odd the text looks.
    encoding = "utf_8" if "utf_8" in possible else possible[0]
    if encoding != "utf_8":
        origin.note(f"{ENCODING_NAMES[encoding[:6]]} text")
    return encoding
