import json
import subprocess
import sys
from io import StringIO
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

import modelspec
from modelspec.app.recording import entry_of
from modelspec.app.tracking import Entry
from modelspec.app.tracking.interface import BLANK_IN_CSV

_random = np.random.default_rng(0)
ROWS = pd.DataFrame({
    "price (€), net": _random.integers(1, 100, 60),
    "zip": ["02134", "2134", "10001"] * 20,
    "kind": ["a", "b"] * 30,
    "day": pd.date_range("2023-01-01", periods=60, freq="9D"),
})  # fmt: skip
Y = ROWS["price (€), net"] / 9 + 5 * (ROWS.zip == "2134") + ROWS.index / 7 + _random.normal(size=60)
NEW = """id,day,zip,kind,"price (€), net"
1,2023-03-04,02134,a,7
2,2024-01-05,2134,b,
3,2031-01-01,99,a,50
"""
# Loads a model with nothing of modelspec but its own wheel.
FROM_THE_WHEEL = """
import sys
sys.path.insert(0, sys.argv[1])
import mlflow, modelspec
assert modelspec.__file__.startswith(sys.argv[1])
model = mlflow.pyfunc.load_model(sys.argv[2])
print(model.predict(model.input_example, {"interval": 0.9}).shape)
"""


@pytest.fixture
def log(tracking, client, monkeypatch):
    """Logs a model, and gives its run's id."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)

    def logged(model):
        folder = tracking.new_folder("run")
        model.save(folder / "model.json")
        return tracking.log(entry_of(model, "linear-lp p=1.5", folder, model.config))

    return logged


@pytest.fixture(scope="module")
def model():
    return modelspec.fit(ROWS, Y, basis="linear", categories=["zip"])


def loaded(run_id, **options):
    return mlflow.pyfunc.load_model(f"runs:/{run_id}/model", **options)


def ask(served, body):
    """What MLflow's server does with a request."""
    kind, text = (
        ("text/csv", body) if isinstance(body, str) else ("application/json", json.dumps(body))
    )
    answer = invocations(text, kind, served, served.metadata.get_input_schema())
    return json.loads(answer.response)["predictions"]


def predicted(console, run_id, *settings):
    Path("new.csv").write_text(NEW, encoding="utf-8")
    console.run("task=predict", f"task.model=runs:/{run_id}/model", "data.path=new.csv", *settings)
    return pd.read_csv("predictions.csv").iloc[:, 5:].fillna({"warning": ""})


def test_the_logged_model_is_whole(log, model, client):
    run = client.get_run(log(model))
    entity = client.get_logged_model(run.outputs.model_outputs[0].model_id)
    assert entity.name == "linear-lp p=1_5"
    assert {metric.key: metric.value for metric in entity.metrics} == run.data.metrics
    assert entity.params["basis"] == "linear"
    for served in (
        loaded(run.info.run_id),
        mlflow.pyfunc.load_model(entity.model_uri, dst_path="."),
    ):
        assert served.metadata.get_input_schema().input_names() == list(ROWS)
        assert np.isfinite(served.predict(example := served.input_example)).all()
        assert ROWS.iloc[:, 0].min() < example["price (€), net"][0] < ROWS.iloc[:, 0].max()
        # Runs that users have logged hold this name.
        assert served.loader_module == "modelspec.app.tracking.pyfunc"


