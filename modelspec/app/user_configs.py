"""The config files that users bring: their folders, and the file that a run starts from."""

import math
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from modelspec.app.overrides import escaped
from modelspec.core.errors import ConfigError

MAX_LEVELS = 20  # a sum within a sum has 7
MAX_BYTES, MAX_VALUES = 2_000_000, 50_000  # room to name and tune 10,000 inputs
RESOLVED_FILE = "resolved.yaml"

_FolderReader: Any = next(
    source
    for source in Plugins.instance().discover(ConfigSource)
    if source.scheme() == "file"  # type: ignore[attr-defined]
)


class UserFolder(_FolderReader):  # type: ignore[misc]
    """Hydra's reader of a folder, with limits on each file that it opens."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> Any:
        name = config_path if config_path.endswith(".yaml") else f"{config_path}.yaml"
        _check_size(Path(self.path, name))
        return super().load_config(config_path)


class UserSearchPath(SearchPathPlugin):
    """Hydra makes its plugins itself, so the folders wait in the class."""

    folders: ClassVar[Sequence[Path]] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("user", f"user://{folder.resolve()}")


def search_in(folders: Sequence[Path], built_in_folder: Path) -> None:
    """Have Hydra look in these folders, after the built-in one."""
    for folder in folders:
        _check_folder(folder, built_in_folder)
    UserSearchPath.folders = folders
    for plugin in (UserFolder, UserSearchPath):
        Plugins.instance().register(plugin)


def _check_folder(folder: Path, built_in_folder: Path) -> None:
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
    _check_size(file)
    settings: Any = OmegaConf.to_container(OmegaConf.load(file), resolve=False)
    if not isinstance(settings, dict):
        raise ConfigError(f"--config-name: {file} must hold settings, as in `loss: l1`.")
    if "defaults" in settings:
        return None
    if file.name == RESOLVED_FILE:
        _as_a_repeat(settings, file, chosen)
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


def _as_a_repeat(settings: dict[str, Any], file: Path, chosen: Collection[str]) -> None:
    """A run is repeated in the store that it lies in, and never with a flattering error."""
    if "tracking" not in settings and "evaluation" not in chosen and _was_tuned(settings, file):
        manner = {key: settings["evaluation"].get(key) for key in ("groups", "order")}
        settings["evaluation"] = {"kind": "none", **manner}
        print(
            f"Warning: {file} is from modelspec 0.1.0, and has values that were tuned on all the "
            "rows. No held-out error is measured: the honest one is in that run's report.",
            file=sys.stderr,
        )
    root = file.resolve().parent.parent.parent
    if (root / "mlflow.db").is_file() or (root / "index").is_dir():
        settings.setdefault("tracking", {}).setdefault("dir", escaped(str(root)))


def _was_tuned(settings: dict[str, Any], file: Path) -> bool:
    """Whether a fit of 0.1.0 may have chosen any of these values on the rows that would test it."""
    with suppress(KeyError, TypeError):
        data, strength = settings["data"], settings["penalty"].get("strength", "auto")
        has_own_test = settings["evaluation"]["kind"] == "auto" and (
            data["kind"] != "file" or data.get("test_path")
        )
        text = file.with_name("report.txt")
        was_declared = text.is_file() and b"\nChoice " not in text.read_bytes()
        is_plain = was_declared and settings["basis"]["kind"] == "linear" and strength == "auto"
        return settings["task"]["kind"] == "fit" and not (has_own_test or is_plain)
    return False


def _check_size(file: Path) -> None:
    """From the parser's events, so that nothing is built and no alias is expanded."""
    if file.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{file}: a config may have at most {MAX_BYTES:,} bytes.")
    values, opened, sizes = 0.0, [], dict[str | None, float]()
    with file.open("rb") as stream:
        for event in yaml.parse(stream):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, values))
                sizes[event.anchor] = math.inf  # an alias inside it would never end
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = values - before
            if isinstance(event, yaml.NodeEvent):
                values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if len(opened) > MAX_LEVELS or values > MAX_VALUES:
                raise ConfigError(
                    f"{file}, line {event.start_mark.line + 1}: a config may have at most "
                    f"{MAX_LEVELS} levels, and {MAX_VALUES:,} values once its aliases are expanded."
                )
