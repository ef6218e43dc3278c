import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest

from modelspec.app.tracking import Entry, Tracking, TrackingError, ui
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ConfigError

SERVE = """
import sys
from modelspec.app.tracking import Tracking

Tracking(dir=sys.argv[1]).serve_ui(port=0)
"""


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as http:
        http.request("GET", path)
        return http.getresponse().read().decode()


def test_the_ui_serves_a_moved_store_and_leaves_no_process(tracking, folder, tmp_path):
    run_id = tracking.log(Entry("run", folder))
    moved = shutil.move(tracking.dir, tmp_path / "moved ü?%41")

    command = [sys.executable, "-c", SERVE, moved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline()
            family = psutil.Process(process.pid).children(recursive=True)
            pattern = r"http://127\.0\.0\.1:(\d+)/#/experiments/(\d+)/runs\?.*ShareKey=(\w+)"
            port, experiment_id, view = re.match(pattern, link).groups()
            report = get(int(port), f"/get-artifact?run_id={run_id}&path=report.txt")
            answer = get(
                int(port), f"/api/2.0/mlflow/experiments/get?experiment_id={experiment_id}"
            )
        finally:
            process.terminate()

    assert report == "a report"
    tags = {tag["key"]: tag["value"] for tag in json.loads(answer)["experiment"]["tags"]}
    saved = json.loads(tags[f"mlflow.sharedViewState.{view}"])
    assert "params.`basis`" in saved["selectedColumns"]
    assert saved["orderByKey"] == "attributes.start_time"  # or sweeps would not hold their runs
    assert process.returncode == 0
    assert family
    assert not [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    assert list(tmp_path.iterdir()) == [moved]


def test_a_busy_port_is_named(tracking):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(ConfigError, match=f"cannot listen on 127.0.0.1:{port}"):
            tracking.serve_ui(port=port)


def test_an_absent_store_is_not_created(tmp_path):
    with pytest.raises(ConfigError, match="no runs in"):
        Tracking(dir=str(tmp_path)).serve_ui(port=0)
    assert not list(tmp_path.iterdir())


def test_a_server_that_dies_is_quoted(tmp_path, monkeypatch):
    (tmp_path / "mlflow.py").write_text("raise SystemExit('out of luck')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    store = Store(tmp_path)

    with pytest.raises(TrackingError, match="out of luck"):
        ui.serve(store, store.uri, "127.0.0.1", 0, "/")
