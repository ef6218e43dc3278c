import base64
import json
import logging
import socket
import threading
import time
import traceback
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from modelspec.app.tracking import Entry, Tracking, TrackingError, connection
from modelspec.app.tracking.connection import connect
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ConfigError

LOGIN = "ada:s3cr%40t"


@pytest.fixture
def remote(server, tmp_path):
    return Tracking(dir=str(tmp_path / "local"), uri=f"http://{LOGIN}@{server[1]}")


@pytest.fixture
def gate(server, monkeypatch):
    """Stands before the server. `refusal` gives a status in place of its answer, or None."""

    class Gate(BaseHTTPRequestHandler):
        excuse = b"No."

        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if status := Gate.refusal(f"{self.command} {self.path}"):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(Gate.excuse)
                return
            with closing(HTTPConnection(server[1], timeout=30)) as http:
                http.request(self.command, self.path, body, {"Content-Type": "application/json"})
                answer = http.getresponse()
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

        def log_message(self, *arguments):
            pass

    monkeypatch.setattr(connection, "PAUSES", [0] * len(connection.PAUSES))
    with HTTPServer(("127.0.0.1", 0), Gate) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        Gate.uri = f"http://127.0.0.1:{http.server_port}"
        yield Gate
        http.shutdown()


def runs_in(server, experiment):
    client = MlflowClient(f"http://{server[1]}")
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def failure(tracking):
    """All that a user could see of the error, and the seconds that it took."""
    start = time.monotonic()
    with pytest.raises(TrackingError) as caught:
        tracking.log(Entry("run"))
    seconds = time.monotonic() - start
    return "".join(traceback.format_exception(caught.value)), seconds


