"""Where runs are kept, and all that the application does with them."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

from pydantic import Field, field_validator

from modelspec.app.tracking import attempts, downloads, passwords, signals, ui
from modelspec.app.tracking.connection import URI_VARIABLE, connect, is_server
from modelspec.app.tracking.entry import MODEL_FILE, Entry
from modelspec.app.tracking.experiments import open_experiment, runs_page
from modelspec.app.tracking.runs import RunWriter
from modelspec.app.tracking.store import Store
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record

LOCAL = "local"


class Tracking(Record):
    """Where runs are logged."""

    dir: str = "runs"
    """The folder for each run's files, and for the MLflow store unless `uri` is set."""
    uri: str | None = Field(default=None, repr=False)
    """An MLflow server, or `local` for the store. By default `MLFLOW_TRACKING_URI`, if set."""
    experiment: str | None = Field(
        default=None, min_length=1, max_length=250, coerce_numbers_to_str=True
    )
    """The experiment that holds the runs. By default `MLFLOW_EXPERIMENT_NAME`, or `modelspec`."""

    @field_validator("uri")
    @classmethod
    def _has_scheme(cls, uri: str | None) -> str | None:
        if uri and not re.match(rf"[\w+.-]+://|(databricks|{LOCAL})$", uri):
            # The value is not repeated, as it may hold a password.
            raise ValueError("give a whole address, such as http://localhost:5000.")
        return uri or None

    @property
    def address(self) -> str | None:
        """Of the server or the database that takes the runs, unless the store does."""
        uri = self.uri or os.environ.get(URI_VARIABLE) or LOCAL
        return None if uri == LOCAL or self._store.is_at(uri) else uri

    @property
    def experiment_name(self) -> str:
        return self.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "modelspec"

    @property
    def destination(self) -> dict[str, str]:
        """The settings that lead another run to the same experiment, with no password."""
        uri = passwords.without_password(self.address) if self.address else LOCAL
        return {"uri": uri, "experiment": self.experiment_name}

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
        """Record a run, and return its id. An interrupt waits until that is done."""
        store, address = self._store, self.address
        with signals.postponed(), connect(store, address) as client:
            # A server chooses the place. With a bare database, MLflow would choose ./mlruns.
            has_server = address and (is_server(address) or address.startswith("databricks"))
            artifact_root = None if has_server else store.artifact_root
            experiment_id = open_experiment(client, self.experiment_name, artifact_root)
            if not entry.parent_id:
                attempts.close_killed(client, experiment_id)
            return RunWriter(client, experiment_id, entry, store, self.redact).write()

    def attach(self, run_id: str, files: Sequence[Path]) -> None:
        """Add files to the artifacts of a logged run."""
        with connect(self._store, self.address) as client:
            for file in files:
                client.log_artifact(run_id, str(file))

    def model_path(self, source: str) -> Path:
        """The model file of a run id or of a `models:/` address. It may be fetched into `dir`."""
        store, address = self._store, self.address
        if not address and (path := store.artifacts(source) / MODEL_FILE).is_file():
            return path  # which spares the import of MLflow
        place, is_address = self.redact(address or self.dir), ":/" in source
        if not (address or store.database.is_file()):
            raise downloads.no_run(source, place)
        with connect(store, address) as client:
            fetch = downloads.of_address if is_address else downloads.of_run
            content = fetch(client, source, place)
        # An alias can move to another model, so it cannot name the folder.
        name = hashlib.sha256(content).hexdigest()[:32] if is_address else source
        write_atomically(path := Path(self.dir, "downloads", name, MODEL_FILE), content)
        return path

    def serve_ui(self, host: str = "127.0.0.1", port: int = 5000) -> None:
        """Print the link to the runs table. Unless a server has it, serve it until interrupted."""
        store, address = self._store, self.address
        if not address and not store.database.is_file():
            raise ConfigError(
                f"tracking.dir: no runs in {self.dir}. Fit a model first, "
                "or name the folder that holds mlflow.db."
            )
        with connect(store, address) as client:
            page = runs_page(client, self.experiment_name)
        if address and is_server(address):
            print(passwords.without_password(address).rstrip("/") + page, flush=True)
        else:
            ui.serve(store, address or store.uri, host, port, page)

    def redacted(self) -> Self:
        """A copy to show or to save, with the password masked."""
        return self.but(uri=self.uri and self.redact(self.uri))

    def redact(self, text: str) -> str:
        """The text, with the password masked wherever it holds the address."""
        return passwords.redact(text, self.uri or os.environ.get(URI_VARIABLE, ""))

    @property
    def _store(self) -> Store:
        return Store(Path(self.dir).resolve())

    def _unwritable(self, error: OSError) -> ConfigError:
        return ConfigError(f"tracking.dir: cannot write in {self.dir}: {error.strerror}.")