def test_every_form_of_request_agrees_with_predict(log, model, real_console, tracking):
    run_id = log(model)
    served = loaded(run_id)
    expected = predicted(real_console, run_id, f"tracking.dir={tracking.dir}").prediction
    assert expected[0] < model.predict(pd.read_csv(StringIO(NEW)))[0] - 3  # which took it for 2134
    table = pd.read_csv(StringIO(NEW), dtype={"zip": str}, parse_dates=["day"])
    records = json.loads(table.to_json(orient="records", date_format="iso"))
    columns = {name: [row[name] for row in records] for name in table}
    milliseconds = [
        row | {"day": day.value // 10**6} for row, day in zip(records, table.day, strict=True)
    ]
    bodies = [NEW, {"inputs": columns}, {"instances": records}, {"inputs": records}]
    bodies += [{"dataframe_records": rows} for rows in (records, milliseconds)]
    bodies += [
        {"dataframe_split": {"columns": list(table), "data": [[*r.values()] for r in records]}}
    ]
    for body in bodies:
        assert ask(served, body) == pytest.approx(list(expected)), body
    for rows in (table, table.astype({"kind": "category"}), records, columns):
        assert served.predict(rows) == pytest.approx(expected)
    assert served.predict(ROWS) == pytest.approx(model.predict(ROWS))  # integers, for numbers
    assert served.predict(records[0]) == pytest.approx(expected[:1])


@pytest.mark.parametrize(
    ("target", "params"),
    [
        (Y, {"interval": 0.8, "confidence": 0.95, "derivative": "price (€), net"}),
        (np.where(Y.median() > Y, "low", "high"), {"probabilities": True}),
        (Y, {"warnings": True}),
    ],
)
def test_a_request_gets_what_predict_gives(log, real_console, tracking, target, params):
    run_id = log(modelspec.fit(ROWS, target, basis="linear", penalty="ridge", categories=["zip"]))
    settings = [f"task.{name}={value}" for name, value in params.items() if name != "warnings"]
    expected = predicted(real_console, run_id, f"tracking.dir={tracking.dir}", *settings)
    assert "zip has an unseen category" in expected.warning[2]
    records = json.loads(pd.read_csv(StringIO(NEW), dtype={"zip": str}).to_json(orient="records"))
    by_request = ask(loaded(run_id), {"dataframe_records": records, "params": params})
    by_default = ask(loaded(run_id, model_config=params), NEW)
    for answer in (by_request, by_default):
        pd.testing.assert_frame_equal(pd.DataFrame(answer), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("change", "params", "message"),
    [
        ({"day": "soon"}, {}, '"day"'),
        ({}, {"interval": 90.0}, "params.interval: got 90.0"),
        ({}, {"probabilities": True}, "Probabilities need loss=logistic"),
    ],
)
def test_a_bad_request_is_told_why(log, model, change, params, message):
    row = {"price (€), net": 1, "zip": "2134", "kind": "a", "day": "2023-01-01"} | change
    with pytest.raises(MlflowException) as caught:
        ask(loaded(log(model)), {"dataframe_records": [row], "params": params})
    assert caught.value.get_http_status_code() == 400
    assert message in caught.value.message


def test_a_label_that_csv_loses_is_refused_and_json_keeps_it(log):
    assert pd.read_csv(StringIO("\n".join(BLANK_IN_CSV)), header=None)[0].isna().all()
    table = pd.DataFrame({"region": pd.Categorical(["EU", "NA", "AS"] * 20), "x": ROWS.index})
    model = modelspec.fit(table, Y, basis="linear")
    served = loaded(log(model))
    expected = [*model.predict(table[:2]), *model.predict(pd.DataFrame({"region": [None], "x": 2}))]
    records = [{"region": region, "x": x} for x, region in enumerate(["EU", "NA", None])]
    assert ask(served, {"dataframe_records": records}) == pytest.approx(expected)
    assert ask(served, {"dataframe_records": records[2:]}) == pytest.approx(expected[2:])
    assert ask(served, "region,x\nEU,0") == pytest.approx(expected[:1])
    for rows in ("NA,1", "EU,0\nNA,1"):
        with pytest.raises(MlflowException, match='either empty or the label "NA"'):
            ask(served, f"region,x\n{rows}")


def test_labels_that_look_like_truth_values_agree_in_csv(log):
    table = pd.DataFrame({"answer": ["true", "false", "unsure"] * 20})
    model = modelspec.fit(table, Y, basis="linear")
    assert ask(loaded(log(model)), "answer\ntrue\nfalse") == pytest.approx(model.predict(table[:2]))


def test_columns_of_text_alone_are_rows(log):
    model = modelspec.fit(ROWS[["kind"]], Y, basis="linear")
    answer = ask(loaded(log(model)), {"inputs": {"kind": ["a", "b", "a"]}})
    assert answer == pytest.approx(model.predict(ROWS[:3]))


def test_the_example_suits_formulas_dates_and_an_exposure(log):
    table = ROWS.assign(
        x=ROWS.index + 101.0,
        on=ROWS.index % 3 == 0,
        clock=pd.date_range("2023-01-01 08:00", periods=60, freq="min"),
        zoned=ROWS.day.dt.tz_localize("Europe/Paris"),
        years=2.0,
        n=ROWS.index % 7,
    )
    inputs = ["log(x - 100)", "x / `price (€), net`", "on", "clock", "zoned"]
    model = modelspec.fit(
        table, "n", inputs=inputs, exposure="years", basis="linear", penalty="ridge"
    )
    served = loaded(log(model))
    assert np.isfinite(served.predict(served.input_example)).all()
    assert served.predict(table) == pytest.approx(model.predict(table))


def test_the_model_brings_its_own_code_and_names_no_package_of_ours(log, model, tmp_path):
    folder = Path(mlflow.artifacts.download_artifacts(f"runs:/{log(model)}/model", dst_path="got"))
    *pinned, wheel = (folder / "requirements.txt").read_text().split()
    assert f"mlflow=={mlflow.__version__}" in pinned
    assert "modelspec" not in "".join(pinned)
    site = tmp_path / "site"
    install = ["pip", "install", "-q", "--no-index", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", *install, wheel], cwd=folder, check=True)
    command = [sys.executable, "-c", FROM_THE_WHEEL, site, folder]
    assert subprocess.check_output(command, text=True) == "(1, 4)\n"


def test_task_model_takes_the_addresses_of_mlflow(
    log, model, client, real_console, tracking, monkeypatch
):
    run_id = log(model)
    mlflow.register_model(f"runs:/{run_id}/model", "prices")
    client.set_registered_model_alias("prices", "champion", "1")
    entity = client.get_run(run_id).outputs.model_outputs[0].model_id
    assert mlflow.register_model(f"models:/{entity}", "prices").version == 2
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    ROWS.to_csv("new.csv", index=False)
    predict = ["task=predict", "data.path=new.csv", f"tracking.dir={tracking.dir}"]
    for address in ("prices/1", "prices/2", "prices/latest", "prices@champion", entity):
        real_console.run(*predict, f"task.model=models:/{address}")
        assert list(pd.read_csv("predictions.csv").prediction) == pytest.approx(model.predict(ROWS))
    empty = tracking.log(Entry("no model"))
    for address in (
        "models:/prices/9",
        "models:/prices@other",
        "models:/",
        f"runs:/{empty}/model",
        "runs:/",
    ):
        assert real_console.refusal(*predict, f"task.model={address}").startswith("task.model: ")
