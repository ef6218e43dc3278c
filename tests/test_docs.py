"""The manual's examples run, in order, in an empty folder.

That is its `python` blocks, and the lines of its `console` blocks that start with `$`. A `yaml`
block whose first line is a comment with a path is written there.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from modelspec.app import tasks  # noqa: F401  (they register)
from modelspec.app.cli import main
from modelspec.core.registry import GROUPS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OURS = "python -m modelspec"


def blocks(page):
    return re.findall(r"^```(python|console|yaml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def run_command(line):
    if not line.startswith(OURS):
        subprocess.run(["bash", "-c", line], check=True)
        return
    # The shell expands the arguments, and we save the seconds that a new process would take.
    quoting = f"printf '%q ' {line.removeprefix(OURS)}"
    assert main(shlex.split(subprocess.check_output(["bash", "-c", quoting], text=True))) == 0, line


@pytest.fixture
def _restored_mlflow():
    """An example points MLflow at its store, for the whole process."""
    import mlflow

    yield
    mlflow.set_tracking_uri(None)


@pytest.mark.usefixtures("_restored_mlflow")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for group in ("loss", "basis"):  # an example registers its own
        monkeypatch.setitem(GROUPS, group, dict(GROUPS[group]))
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.M):
                run_command(line)
        elif path := re.match(r"# (\S+\.yaml)\n", text):
            Path(path[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(path[1]).write_text(text)


def test_the_settings_page_is_current():
    generator = runpy.run_path(str(ROOT / "docs/settings.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), (
        "run python docs/settings.py"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
