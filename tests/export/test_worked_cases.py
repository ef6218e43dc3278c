"""Whole jobs with known answers, from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.app.cli import main
from modelspec.app.tracking import Tracking

POLYNOMIAL = ["basis=additive", "basis/family=polynomial"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Logging and pictures take seconds, and have tests of their own.
    monkeypatch.setattr(Tracking, "log", lambda self, entry: "unlogged")
    monkeypatch.setattr("modelspec.pictures.save_pictures", lambda *_: [])

    def run(*arguments):
        assert main([*arguments, "report=json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_degree_five_for_exp_has_the_error_of_the_remez_algorithm(run):
    function = ["data=function", "data.expression=exp(x)", "data.range=[0,1]"]
    record = run(*function, *POLYNOMIAL, "basis.family.degree=5", "loss=linf")
    assert record["metrics"]["test_max"] == pytest.approx(1.1296e-6, rel=1e-4)
    fresh = np.random.default_rng(1).random(1_000_000)
    errors = modelspec.load(record["model"]).predict(fresh) - np.exp(fresh)
    assert np.abs(errors).max() == pytest.approx(1.1296e-6, rel=1e-4)


def test_the_steinhart_hart_equation_is_recovered_from_exact_data(run, exported):
    a, b, c = 1.129148e-3, 2.34125e-4, 8.76741e-8
    ohms = np.geomspace(300, 300_000, 40)
    kelvin = 1 / (a + b * np.log(ohms) + c * np.log(ohms) ** 3)
    pd.DataFrame({"R": ohms, "T": kelvin}).to_csv("ntc.csv", index=False)
    data = ["data=file", "data.path=ntc.csv", "data.target=1/T", "data.inputs=[log(R),log(R)^3]"]
    record = run(*data, "basis=linear")
    expected = {"intercept": a, "log(R)": b, "log(R)^3": c}
    assert record["coefficients"] == pytest.approx(expected, rel=1e-11, abs=0)
    assert record["metrics"]["test_max"] < 1e-10
    model = modelspec.load(record["model"])
    np.testing.assert_allclose(exported(model, "ntc.c")[0]({"R": ohms}), kelvin, rtol=1e-12)
    np.testing.assert_allclose(model.invert(kelvin), ohms, rtol=1e-10)


def test_the_log_price_of_diamonds_agrees_with_r_and_is_judged_in_dollars(run, reference):
    answer = json.loads((reference / "classic/answers.json").read_text())["diamonds"]["fits"]["l2"]
    path = reference / "classic/diamonds.csv"
    formula = ["data.target=log(price)", "data.inputs=[log(carat),cut,color,clarity]"]
    record = run("data=file", f"data.path={path}", *formula, "basis=linear")
    ours = {k.replace("[", "").replace("]", ""): v for k, v in record["coefficients"].items()}
    names = ["intercept", *answer["terms"][1:]]
    assert ours == pytest.approx(dict(zip(names, answer["coefficients"], strict=True)), rel=1e-9)
    run("task=predict", f"task.model={record['model']}", "data=file", f"data.path={path}")
    rows = pd.read_csv("predictions.csv")
    dollars = np.sqrt(np.mean((rows.price - rows.prediction) ** 2))
    assert record["metrics"]["train_rmse"] == pytest.approx(dollars)
    assert rows.prediction.min() > 0


def test_the_pontius_load_cell_is_calibrated_exported_and_read_backwards(run, reference, exported):
    path = reference / "nist/Pontius.csv"
    data = ["data=file", f"data.path={path}"]
    record = run(*data, "data.target=y", *POLYNOMIAL, "basis.family.degree=2", "loss=linf")
    assert record["metrics"]["train_max"] < record["metrics"]["test_max"] < 1e-3
    model = f"task.model={Path(record['model']).parent}"
    written = run("task=export", model, "task.output=cell.c", "task.precision=float")
    assert (written["function"], written["arguments"]) == ("cell", {"x": "x"})
    assert "float cell(float x)" in Path("cell.c").read_text()
    run("task=predict", model, *data, "task.inverse=true", "task.interval=0.9")
    rows = pd.read_csv("predictions.csv")
    assert (rows.prediction - rows.x).abs().max() < 700
    assert ((rows.lower <= rows.x) & (rows.x <= rows.upper)).mean() >= 0.85
    assert (rows.upper - rows.lower).max() < 2_000
    function, _ = exported(modelspec.load(record["model"]), "exact.c")
    np.testing.assert_allclose(function({"x": rows.prediction}), rows.y, rtol=1e-12)
