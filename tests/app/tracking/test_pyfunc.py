import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.app.tracking import Entry
from modelspec.app.tracking.store import Store

ROWS = pd.DataFrame({"price (€), net": [1, 2, 3, 4, 5], "age": [3, 1, 4, 1, 5]})
TRUTH = 1 + 2 * ROWS["price (€), net"] - 3 * ROWS["age"]


@pytest.fixture
def logged(tracking, monkeypatch):
    """The address of a logged model of `TRUTH`."""
    folder = tracking.new_folder("linear")
    modelspec.fit(ROWS, TRUTH.rename("y"), basis="linear").save(folder / "model.json")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store(Path(tracking.dir)).uri)
    return f"runs:/{tracking.log(Entry('linear', folder))}/model"


def test_mlflow_loads_the_model(logged):
    model = mlflow.pyfunc.load_model(logged)

    swapped = ROWS[ROWS.columns[::-1]]
    forms = [swapped, swapped.to_dict("list"), swapped.to_dict("records"), swapped.astype(float)]
    for rows in [*forms, ROWS.to_numpy(), pd.DataFrame(ROWS.to_numpy())]:
        np.testing.assert_allclose(model.predict(rows), TRUTH, atol=1e-9)
    np.testing.assert_allclose(model.predict({"age": 1, "price (€), net": 2}), [2])
    # Runs that users have logged hold this name.
    loader = model.metadata.flavors["python_function"]["loader_module"]
    assert loader == "modelspec.app.tracking.pyfunc"


def test_mlflow_serves_the_model(logged, mlflow_serving, tmp_path):
    requests = [
        {"dataframe_records": ROWS.to_dict("records")},
        {"dataframe_split": ROWS[ROWS.columns[::-1]].to_dict("split")},
        {"inputs": ROWS.to_numpy().tolist()},
        {"inputs": ROWS.to_dict("list")},
        {"instances": ROWS.to_dict("records")},
    ]
    command = ["models", "serve", "-m", logged, "--env-manager", "local"]
    with (
        mlflow_serving(*command, cwd=tmp_path) as port,
        closing(HTTPConnection("127.0.0.1", port, timeout=30)) as http,
    ):
        for body in requests:
            http.request(
                "POST", "/invocations", json.dumps(body), {"Content-Type": "application/json"}
            )
            answer = json.load(http.getresponse())
            assert "predictions" in answer, answer
            np.testing.assert_allclose(answer["predictions"], TRUTH, atol=1e-9)
        lacking = json.dumps({"dataframe_records": [{"price (€), net": 1}]})
        http.request("POST", "/invocations", lacking, {"Content-Type": "application/json"})
        refusal = http.getresponse()
        assert refusal.status == 400
        assert 'needs the column "age"' in json.load(refusal)["message"]
