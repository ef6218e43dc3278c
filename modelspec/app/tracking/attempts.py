"""Runs that were begun before: by an earlier attempt, or by a process that was killed."""

import os
import socket
from contextlib import suppress
from typing import Any

from modelspec.app.tracking.connection import Client
from modelspec.app.tracking.entry import Entry, Status

_IDENTITY, _HOST, _PROCESS = "modelspec.identity", "modelspec.host", "modelspec.pid"
_KILLED = "Its process was killed."


def marks(entry: Entry) -> dict[str, str]:
    """The tags by which the run is found again."""
    tags = {_HOST: socket.gethostname(), _PROCESS: str(os.getpid())}
    return tags | ({_IDENTITY: entry.identity} if entry.identity else {})


def kept(client: Client, experiment_id: str, entry: Entry) -> str | None:
    """The id of the run that an earlier attempt left, if that stands: a sweep's, or a finished one.

    Unfinished attempts are closed, and moved among the deleted runs. A finished run that the user
    deleted still counts as logged, so that it does not come back.
    """
    from mlflow.entities import ViewType

    run = entry.run_id and find(client, entry.run_id)
    if run and _is_finished(run) and (run.info.experiment_id == experiment_id or _is_deleted(run)):
        return entry.run_id
    query = f"tags.`{_IDENTITY}` = '{entry.identity}'"
    runs = client.search_runs([experiment_id], query, ViewType.ALL)
    if entry.is_sweep:
        return next((run.info.run_id for run in runs if not _is_deleted(run)), None)
    for run in runs:
        if not (_is_finished(run) or _is_deleted(run)):
            _discard(client, run)
    return next((run.info.run_id for run in runs if _is_finished(run)), None)


def find(client: Client, run_id: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_run(run_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
    return None


def close_killed(client: Client, experiment_id: str) -> None:
    """End the running runs whose process is gone. Of another machine's, nothing is known."""
    from mlflow.exceptions import MlflowException

    query = f"attributes.status = 'RUNNING' and tags.`{_HOST}` = '{socket.gethostname()}'"
    for run in client.search_runs([experiment_id], query):
        if not _is_alive(int(run.data.tags[_PROCESS])):
            with suppress(MlflowException):  # it may be another user's, or the store read-only
                close(client, run.info.run_id, "KILLED", _KILLED)


def close(client: Client, run_id: str, status: Status, reason: str) -> None:
    client.set_terminated(run_id, status)
    client.set_tag(run_id, "reason", reason, synchronous=True)


def _discard(client: Client, run: Any) -> None:
    from mlflow.exceptions import MlflowException

    if run.info.status == "RUNNING":
        close(client, run.info.run_id, "KILLED", _KILLED)
    with suppress(MlflowException):  # a server may let users write, and not delete
        for output in run.outputs.model_outputs if run.outputs else ():
            client.delete_logged_model(output.model_id)
        client.delete_run(run.info.run_id)


def _is_finished(run: Any) -> bool:
    return bool(run.info.status == "FINISHED")


def _is_deleted(run: Any) -> bool:
    return bool(run.info.lifecycle_stage != "active")


def _is_alive(pid: int) -> bool:
    import psutil

    with suppress(psutil.NoSuchProcess):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False
