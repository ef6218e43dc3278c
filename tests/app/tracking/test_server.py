import base64
import json
import logging
import shutil
import socket
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient

from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.app.tracking.connection import connect
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ConfigError

LOGIN = "ada:s3cr%40t"


@pytest.fixture(scope="module")
def server(mlflow_serving, template, tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    shutil.copy(template / "mlflow.db", home)
    with mlflow_serving("server", "--backend-store-uri", Store(home).uri, cwd=home) as port:
        yield home, f"127.0.0.1:{port}"


@pytest.fixture
def remote(server, tmp_path):
    return Tracking(dir=str(tmp_path / "local"), uri=f"http://{LOGIN}@{server[1]}")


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

    assert capsys.readouterr().out.startswith(f"http://{server[1]}/#/experiments/2/runs?")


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


def test_a_silent_server_is_waited_for_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        tracking = Tracking(dir=str(tmp_path), uri=f"http://127.0.0.1:{silent.getsockname()[1]}")
        (message, first), (_, second) = failure(tracking), failure(tracking)

    assert "no answer" in message
    assert first < 7
    assert second < 0.5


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


def test_an_address_without_a_scheme_is_refused_unquoted():
    with pytest.raises(ConfigError, match=r"^tracking\.uri: give a whole address") as caught:
        Tracking.resolve({"uri": f"{LOGIN}@host:5000"}, "tracking")
    assert "s3cr" not in str(caught.value)
