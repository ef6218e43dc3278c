"""Where runs are kept, and all that the application does with them."""

import re
import secrets
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Self

from pydantic import Field, field_validator

from modelspec.app.tracking import passwords, signals, ui
from modelspec.app.tracking.connection import connect, explained, is_server
from modelspec.app.tracking.entry import MODEL_FILE, Entry
from modelspec.app.tracking.experiments import open_experiment, runs_page
from modelspec.app.tracking.runs import RunWriter
from modelspec.app.tracking.store import Store
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record


class Tracking(Record):
    """Where runs are logged."""

    dir: str = "runs"
    """The folder for each run's files, and for the MLflow store unless `uri` is set."""
    uri: str | None = Field(default=None, repr=False)
    """The address of an MLflow server to log to instead."""
    experiment: str = Field(
        default="modelspec", min_length=1, max_length=250, coerce_numbers_to_str=True
    )
    """The name of the MLflow experiment that holds the runs."""

    @field_validator("uri")
    @classmethod
    def _has_scheme(cls, uri: str | None) -> str | None:
        if uri and not re.match(r"[\w+.-]+://|databricks$", uri):
            # The value is not repeated, as it may hold a password.
            raise ValueError("give a whole address, such as http://localhost:5000.")
        return uri or None

    def check_writable(self) -> None:
        """Refuse a folder that could not take a run's files, and leave nothing behind."""
        folder = Path(self.dir).absolute()
        try:
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise self._unwritable(error) from None

    def new_folder(self, name: str) -> Path:
        """Create an empty folder for one run's files, as in `2027-01-02/101500-kernel-l1-ab12`."""
        label = re.sub(r"\W+", "-", name)[:50].strip("-") or "run"
        while True:
            day, clock = time.strftime("%Y-%m-%d %H%M%S").split()
            folder = Path(self.dir, day, f"{clock}-{label}-{secrets.token_hex(2)}")
            try:
                folder.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    folder.mkdir()
                    return folder
            except OSError as error:
                raise self._unwritable(error) from None

    def log(self, entry: Entry) -> str:
        """Record a run, and return its id. If interrupted, end it as killed and then stop."""
        store = self._store
        with signals.postponed() as interrupted, connect(store, self.uri) as client:
            # A server chooses the place. With a bare database, MLflow would choose ./mlruns.
            has_server = self.uri and (is_server(self.uri) or self.uri.startswith("databricks"))
            artifact_root = None if has_server else store.artifact_root
            experiment_id = open_experiment(client, self.experiment, artifact_root)
            writer = RunWriter(client, experiment_id, entry, store.folder, self.redact)
            return writer.write(interrupted)

    def attach(self, run_id: str, files: Sequence[Path]) -> None:
        """Add files to the artifacts of a logged run."""
        if self.uri:
            with connect(self._store, self.uri) as client:
                for file in files:
                    client.log_artifact(run_id, str(file))
            return
        with explained(self._store, None):
            folder = self._local_artifacts(run_id)
            folder.mkdir(parents=True, exist_ok=True)
            for file in files:
                shutil.copyfile(file, folder / file.name)

    def model_path(self, run_id: str) -> Path:
        """A run's model file on this machine. From a server, it is downloaded into `dir`."""
        if self.uri:
            return self._download_model(run_id)
        with explained(self._store, None):
            path = self._local_artifacts(run_id) / MODEL_FILE
        if not path.is_file():
            raise _no_model(run_id)
        return path

    def serve_ui(self, host: str = "127.0.0.1", port: int = 5000) -> None:
        """Print the link to the runs table. Unless a server has it, serve it until interrupted."""
        store = self._store
        if not self.uri and not store.database.is_file():
            raise ConfigError(
                f"tracking.dir: no runs in {self.dir}. Fit a model first, "
                "or name the folder that holds mlflow.db."
            )
        with connect(store, self.uri) as client:
            page = runs_page(client, self.experiment)
        if self.uri and is_server(self.uri):
            print(passwords.split_login(self.uri)[0].rstrip("/") + page, flush=True)
        else:
            ui.serve(store, self.uri or store.uri, host, port, page)

    def redacted(self) -> Self:
        """A copy to show or to save, with the password masked."""
        return self.but(uri=self.uri and self.redact(self.uri))

    def redact(self, text: str) -> str:
        """The text, with the password masked wherever it holds the address."""
        return passwords.redact(text, self.uri or "")

    @property
    def _store(self) -> Store:
        return Store(Path(self.dir).resolve())

    def _local_artifacts(self, run_id: str) -> Path:
        if folder := self._store.artifacts(run_id):
            return folder
        raise self._no_run(run_id)

    def _download_model(self, run_id: str) -> Path:
        if not run_id.isalnum():
            raise self._no_run(run_id)
        path = Path(self.dir, "downloads", run_id, MODEL_FILE)
        with connect(self._store, self.uri) as client:
            try:
                client.get_run(run_id)
            except Exception as error:
                if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
                    raise self._no_run(run_id) from None
                raise
            if MODEL_FILE not in [artifact.path for artifact in client.list_artifacts(run_id)]:
                raise _no_model(run_id)
            with TemporaryDirectory() as staging:
                download = Path(client.download_artifacts(run_id, MODEL_FILE, staging))
                write_atomically(path, download.read_bytes())
        return path

    def _unwritable(self, error: OSError) -> ConfigError:
        return ConfigError(f"tracking.dir: cannot write in {self.dir}: {error.strerror}.")

    def _no_run(self, run_id: str) -> ConfigError:
        place = self.redacted().uri or self.dir
        return ConfigError(
            f'task.model: no run "{run_id}" in {place}. Give a model file or a whole run id, '
            "and the tracking.dir or tracking.uri that it was logged to."
        )


def _no_model(run_id: str) -> ConfigError:
    return ConfigError(f'task.model: run "{run_id}" has no model. Only a finished fit has one.')
