import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.app.cli import main
from modelspec.app.composing import Composer
from modelspec.app.planning import plan
from modelspec.data.dataset import Needs
from modelspec.data.sources import Synthetic

QUADRATIC = ["basis/family=polynomial", "basis.family.degree=2"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*overrides):
    """A task's result, without the wait for MLflow."""
    job = plan(Composer([], "config", overrides, False)).jobs[0].job
    result = job.task.run(job)
    json.dumps(result.record, allow_nan=False)
    return result


def suggested(*overrides):
    return pd.read_csv(run("task=suggest", *overrides).record["output"])


def curves(result, quantity="expected_error"):
    found = {}
    for point in result.record["points"]:
        key = (point["panel"], point["line"]) if point["panel"] else point["line"]
        found.setdefault(key, []).append(point["metrics"].get(quantity))
    return {key: np.array(values, dtype=float) for key, values in found.items()}


def test_curves_reach_mlflow_with_their_steps_and_their_picture(capsys):
    from mlflow import MlflowClient

    arguments = ["task=analyze", *QUADRATIC, "task.over=data.size", "data.size=80", "report=json"]
    assert main(arguments) == 0
    record = json.loads(capsys.readouterr().out)
    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').resolve()}")
    history = client.get_metric_history(record["run_id"], "variance")
    assert {metric.step: metric.value for metric in history} == {
        point["value"]: point["metrics"]["variance"] for point in record["points"]
    }
    assert sorted(metric.step for metric in history) == [10, 20, 40, 80, 160, 320]
    assert "curves.png" in [file.path for file in client.list_artifacts(record["run_id"])]


def test_the_task_analyses_the_inputs_that_a_fit_would_get():
    result = run("task=analyze", "basis=linear", "task.weights=exp(x0)")
    source = Synthetic()
    x, test = source.load(Needs()).examples.sample.x, source.integration_points()
    expected = modelspec.analyze(
        x, source.truth, 0.05, test_inputs=test, weights=np.exp(x[:, 0]), basis="linear"
    )
    assert {k: result.metrics[k] for k in expected.metrics} == pytest.approx(expected.metrics)
    assert result.metrics[result.measure] == pytest.approx(expected.expected_error)
    assert np.load(result.entry.folder / "matrices.npz")["L"] == pytest.approx(expected.L)
    assert "does not bind" in result.text


def test_the_default_is_simulated_since_it_tunes_itself():
    result = run("task=analyze", "task.repeats=5")
    assert result.record["method"] == "monte_carlo"
    assert result.metrics["variance_se"] > 0


def test_a_formula_can_be_analysed():
    data = ["data=function", "data.expression=t^2", "data.range=[0,1]", "data.noise_sd=0.1"]
    result = run("task=analyze", *data, "basis=linear", "task.weights=t")
    assert result.metrics["approximation_error"] == pytest.approx(1 / 180)


def test_the_study_of_dimension():
    result = run("experiment=dimension", "task.values=[3,8]", "data.size=100", "task.repeats=3")
    terms, errors = curves(result, "terms"), curves(result)
    assert list(terms["additive"]) == [10, 25]
    assert terms["tensor"][0] == 64
    assert np.isnan(terms["tensor"][1])
    assert "65,536 terms" in result.text
    assert errors["kernel"][0] < errors["tensor"][0] < errors["additive"][0]
    result.finish()
    assert (result.entry.folder / "curves.png").stat().st_size


def test_the_study_of_noise():
    errors = curves(run("experiment=noise", "task.values=[200]", "task.repeats=40"))
    for panel, best in {"outliers": "l1", "Gaussian noise": "l2", "bounded noise": "linf"}.items():
        assert min(["l1", "l2", "linf"], key=lambda loss: errors[panel, loss][0]) == best


def test_the_study_of_degree():
    result = run("experiment=degree")
    assert 3 <= curves(result)[""].argmin() <= 5
    assert (np.diff(curves(result, "variance")[""]) > 0).all()


def test_the_study_of_efficiency():
    result = run("experiment=efficiency", "task.draws=5", "task.values=[20,1280]")
    bias, efficiency = curves(result, "estimation_bias2"), curves(result, "efficiency")
    assert max(*bias["least squares"], *bias["weighted least squares"]) < 1e-20
    few, many = bias["least squares, unrealizable"]
    assert many < few / 20
    assert efficiency["least squares, unrealizable"] == pytest.approx([1, 1])
    assert max(efficiency["weighted least squares"]) < 0.5


