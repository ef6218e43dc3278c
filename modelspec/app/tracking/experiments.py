"""The experiment that holds the runs, and the view in which the UI compares them."""

import json

from modelspec.app.tracking.connection import Client

_RANKED_BY = "generalization_error"
_PARAMS = ["basis", "loss"]
_METRICS = [_RANKED_BY, "test_rmse", "test_mae", "test_max", "train_max"]
_COLUMNS = [
    *(f"params.`{name}`" for name in _PARAMS),
    *(f"metrics.`{name}`" for name in _METRICS),
    "attributes.`Dataset`",
]

# A link cannot name columns, but it can name a view that is saved in a tag of the experiment.
_VIEW_KEY = "modelspec"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW_KEY}"
_VIEW = json.dumps(
    {
        "orderByKey": f"metrics.`{_RANKED_BY}`",
        "orderByAsc": True,
        "selectedColumns": _COLUMNS,
        "columnOrder": [*_COLUMNS, "duration"],
        "columnWidths": {f"metrics.`{_RANKED_BY}`": 185},
    }
)


def open_experiment(client: Client, name: str, artifact_root: str | None) -> str:
    """The id of the experiment, which is created or restored if need be."""
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(name)
    try:
        if experiment is None:
            tags = {"mlflow.experimentKind": "custom_model_development", _VIEW_TAG: _VIEW}
            return str(client.create_experiment(name, artifact_root, tags))
        if experiment.lifecycle_stage != "active":
            # A deleted experiment takes no runs, and yet keeps its name.
            client.restore_experiment(experiment.experiment_id)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
            raise
        # A parallel run did it first.
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            raise
    return str(experiment.experiment_id)


def runs_page(client: Client, name: str) -> str:
    """The UI's path to the runs table of the named experiment, or else of the newest."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        newest = client.search_experiments(max_results=1, order_by=["creation_time DESC"])
        if not newest:
            return "/"
        experiment = newest[0]
    page = f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
    if _VIEW_TAG in experiment.tags:
        return f"{page}&viewStateShareKey={_VIEW_KEY}"
    return f"{page}&orderByKey=metrics.%60{_RANKED_BY}%60&orderByAsc=true"
