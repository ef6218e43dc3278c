import ast
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

import modelspec
from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.app.tracking.store import Store

RACER = """
import sys
import mlflow.store.tracking.sqlalchemy_store
from modelspec.app.tracking import Entry, Tracking

print("ready", flush=True)
input()
for index in range(3):
    Tracking(dir=sys.argv[1]).log(Entry("run", dataset=f"data {index}", digest="ab12"))
"""

# With a cache of one page, the unfinished tables are in the file when the process dies.
DIES_WHILE_CREATING = """
import os, pathlib, sys
from modelspec.app.tracking import store

def half_of_a_store(root):
    yield "PRAGMA cache_size = 1"
    yield "CREATE TABLE experiments AS SELECT zeroblob(1000000)"
    os._exit(9)

store._empty_store = half_of_a_store
store.Store(pathlib.Path(sys.argv[1])).prepare()
"""


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_parallel_first_runs_share_one_experiment(tmp_path):
    command = [sys.executable, "-c", RACER, str(tmp_path / "runs")]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    racers = [subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)

    assert [racer.communicate() for racer in racers] == [("", "")] * 4
    client = MlflowClient(Store(tmp_path / "runs").uri)
    [experiment] = client.search_experiments(filter_string="name != 'Default'")
    runs = client.search_runs([experiment.experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 12
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_a_kill_during_creation_leaves_a_store_that_opens(tmp_path):
    died = subprocess.run([sys.executable, "-c", DIES_WHILE_CREATING, tmp_path])
    assert died.returncode == 9
    assert (tmp_path / "mlflow.db").stat().st_size > 0

    run_id = Tracking(dir=str(tmp_path)).log(Entry("run"))
    assert MlflowClient(Store(tmp_path).uri).get_run(run_id).info.status == "FINISHED"


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_relocated_store_never_touches_the_old_folder(
    tracking, folder, tmp_path, monkeypatch, relocate
):
    old_run = tracking.log(Entry("old", folder))
    home = Path(relocate(tracking.dir, tmp_path / "new ü%20?"))
    relocated, left_behind = Tracking(dir=str(home)), files(tracking.dir)

    assert relocated.model_path(old_run).is_relative_to(home)
    new_folder = relocated.new_folder("new")
    (new_folder / "model.json").write_text("new")
    new_run = relocated.log(Entry("new", new_folder))

    assert files(tracking.dir) == left_behind
    assert relocated.model_path(new_run).read_text() == "new"
    shutil.rmtree(tracking.dir, ignore_errors=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store(home).uri)
    model = download_artifacts(f"runs:/{old_run}/model", dst_path=str(tmp_path / "out"))
    assert Path(model, "model.json").read_text() == '{"a": "model"}'


def test_no_table_of_mlflow_keeps_the_old_place(tracking, client, folder, tmp_path):
    """It fails when MLflow comes to store a path in one more column, or renames one."""
    run = client.get_run(tracking.log(Entry("run", folder))).info
    client.create_registered_model("curve")
    client.create_model_version("curve", f"{run.artifact_uri}/model", run.run_id)
    old, moved = Store(Path(tracking.dir)), Store(shutil.copytree(tracking.dir, tmp_path / "new"))
    moved.prepare()

    with closing(sqlite3.connect(moved.database)) as db:
        dump = "\n".join(db.iterdump())
    assert moved.artifact_root in dump
    assert old.artifact_root not in dump


def test_only_the_store_reaches_past_the_public_interfaces():
    private = ("hydra._internal", "mlflow.store", "mlflow.utils", "sqlite3", "sqlalchemy")
    reaching = {
        file.name
        for file in Path(modelspec.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        if (getattr(node, "module", None) or node.names[0].name).startswith(private)
    }
    assert reaching == {"store.py"}


def test_a_store_can_be_replaced_while_the_process_lives(tracking, folder, template):
    tracking.log(Entry("before"))
    kept = Path(shutil.move(folder, "kept"))
    shutil.rmtree(tracking.dir)
    shutil.copytree(template, tracking.dir)

    assert tracking.model_path(tracking.log(Entry("after", kept))).is_file()


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    tracking = Tracking(dir=str(tmp_path))

    with pytest.raises(TrackingError, match=r"mlflow\.db: file is not a database"):
        tracking.log(Entry("run"))
    with pytest.raises(TrackingError, match=r"mlflow\.db: file is not a database"):
        tracking.model_path("abc")


def test_a_database_address_keeps_artifacts_in_the_folder(tracking, folder, tmp_path):
    direct = Tracking(dir=str(tmp_path / "files"), uri=Store(Path(tracking.dir)).uri)
    run_id = direct.log(Entry("run", folder))

    assert (tmp_path / "files/artifacts" / run_id / "artifacts/report.txt").is_file()
    assert direct.model_path(run_id).read_text() == '{"a": "model"}'
