import importlib
import json
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
import tqdm

import modelspec
from modelspec.app.tasks import fit
from modelspec.app.tracking.store import Store

# Stops at the first logging, and says what was loaded when the answer was printed.
WATCHED = """
import sys
from modelspec.app import cli, running

def say(text):
    print(sorted({"mlflow", "matplotlib", "sklearn"} & set(sys.modules)))
    sys.exit()

running.say = say
cli.main(sys.argv[1:])
"""


def stored_runs(folder="runs"):
    from mlflow import MlflowClient

    client = MlflowClient(Store(Path(folder).resolve()).uri)
    return client.search_runs([client.get_experiment_by_name("modelspec").experiment_id])


def test_an_interrupted_fit_is_recorded_as_killed(real_console, monkeypatch):
    for number in (signal.SIGINT, signal.SIGTERM):
        monkeypatch.setattr(fit, "fit_dataset", lambda *_, n=number: signal.raise_signal(n))
        real_console.run(status=130)
    assert [run.info.status for run in stored_runs()] == ["KILLED", "KILLED"]


def test_an_interrupt_waits_for_an_import_to_end(console, monkeypatch):
    def import_then_work(*_):
        importlib.import_module("fragile")
        for _ in range(200):
            time.sleep(0.01)

    Path("fragile.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(fit, "fit_dataset", import_then_work)
    console.run(status=130)
    assert sys.modules.pop("fragile")
    assert [entry.status for entry in console.logged] == ["KILLED"]


def test_runs_share_one_store_that_can_move(real_console, line):
    import mlflow.pyfunc
    import pandas as pd

    odd = f"data.missing_marks=[{'x' * 7000}]"
    first, _ = real_console.records("-m", *line, "loss=l2,l1", odd)
    model = modelspec.load(first["model"])
    from_python = modelspec.log(model)
    assert sorted(path.name for path in Path().iterdir()) == ["line.csv", "runs"]
    loaded = mlflow.pyfunc.load_model(next(Path("runs").rglob("MLmodel")).parent)
    assert np.ravel(loaded.predict(pd.DataFrame({"x": [10.0]}))) == pytest.approx([21], abs=0.6)
    Path("runs").rename("moved")
    assert {first["run_id"], from_python} < {run.info.run_id for run in stored_runs("moved")}
    predict = ["task=predict", f"task.model={first['run_id']}", *line[:2], "tracking.dir=moved"]
    real_console.run(*predict)
    assert pd.read_csv("predictions.csv").prediction[0] == pytest.approx(model.predict([0])[0])
    real_console.run(*line, "tracking.dir=moved")
    assert not Path("runs").exists()


@pytest.mark.parametrize("sweep", [[], ["-m", "hydra/launcher=submitit_local"]])
def test_a_dead_server_costs_no_result_and_shows_no_password(
    real_console, line, dead_server, sweep
):
    started = time.monotonic()
    records = real_console.records(*line, *sweep, f"tracking.uri={dead_server}", status=1)
    assert time.monotonic() - started < 60  # MLflow by itself waits four minutes
    assert "results are kept" in real_console.err
    assert all(modelspec.load(record["model"]) and not record["run_id"] for record in records)
    assert "hunter" not in real_console.out + real_console.err
    files = filter(Path.is_file, Path("runs").rglob("*"))
    assert not [file for file in files if b"hunter" in file.read_bytes()]
    assert "task=log 'tracking.uri=http://me:***@" in real_console.err


@pytest.mark.parametrize(
    ("form", "status"),
    [("--cfg tracking.uri={}", 0), ("tracking={}", 2), ("--uri={}", 2), ("{}", 2), ("seed={}", 2)],
)
def test_no_message_shows_a_password(console, dead_server, form, status):
    console.run(*form.format(dead_server.replace(",", "")).split(), status=status)
    assert "me:***@" in console.out + console.err
    assert "hunter" not in console.out + console.err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no rows"),
        ("a,1\nb,2\nc,3", 'no column can serve as an input; left out "x" (identifier)'),
        ("1,2\n2,inf\n3,4", 'line 3, column "y": the value is infinite'),
    ],
)
def test_a_table_that_allows_no_fit_is_explained(console, rows, message):
    Path("t.csv").write_text(f"x,y\n{rows}")
    assert message in console.refusal("data=file", "data.path=t.csv", "data.target=y")


@pytest.mark.parametrize("rows", ["1,2\n2,2\n3,2\n4,2", "1,2\n2,3\n3,7"])
def test_a_constant_target_and_more_terms_than_rows_are_fitted_exactly(console, rows):
    Path("t.csv").write_text(f'x,"price (€), net"\n{rows}', encoding="utf-8")
    table = ["data=file", "data.path=t.csv", "data.target=price (€), net"]
    record = console.record(*table, "basis/family=polynomial", "basis.family.degree=8")
    assert record["metrics"]["train_max"] == pytest.approx(0, abs=1e-9)


def test_work_beyond_a_memory_cap_is_refused(tmp_path):
    capped = 'ulimit -v 2000000; exec "$0" -m modelspec data.size=50000000'
    result = subprocess.run(
        ["sh", "-c", capped, sys.executable], cwd=tmp_path, capture_output=True, timeout=20
    )
    assert result.returncode == 2
    assert b"GB is free" in result.stderr


def test_the_answer_comes_before_the_slow_imports(line):
    result = subprocess.run([sys.executable, "-c", WATCHED, *line], capture_output=True)
    assert result.stdout == b"[]\n", result.stderr


@pytest.mark.parametrize("report", ["text", "json"])
def test_a_closed_pipe_costs_no_run(console, line, monkeypatch, report):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        console.run("-m", *line, "seed=0,1", f"report={report}")
    names = {json.loads(file.read_text())["name"] for file in Path().rglob("report.json")}
    assert len(names) == 2


def test_progress_shows_on_a_terminal_only(console, line, monkeypatch):
    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda steps, **others: bar(steps, **others | {"delay": 0}))
    console.run("-m", *line, "seed=0,1")
    assert console.err == ""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    os.set_blocking(screen, False)
    with os.fdopen(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        console.run("-m", *line, "seed=0,1")
        assert b"Runs:" in os.read(screen, 10_000)
    os.close(screen)
