import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from modelspec.app.cli import main

PLUGIN = """
import os
import time

import submitit

from modelspec.data.sources import Synthetic
from modelspec.core.threads import own_cores

submitit.Job._results_timeout_s = 0  # its grace for slow shared disks


class Fatal(Synthetic, kind="fatal"):
    def load(self, needs):
        if self.size == 301:
            os._exit(9)
        if self.size == 300:  # so that it outlasts the job that dies beside it
            time.sleep(1.5)
        return super().load(needs).but(notes=[str(own_cores())])
"""
SWEEP = ["-m", "basis=linear", "report=json"]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "fatal.py").write_text(PLUGIN)
    (info := folder / "fatal-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: fatal\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[modelspec.components]\nfatal = fatal\n")
    return folder


def ranking(folder):
    """The table's rows without their run ids."""
    (path,) = folder.rglob("*-sweep-*/ranking.txt")
    return [line.split()[:-1] for line in path.read_text().split("\n\n")[1].splitlines()]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """The records and the ranking of a sweep in this process."""
    folder = tmp_path_factory.mktemp("serial")
    assert main([*SWEEP, "data.size=300,302", f"tracking.dir={folder}"]) == 0
    records = [json.loads(path.read_text()) for path in folder.glob("2*/*/report.json")]
    return sorted(records, key=lambda record: record["name"]), ranking(folder)


# This also fails if Submitit changes the files by which its jobs are awaited.
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_parallel_sweep_equals_a_serial_one_though_a_worker_dies(
    launcher, plugin, serial, tmp_path
):
    parallel, (expected, expected_ranking) = tmp_path / "it's parallel", serial
    parallel.mkdir()
    arguments = [*SWEEP, "data.size=301,300,302", "data=fatal", f"hydra/launcher={launcher}"]
    arguments += ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    done = subprocess.run(
        [sys.executable, "-m", "modelspec", *arguments],
        cwd=parallel,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(plugin), *sys.path])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert "1 of 3 runs failed:\nlinear-auto size=301: Its worker died" in done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines()]
    for record, other in zip(records, expected, strict=True):
        assert record["metrics"] == pytest.approx(other["metrics"])
        assert record["coefficients"] == pytest.approx(other["coefficients"])
        assert int(record["notes"][0]) <= max(1, os.cpu_count() // 2)
    assert ranking(parallel) == expected_ranking

    assert [path.name for path in parallel.iterdir()] == ["runs"]
    with closing(sqlite3.connect(parallel / "runs/mlflow.db")) as store:
        statuses = dict(store.execute("SELECT run_uuid, status FROM runs"))
        query = "SELECT run_uuid, value FROM tags WHERE key = 'mlflow.parentRunId'"
        parents = dict(store.execute(query))
    (parent,) = set(parents.values())
    assert statuses.pop(parent) == "FINISHED"
    assert parents.keys() == statuses.keys()
    assert [statuses.pop(record["run_id"]) for record in records] == ["FINISHED"] * 2
    assert list(statuses.values()) == ["FAILED"]


def test_a_launcher_that_is_not_installed_names_its_extra(monkeypatch, capsys):
    from hydra.core.config_store import ConfigStore
    from hydra.core.plugins import Plugins

    Plugins.instance()
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "joblib.yaml")
    assert main(["-m", "hydra/launcher=joblib", "seed=0,1"]) == 2
    assert "clone: pip install '.[joblib]'" in capsys.readouterr().err
