"""Reaching MLflow: imported late, quiet, quick to give up, and never showing a password."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from modelspec.app.tracking.passwords import redact, split_login
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ModelspecError

Client = Any
"""An `mlflow.MlflowClient`, which cannot be named without the slow import."""

OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_WHILE_CONNECTED = {
    # MLflow's own defaults wait four minutes for a closed port.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}

_silent_servers: dict[str, str] = {}
_open_databases: dict[Path, int] = {}


class TrackingError(ModelspecError):
    """The store or the server could not be read or written."""


def is_server(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


@contextmanager
def connect(store: Store, uri: str | None) -> Iterator[Client]:
    """A client of `uri`, or else of `store`. Any failure inside becomes a `TrackingError`."""
    if uri in _silent_servers:
        raise TrackingError(_silent_servers[uri])
    address = uri or store.uri
    settings = _unless_set(_WHILE_CONNECTED)
    if is_server(address):
        # MLflow repeats the address in messages and artifact locations, so it gets no login there.
        address, user, password = split_login(address)
        if password:
            settings |= {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": password}
    os.environ.update(_unless_set(OFFLINE))
    import mlflow  # noqa: F401  (It sets up its loggers, which must come before they are changed.)

    with explained(store, uri), environment(settings), _discreet_logging(uri or ""):
        if uri is None:
            store.prepare()
            _drop_stale_connections(store)
        yield _client(address)


@contextmanager
def explained(store: Store, uri: str | None) -> Iterator[None]:
    """Turn a failure into a `TrackingError` that names the setting and holds no password."""
    start = time.monotonic()
    try:
        yield
    except ModelspecError:
        raise
    except Exception as error:
        if uri is None:
            # SQLAlchemy puts advice for programmers before the reason, and the statement after it.
            reason = str(error).partition("\n[SQL")[0].rpartition("\n")[2]
            raise TrackingError(f"tracking.dir: cannot use {store.database}: {reason}") from error
        if _is_unreachable(error):
            message = redact(f"tracking.uri: no answer from {uri}. Is the server running?", uri)
            # A refusal costs nothing to repeat, but a sweep must not wait once for each job.
            if time.monotonic() - start > 1:
                _silent_servers[uri] = message
        else:
            message = redact(f"tracking.uri: cannot use {uri}: {error}", uri)
        raise TrackingError(message) from None


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set variables for a while: MLflow takes these settings in no other way."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def _unless_set(defaults: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in os.environ}


@cache
def _client(address: str) -> Client:
    from mlflow import MlflowClient

    return MlflowClient(address)


def _drop_stale_connections(store: Store) -> None:
    """MLflow pools connections by path, and they outlive a store that was replaced."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    inode = store.database.stat().st_ino
    if _open_databases.get(store.database, inode) != inode:
        SqlAlchemyStore._get_or_create_engine(store.uri).dispose()
    _open_databases[store.database] = inode


@contextmanager
def _discreet_logging(uri: str) -> Iterator[None]:
    def passes(record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage(), uri), None
        if record.exc_info:
            record.exc_text = redact(logging.Formatter().formatException(record.exc_info), uri)
        is_raised_too = record.exc_info and record.name == "mlflow.store.db.utils"
        return record.levelno != logging.INFO and not is_raised_too

    handlers = list(logging.getLogger("mlflow").handlers)
    for handler in handlers:
        handler.addFilter(passes)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(passes)


def _is_unreachable(error: BaseException | None) -> bool:
    """Whether the error, which MLflow wraps in its own, began with a missing answer."""
    from requests import exceptions

    if error is None or isinstance(error, exceptions.SSLError):
        return False
    if isinstance(error, exceptions.ConnectionError | exceptions.Timeout):
        return True
    return _is_unreachable(error.__cause__ or error.__context__)
