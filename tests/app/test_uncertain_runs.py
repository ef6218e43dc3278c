"""Uncertainty, links and classifiers from the command line."""

import numpy as np
import pandas as pd
import pytest

import modelspec


@pytest.fixture
def policies(console):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.uniform(20, 70, 300), "years": random.uniform(1, 3, 300)})
    table["claims"] = random.poisson(table.years * np.exp(1 - table.age / 30))
    table.assign(any=1 * (table.claims > 0)).to_csv("policies.csv", index=False)
    return ["data.path=policies.csv", "data.inputs=[age]"]


def test_predictions_come_with_their_bands_and_slopes(console, policies):
    roles = "data.target=claims", "data.exposure=years", "loss=poisson"
    path = console.record(*policies, *roles)["model"]
    asked = "task.interval=0.9", "task.confidence=0.95", "task.derivative=age"
    console.run("task=predict", f"task.model={path}", policies[0], *asked)
    model, written = modelspec.load(path), pd.read_csv("predictions.csv")
    for names, expected in [
        (["lower", "upper"], model.predict_interval(written, 0.9)),
        (["curve_lower", "curve_upper"], model.confidence_interval(written, 0.95)),
        (["derivative", "derivative_se"], model.derivative(written, "age")),
    ]:
        assert np.allclose(written[names].T, expected)
    assert written.prediction.sum() == pytest.approx(written.claims.sum())


def test_reports_have_the_measures_of_their_loss(console, policies):
    counts = console.run(*policies, "data.target=claims", "data.exposure=years", "loss=poisson")
    for text in ("mean deviance", "predicted / observed total", "highest ratio", "dispersion"):
        assert text in counts
    classes = console.run(*policies, "data.target=any")
    for text in ("log loss", "AUC", "Brier score", "the positive class is 1"):
        assert text in classes


def test_a_sweep_of_classifiers_ranks_by_log_loss_where_all_have_one(console, policies):
    sweep = "-m", *policies, "data.target=any", "basis=linear"
    assert "ranked by test_loss" in console.run(*sweep, "loss=auto,logistic")
    assert "ranked by generalization_error" in console.run(*sweep, "loss=hinge,logistic")


def test_a_search_in_a_range_goes_between_the_points_of_its_grid(console):
    heat = np.array([0, 20, 40, 60, 80, 100.0])
    pd.DataFrame({"heat": heat, "gain": -((heat - 41.3) ** 2)}).to_csv("done.csv", index=False)
    measured = "data.path=done.csv", "data.target=gain", "basis/family=polynomial"
    asked = "task.criterion=maximum", "task.range.heat=[0,100]", "task.n=1", "task.output=next.csv"
    assert "expected improvement" in console.run("task=suggest", *measured, *asked)
    assert pd.read_csv("next.csv").heat[0] == pytest.approx(41.3, abs=0.03)
