"""The modelspec that is running: its version, and its code as a wheel that pip can install."""

import base64
import hashlib
import importlib.metadata
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_WHEEL = b"Wheel-Version: 1.0\nGenerator: modelspec\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@cache
def version() -> str:
    return importlib.metadata.version("modelspec")


@cache
def build() -> str:
    """A hash of the code, since a clone changes between versions."""
    return hashlib.sha256(b"".join(_sources().values())).hexdigest()[:12]


@cache
def wheel() -> tuple[str, bytes]:
    """Its file name and its content. It has the library, and not the command line's YAML."""
    needs = [f"Requires-Dist: {need}" for need in importlib.metadata.requires("modelspec") or ()]
    header = ["Metadata-Version: 2.1", "Name: modelspec", f"Version: {version()}"]
    metadata = "\n".join([*header, *(need for need in needs if "extra ==" not in need), ""])
    info = f"modelspec-{version()}.dist-info"
    files = _sources() | {f"{info}/METADATA": metadata.encode(), f"{info}/WHEEL": _WHEEL}
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    # MLflow reuses an environment whose requirements read the same, so the name has the build.
    return f"modelspec-{version()}-0{build()}-py3-none-any.whl", buffer.getvalue()


@cache
def _sources() -> dict[str, bytes]:
    files = sorted(_PACKAGE.rglob("*.py"))
    return {file.relative_to(_PACKAGE.parent).as_posix(): file.read_bytes() for file in files}


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
