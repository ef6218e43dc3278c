import shlex
import shutil
import signal
from pathlib import Path

import pytest

from modelspec.app import release
from modelspec.app.tasks import fit


@pytest.fixture
def fits(monkeypatch):
    """The fits that were made. Those whose numbers are in `fits.trouble` meet it."""

    class Fits(list):
        trouble = {}  # noqa: RUF012

    made, fit_dataset = Fits(), fit.fit_dataset

    def counted(spec, dataset):
        made.append(spec.loss.kind)
        made.trouble.get(len(made), list)()
        return fit_dataset(spec, dataset)

    monkeypatch.setattr(fit, "fit_dataset", counted)
    return made


def interrupt():
    signal.raise_signal(signal.SIGINT)


def test_an_interrupt_prints_the_ranking_so_far_and_the_command_that_goes_on(console, line, fits):
    fits.trouble = {3: interrupt}
    report = console.run("-m", *line, "loss=l1,l2,linf,huber", "tracking.dir=my runs", status=130)
    assert report.startswith("2 runs, ranked by generalization_error")
    assert [entry.status for entry in console.logged] == ["FINISHED", "FINISHED", "KILLED"]
    assert console.sweeps[-1].status == "KILLED"
    assert "Interrupted." in (console.sweeps[-1].folder / "report.html").read_text("utf-8")

    command = console.err.splitlines()[0].removeprefix("To go on: python -m modelspec")
    assert console.run(*shlex.split(command)).startswith("4 runs, ranked")
    assert fits == ["l1", "l2", "linf", "linf", "huber"]
    assert len({(entry.identity, entry.folder) for entry in console.sweeps}) == 1
    assert (console.sweeps[-1].status, console.sweeps[-1].tags["reason"]) == ("FINISHED", "")


def test_a_ranking_so_far_uses_the_seeds_that_all_have(console, line, fits):
    fits.trouble = {6: interrupt}
    result = console.ranking(*line, "seed=range(4)", "loss=l1,l2", status=130)
    assert [len(row["run_ids"]) for row in result["rankings"][0]["rows"]] == [2, 2]
    assert "Left out: 1 run with a seed" in console.out


def test_a_resumed_sweep_reports_what_a_whole_one_does(console, line, fits):
    sweep = ["-m", *line, "loss=l1,l2"]
    first = console.records(*sweep)
    again = console.records(*sweep, "resume=true")
    assert [r | {"run_id": 0} for r in again] == [r | {"run_id": 0} for r in first]
    assert len(console.records(*sweep[:-1], "loss=l2,linf,l1", "resume=true")) == 3
    assert "was not run again" in console.run(*line, "loss=l1", "resume=true")
    assert console.records(*sweep, "resume=true", "hydra/launcher=joblib")
    assert fits == ["l1", "l2", "linf"]
    console.run(*sweep)
    assert len(fits) == 5


def test_a_project_can_move_between_attempts(console, line, fits, monkeypatch, tmp_path_factory):
    console.run(*line)
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("moved") / "project"))
    assert Path(console.record(*line, "resume=true")["model"]).is_relative_to(Path.cwd())
    assert len(fits) == 1


CHANGES = {
    "data": lambda patch: Path("line.csv").write_text(
        Path("test.csv").read_text().replace("1.5", "2.5", 1)
    ),
    "test data": lambda patch: Path("test.csv").write_text("x,y\n1,3\n2,5\n"),
    "version": lambda patch: patch.setattr(release, "version", lambda: "9.0"),
    "code": lambda patch: patch.setattr(release, "build", lambda: "other"),
    "files": lambda patch: shutil.rmtree(next(Path("runs").glob("2*"))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_job_runs_again_after_a_change(console, line, fits, monkeypatch, change):
    shutil.copy("line.csv", "test.csv")
    job = [*line, "data.test_path=test.csv", "resume=true"]
    console.run(*job)
    CHANGES[change](monkeypatch)
    console.run(*job)
    assert len(fits) == 2


def test_a_failed_job_is_tried_again_and_appears_once(real_console, line, fits):
    from mlflow import MlflowClient

    fits.trouble = {1: lambda: 1 / 0}
    real_console.run("-m", *line, "loss=l1,l2", status=1)
    real_console.run("-m", *line, "loss=l1,l2", "resume=true")
    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').resolve()}")
    runs = client.search_runs([client.get_experiment_by_name("modelspec").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert fits == ["l1", "l2", "l1"]
