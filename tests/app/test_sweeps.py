import shutil
from pathlib import Path

import pytest

from modelspec.app.tasks import fit
from modelspec.pictures.comparison import compare

SMALL = ["-m", "data.size=60"]


@pytest.mark.parametrize(
    ("settings", "metric", "sign"),
    [
        ("loss=l1", "test_mae", 1),
        ("loss=l1,l2", "generalization_error", 1),
        ("rank_by=test_r2", "test_r2", -1),
    ],
)
def test_runs_are_ranked_and_only_the_best_is_drawn(console, settings, metric, sign):
    lines = console.run(*SMALL, "basis=linear,additive", *settings.split()).splitlines()
    entries = sorted(console.logged, key=lambda entry: sign * entry.metrics[metric])
    assert lines[0].endswith(f"ranked by {metric}:")
    assert [row.split()[0] for row in lines[3 : 3 + len(entries)]] == [e.name for e in entries]
    assert [picture.parent for picture in Path.cwd().rglob("fit.png")] == [entries[0].folder]
    assert len(list(Path("runs").rglob("comparison.png"))) == 1
    assert list(Path().iterdir()) == [Path("runs")]


def test_the_picture_puts_the_highest_r2_first():
    (axes,) = compare(["poor", "good", "fair"], [-3, 0.9, 0.5], "test_r2").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["good", "fair", "poor"]
    assert [bar.get_width() for bar in axes.patches] == [0.9, 0.5, 0]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ("loss=l2,lp loss.p=3,4", "additive-l2;additive-lp p=3;additive-lp p=4"),
        ("basis=tensor,kernel basis/family=polynomial", "tensor-polynomial-l2;kernel-l2"),
        ("loss=l1,l2 name=trial", "trial loss=l1;trial loss=l2"),
        ("loss=auto,l2", "additive-l2 loss=auto;additive-l2"),
        ("name=my-automat seed=0,1", "my-automat seed=0;my-automat seed=1"),
        ("seed=range(2)", "additive-l2 seed=0;additive-l2 seed=1"),
    ],
)
def test_names_tell_runs_apart(console, settings, names):
    records = console.records(*SMALL, *settings.split())
    assert [record["name"] for record in records] == names.split(";")


def test_a_study_can_declare_its_sweep(console):
    sweep = "hydra: {mode: MULTIRUN, sweeper: {params: {loss: 'l1,l2'}}}"
    Path("study.yaml").write_text(f"basis: linear\n{sweep}")
    assert [r["name"] for r in console.records("-cn", "study.yaml")] == ["linear-l1", "linear-l2"]


def test_files_with_one_name_are_told_apart(console, line):
    Path("b").mkdir()
    shutil.copy("line.csv", "b")
    records = console.records("-m", line[0], *line[2:], "data.path=line.csv,b/line.csv")
    assert len({record["name"] for record in records}) == 2


def test_every_bad_value_is_named_before_any_job_starts(console):
    message = console.refusal("-m", "basis/family=polynomial", "basis.family.degree=1,-1,2,-2")
    assert "basis.family.degree: got -1" in message
    assert "basis.family.degree: got -2" in message
    assert not console.logged


def test_a_key_that_no_swept_option_takes_is_a_mistake(console):
    assert "loss.p: no such setting" in console.refusal("-m", "loss=l1,l2", "loss.p=3")


def test_a_failure_is_recorded_and_stops_no_other_job(console, line):
    records = console.records("-m", *line[:2], *line[3:], "data.target=a,y,b", status=2)
    assert [record["name"] for record in records] == ["linear-l2 target=y"]
    assert [entry.status for entry in console.logged] == ["FAILED", "FINISHED", "FAILED"]
    assert 'no column "a"' in console.logged[0].reason
    assert all(text in console.err for text in ("2 of 3", 'no column "a"', 'no column "b"'))


def test_an_undefined_metric_never_ranks_best(console, line):
    Path("flat.csv").write_text("x,y\n" + "".join(f"{x},5\n" for x in range(9)))
    sweep = ["-m", line[0], *line[2:], "data.path=flat.csv,line.csv", "rank_by=test_r2"]
    assert "Best     linear-l2 path=line.csv" in console.run(*sweep)


def test_the_sweepers_params_are_refused_on_the_command_line(console):
    assert "-m loss=l1,l2" in console.refusal("-m", 'hydra.sweeper.params={loss:"l1,l2"}')


def test_an_unwritable_folder_is_refused_before_any_fit(console, monkeypatch):
    monkeypatch.setattr(fit, "fit_dataset", lambda *arguments: pytest.fail("it was fitted"))
    Path("taken").touch()
    refusal = console.refusal(*SMALL, "loss=l1,l2", "tracking.dir=taken/runs")
    assert refusal.count("tracking.dir: cannot write") == 1


def test_a_sweep_is_named_by_its_data_and_its_settings_and_holds_its_jobs(console, line):
    console.run("-m", *line[:3], "loss=l1,l2", "basis=linear", "tracking.experiment=trial")
    opened, closed = console.sweeps
    assert (opened.status, closed.status) == ("RUNNING", "FINISHED")
    assert closed.name == "y in line.csv: loss=l1,l2 basis=linear"
    assert {entry.parent_id for entry in console.logged} == {"f" * 32}
    best = min(console.logged, key=lambda entry: entry.metrics["generalization_error"])
    assert closed.tags["best"] == best.name
    assert closed.metrics == {"best_generalization_error": best.metrics["generalization_error"]}
