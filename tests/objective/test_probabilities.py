import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import modelspec

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=300)
Y = 1 * (RANDOM.logistic(size=300) < 2 * np.tanh(X) - 0.5)
GRID = np.linspace(-6, 6, 100)


@pytest.mark.parametrize("basis", ["linear", "additive", "kernel"])
def test_zeros_and_ones_are_classes(basis):
    model = modelspec.fit(X, Y, basis=basis)
    assert (model.config["loss"]["kind"], model.classes) == ("logistic", [0, 1])


def test_a_third_value_or_a_regressor_keeps_a_regression():
    assert modelspec.fit(X, np.where(X > 2, 0.5, Y), basis="linear").classes is None
    fitted = modelspec.Regressor("linear").fit(X[:, None], Y).predict(X[:, None])
    assert fitted == pytest.approx(np.polyval(np.polyfit(X, Y, 1), X))


def test_held_out_measures_are_the_usual_ones():
    model = modelspec.fit(X, Y, basis="linear")
    held_out, metrics = model.assessed.assessment, model.metrics
    chances = 1 / (1 + np.exp(-held_out.scores[:, 0]))
    for name, measure in {
        "auc": roc_auc_score,
        "brier": brier_score_loss,
        "loss": log_loss,
    }.items():
        assert metrics[f"test_{name}"] == pytest.approx(measure(held_out.observed, chances))
    assert metrics["constant_auc"] == 0.5
    assert metrics["constant_brier"] == pytest.approx(Y.var(), rel=0.01)


def test_a_table_of_counts_has_woolfs_odds_ratio():
    table = {"treated": [0, 0, 1, 1], "cured": ["no", "yes"] * 2, "cases": [30, 10, 15, 25]}
    model = modelspec.fit(table, "cured", counts="cases", basis="linear")
    assert np.exp(model.coefficients["treated"]) == pytest.approx(5)
    assert model.standard_errors["treated"] ** 2 == pytest.approx(1 / 30 + 1 / 10 + 1 / 15 + 1 / 25)
    assert "odds ratio" in str(model)
    assert "the positive class is yes" in str(model)


def test_the_positive_class_and_the_threshold_are_chosen():
    usual = modelspec.fit(X, Y, basis="linear")
    loss = {"kind": "logistic", "positive": 0, "threshold": 0.3}
    model = modelspec.fit(X, Y, basis="linear", loss=loss)
    assert model.coefficients["x0"] == pytest.approx(-usual.coefficients["x0"])
    assert model.predict_proba(X) == pytest.approx(usual.predict_proba(X))
    assert np.array_equal(model.predict(X) == 0, usual.predict_proba(X)[:, 0] > 0.3)
    with pytest.raises(modelspec.ConfigError, match='no class "maybe"'):
        modelspec.fit(X, Y, loss=loss | {"positive": "maybe"})


@pytest.mark.parametrize("positive", [0, 1])
def test_two_shapes_bind_the_positive_class_log_odds(positive):
    loss, shapes = {"kind": "logistic", "positive": positive}, ["increasing", "concave"]
    model = modelspec.fit(X * (2 * positive - 1), Y, loss=loss, constraints={"x0": shapes})
    chances = model.predict_proba(GRID)[:, positive]
    odds = np.log(chances / (1 - chances))
    assert np.diff(odds).min() > -1e-7
    assert np.diff(odds, 2).max() < 1e-7
    assert np.ptp(odds) > 2
    assert f"log odds of {positive}" in model.notes[0]


@pytest.mark.parametrize("basis", ["linear", "additive"])
def test_separable_classes_give_a_finite_fit_that_does_not_turn_back(basis):
    model = modelspec.fit(X, X > 0, basis=basis)
    chances = model.predict_proba(GRID)[:, 1]
    assert np.isfinite(list(model.coefficients.values())).all()
    assert chances[GRID < -0.5].max() < 0.05
    assert chances[GRID > 0.5].min() > 0.95


def test_a_separable_level_is_named():
    table = {"treated": [0] * 20 + [1] * 10, "cured": [0, 1] * 10 + [1] * 10}
    model = modelspec.fit(table, "cured", basis="linear")
    assert "separable along treated" in model.notes[0]
    assert np.isnan(model.standard_errors["treated"])


def test_the_scale_of_the_weights_changes_nothing():
    w = np.linspace(0.5, 2, 300)
    small, large = (modelspec.fit(X, Y, weights=f * w).predict_proba(GRID) for f in (1e-3, 1e3))
    assert small == pytest.approx(large, abs=1e-5)
