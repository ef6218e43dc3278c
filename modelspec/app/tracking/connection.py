"""Reaching MLflow: imported late, quiet, quick to give up, and never showing a password."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from modelspec.app.tracking.passwords import redact, split_login
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ModelspecError

URI_VARIABLE = "MLFLOW_TRACKING_URI"
PAUSES = (0.25, 0.5, 1, 2)  # seconds, before each further try of a request that found a server busy
_BUSY_CODES = ("REQUEST_LIMIT_EXCEEDED", "RESOURCE_EXHAUSTED", "TEMPORARILY_UNAVAILABLE")
_BUSY_WORDS = re.compile(r"(too many|error code) (429|503) |^(429 Client|503 Server) Error")

OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_WHILE_CONNECTED = {
    # MLflow's own retries wait four minutes for a closed port, and repeat a request that timed
    # out, which can make a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class TrackingError(ModelspecError):
    """The store or the server could not be read or written."""


class Client:
    """An `mlflow.MlflowClient` that asks again when a server says that it is busy."""

    def __init__(self, address: str) -> None:
        from mlflow import MlflowClient

        self._client = MlflowClient(address)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return partial(_patiently, found) if callable(found) else found


def is_lacking(error: Any) -> bool:
    """Whether the server has no such endpoint, as MLflow 2 has none for logged models."""
    is_refused = re.search(r"error code (404|405|501) ", error.message)
    return bool(is_refused) or error.error_code in ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED")


def is_server(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


@contextmanager
def connect(store: Store, uri: str | None) -> Iterator[Client]:
    """A client of `uri`, or else of `store`. Any failure inside becomes a `TrackingError`."""
    address = uri or store.uri
    settings = _unless_set(_WHILE_CONNECTED)
    if is_server(address):
        # MLflow repeats the address in messages and artifact locations, so it gets no login there.
        address, user, password = split_login(address)
        if password:
            settings |= {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": password}
    os.environ.update(_unless_set(OFFLINE))
    import mlflow  # noqa: F401  (It sets up its loggers, which must come before they are changed.)

    with _explained(store, uri), environment(settings), _discreet_logging(uri or ""):
        if uri is None:
            store.prepare()
        yield _client(address)


@contextmanager
def _explained(store: Store, uri: str | None) -> Iterator[None]:
    """Turn a failure into a `TrackingError` that names the setting and holds no password."""
    try:
        yield
    except ModelspecError:
        raise
    except Exception as error:
        if uri is None:
            # SQLAlchemy puts advice for programmers before the reason, and the statement after it.
            reason = str(error).partition("\n[SQL")[0].rpartition("\n")[2]
            raise TrackingError(f"tracking.dir: cannot use {store.database}: {reason}") from error
        setting = URI_VARIABLE if uri == os.environ.get(URI_VARIABLE) else "tracking.uri"
        if _is_unreachable(error):
            message = f"{setting}: no answer from {uri}. Is the server running?"
        elif _is_busy(error):
            message = f"{setting}: {uri} is busy or unavailable, and stayed so on further tries."
        else:
            message = f"{setting}: cannot use {uri}: {error}"
        raise TrackingError(redact(message, uri)) from None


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
    return Client(address)


def _patiently(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    for pause in PAUSES:
        try:
            return call(*arguments, **options)
        except Exception as error:
            if not (_is_busy(error) or _has_lost_status(error)):
                raise
        time.sleep(pause)
    return call(*arguments, **options)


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


def _is_busy(error: BaseException) -> bool:
    """Whether the answer was 429 or 503, after which a request is safe to repeat."""
    return any(
        getattr(cause, "error_code", None) in _BUSY_CODES or _BUSY_WORDS.search(str(cause))
        for cause in _causes(error)
    )


def _has_lost_status(error: BaseException) -> bool:
    """Of a gateway's answer in JSON of its own, MLflow keeps the body and drops the status."""
    return "error_code" not in getattr(error, "json", ["error_code"])


def _is_unreachable(error: BaseException) -> bool:
    from requests import exceptions

    silence = exceptions.ConnectionError | exceptions.Timeout
    cause = next((cause for cause in _causes(error) if isinstance(cause, silence)), None)
    return cause is not None and not isinstance(cause, exceptions.SSLError)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """MLflow wraps the error of a request in its own."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
