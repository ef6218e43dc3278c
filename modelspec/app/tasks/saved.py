"""What the tasks that use a saved model have in common."""

import re
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field

from modelspec.app.job import Job, Task, all_but
from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.core.errors import ConfigError

RUN_ID = re.compile(r"[0-9a-f]{32}")
RUN_ADDRESS = re.compile(r"runs:/+(\w+)(/model(\.json)?)?/?")
ADDRESS = re.compile(r"(runs|models):/.*")


class ModelTask(Task):
    model: str = Field(min_length=1, coerce_numbers_to_str=True)
    """A model file, a run's folder, a run id, or an MLflow address: `runs:/…` or `models:/…`."""
    output: str = Field(min_length=1)
    """The file to write."""

    ignores: ClassVar[tuple[str, ...]] = all_but("task", "tracking", "report")

    def anchored(self, folder: Path) -> Self:
        path = folder / Path(self.model).expanduser()
        is_logged = ADDRESS.fullmatch(self.model) or (
            RUN_ID.fullmatch(self.model) and not path.exists()
        )
        model = self.model if is_logged else str(path)
        return self.but(model=model, output=str(folder / Path(self.output).expanduser()))

    def model_path(self, job: Job) -> Path:
        path = Path(self.model)
        if RUN_ID.fullmatch(self.model) or ADDRESS.fullmatch(self.model):
            run = RUN_ADDRESS.fullmatch(self.model)
            path = job.tracking.model_path(run[1] if run else self.model)
        elif path.is_dir():
            path /= MODEL_FILE
        if not path.exists():
            raise ConfigError(
                f"task.model: there is no {path}. Give a model file, a run's folder, or all 32 "
                "characters of a run id."
            )
        self.spare(path, "the model")
        return path

    def spare(self, path: Path, what: str) -> None:
        refuse_overwriting(Path(self.output), path, what)


def refuse_overwriting(output: Path, path: Path, what: str) -> None:
    """Refuse an output that is this file under any name, or that lies in this folder."""
    is_same = output.exists() and path.exists() and output.samefile(path)
    if is_same or output.resolve().is_relative_to(path.resolve()):
        raise ConfigError(
            f"task.output: writing {output} would overwrite {what}. Choose another place."
        )
