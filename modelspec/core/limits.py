"""Refusals of work that is too large, made before anything is allocated."""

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
    """The bytes left to this process: on the machine, in its cgroups and under `ulimit -v`."""
    import proclimits
    import psutil

    process = psutil.Process()
    allowances = [psutil.virtual_memory().available]
    if budget := proclimits.get_memory_budget():
        allowances.append(budget.available)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        allowances.append(cap - process.memory_info().vms)
    return int(max(min(allowances), 0))
