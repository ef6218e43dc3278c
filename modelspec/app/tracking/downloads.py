"""Fetching the model file behind a run id, or behind an address in MLflow's registry."""

from pathlib import Path
from tempfile import TemporaryDirectory

from modelspec.app.tracking import attempts
from modelspec.app.tracking.connection import URI_VARIABLE, Client, environment
from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.core.errors import ConfigError

_UNKNOWN = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND")


def of_run(client: Client, run_id: str, place: str) -> bytes:
    if not (run_id.isalnum() and attempts.find(client, run_id)):
        raise no_run(run_id, place)
    if MODEL_FILE not in [artifact.path for artifact in client.list_artifacts(run_id)]:
        raise ConfigError(f'task.model: run "{run_id}" has no model. Only a finished fit has one.')
    with TemporaryDirectory() as staging:
        return Path(client.download_artifacts(run_id, MODEL_FILE, staging)).read_bytes()


def of_address(client: Client, address: str, place: str) -> bytes:
    """Only the plain data is read. Whatever code the model brings is not run."""
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    # MLflow looks a `models:/` address up in the variable's store, whichever it is handed.
    with TemporaryDirectory() as staging, environment({URI_VARIABLE: client.tracking_uri}):
        try:
            folder = download_artifacts(address, dst_path=staging, tracking_uri=client.tracking_uri)
        except MlflowException as error:
            if error.error_code not in _UNKNOWN and "Not a proper" not in error.message:
                raise
            raise ConfigError(f"task.model: no {address} in {place}. {error.message}") from None
        if not (file := Path(folder, MODEL_FILE)).is_file():
            raise ConfigError(f"task.model: {address} is not a model of modelspec.")
        return file.read_bytes()


def no_run(run_id: str, place: str) -> ConfigError:
    return ConfigError(
        f'task.model: no run "{run_id}" in {place}. Give a model file or a whole run id, '
        "and the tracking.dir or tracking.uri that it was logged to."
    )
