"""Refusals of work that is too large, made before anything is allocated."""

from contextlib import suppress
from pathlib import Path

from modelspec.core.errors import ConfigError

MAX_COEFFICIENTS = 10_000
ALWAYS_FITS = 100e6  # bytes; asking the system costs more than a small fit does


def require_memory(nbytes: float, what: str, alternative: str) -> None:
    if not fits_in_memory(nbytes):
        raise ConfigError(
            f"{what} needs {nbytes / 1e9:.3g} GB, and {free_memory() / 1e9:.3g} GB is free. "
            f"{alternative}"
        )


def fits_in_memory(nbytes: float) -> bool:
    return nbytes <= ALWAYS_FITS or nbytes <= free_memory()


def free_memory() -> int:
    """The bytes left to this process: on the machine, in its container and under `ulimit -v`."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    allowances = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        allowances.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        allowances.append(cap - used.vms)
    return int(max(min(allowances), 0))
