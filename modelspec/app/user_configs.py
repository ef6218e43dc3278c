"""The config files that users bring: their folders, and the file that a run starts from."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from modelspec.core.errors import ConfigError


def check_folder(folder: Path, built_in_folder: Path) -> None:
    if not folder.is_dir():
        raise ConfigError(f"--config-dir: there is no folder {folder}.")
    for built_in in built_in_folder.rglob("*.yaml"):
        own = folder / built_in.relative_to(built_in_folder)
        if own.is_file() and own.resolve() != built_in:
            print(f"Warning: {own} is ignored, as a built-in file has its name.", file=sys.stderr)


def find_start(name: str, folders: Sequence[Path]) -> Path | None:
    """The file that `--config-name` means, by its path or by its name in one of the folders."""
    if name == "config":
        return None
    places = [folder / file for folder in (*folders, Path()) for file in (name, f"{name}.yaml")]
    if found := next(filter(Path.is_file, places), None):
        return found
    raise ConfigError(
        f'--config-name: there is no file "{name}". Give its path, or its folder as --config-dir.'
    )


def over_defaults(file: Path, groups: Collection[str], chosen: Collection[str]) -> Any:
    """A file of plain settings as a study, or None if it has a defaults list of its own.

    An option that the file spells out replaces the default one, and gives way to one that is
    `chosen` on the command line. Merged, they would keep each other's settings.
    """
    settings: Any = OmegaConf.to_container(OmegaConf.load(file), resolve=False)
    if not isinstance(settings, dict):
        raise ConfigError(f"--config-name: {file} must hold settings, as in `loss: l1`.")
    if "defaults" in settings:
        return None
    defaults: list[Any] = ["config"]
    for group in groups:
        parent, _, key = group.rpartition("/")
        owner: Any = settings.get(parent) if parent else settings
        option = owner.get(key) if isinstance(owner, dict) else None
        if isinstance(option, str):
            option = owner[key] = {"kind": option}
        if isinstance(option, dict) and "kind" in option:
            defaults.append({f"override {group}": None})
            if group in chosen:
                del owner[key]
    return OmegaConf.create({"defaults": [*defaults, "_self_"], **settings})
