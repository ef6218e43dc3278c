"""The errors that modelspec raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class ModelspecError(Exception):
    """The root of every error that a user can cause."""


class ConfigError(ModelspecError, ValueError):
    """A mistake in the specification. The message starts with the setting's path."""


class DataError(ModelspecError, ValueError):
    """A mistake in a table or a model file. The message names the file, row or column."""


class SolverError(ModelspecError):
    """A solve that could not prove its answer optimal."""


def missing_extra(setting: str, extra: str) -> ConfigError:
    """By path, since the name on a package index is not ours."""
    return ConfigError(f"{setting} needs an extra. In modelspec's clone: pip install '.[{extra}]'")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the names that exist."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    if close := get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7):
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
