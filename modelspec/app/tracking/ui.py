"""Running MLflow's UI for as long as the user wants it, and no longer."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from tempfile import TemporaryFile

from modelspec.app.tracking import signals
from modelspec.app.tracking.connection import OFFLINE, TrackingError
from modelspec.app.tracking.passwords import redact
from modelspec.app.tracking.store import Store
from modelspec.core.errors import ConfigError

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(store: Store, uri: str, host: str, port: int, page: str) -> None:
    """Serve the database at `uri`, print the link to `page`, and wait for Ctrl-C or SIGTERM."""
    port = _free_port(host, port)
    reachable_host = _LOOPBACK_FOR.get(host, host)
    link_host = f"[{reachable_host}]" if ":" in reachable_host else reachable_host
    with (
        suppress(KeyboardInterrupt),
        signals.handled_by(signal.default_int_handler),
        TemporaryFile("w+", errors="replace") as output,
    ):
        with _server(store, uri, host, port, output.fileno()) as server:
            while server.poll() is None and not _answers(reachable_host, port):
                time.sleep(0.1)
            if server.poll() is None:
                print(f"http://{link_host}:{port}{page}", flush=True)
                print("Press Ctrl-C to stop the MLflow UI.", file=sys.stderr, flush=True)
            if server.wait() == 0:
                return
        output.seek(0)
        last_words = "".join(output.readlines()[-10:])
        raise TrackingError(redact(f"The MLflow UI stopped:\n{last_words}", uri))


def _free_port(host: str, port: int) -> int:
    """The port if it is free, or any free one for 0."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError) as error:
        reason = str(error).split(" (while")[0].rstrip(".")
        raise ConfigError(
            f"task.port: cannot listen on {host}:{port}: {reason}. "
            "Choose another port, or 0 for any free one."
        ) from None


@contextmanager
def _server(
    store: Store, uri: str, host: str, port: int, output: int
) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "mlflow", "server", "--host", host, "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", store.artifact_root]
    # The address is no argument, because other users can list those.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(
        command,
        env={**OFFLINE, **os.environ, **settings},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
    ) as server:
        try:
            yield server
        finally:
            if server.poll() is None:
                _kill_family(server.pid)


def _kill_family(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        parent.suspend()  # so that it starts no worker after they are listed
        family = [*parent.children(recursive=True), parent]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=1)


def _answers(host: str, port: int) -> bool:
    from http.client import HTTPConnection, HTTPException

    try:
        with closing(HTTPConnection(host, port, timeout=2)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
    except (OSError, HTTPException):
        return False
    return True