def test_the_study_of_design():
    errors = curves(run("experiment=design", "task.values=[16]"))
    assert errors["the model is right", "optimal"] < errors["the model is right", "random"]
    for rival in ("optimal", "random"):
        assert errors["the model is wrong", "ALICE"] < errors["the model is wrong", rival]


def test_the_default_suggestion_beats_random_runs():
    metrics = run("task=suggest").record["metrics"]
    assert metrics["error_after"] < metrics["error_random"]


@pytest.mark.parametrize("given", ["task.range=[10,30]", "task.range.heat (°C)=[10,30]"])
def test_a_range_gives_the_classical_design(given):
    table = suggested(*QUADRATIC, given, "task.n=12", "task.output=next.csv")
    assert list(table.columns) == ["heat (°C)" if "heat" in given else "x0"]
    assert list(table.iloc[:, 0]) == [10] * 3 + [20] * 6 + [30] * 3


def test_ranges_of_many_inputs_reach_their_corners():
    ranges = [f"task.range.{name}=[0,1]" for name in "abcde"]
    table = suggested("basis=linear", *ranges, "task.n=8", "task.criterion=d")
    assert table.isin([0, 1]).all(axis=None)


@pytest.mark.parametrize("target", ["data.target=y", "data.target=null"])
def test_measured_rows_are_completed(target):
    Path("done.csv").write_text("x,y\n-1,1.1\n-1,0.9\n1,3.2\n1,2.8\n")
    Path("offer.csv").write_text("id,x\n" + "".join(f"s{k},{k / 2 - 1}\n" for k in range(5)))
    data = ["data=file", "data.path=done.csv", target]
    table = suggested(*QUADRATIC, *data, "task.candidates=offer.csv", "task.n=2")
    assert table.to_dict("list") == {"id": ["s2", "s2"], "x": [0, 0]}


def test_formulas_and_test_inputs_shape_the_design():
    Path("done.csv").write_text("x,y\n1,0\n100,2\n")
    Path("test.csv").write_text("x\n9\n10\n11\n")
    data = ["data=file", "data.path=done.csv", "data.target=y", "data.inputs=[log(x)]"]
    settings = [*QUADRATIC, *data, "task.range=[1,201]", "task.n=3"]
    assert list(suggested(*settings, "task.test_path=test.csv").x) == [10, 10, 10]
    assert suggested(*settings).x.max() > 100


def test_alice_writes_the_weights():
    table = suggested(*QUADRATIC, "task.range=[-1,1]", "task.criterion=alice", "task.n=200")
    assert table.weight.std() > 0.05
    assert np.average(table.x0**2, weights=table.weight) == pytest.approx(1 / 3, rel=0.02)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=suggest task.candidates=x.csv task.output=./x.csv", "would overwrite"),
        ("task=suggest task.range=[0,1] data=file data.path=x.csv task.output=x.csv", "overwrite"),
        ("task=suggest task.candidates=x.csv task.range=[0,1]", "not both"),
        ("task=suggest task.range=[1,0]", "low below high"),
        ("task=suggest data=file data.path=x.csv", "task.candidates"),
        ("task=suggest data=file data.path=x.csv task.range.z=[0,1]", 'no column "z"'),
        ("task=suggest task.candidates=absent.csv", "absent.csv"),
        ("task=suggest basis=linear task.n=2", "at least 3 runs"),
        ("task=analyze data=file data.path=x.csv", "needs the true function"),
        ("task=analyze task.values=[1,2]", "task.over"),
        ("task=analyze task.over=basis.family.size", "task.values"),
        ("task=analyze task.over=data.sise task.values=[9]", 'Did you mean "size"'),
        ("task=analyze task.over=data.size task.values=[9,-1]", "data.size: got -1"),
    ],
)
def test_mistakes_are_named(overrides, message):
    Path("x.csv").write_text("x\n0.5\n0.1\n0.7\n")
    with pytest.raises(modelspec.ModelspecError, match=message):
        run(*overrides.split())
    assert Path("x.csv").read_text() == "x\n0.5\n0.1\n0.7\n"