def test_a_server_takes_the_run_and_never_the_password(server, remote, folder, capfd):
    home, address = server
    uri = remote.uri
    entry = Entry(
        "run", folder, {"uri": uri}, {"gap": 0.0}, tags={"command": uri}, tables={"t": [{"u": uri}]}
    )
    run_id = remote.log(entry)
    (folder / "fit.png").write_bytes(b"picture")
    remote.attach(run_id, [folder / "fit.png"])

    assert remote.model_path(run_id).read_text() == '{"a": "model"}'
    assert capfd.readouterr() == ("", "")
    client = MlflowClient(f"http://{address}")
    run = client.get_run(run_id)
    assert (run.info.status, run.data.params["uri"]) == ("FINISHED", f"http://ada:***@{address}")
    assert "fit.png" in [artifact.path for artifact in client.list_artifacts(run_id)]
    assert not any(b"s3cr" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not Store(folder.parents[2] / "local").database.exists()


def test_a_server_names_a_missing_run_or_model(remote):
    for run_id in ("0" * 32, "../elsewhere"):
        with pytest.raises(ConfigError, match=r"no run .* in http://ada:\*\*\*@"):
            remote.model_path(run_id)
    with pytest.raises(ConfigError, match="has no model"):
        remote.model_path(remote.log(Entry("run")))


def test_the_ui_of_a_server_is_only_a_link(server, remote, capsys):
    remote.log(Entry("run"))
    remote.serve_ui()

    number = MlflowClient(f"http://{server[1]}").get_experiment_by_name("modelspec").experiment_id
    assert capsys.readouterr().out.startswith(f"http://{server[1]}/#/experiments/{number}/runs?")


def test_the_login_is_sent_and_a_refusal_explained(tmp_path):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        try:
            uri = f"http://{LOGIN}@127.0.0.1:{http.server_port}"
            message, _ = failure(Tracking(dir=str(tmp_path), uri=uri))
        finally:
            http.shutdown()

    assert set(logins) == {b"ada:s3cr@t"}
    assert "401" in message
    assert "s3cr" not in message


def test_a_closed_port_fails_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://{LOGIN}@127.0.0.1:{closed.getsockname()[1]}"
        message, seconds = failure(Tracking(dir=str(tmp_path), uri=uri))

    assert "no answer from http://ada:***@127.0.0.1" in message
    assert "s3cr" not in message
    assert seconds < 3


@pytest.mark.parametrize(
    ("status", "excuse"),
    [(429, b"No."), (503, b""), (503, b'{"error_code": "TEMPORARILY_UNAVAILABLE"}'), (429, b"{}")],
)
def test_a_busy_server_is_asked_again(server, gate, folder, tmp_path, status, excuse):
    seen, gate.excuse = set(), excuse
    gate.refusal = lambda request: None if request in seen else seen.add(request) or status
    tracking = Tracking(dir=str(tmp_path), uri=gate.uri, experiment=tmp_path.name)
    run_id = tracking.log(Entry("run", folder))

    assert [run.info.status for run in runs_in(server, tmp_path.name)] == ["FINISHED"]
    assert tracking.model_path(run_id).read_text() == '{"a": "model"}'
    gate.refusal = lambda request: status
    assert ("cannot use" if excuse == b"{}" else "is busy or unavailable") in failure(tracking)[0]


def test_a_server_without_logged_models_gets_the_run_and_its_model(server, gate, folder, tmp_path):
    gate.refusal = lambda request: 404 if "logged-models" in request else None
    tracking = Tracking(dir=str(tmp_path), uri=gate.uri, experiment="older")
    tracking.log(Entry("run", folder, metrics={"a": 1}))

    (run,) = runs_in(server, "older")
    assert (run.info.status, run.data.metrics) == ("FINISHED", {"a": 1})
    assert tracking.model_path(run.info.run_id).is_file()
    model = download_artifacts(
        f"runs:/{run.info.run_id}/model", dst_path="got", tracking_uri=gate.uri
    )
    assert Path(model, "MLmodel").is_file()


def test_one_timeout_does_not_silence_a_server(gate, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    tracking, answer = Tracking(dir=str(tmp_path), uri=gate.uri), threading.Event()
    gate.refusal = lambda request: answer.wait(5) and None
    assert "no answer" in failure(tracking)[0]

    answer.set()
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT")
    assert tracking.log(Entry("run"))


def test_a_sweep_waits_once_for_a_server_and_sends_all_later(server, gate, real_console, line):
    fitted = []

    def refusal(request):
        fitted.append(len(list(Path("runs").glob("*/*/model.json"))))
        if len(fitted) == 1:
            time.sleep(0.5)
            return 500
        return None

    gate.refusal = refusal
    sweep = ["-m", *line, "seed=0,1,2", f"tracking.uri={gate.uri}", "tracking.experiment=back"]
    records = real_console.records(*sweep)

    assert set(fitted) == {1, 3}
    assert {r["run_id"] for r in records} < {run.info.run_id for run in runs_in(server, "back")}


def test_what_could_not_be_logged_is_sent_later_and_once(server, gate, real_console, line):
    gate.refusal = lambda request: 500 if "runs/log-inputs" in request else None
    place = [f"tracking.uri={gate.uri}", "tracking.experiment=later"]
    real_console.run("-m", *line, "loss=l1,l2", *place, status=1)
    real_console.run(*line, "loss=linf", *place, status=1)
    assert f"task=log tracking.uri={gate.uri}" in real_console.err
    real_console.run("task=log", place[0], status=1)

    gate.refusal = lambda request: None
    real_console.run("task=log", place[0])
    assert "no run was waiting" in real_console.run("task=log", place[0])
    (sweep_folder,) = Path("runs").glob("*/*-sweep-*")
    again = real_console.record("task=log", f"task.folder={sweep_folder}", place[0])

    runs = {run.info.run_name: run for run in runs_in(server, "later")}
    assert [run.info.status for run in runs_in(server, "later")] == ["FINISHED"] * 4
    parent, *children = (runs[one["name"]] for one in again["runs"])
    assert [run.data.tags["mlflow.parentRunId"] for run in children] == [parent.info.run_id] * 2
    assert parent.data.tags["best_run_id"] in [run.info.run_id for run in children]
    assert "mlflow.parentRunId" not in runs["linear-linf"].data.tags
    assert runs["linear-l1"].outputs.model_outputs
    assert "holds no finished run" in real_console.refusal("task=log", "task.folder=.")


def test_mlflow_logs_no_password(remote, tmp_path, capfd):
    with connect(Store(tmp_path), remote.uri):
        logging.getLogger("mlflow.store").warning("No engine for %s", remote.uri)

    assert "No engine for http://ada:***@" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("uri", "masked"),
    [
        ("https://ada:p@ss/w#r?d@host:5000/mlflow", "https://ada:***@host:5000/mlflow"),
        ("postgresql://mlflow:mlflow@db/mlflow", "postgresql://mlflow:***@db/mlflow"),
        ("mysql+pymysql://db/runs?password=pw&a=1", "mysql+pymysql://db/runs?password=***&a=1"),
        ('http://ada:größe"@host', "http://ada:***@host"),
        ("http://host:5000", "http://host:5000"),
        ("sqlite:///C:/me@home/mlflow.db", "sqlite:///C:/me@home/mlflow.db"),
    ],
)
def test_only_the_password_is_masked(uri, masked):
    tracking = Tracking(uri=uri)

    assert tracking.redacted().as_dict()["uri"] == masked
    assert tracking.redact(f"mlflow said: {uri}.") == f"mlflow said: {masked}."
    assert tracking.redact(json.dumps(uri)) == json.dumps(masked)
    assert uri not in repr(tracking)
    saved = tracking.destination["uri"]
    assert tracking.redact(saved) == saved


def test_an_address_without_a_scheme_is_refused_unquoted():
    with pytest.raises(ConfigError, match=r"^tracking\.uri: give a whole address") as caught:
        Tracking.resolve({"uri": f"{LOGIN}@host:5000"}, "tracking")
    assert "s3cr" not in str(caught.value)
