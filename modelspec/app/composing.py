"""Hydra: from YAML files and overrides to plain configs, and its launchers for parallel sweeps.

Hydra's own `main` is not used, because a sweep must check every job before the first starts, and
a mistake must end with status 2.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError, safe_dump

from modelspec.app.grid import Composed, Dimension, as_plain, expand, with_hydra
from modelspec.app.overrides import escaped, for_hydra, readable, settings_of
from modelspec.app.user_configs import find_start, over_defaults, search_in
from modelspec.core.errors import ConfigError, missing_extra, suggestion
from modelspec.core.registry import options

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf/config.yaml").is_file() else _PACKAGE.parent / "conf"
GROUP_FOLDERS = {
    name: "basis/family" if name == "family" else name
    for name in (
        "task", "data", "basis", "family", "loss", "penalty", "solver", "evaluation", "engine"
    )
}  # fmt: skip
LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_local": "submitit", "submitit_slurm": "submitit"}
STORED_START = "your_config"

_NO_FOLDER = "Hydra's output folders are not used. Set tracking.dir."
# Hydra's settings that would change nothing: the values that ask for nothing, and the reason.
_UNUSED: dict[str, tuple[list[Any], str]] = {
    "run.dir": ([".", "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}"], _NO_FOLDER),
    "sweep.dir": ([".", "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}"], _NO_FOLDER),
    "sweep.subdir": ([".", "${hydra.job.num}"], _NO_FOLDER),
    "output_subdir": ([None, ".hydra"], _NO_FOLDER),
    "job.chdir": ([None, False], _NO_FOLDER),
    "callbacks": ([{}], "Hydra's callbacks are not called."),
    "verbose": ([False], "modelspec writes no log."),
}
_NEVER_READ = re.compile(r"hydra[./](job_logging|hydra_logging|help|hydra_help|output|runtime)\b")


class Composer:
    """`given` has the command line's settings, and `axes` the swept ones, as people read them."""

    def __init__(
        self, folders: Sequence[Path], name: str, overrides: Sequence[str], sweeps: bool
    ) -> None:
        _offer_plugins()
        with self._explained():
            folders, self.name = _starting_point(folders, name, overrides)
        search_in(folders, CONF)
        with initialize_config_dir(str(CONF), job_name="modelspec", version_base="1.3"):
            self.loader = GlobalHydra.instance().config_loader()
        with self._explained():
            texts = [for_hydra(text, self._is_group, sweeps) for text in overrides]
            self.given = settings_of(texts)
            self.root = self._compose(texts, RunMode.MULTIRUN)
            data = _raw(self.root).get("data") or {}
            has_path = "path" in data or "data.path" in self.given
            if has_path and data.get("kind") == "synthetic" and "data" not in self.given:
                self.root = self._compose(["data=file", *texts], RunMode.MULTIRUN)
            self.sweeps = sweeps or self.root.hydra.mode == RunMode.MULTIRUN
            self._refuse_unused()
            swept = (self.sweeps and self.sweeper.get("params")) or {}
            texts = [
                for_hydra(f"{key}={value}", self._is_group, True) for key, value in swept.items()
            ]
            parsed = OverridesParser.create(self.loader).parse_overrides(
                [*texts, *_raw(self.root.hydra.overrides.task)]
            )
            # A later override of a key replaces an earlier one, unless it merges a dictionary in.
            last = {
                (o.key_or_group, o.package, isinstance(o.value(), dict) and place): o
                for place, o in enumerate(parsed)
            }
            self._dimensions = [Dimension.of(one, self.has_sweeper) for one in last.values()]
        self._arguments = [str(override.input_line) for override in last.values()]
        self.axes = settings_of(str(o.input_line) for o in last.values() if o.is_sweep_override())
        if self.axes and not self.sweeps:
            raise ConfigError("Values with commas between them make a sweep: add -m first.")

    def jobs(self) -> list[Composed]:
        """Every job. Under a sweeper plugin, some that stand for those that it will ask for."""
        with self._explained():
            if not self.sweeps:
                return [Composed(self._arguments, as_plain(with_hydra(self.root)))]
            return expand(self._dimensions, self._compose_job, self._is_group, _is_built_in)

    @property
    def launcher(self) -> dict[str, Any]:
        return dict(_raw(self.root.hydra.launcher))

    @property
    def sweeper(self) -> dict[str, Any]:
        return dict(_raw(self.root.hydra.sweeper))

    @property
    def has_launcher(self) -> bool:
        return not self.launcher["_target_"].endswith("BasicLauncher")

    @property
    def has_sweeper(self) -> bool:
        return not self.sweeper["_target_"].endswith("BasicSweeper")

    @property
    def environment(self) -> dict[str, str]:
        """The variables that `hydra.job.env_set` gives each job."""
        with self._explained():
            return {str(name): str(value) for name, value in self.root.hydra.job.env_set.items()}

    def groups(self) -> dict[str, list[str]]:
        """Each group's options, with the chosen one first."""
        chosen = {"basis/family": "spline"} | {
            k: v for k, v in self.root.hydra.runtime.choices.items() if v
        }
        return {
            group: sorted(
                self.loader.get_group_options(group), key=lambda o: o != chosen.get(group)
            )
            for group in (*GROUP_FOLDERS.values(), "experiment")
        }

    def launch(self, task: Callable[[Any], Any], jobs: list[list[str]], folder: Path) -> None:
        """Run `task` for each job's overrides through the launcher, whose files go in `folder`."""
        launcher = Plugins.instance().instantiate_launcher(**self._for_plugin(task, folder))
        launcher.launch(list(map(_without_address, jobs)), initial_job_idx=0)

    def search(self, task: Callable[[Any], float], folder: Path) -> None:
        """Have the sweeper plugin call `task` with the configs that it chooses."""
        arguments = self._for_plugin(task, folder)
        if self.sweeper.get("params"):  # they are among the arguments, in Hydra's grammar
            arguments["config"].hydra.sweeper.params = None
        Plugins.instance().instantiate_sweeper(**arguments).sweep(_without_address(self._arguments))

    def _for_plugin(self, task: Callable[[Any], Any], folder: Path) -> dict[str, Any]:
        root, place = deepcopy(self.root), escaped(str(folder))
        quoted = QuotedString(place, Quote.single).with_quotes()
        own = [f"hydra.sweep.dir={quoted}", "hydra.sweep.subdir=.", "hydra.job.chdir=false"]
        root.hydra.sweep.dir, root.hydra.sweep.subdir = place, "."
        root.hydra.overrides.hydra.extend(own)
        context = HydraContext(self.loader, Callback())  # type: ignore[arg-type]  # it does nothing
        return {"hydra_context": context, "task_function": task, "config": root}

    def _compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self.loader.load_configuration(self.name, list(overrides), mode)

    def _compose_job(self, overrides: list[str]) -> DictConfig:
        config = self.loader.load_sweep_config(self.root, overrides)
        # What `${now:…}` gave the first job, it gives them all.
        if "${now:" in repr(_raw(config) | {"hydra": None}):
            as_plain(with_hydra(copy := deepcopy(config)))
            for other in (self.root, config):
                OmegaConf.copy_cache(copy, other)
        return config

    def _is_group(self, name: str) -> bool:
        return any(source.is_group(name) for source in self.loader.get_sources())

    def _refuse_unused(self) -> None:
        hydra = _raw(self.root.hydra)
        for path, (idle, reason) in _UNUSED.items():
            if reduce(getitem, path.split("."), hydra) not in idle:
                raise ConfigError(f"hydra.{path}: {reason}")
        for key, value in self.given.items():
            if _NEVER_READ.match(key) and value not in ("disabled", "none"):
                raise ConfigError(f"{key}: it would change nothing. Drop it.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, option = (error.missing_cfg_file or "").rpartition("/")
            if group == "hydra/launcher" and option in LAUNCHER_EXTRAS:
                raise missing_extra(f"{group}={option}", LAUNCHER_EXTRAS[option]) from None
            known = self.loader.get_group_options(group)
            raise ConfigError(
                f'{group or "--config-name"}: no option "{option}". {suggestion(option, known)}'
            ) from None
        except MissingMandatoryValue as error:
            raise ConfigError(f"{error.full_key}: this setting needs a value.") from None
        except RecursionError:
            raise ConfigError("The config is nested too deeply.") from None
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            if isinstance(error, ConfigError):
                raise
            causes = (str(one) for one in (error, error.__cause__) if one)
            message = " ".join(re.split(r"\n\s*(?:See http|full_key)", text)[0] for text in causes)
            raise ConfigError(readable(message.replace("++", ""))) from None


def job_number() -> int:
    """Within a task function that a launcher has called."""
    return int(HydraConfig.get().job.num)


def job_under_way(config: DictConfig) -> Composed:
    """Likewise."""
    return Composed(_raw(HydraConfig.get().overrides.task), as_plain(config))


def as_yaml(config: dict[str, Any]) -> str:
    """A config that Hydra reads back as it is."""

    def literal(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: literal(item) for key, item in value.items()}
        if isinstance(value, list):
            return [literal(item) for item in value]
        return escaped(value) if isinstance(value, str) else value

    return str(safe_dump(literal(config), allow_unicode=True, sort_keys=False))


def _raw(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=False)


def _without_address(overrides: Sequence[str]) -> list[str]:
    """Plugins print a job's overrides, and this one may hold a password."""
    return [text for text in overrides if not text.startswith("++tracking.uri=")]


def _is_built_in(group: str, option: Any) -> bool:
    """Whether it is an option that writes its own section, and nothing else."""
    return group in GROUP_FOLDERS.values() and (CONF / group / f"{option}.yaml").is_file()


def _offer_plugins() -> None:
    """Let `loss=mine` choose an installed component that brought no YAML file."""
    for group, folder in GROUP_FOLDERS.items():
        for kind in options(group):
            if not (CONF / folder / f"{kind}.yaml").is_file():
                ConfigStore.instance().store(kind, {"kind": kind}, group=folder)


def _starting_point(
    folders: Sequence[Path], name: str, overrides: Sequence[str]
) -> tuple[list[Path], str]:
    """The folders to search, and the name by which Hydra finds the config."""
    file = find_start(name, folders)
    if file is None:
        return list(folders), name
    chosen = [text.partition("=")[0].lstrip("+") for text in overrides]
    if (study := over_defaults(file, GROUP_FOLDERS.values(), chosen)) is None:
        return list(dict.fromkeys([file.parent, *folders])), file.name
    ConfigStore.instance().store(STORED_START, study)
    return list(folders), STORED_START
