import json
import math
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy.orm import Session

from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.core.errors import ConfigError


def test_a_run_holds_all_of_its_entry(tracking, client, folder):
    entry = Entry(
        "kernel-linf",
        folder,
        params={
            "basis": {"kind": "additive", "family": {"kind": "spline", "degree": 3}},
            "data": {"inputs": ["größe", "007"], "weights": None},
            "terms": [{"kind": "linear"}],
            "intercept": True,
        },
        metrics={"test_rmse": np.float32(0.5), "r2": None, "gap": math.inf, "bias": math.nan},
        curves={"objective": [(1, 3.0), (2, math.inf), (5, 1.0)]},
        tags={"solver": "cvxpy"},
        start_time=1_700_000_000.5,
        dataset="cars.csv",
        digest="ab" * 32,
    )
    run = client.get_run(tracking.log(entry))

    assert (run.info.run_name, run.info.status) == ("kernel-linf", "FINISHED")
    assert run.info.start_time == 1_700_000_000_500
    assert run.data.params == {
        "basis": "additive",
        "basis.family": "spline",
        "basis.family.degree": "3",
        "data.inputs": '["größe", "007"]',
        "data.weights": "null",
        "terms.0": "linear",
        "intercept": "true",
    }
    assert run.data.metrics == {"test_rmse": 0.5, "objective": 1.0}
    history = client.get_metric_history(run.info.run_id, "objective")
    assert [(point.step, point.value) for point in history] == [(1, 3.0), (5, 1.0)]
    assert (run.data.tags["solver"], run.data.tags["data_digest"]) == ("cvxpy", "ab" * 32)
    assert run.inputs.dataset_inputs[0].dataset.name == "cars.csv"
    assert {a.path for a in client.list_artifacts(run.info.run_id)} == {
        "model",
        "model.json",
        "report.txt",
    }
    assert client.get_logged_model(run.outputs.model_outputs[0].model_id).status == "READY"
    assert list(Path.cwd().iterdir()) == [Path(tracking.dir)]


def test_awkward_names_lose_no_value(tracking, client):
    names = ["price (€), net", "price [€], net", "a^2", "a*2", "a_2", "", ".", "..", "../a", "a//b"]
    names += ["x" * 300, "x" * 301, "温度", "line\nbreak", "bad\udcffbyte", "a.b"]
    values = {name: index for index, name in enumerate(names)}
    params = values | {"a": {"b": "nested"}, "long": "y" * 7000}
    run = client.get_run(tracking.log(Entry("n" * 999, params=params, metrics=values, tags=values)))

    assert sorted(run.data.metrics.values()) == list(range(len(names)))
    assert set(run.data.params.values()) == {*map(str, values.values()), "nested", "y" * 5999 + "…"}
    assert run.data.metrics["a_2"] == values["a_2"]

    alone = client.get_run(tracking.log(Entry("alone", metrics={"a*2": values["a*2"]})))
    assert alone.data.metrics.items() <= run.data.metrics.items()


def test_tables_keep_text_as_text(tracking, client):
    rows = [{"term": "007", "value": np.float64(1.5)}, {"term": "<b>é</b>", "value": math.nan}]
    run_id = tracking.log(Entry("run", tables={"coefficients": rows}))

    table = client.load_table(
        client.get_run(run_id).info.experiment_id, "tables/coefficients.json", [run_id]
    )
    assert list(table["term"]) == ["007", "<b>é</b>"]
    stored = Path(client.download_artifacts(run_id, "tables/coefficients.json")).read_text()
    assert json.loads(stored)["data"] == [["007", 1.5], ["<b>é</b>", None]]


def test_a_failed_run_has_its_reason_and_no_model(tracking, client):
    run_id = tracking.log(Entry("run", status="FAILED", reason="no optimum"))

    run = client.get_run(run_id)
    assert (run.info.status, run.data.tags["reason"]) == ("FAILED", "no optimum")
    with pytest.raises(ConfigError, match="has no model"):
        tracking.model_path(run_id)


