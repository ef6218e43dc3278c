"""The experiment that holds the runs, and the view in which the UI compares them."""

import json
from contextlib import suppress
from typing import Any

from modelspec.app.tracking.attempts import close_killed
from modelspec.app.tracking.connection import Client

_NAME, _BEST, _ERROR = "attributes.`Run Name`", "tags.`best`", "metrics.`generalization_error`"
_COLUMNS = [
    _BEST,
    _ERROR,
    *(f"metrics.`{name}`" for name in ("test_rmse", "test_mae", "test_max", "train_max")),
    *(f"params.`{name}`" for name in ("basis", "loss")),
    "attributes.`Dataset`",
    "tags.`held_out`",
]
# What a parallel run's work looks like, when it was a step ahead.
_OVERTAKEN = ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST", "INVALID_STATE")

# A link cannot name columns, but it can name a view that is saved in a tag of the experiment.
_VIEW_KEY = "modelspec"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW_KEY}"
_VIEW = json.dumps(
    {
        "orderByKey": "attributes.start_time",  # in any other order, the UI nests no runs
        "orderByAsc": False,
        "selectedColumns": _COLUMNS,
        "columnOrder": [_NAME, *_COLUMNS, "duration"],
        "columnWidths": {_NAME: 440, _BEST: 200, _ERROR: 170},
    }
)


def open_experiment(client: Client, name: str, artifact_root: str | None) -> str:
    """The id of the experiment, which is created if need be."""
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(name)
    if _is_active(experiment):
        return str(experiment.experiment_id)
    try:
        if experiment:
            _free_name(client, experiment)
        tags = {"mlflow.experimentKind": "custom_model_development", _VIEW_TAG: _VIEW}
        return str(client.create_experiment(name, artifact_root, tags))
    except MlflowException as error:
        experiment = client.get_experiment_by_name(name)
        if not (error.error_code in _OVERTAKEN and _is_active(experiment)):
            raise
        return str(experiment.experiment_id)


def runs_page(client: Client, name: str) -> str:
    """The UI's path to the runs table of the named experiment, or else of the newest."""
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(name)
    if not _is_active(experiment):
        newest = client.search_experiments(max_results=1, order_by=["creation_time DESC"])
        if not newest:
            return "/"
        experiment = newest[0]
    close_killed(client, experiment.experiment_id)
    if experiment.tags.get(_VIEW_TAG, _VIEW) != _VIEW:  # an earlier release saved its own
        with suppress(MlflowException):  # the store may be read-only
            client.set_experiment_tag(experiment.experiment_id, _VIEW_TAG, _VIEW)
    page = f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
    return f"{page}&viewStateShareKey={_VIEW_KEY}" if _VIEW_TAG in experiment.tags else page


def _is_active(experiment: Any) -> bool:
    return bool(experiment and experiment.lifecycle_stage == "active")


def _free_name(client: Client, deleted: Any) -> None:
    """A deleted experiment takes no runs and keeps its name. Only an active one can be renamed."""
    number = deleted.experiment_id
    client.restore_experiment(number)
    try:
        client.rename_experiment(number, f"{deleted.name[:200]} (deleted, {number})")
    finally:
        client.delete_experiment(number)
