import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from modelspec.app.tracking import Entry, Tracking
from modelspec.app.tracking.store import Store

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A store with one run. A copy is much quicker than a new store."""
    folder = tmp_path_factory.mktemp("template")
    Tracking(dir=str(folder), experiment="template").log(Entry("first"))
    return folder


@pytest.fixture
def tracking(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Tracking(dir=str(shutil.copytree(template, tmp_path / "my runs? 100%41 #größe")))


@pytest.fixture
def client(tracking):
    from mlflow import MlflowClient

    return MlflowClient(Store(Path(tracking.dir)).uri)


@pytest.fixture
def folder(tracking):
    """A run's files. Logging never reads the model, so any text will do."""
    folder = tracking.new_folder("kernel-linf")
    (folder / "model.json").write_text('{"a": "model"}')
    (folder / "report.txt").write_text("a report")
    return folder


@pytest.fixture(scope="session")
def mlflow_serving():
    """Runs an `mlflow` command that listens on loopback, and gives its port."""

    @contextmanager
    def serving(*arguments, cwd, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "mlflow", *arguments, "--workers", "1"]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        environment["MLFLOW_MODEL_CATALOG_URI"] = ""
        # `mlflow models serve` looks for uvicorn on the path.
        scripts = str(Path(sys.executable).parent)
        environment["PATH"] = os.pathsep.join([scripts, os.environ["PATH"]])
        with subprocess.Popen(command, cwd=cwd, env=os.environ | environment) as process:
            try:
                _wait_for(port, process)
                yield port
            finally:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()

    return serving


@pytest.fixture(scope="session")
def server(mlflow_serving, template, tmp_path_factory):
    """The folder and the address of a real MLflow server."""
    home = tmp_path_factory.mktemp("server")
    shutil.copy(template / "mlflow.db", home)
    with mlflow_serving("server", "--backend-store-uri", Store(home).uri, cwd=home) as port:
        yield home, f"127.0.0.1:{port}"


def _wait_for(port, process):
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as http:
            http.request("GET", "/health")
            http.getresponse()
            return
        time.sleep(0.1)
    pytest.fail("MLflow did not start.")