@pytest.mark.parametrize("step", ["create_run", "log_batch", "log_model_artifact"])
@pytest.mark.parametrize(
    ("cause", "raised", "status", "reason"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, "KILLED", "Interrupted"),
        (OSError("disk full"), TrackingError, "FAILED", "disk full"),
    ],
)
def test_no_run_is_left_running(
    tracking, client, folder, monkeypatch, step, cause, raised, status, reason
):
    original = getattr(type(client), step)

    def then_fail(*arguments, **options):
        original(*arguments, **options)
        raise cause

    monkeypatch.setattr(type(client), step, then_fail)
    with pytest.raises(raised):
        tracking.log(Entry("run", folder))

    [run] = client.search_runs([client.get_experiment_by_name("modelspec").experiment_id])
    assert run.info.status == status
    assert reason in run.data.tags["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_transactions(tracking, client, folder, monkeypatch, number):
    commit, signals = Session.commit, [number]

    def signal_then_commit(session):
        if signals:
            signal.raise_signal(signals.pop())
        commit(session)

    monkeypatch.setattr(Session, "commit", signal_then_commit)
    previous = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tracking.log(Entry("run", folder))
    finally:
        assert signal.signal(number, previous) is signal.default_int_handler

    [run] = client.search_runs([client.get_experiment_by_name("modelspec").experiment_id])
    assert run.info.status == "FINISHED"
    assert tracking.model_path(run.info.run_id).is_file()


def test_a_deleted_experiment_gives_up_its_name_and_keeps_its_runs_deleted(
    tracking, client, folder
):
    old = client.get_run(tracking.log(Entry("before", folder))).info
    client.delete_experiment(old.experiment_id)

    new = client.get_run(tracking.log(Entry("after"))).info
    assert client.get_experiment_by_name("modelspec").experiment_id == new.experiment_id
    assert [run.info.run_name for run in client.search_runs([new.experiment_id])] == ["after"]
    assert client.get_run(old.run_id).info.lifecycle_stage == "deleted"
    assert client.get_experiment(old.experiment_id).lifecycle_stage == "deleted"
    assert not client.search_logged_models([old.experiment_id, new.experiment_id])
    assert tracking.log(Entry("before", folder, is_retried=True, run_id=old.run_id)) == old.run_id


def test_only_a_run_whose_process_is_gone_is_closed(tracking, client):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    alive, dead, elsewhere = (tracking.log(Entry("run", status="RUNNING")) for _ in range(3))
    client.set_tag(elsewhere, "modelspec.host", "another machine")
    for run_id in (dead, elsewhere):
        client.set_tag(run_id, "modelspec.pid", gone.pid)

    tracking.log(Entry("next"))
    statuses = [client.get_run(run_id).info.status for run_id in (alive, dead, elsewhere)]
    assert statuses == ["RUNNING", "KILLED", "RUNNING"]


def test_mlflows_variables_direct_a_run_unless_a_setting_does(
    tracking, client, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "theirs")
    elsewhere = Tracking(dir=str(tmp_path / "files"))
    for place, name in ((elsewhere, "theirs"), (elsewhere.but(experiment="ours"), "ours")):
        run = client.get_run(place.log(Entry("run")))
        assert client.get_experiment(run.info.experiment_id).name == name
    assert not (tmp_path / "files/mlflow.db").exists()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nowhere://ada:s3cret@host")
    for uri in ("local", client.tracking_uri):
        assert client.get_run(tracking.but(uri=uri).log(Entry("run")))
    with pytest.raises(TrackingError, match=r"^MLFLOW_TRACKING_URI: cannot use") as caught:
        tracking.log(Entry("run"))
    assert "s3cret" not in str(caught.value)


def test_the_models_of_a_store_share_one_wheel(tracking, folder):
    for _ in range(2):
        tracking.log(Entry("run", folder))
    wheels = list(Path(tracking.dir).rglob("*.whl"))
    assert len(wheels) == 5
    assert len({wheel.stat().st_ino for wheel in wheels}) == 1


def test_attached_files_are_artifacts(tracking, client, folder):
    run_id = tracking.log(Entry("run"))
    tracking.attach(run_id, [folder / "report.txt"])

    assert [artifact.path for artifact in client.list_artifacts(run_id)] == ["report.txt"]


def test_an_unknown_run_is_named(tracking, tmp_path):
    for place in (tracking, Tracking(dir=str(tmp_path / "absent"))):
        with pytest.raises(ConfigError, match=f'no run "abc" in {re.escape(place.dir)}'):
            place.model_path("abc")
    assert not (tmp_path / "absent").exists()


def test_folders_are_new_and_readable(tmp_path):
    tracking = Tracking(dir=str(tmp_path))
    folders = {tracking.new_folder("../kernel linf") for _ in range(600)}

    assert len(folders) == 600
    path = folders.pop().relative_to(tmp_path).as_posix()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d/\d{6}-kernel-linf-[0-9a-f]{4}", path)


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "runs").touch()
    with pytest.raises(ConfigError, match=r"tracking\.dir: cannot write"):
        Tracking(dir=str(tmp_path / "runs")).new_folder("run")


def test_only_logging_imports_mlflow(tracking, folder):
    script = """if True:
        import sys
        from modelspec.app.tracking import Tracking

        tracking = Tracking(dir=sys.argv[1])
        tracking.model_path(sys.argv[2])
        tracking.new_folder("run")
        assert "mlflow" not in sys.modules
    """
    run_id = tracking.log(Entry("run", folder))
    subprocess.run([sys.executable, "-c", script, tracking.dir, run_id], check=True)


@pytest.mark.parametrize(("before", "after"), [(None, "true"), ("false", "false")])
def test_telemetry_is_off_unless_the_user_chose(tracking, monkeypatch, before, after):
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    if before:
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", before)
    tracking.log(Entry("run"))

    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == after
    assert "MLFLOW_HTTP_REQUEST_TIMEOUT" not in os.environ
