import numpy as np
import pytest

import modelspec

SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


@pytest.fixture(scope="module")
def wavy():
    random = np.random.default_rng(0)
    X = {"a": random.lognormal(size=150), "b": random.normal(size=150)}
    return X, np.sin(2 * X["a"]) + X["b"] + 0.2 * random.normal(size=150)


@pytest.mark.parametrize("basis", ["linear", "additive"])
@pytest.mark.parametrize("loss", ["l2", "l1", "linf", "lp", "huber", "quantile"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_holds_everywhere(wavy, shape, loss, basis):
    model = modelspec.fit(*wavy, basis=basis, loss=loss, constraints={"a": shape})
    order, sign = SHAPES[shape]
    curve = model.predict({"a": np.linspace(-5, 25, 3000), "b": np.zeros(3000)})
    assert (sign * np.diff(curve, order)).min() > -1e-12


def test_a_shape_that_the_data_has_costs_nothing():
    x = np.linspace(0, 1, 50)
    model = modelspec.fit(x, x**2, penalty="none", constraints={"x0": "convex"})
    assert model.metrics["train_max"] < 1e-7


@pytest.mark.parametrize(
    "basis", ["kernel", "tensor", {"kind": "additive", "family": "polynomial"}]
)
def test_a_basis_that_cannot_guarantee_it_is_refused(wavy, basis):
    with pytest.raises(modelspec.ConfigError, match=r"constraints\.a: .* cannot guarantee"):
        modelspec.fit(*wavy, basis=basis, constraints={"a": "increasing"})


def test_auto_chooses_among_the_bases_that_can(wavy):
    model = modelspec.fit(*wavy, basis="auto", constraints={"a": "decreasing"})
    assert {entry["model"] for entry in model.account.ranking} == {"linear", "additive spline"}


@pytest.mark.parametrize("target", ["speed", "1/speed", "log(speed)", "-speed", "sqrt(speed)"])
def test_a_direction_binds_the_predictions_whatever_the_targets_formula(target):
    load = np.linspace(1, 5, 60)
    table = {"load": load, "speed": 10 + 4 * load + np.random.default_rng(0).normal(0, 0.2, 60)}
    rising, falling = (
        modelspec.fit(table, target, constraints={"load": shape}).predict({"load": [1, 3, 5]})
        for shape in ("increasing", "decreasing")
    )
    assert rising == pytest.approx([14, 22, 30], abs=0.5)
    assert np.ptp(falling) < 1e-4


@pytest.mark.parametrize("target", ["y", "-y", "log(y)", "1/y"])
def test_a_curvature_binds_the_predictions_or_is_refused(target):
    x = np.linspace(0, 3, 80)
    table, grid = {"x": x, "y": 3 + np.sin(3 * x) + x}, {"x": np.linspace(0, 3, 300)}
    convex = modelspec.fit(table, target, constraints={"x": ["increasing", "convex"]}).predict(grid)
    assert min(np.diff(convex).min(), np.diff(convex, 2).min()) > -1e-8
    if target in ("y", "-y"):
        concave = modelspec.fit(table, target, constraints={"x": "concave"}).predict(grid)
        assert np.diff(concave, 2).max() < 1e-8
    else:
        with pytest.raises(modelspec.ConfigError, match="no shape keeps the predictions concave"):
            modelspec.fit(table, target, constraints={"x": "concave"})


def test_a_classifiers_shape_binds_its_log_odds():
    random = np.random.default_rng(0)
    x = random.uniform(0, 3, 500)
    y = random.logistic(size=500) < 2 * np.sin(2 * x) + x - 1
    model = modelspec.fit(x, y, constraints={"x0": ["increasing", "concave"]})
    odds = model.scores(np.linspace(-1, 4, 300))[:, 0]
    assert np.diff(odds).min() > -1e-8
    assert np.diff(odds, 2).max() < 1e-8


@pytest.mark.parametrize("tau", [0.9, [0.5, 0.9]])
def test_a_quantile_is_that_of_the_target_under_a_falling_formula(tau):
    random = np.random.default_rng(0)
    table = {"x": random.random(1000), "y": random.uniform(1, 2, 1000)}
    model = modelspec.fit(table, "1/y", basis="linear", loss={"kind": "quantile", "tau": tau})
    highest = model.predict(table).reshape(1000, -1)[:, -1]
    assert np.mean(table["y"] < highest) == pytest.approx(0.9, abs=0.01)
