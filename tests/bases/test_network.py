import json

import numpy as np
import pytest

import modelspec
from modelspec.bases.network.misfit import Misfit


def surface(x):
    return np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1]


def examples(count=200, inputs=2, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1.5, 1.5, (count, inputs))
    return x, surface(x) + noise * random.normal(size=count)


def fit(x, y, settings=None, **others):
    return modelspec.fit(x, y, basis={"kind": "network", **(settings or {})}, **others)


def rmse(predicted, expected):
    return np.sqrt(np.mean((predicted - expected) ** 2))


def error(model, inputs=2):
    x, truth = examples(1_000, inputs, noise=0, seed=99)
    return rmse(model.predict(x), truth)


def differences(function, theta, step=1e-6):
    shifts = step * np.eye(len(theta))
    return np.array([function(theta + s) - function(theta - s) for s in shifts]) / (2 * step)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("rows", "units", "tolerance"), [(30, 4, 1e-7), (5_000, 30, 1e-5)])
def test_derivatives_match_finite_differences(outputs, rows, units, tolerance):
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(rows, 4)), random.normal(size=(rows, outputs))
    misfit = Misfit(points, targets, random.uniform(0.1, 2, rows) / rows, units)
    theta = random.normal(size=4 * units + (units + 1) * outputs)
    gradient, curvature = misfit.derivatives(theta)
    root = np.sqrt(misfit.w)[:, None]
    jacobian = differences(lambda t: (root * misfit.forward(t)[1]).ravel(), theta)
    assert gradient == pytest.approx(differences(misfit.value, theta), abs=1e-7)
    assert curvature == pytest.approx(jacobian @ jacobian.T, abs=tolerance)


@pytest.mark.parametrize("loss", ["l2", "l1", "linf", "huber"])
def test_learns_an_interaction_under_any_loss(loss):
    assert error(fit(*examples(), loss=loss)) < 0.1


def test_an_exact_function_is_fitted_closely():
    assert error(fit(*examples(noise=0))) < 2e-3


def test_fast_waves_are_not_taken_for_noise():
    x = np.linspace(0, 1, 300)
    y = np.sin(30 * x) + 0.1 * np.random.default_rng(0).normal(size=300)
    assert rmse(fit(x, y).predict(x), np.sin(30 * x)) < 0.05


def test_more_weights_than_noisy_rows_do_not_overfit():
    models = [fit(*examples(50, noise=0.5, seed=seed), {"units": 30}) for seed in range(5)]
    assert np.mean([error(model) for model in models]) < 0.4


def test_a_constant_target_is_predicted():
    x, _ = examples(20)
    assert fit(x, np.full(20, 7.0)).predict(x) == pytest.approx(7)


@pytest.mark.parametrize("size", [50, 1e20, 1e100])
def test_outliers_do_not_steer_a_robust_fit(size):
    x, y = examples(300)
    y[::10] += size
    assert error(fit(x, y, loss="l1")) < 0.1


def test_units_and_offsets_do_not_matter():
    x, y = examples()
    moved = x * [1e-6, 1e5] + [1e-4, -3e6]
    predicted = fit(moved, 1e4 * y + 1e6, loss="l2").predict(moved)
    assert (predicted - 1e6) / 1e4 == pytest.approx(fit(x, y).predict(x), abs=1e-6)


def test_counts_are_repeats():
    x, y = examples(60)
    w = 1 + np.arange(60) % 3
    weighted = fit(x, y, {"iterations": 20}, counts=w)
    repeated = fit(x.repeat(w, axis=0), y.repeat(w), {"iterations": 20})
    assert weighted.predict(x) == pytest.approx(repeated.predict(x), abs=1e-4)


def test_without_an_intercept_the_units_carry_the_level():
    x, y = examples()
    assert rmse(fit(x, y + 100, intercept=False).predict(x), surface(x) + 100) < 0.1


def test_categories_interact_and_an_unseen_level_is_predicted():
    x = np.linspace(-1, 1, 150)
    kind, slope = np.resize(["a", "b", "c"], 150), np.resize([1, -2, 0.5], 150)
    model = fit({"x": x, "kind": kind}, slope * x)
    assert model.predict({"x": [0.5] * 3, "kind": ["a", "b", "c"]}) == pytest.approx(
        [0.5, -1, 0.25], abs=0.01
    )
    term = model.predictor.expansion.terms[1]
    assert term.points(np.array([[0.0, -1.0]]))[0] == pytest.approx([0, 0, 0, 0, 1])


def test_classifies_three_rings():
    x, _ = examples(700)
    labels = np.array(["inner", "middle", "outer"])[np.digitize(np.hypot(*x.T), [0.8, 1.3])]
    assert np.mean(fit(x[:400], labels[:400]).predict(x[400:]) == labels[400:]) > 0.9


def test_many_inputs_are_screened():
    model = fit(*examples(600, inputs=100), {"restarts": 1, "iterations": 40})
    assert {"x0", "x1"} <= set(model.config["basis"]["inputs"])
    assert any("of the 100 inputs" in note for note in model.account.notes)
    assert error(model, inputs=100) < 0.15


def test_too_many_weights_are_refused():
    with pytest.raises(modelspec.ModelspecError, match=r"basis\.units: 500 units on 20 inputs"):
        fit(*examples(inputs=20), {"units": 500})


def test_the_settled_config_repeats_the_fit_and_another_seed_does_not():
    x, y = examples()
    model = fit(x, y)
    assert model.config["basis"]["units"] == 14
    assert modelspec.fit(x, y, **model.config).coefficients == pytest.approx(model.coefficients)
    assert fit(x, y, seed=1).coefficients != pytest.approx(model.coefficients)


def test_reports_its_curve_and_that_the_optimum_is_local():
    account = fit(*examples(), {"iterations": 12}).account
    steps, losses = zip(*account.curves["network_loss"], strict=True)
    assert steps == tuple(range(1, 13))
    assert losses[-1] < losses[0] / 10
    assert any("optimum is local" in note for note in account.notes)


def test_units_are_named_after_their_term_in_a_sum():
    terms = {"line": "linear", "rest": {"kind": "network", "units": 2}}
    model = modelspec.fit(*examples(), basis={"kind": "sum", "terms": terms})
    assert list(model.coefficients)[-2:] == ["rest: unit[1]", "rest: unit[2]"]


def test_a_saved_model_predicts_the_same(tmp_path):
    x, y = examples()
    model = fit(x, y, {"iterations": 10})
    model.save(tmp_path / "model.json")
    assert np.array_equal(modelspec.load(tmp_path / "model.json").predict(x), model.predict(x))


def test_kin8nm(reference):
    table = np.loadtxt(reference / "uci/kin8nm.csv", delimiter=",", skiprows=1)
    rows = json.loads((reference / "uci/splits/kin8nm.json").read_text())["test"][0]
    train, test = np.delete(table, rows, axis=0), table[rows]
    model = modelspec.fit(train[:, :-1], train[:, -1], basis="network")
    assert rmse(model.predict(test[:, :-1]), test[:, -1]) <= 0.068
