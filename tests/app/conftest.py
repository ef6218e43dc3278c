import json
import socket
from pathlib import Path

import pytest
from PIL import Image

from modelspec import pictures
from modelspec.app.cli import main
from modelspec.app.sweeps import page
from modelspec.app.tasks import fit
from modelspec.app.tracking import Tracking


class Console:
    """The command line, in this process. `logged` and `sweeps` hold what is meant for MLflow."""

    def __init__(self, capsys):
        self._capsys, self.logged, self.sweeps = capsys, [], []

    def run(self, *arguments, status=0):
        actual = main(arguments)
        self.out, self.err = self._capsys.readouterr()
        assert actual == status, self.err
        return self.out

    def records(self, *arguments, status=0):
        lines = self.run(*arguments, "report=json", status=status).splitlines()
        return [json.loads(line) for line in lines]

    def record(self, *arguments):
        (record,) = self.records(*arguments)
        return record

    def refusal(self, *arguments):
        assert self.run(*arguments, status=2) == ""
        assert "Traceback" not in self.err
        return self.err

    def log(self, entry):
        (self.sweeps if entry.is_sweep else self.logged).append(entry)
        return "f" * 32 if entry.is_sweep else f"{len(self.logged):032x}"

    def ranking(self, *arguments, status=0):
        """What a sweep writes as ranking.json."""
        self.run("-m", *arguments, status=status)
        return json.loads((self.sweeps[-1].folder / "ranking.json").read_text())


@pytest.fixture
def real_console(tmp_path, monkeypatch, capsys):
    """In an empty folder. It logs to MLflow, but draws nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fit, "_draw", lambda model, dataset, folder: _stand_in(folder))
    monkeypatch.setattr(pictures, "save_comparison", lambda *arguments: arguments[-1].touch())
    monkeypatch.setattr(page, "_illustrate", lambda section: None)
    return Console(capsys)


@pytest.fixture
def console(real_console, monkeypatch):
    """Without MLflow, which takes longer than a small fit."""
    monkeypatch.setattr(Tracking, "log", real_console.log)
    monkeypatch.setattr(Tracking, "attach", lambda *arguments: None)
    return real_console


@pytest.fixture
def line(real_console):
    """The settings for a linear fit to y = 1 + 2x, give or take 0.5, in groups g."""
    rows = [f"{x},{1 + 2 * x + (-1) ** (x * (x + 1) // 2) / 2},{'abcd'[x % 4]}" for x in range(24)]
    Path("line.csv").write_text("\n".join(["x,y,g", *rows]))
    return ["data=file", "data.path=line.csv", "data.target=y", "data.inputs=x", "basis=linear"]


@pytest.fixture
def dead_server():
    """An address with a password, on a port of ours that takes no connection."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"http://me:hunter,2@127.0.0.1:{port.getsockname()[1]}"


def _stand_in(folder):
    Image.new("RGB", (1, 1)).save(folder / "fit.png")
    return [folder / "fit.png"]
