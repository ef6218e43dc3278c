"""Hydra: from YAML files and overrides to plain configs, and its launchers for parallel sweeps.

Hydra's own `main` is not used, because a sweep must check every job before the first starts, and
a mistake must end with status 2. Only this module and `user_configs` use Hydra's internals.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError, safe_dump

from modelspec.app.overrides import escaped, for_hydra, readable, restored
from modelspec.app.user_configs import check_folder, find_start, over_defaults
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
MAX_JOBS = 10_000
STORED_START = "your_config"


@dataclass(frozen=True)
class Composed:
    """One job's overrides, and its config as plain data."""

    overrides: list[str]
    config: dict[str, Any]


class Composer:
    def __init__(
        self, folders: Sequence[Path], name: str, overrides: Sequence[str], sweeps: bool
    ) -> None:
        version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "modelspec")
        _offer_plugins()
        with self._explained():
            folders, self.name = _starting_point(folders, name, overrides)
        search_path = create_config_search_path(str(CONF))
        for folder in folders:
            check_folder(folder, CONF)
            search_path.prepend("user", f"user://{folder.resolve()}", SearchPathQuery("schema"))
        self.loader = ConfigLoaderImpl(search_path)
        repository = self.loader.repository
        with self._explained():
            self.overrides = [
                for_hydra(text, repository.group_exists, sweeps) for text in overrides
            ]
            self.root = self._compose(self.overrides, RunMode.MULTIRUN)
            data = _raw(self.root).get("data") or {}
            is_default = not any(text.startswith("data=") for text in self.overrides)
            if is_default and data.get("kind") == "synthetic" and "path" in data:
                self.overrides.insert(0, "data=file")  # which data.path implies
                self.root = self._compose(self.overrides, RunMode.MULTIRUN)
        self.sweeps = sweeps or self.root.hydra.mode == RunMode.MULTIRUN

    def jobs(self) -> list[Composed]:
        with self._explained():
            swept = OmegaConf.select(self.root, "hydra.sweeper.params") or {}
            is_group = self.loader.repository.group_exists
            texts = [for_hydra(f"{k}={v}", is_group, True) for k, v in swept.items() if self.sweeps]
            texts += _raw(self.root.hydra.overrides.task)
            parsed = OverridesParser.create(self.loader).parse_overrides(texts)
            if not any(override.is_sweep_override() for override in parsed) and not swept:
                return [Composed(texts, _plain(self.root))]
            if not self.sweeps:
                raise ConfigError("Values with commas between them make a sweep: add -m first.")
            _check_count(parsed)
            (batch,) = BasicSweeper.split_arguments(parsed, None)
            return [Composed(list(job), _plain(self._compose(job, RunMode.RUN))) for job in batch]

    @property
    def has_launcher(self) -> bool:
        return not self.root.hydra.launcher._target_.endswith("BasicLauncher")

    @property
    def launcher(self) -> dict[str, Any]:
        return dict(_raw(self.root.hydra.launcher))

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

    def launch(self, work: Callable[[int], None], jobs: Sequence[Composed], folder: Path) -> None:
        """Run `work` on each job's number through the launcher, whose files go in `folder`."""
        root, place = deepcopy(self.root), escaped(str(folder))
        root.hydra.sweep.dir, root.hydra.sweep.subdir = place, "."
        quoted = QuotedString(place, Quote.single).with_quotes()
        root.hydra.overrides.hydra.extend([f"hydra.sweep.dir={quoted}", "hydra.sweep.subdir=."])
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(self.loader, Callbacks()),
            task_function=lambda _: work(int(HydraConfig.get().job.num)),
            config=root,
        )
        launcher.launch([job.overrides for job in jobs], initial_job_idx=0)

    def _compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self.loader.load_configuration(self.name, list(overrides), mode)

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


def _plain(config: DictConfig) -> dict[str, Any]:
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return dict(restored(OmegaConf.to_container(own, resolve=True, throw_on_missing=True)))


def _check_count(overrides: Sequence[Any]) -> None:
    count = 1
    for override in overrides:
        if override.is_discrete_sweep():
            count *= sum(
                1 for _ in zip(override.sweep_iterator(), range(MAX_JOBS + 1), strict=False)
            )
    if count > MAX_JOBS:
        raise ConfigError(f"The sweep has more than {MAX_JOBS:,} jobs, which is the limit.")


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
