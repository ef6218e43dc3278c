"""Writing an entry as an MLflow run."""

import json
import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modelspec.app.tracking import pyfunc
from modelspec.app.tracking.connection import Client, environment
from modelspec.app.tracking.encoding import as_text, flatten, shorten, table_json, with_valid_keys
from modelspec.app.tracking.entry import MODEL_FILE, Entry

_MAX_NAME = 250
_MAX_DIGEST = 36


class RunWriter:
    """Writes one entry. All text passes through `redact`, and files are staged in `scratch`."""

    def __init__(
        self,
        client: Client,
        experiment_id: str,
        entry: Entry,
        scratch: Path,
        redact: Callable[[str], str],
    ) -> None:
        self.client = client
        self.experiment_id = experiment_id
        self.entry = entry
        self.scratch = scratch
        self.redact = redact
        self.name = shorten(self._text(entry.name), _MAX_NAME)
        self.start_ms = int(entry.start_time * 1000)
        self.run_id = ""

    def write(self, interrupted: Callable[[], bool]) -> str:
        """Return the run's id. Whatever happens, the run is not left as running."""
        entry = self.entry
        try:
            user = os.environ.get("USER") or os.environ.get("USERNAME") or "unknown"
            tags = {"mlflow.user": user, "mlflow.source.name": "modelspec"}
            run = self.client.create_run(self.experiment_id, self.start_ms, tags, self.name)
            self.run_id = str(run.info.run_id)
            self._log_values()
            if entry.dataset:
                self._log_dataset()
            if entry.tables:
                self._log_tables()
            if entry.folder:
                self.client.log_artifacts(self.run_id, str(entry.folder))
                if (entry.folder / MODEL_FILE).is_file():
                    self._log_model(entry.folder / MODEL_FILE)
            if interrupted():
                self._abandon(KeyboardInterrupt())
            else:
                self.client.set_terminated(self.run_id, entry.status)
        except BaseException as error:
            # The server may be the cause: wait for it only briefly, and report the first error.
            with suppress(Exception), environment({"MLFLOW_HTTP_REQUEST_TIMEOUT": "1"}):
                self._abandon(error)
            raise
        return self.run_id

    def _log_values(self) -> None:
        from mlflow.entities import Metric, Param, RunTag

        entry = self.entry
        now = int(time.time() * 1000)
        single_values = [(name, [(0, value)]) for name, value in entry.metrics.items()]
        histories = with_valid_keys([*single_values, *entry.curves.items()])
        metrics = [
            Metric(key, float(value), now, int(step))
            for key, history in histories.items()
            for step, value in history
            if value is not None and math.isfinite(value)
        ]
        params = [Param(*pair) for pair in self._as_texts(flatten(entry.params))]
        notes = [("reason", entry.reason), ("data_digest", entry.digest)]
        labels = [*(note for note in notes if note[1]), *entry.tags.items()]
        tags = [RunTag(*pair) for pair in self._as_texts(labels)]
        self.client.log_batch(self.run_id, metrics, params, tags, synchronous=True)

    def _log_dataset(self) -> None:
        from mlflow.entities import Dataset, DatasetInput
        from mlflow.exceptions import MlflowException

        name = shorten(self._text(self.entry.dataset), _MAX_NAME)
        dataset = Dataset(name, self.entry.digest[:_MAX_DIGEST] or "unknown", "code", '{"tags":{}}')
        try:
            self.client.log_inputs(self.run_id, [DatasetInput(dataset)])
        except MlflowException as error:
            if error.error_code != "BAD_REQUEST":
                raise
            # A parallel run added the same dataset between MLflow's look and its insert.
            self.client.log_inputs(self.run_id, [DatasetInput(dataset)])

    def _log_tables(self) -> None:
        """What `log_table` does, for all tables at once and with no detour through pandas."""
        listing = []
        with self._staging() as folder:
            for name, rows in with_valid_keys(self.entry.tables.items()).items():
                Path(folder, f"{name}.json").write_text(self.redact(table_json(rows)))
                listing.append({"path": f"tables/{name}.json", "type": "table"})
            self.client.log_artifacts(self.run_id, folder, "tables")
        tag = json.dumps(listing)
        self.client.set_tag(self.run_id, "mlflow.loggedArtifacts", tag, synchronous=True)

    def _log_model(self, model_file: Path) -> None:
        from mlflow.entities import LoggedModelOutput

        # The name is the last part of runs:/<id>/model.
        model_id = self.client.create_logged_model(
            self.experiment_id, "model", self.run_id
        ).model_id
        with self._staging() as folder:
            pyfunc.package(model_file, Path(folder), self.run_id, model_id)
            self.client.log_model_artifacts(model_id, folder)
        self.client.finalize_logged_model(model_id, "READY")
        self.client.log_outputs(self.run_id, [LoggedModelOutput(model_id, step=0)])

    def _abandon(self, error: BaseException) -> None:
        failed = isinstance(error, Exception)
        reason = f"Logging failed: {error}" if failed else "Interrupted while logging."
        reason = shorten(self._text(f"{self.entry.reason}\n{reason}".strip()))
        if run_id := self.run_id or self._find_run():
            self.client.set_terminated(run_id, "FAILED" if failed else "KILLED")
            self.client.set_tag(run_id, "reason", reason, synchronous=True)

    def _find_run(self) -> str | None:
        """The run, if it was created but its id never arrived."""
        query = f"attributes.start_time = {self.start_ms} and attributes.status = 'RUNNING'"
        runs = self.client.search_runs([self.experiment_id], query)
        return next((run.info.run_id for run in runs if run.info.run_name == self.name), None)

    def _staging(self) -> TemporaryDirectory[str]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(dir=self.scratch, prefix=".staging-")

    def _as_texts(self, pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, str]]:
        return [(key, shorten(self._text(value))) for key, value in with_valid_keys(pairs).items()]

    def _text(self, value: Any) -> str:
        return self.redact(as_text(value))
