import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Root ignores permissions, unless it gives up these capabilities.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
EXPORT = "task=export task.model={run} task.output="


@pytest.mark.parametrize(
    ("locked", "mode", "arguments", "status", "message"),
    [
        ("runs", 0o555, "basis=linear", 2, "tracking.dir: cannot write in"),
        ("runs/mlflow.db", 0o444, "basis=linear", 1, "readonly database\nThe run was not logged"),
        ("out", 0o555, f"{EXPORT}out/new.c", 2, "new.c: Permission denied."),
        ("out/old.c", 0o444, f"{EXPORT}out/old.c", 2, "old.c: Permission denied."),
        ("out/old.c", 0o000, "-cn out/old.c", 1, "old.c: Permission denied."),
    ],
)
def test_what_is_locked_is_named(real_console, locked, mode, arguments, status, message):
    prefix = AS_A_USER if os.geteuid() == 0 else []
    if prefix and not shutil.which(prefix[0]):
        pytest.skip("setpriv is not installed")
    run = real_console.record("basis=linear")["run_id"]
    Path("out").mkdir()
    Path("out/old.c").write_text("old")
    Path(locked).chmod(mode)
    command = [*prefix, sys.executable, "-m", "modelspec", *arguments.format(run=run).split()]
    done = subprocess.run(command, capture_output=True, text=True)
    Path(locked).chmod(0o755)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert message in done.stderr
    assert [file.read_text() for file in Path("out").iterdir()] == ["old"]
