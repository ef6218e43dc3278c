"""Writing an entry as an MLflow run."""

import json
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modelspec.app.tracking import attempts
from modelspec.app.tracking.connection import Client, environment, is_lacking
from modelspec.app.tracking.encoding import (
    as_text,
    flatten,
    model_name,
    shorten,
    table_json,
    with_valid_keys,
)
from modelspec.app.tracking.entry import KEPT_LOCAL, MODEL_FILE, Entry
from modelspec.app.tracking.store import Store

_MAX_NAME = 250
_MAX_DIGEST = 36


class RunWriter:
    """Writes one entry. All text passes through `redact`, and files are staged in the store."""

    def __init__(
        self,
        client: Client,
        experiment_id: str,
        entry: Entry,
        store: Store,
        redact: Callable[[str], str],
    ) -> None:
        self.client = client
        self.experiment_id = experiment_id
        self.entry = entry
        self.store = store
        self.redact = redact
        self.name = shorten(self._text(entry.name), _MAX_NAME)
        self.start_ms = int(entry.start_time * 1000)
        self.end_ms = int((entry.end_time or time.time()) * 1000)
        self.params = self._as_texts(flatten(entry.params))
        self.run_id = self.artifact_uri = ""

    def write(self) -> str:
        """Return the run's id. Whatever happens, only a sweep is left as running."""
        entry = self.entry
        earlier = entry.is_retried and attempts.kept(self.client, self.experiment_id, entry)
        if earlier and not entry.is_sweep:
            return earlier
        try:
            self.run_id = earlier or self._create()
            model = self._create_model()
            self._log_values(model and model.model_id)
            if entry.dataset:
                self._log_dataset()
            if entry.tables:
                self._log_tables()
            if entry.folder:
                self._log_files(entry.folder, model)
            if entry.status == "RUNNING":
                self.client.update_run(self.run_id, entry.status)
            else:
                self.client.set_terminated(self.run_id, entry.status, self.end_ms)
        except BaseException as error:
            # The server may be the cause: wait for it only briefly, and report the first error.
            with suppress(Exception), environment({"MLFLOW_HTTP_REQUEST_TIMEOUT": "1"}):
                self._abandon(error)
            raise
        return self.run_id

    def _create(self) -> str:
        """With the tags by which it is found, if this process should go no further."""
        tags = attempts.marks(self.entry)
        if self.entry.parent_id:
            tags["mlflow.parentRunId"] = self.entry.parent_id
        if user := self.entry.tags.get("mlflow.user"):
            tags["mlflow.user"] = self._text(user)
        run = self.client.create_run(self.experiment_id, self.start_ms, tags, self.name)
        self.artifact_uri = run.info.artifact_uri
        return str(run.info.run_id)

    def _create_model(self) -> Any:
        """MLflow 3's entity for the run's model. None if there is no model, or no such thing."""
        from mlflow.entities import LoggedModelOutput
        from mlflow.exceptions import MlflowException

        if not (self.entry.folder and (self.entry.folder / MODEL_FILE).is_file()):
            return None
        try:
            model = self.client.create_logged_model(
                self.experiment_id, model_name(self.name), self.run_id, params=self.params
            )
        except MlflowException as error:
            if is_lacking(error):
                return None
            raise
        self.client.log_outputs(self.run_id, [LoggedModelOutput(model.model_id, step=0)])
        return model

    def _log_values(self, model_id: str | None) -> None:
        from mlflow.entities import Metric, Param, RunTag

        entry = self.entry
        single_values = [(name, [(0, value)]) for name, value in entry.metrics.items()]
        histories = with_valid_keys([*single_values, *entry.curves.items()])
        metrics = [
            Metric(key, float(value), self.end_ms, int(step), model_id)
            for key, history in histories.items()
            for step, value in history
            if value is not None and math.isfinite(value)
        ]
        notes = [("reason", entry.reason), ("data_digest", entry.digest)]
        if best := entry.tags.get("best_run_id"):
            page = f"#/experiments/{self.experiment_id}/runs/{best}/artifacts/report.html"
            notes.append(("mlflow.note.content", f"[The report of the best run]({page})"))
        labels = [*(note for note in notes if note[1]), *entry.tags.items()]
        tags = [RunTag(*pair) for pair in (self._as_texts(labels) | attempts.marks(entry)).items()]
        params = [Param(*pair) for pair in self.params.items()]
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
        for name, rows in with_valid_keys(self.entry.tables.items()).items():
            listing.append({"path": f"tables/{name}.json", "type": "table"})
            self.client.log_text(self.run_id, self.redact(table_json(rows)), listing[-1]["path"])
        tag = json.dumps(listing)
        self.client.set_tag(self.run_id, "mlflow.loggedArtifacts", tag, synchronous=True)

    def _log_files(self, folder: Path, model: Any) -> None:
        """One at a time, so that a busy server's refusal costs one file and not all."""
        for file in sorted(folder.iterdir()):
            if file.name not in KEPT_LOCAL:
                self.client.log_artifact(self.run_id, str(file))
        if (folder / MODEL_FILE).is_file():
            self._log_model_files(folder / MODEL_FILE, model)

    def _log_model_files(self, model_file: Path, model: Any) -> None:
        from modelspec.app.tracking.pyfunc import package

        self.store.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.store.folder, prefix=".staging-") as staging:
            model_id = model and model.model_id
            package(model_file, self.entry.interface, Path(staging), self.run_id, model_id)
            for file in sorted(Path(staging).iterdir()):
                # runs:/<id>/model finds only these, as the logged model has the run's name.
                self.client.log_artifact(self.run_id, str(file), "model")
                if model:
                    self.client.log_model_artifact(model_id, str(file))
        self.store.share_wheel(f"{self.artifact_uri}/model")
        if model:
            self.store.share_wheel(model.artifact_location)
            self.client.finalize_logged_model(model_id, "READY")

    def _abandon(self, error: BaseException) -> None:
        failed = isinstance(error, Exception)
        reason = f"Logging failed: {error}" if failed else "Interrupted while logging."
        reason = shorten(self._text(f"{self.entry.reason}\n{reason}".strip()))
        if run_id := self.run_id or self._find_run():
            attempts.close(self.client, run_id, "FAILED" if failed else "KILLED", reason)

    def _find_run(self) -> str | None:
        """The run, if it was created but its id never arrived."""
        query = f"attributes.start_time = {self.start_ms} and attributes.status = 'RUNNING'"
        runs = self.client.search_runs([self.experiment_id], query)
        return next((run.info.run_id for run in runs if run.info.run_name == self.name), None)

    def _as_texts(self, pairs: Iterable[tuple[str, Any]]) -> dict[str, str]:
        return {key: shorten(self._text(value)) for key, value in with_valid_keys(pairs).items()}

    def _text(self, value: Any) -> str:
        return self.redact(as_text(value))
