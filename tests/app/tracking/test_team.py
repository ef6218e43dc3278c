"""The whole of docs/team.md, and the stores that the first release made."""

import json
import os
import signal
import subprocess
import sys
import tarfile
from contextlib import closing
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.entities import ViewType

from modelspec.app import release
from modelspec.app.tasks import fit

FIRST_RELEASE = "a65cd43"
# Dies with its third job half logged.
KILLED = """
import os, signal, sys
from mlflow import MlflowClient
from modelspec.app import cli

calls, finalize = [], MlflowClient.finalize_logged_model

def finalize_or_die(*arguments):
    calls.append(arguments)
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return finalize(*arguments)

MlflowClient.finalize_logged_model = finalize_or_die
cli.main(sys.argv[1:])
"""
# Two runs in the store, and one that a closed port of its own did not take.
THREE_RUNS = """
import socket, sys
from modelspec.app import cli
from modelspec.app.tasks import fit

fit._draw = lambda *arguments: []
assert cli.main(sys.argv[1:]) == cli.main([*sys.argv[1:], "basis=additive"]) == 0
with socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    uri = f"tracking.uri=http://127.0.0.1:{closed.getsockname()[1]}"
    assert cli.main([*sys.argv[1:], "loss=l1", uri]) == 1
"""


def post(port, body, kind="application/json"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as http:
        http.request("POST", "/invocations", body, {"Content-Type": kind})
        answer = http.getresponse()
        return answer.status, json.load(answer)


def test_a_sweep_is_killed_resumed_and_compared_and_its_winner_served(
    server, real_console, mlflow_serving, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{server[1]}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    monkeypatch.setenv("LOGNAME", "ada")
    x = np.linspace(0, 6, 80)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 80)
    pd.DataFrame({"x": x, "y": y}).to_csv("rows.csv", index=False)
    sweep = ["-m", "data.path=rows.csv", "data.target=y", "basis=linear,additive", "loss=l1,l2"]

    killed = subprocess.run([sys.executable, "-c", KILLED, *sweep])
    assert killed.returncode == -signal.SIGKILL
    client = mlflow.MlflowClient()
    experiment = [client.get_experiment_by_name("team").experiment_id]
    before = sorted(run.info.status for run in client.search_runs(experiment))
    assert before == ["FINISHED", "FINISHED", "RUNNING", "RUNNING"]

    fits, fit_dataset = [], fit.fit_dataset
    monkeypatch.setattr(fit, "fit_dataset", lambda *given: fits.append(1) or fit_dataset(*given))
    assert "Resume   3 runs had finished before" in real_console.run(*sweep, "resume=true")
    assert len(fits) == 1
    # Not by their order in time: a sweep may start in the same millisecond as its first job.
    runs = client.search_runs(experiment)
    parent, *children = sorted(runs, key=lambda run: "mlflow.parentRunId" in run.data.tags)
    names = ["additive-l1", "additive-l2", "linear-l1", "linear-l2"]
    assert sorted(run.info.run_name for run in children) == names
    assert sorted(model.name for model in client.search_logged_models(experiment)) == names
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {parent.info.run_id}
    assert {run.info.status for run in [*children, parent]} == {"FINISHED"}
    (discarded,) = client.search_runs(experiment, run_view_type=ViewType.DELETED_ONLY)
    assert discarded.info.status == "KILLED"
    for run in [*children, parent]:
        assert run.data.tags["command"].startswith(" ".join(["python -m modelspec", *sweep]))
        assert (run.info.user_id, run.data.tags["modelspec.version"]) == ("ada", release.version())
        assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]

    best = min(children, key=lambda run: run.data.metrics["generalization_error"]).info.run_id
    assert parent.data.tags["best_run_id"] == best
    mlflow.register_model(f"runs:/{best}/model", "wave")
    Path("new.csv").write_text("x\n1.5\n9\n")
    real_console.run(
        "task=predict", "task.model=models:/wave/1", "data.path=new.csv", "task.interval=0.9"
    )
    expected = pd.read_csv("predictions.csv").drop(columns="x").fillna("")
    assert expected.prediction[0] == pytest.approx(1, abs=0.1)

    serve = ["models", "serve", "-m", "models:/wave/1", "--env-manager", "local"]
    with mlflow_serving(*serve, cwd=tmp_path) as port:
        request = {"dataframe_records": [{"x": 1.5}, {"x": 9}], "params": {"interval": 0.9}}
        _, table = post(port, json.dumps(request))
        _, plain = post(port, Path("new.csv").read_text(), "text/csv")
        status, refusal = post(port, json.dumps({"dataframe_records": [{"z": 1}]}))
    pd.testing.assert_frame_equal(pd.DataFrame(table["predictions"]), expected, check_dtype=False)
    assert plain["predictions"] == pytest.approx(list(expected.prediction))
    assert (status, "missing inputs ['x']" in refusal["message"]) == (400, True)


def test_a_store_of_the_first_release_opens_whole_and_takes_new_runs(
    real_console, line, tmp_path, monkeypatch
):
    archive = ["git", "archive", FIRST_RELEASE, "modelspec", "conf"]
    source = subprocess.run(archive, cwd=Path(__file__).parents[3], capture_output=True)
    if source.returncode:
        pytest.skip("the first release is not in this clone's history")
    with tarfile.open(fileobj=BytesIO(source.stdout)) as files:
        files.extractall("old", filter="data")
    old = os.environ | {"PYTHONPATH": str(tmp_path / "old")}
    subprocess.run([sys.executable, "-c", THREE_RUNS, *line], env=old, check=True)
    Path("runs").rename("kept")
    records = {
        (record := json.loads(file.read_text()))["name"]: record | {"folder": file.parent}
        for file in Path("kept").glob("*/*/report.json")
    }

    real_console.run("task=log", "tracking.dir=kept")
    real_console.run("-m", *line, "loss=linf,huber", "tracking.dir=kept")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/kept/mlflow.db")
    runs = mlflow.search_runs(experiment_names=["modelspec"], output_format="list")
    assert [run.info.status for run in runs] == ["FINISHED"] * 6
    for name, record in records.items():
        (run,) = [run for run in runs if run.info.run_name == name]
        assert run.data.metrics["test_rmse"] == record["metrics"]["test_rmse"]
        address = f"runs:/{run.info.run_id}/model"
        served = mlflow.pyfunc.load_model(address).predict(pd.read_csv("line.csv"))
        real_console.run("task=predict", f"task.model={address}", *line[:2], "tracking.dir=kept")
        assert list(pd.read_csv("predictions.csv").prediction) == pytest.approx(served)
        errors = np.abs(served - pd.read_csv("line.csv").y)
        assert errors.max() == pytest.approx(record["metrics"]["train_max"])

    # Its resolved.yaml has the tuned values, which must not be tested on the rows that tuned them.
    tuned, plain = (
        records[name]["folder"] / "resolved.yaml" for name in ("additive-l2", "linear-l2")
    )
    assert real_console.record("-cn", str(tuned))["metrics"]["generalization_error"] is None
    assert "tuned on all the rows" in real_console.err
    assert real_console.record("-cn", str(plain))["metrics"]["generalization_error"] > 0
    assert not Path("runs").exists()
