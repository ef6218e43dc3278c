import numpy as np
import pytest

import modelspec
from modelspec.data.sources import Synthetic

CUBIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 3}}


@pytest.mark.parametrize(
    ("noise", "best"), [("outliers", "l1"), ("gaussian", "l2"), ("uniform", "linf")]
)
def test_each_loss_wins_under_its_own_noise(noise, best):
    source = Synthetic(function="cubic", noise=noise, noise_sd=0.3)
    points = source.integration_points()[::16]
    errors = dict.fromkeys(["l1", "l2", "linf"], 0.0)
    for seed in range(100):
        random = np.random.default_rng(seed)
        x = source.draw_inputs(random, 2000)
        y = source.truth(x) + source.draw_noise(random, 2000)
        for loss in errors:
            model = modelspec.fit(x, y, basis=CUBIC, loss=loss)
            errors[loss] += np.mean((model.predict(points) - source.truth(points)) ** 2)
    assert min(errors, key=errors.get) == best


@pytest.mark.parametrize(
    "loss", ["l2", "l1", "lp", "quantile", {"kind": "huber", "threshold": 0.5}]
)
def test_weights_count_as_repeats(loss):
    random = np.random.default_rng(0)
    x, counts = random.normal(size=(40, 2)), random.integers(0, 4, 40)
    y = x @ [1, -2] + random.normal(size=40)
    spec = {"basis": "linear", "loss": loss, "penalty": {"kind": "ridge", "strength": 2}}
    weighted = modelspec.fit(x, y, weights=counts, **spec)
    repeated = modelspec.fit(x.repeat(counts, axis=0), y.repeat(counts), **spec)
    assert weighted.metrics["objective"] == pytest.approx(repeated.metrics["objective"], rel=1e-8)


def test_weights_multiply_the_errors_under_linf():
    x = np.linspace(0, 10, 200)
    y = np.exp(x)
    model = modelspec.fit(x, y, weights=1 / y, basis=CUBIC, loss="linf")
    assert model.metrics["objective"] == pytest.approx(np.abs(model.predict(x) / y - 1).max())


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_hubers_threshold_follows_the_noise(unit):
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    y = 50 * x + 0.2 * random.normal(size=2000) + 1e4 * (random.random(2000) < 0.02)
    model = modelspec.fit(x, unit * y, basis="linear", loss="huber")
    assert model.config["loss"]["threshold"] / unit == pytest.approx(1.345 * 0.2, rel=0.1)
    assert model.coefficients["x0"] / unit == pytest.approx(50, abs=0.02)


def test_l1_is_exact_beside_an_enormous_outlier():
    x = np.arange(50.0)
    y = 1 + 2 * x
    y[7] = 1e12
    model = modelspec.fit(x, y, basis="linear", loss="l1")
    assert list(model.coefficients.values()) == pytest.approx([1, 2], rel=1e-7)


def test_quantiles_follow_a_changing_spread():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 2000)
    y = (1.1 + np.sin(6 * x)) * random.normal(size=2000)
    model = modelspec.fit(x, y, loss={"kind": "quantile", "tau": [0.9, 0.1]})
    grid = np.linspace(0.05, 0.95, 50)
    expected = np.outer(1.1 + np.sin(6 * grid), [-1.2816, 1.2816])
    assert np.sqrt(np.mean((model.predict(grid) - expected) ** 2)) < 0.15


def test_ridge_is_the_textbook_estimator_on_standardised_inputs():
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 3)) * [1, 100, 0.01] + 5
    y = random.normal(size=30) + 40
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    slopes = np.linalg.solve(scaled.T @ scaled + 7 * np.eye(3), scaled.T @ y) / x.std(axis=0)
    model = modelspec.fit(x, y, basis="linear", penalty={"kind": "ridge", "strength": 7})
    assert list(model.coefficients.values())[1:] == pytest.approx(slopes)


@pytest.mark.parametrize("loss", ["l2", "l1", "huber"])
def test_the_lasso_chooses_its_strength_and_leaves_exact_zeros(loss):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 30))
    y = 3 * x[:, 0] - 2 * x[:, 1] + random.normal(size=200)
    slopes = list(
        modelspec.fit(x, y, basis="linear", loss=loss, penalty="lasso").coefficients.values()
    )[1:]
    assert slopes[:2] == pytest.approx([3, -2], abs=0.4)
    assert slopes[2:].count(0) >= 14


def test_the_lasso_acts_on_the_powers_that_users_read():
    x = np.linspace(-1, 1, 60)
    basis = {"kind": "additive", "family": {"kind": "polynomial", "degree": 5}}
    model = modelspec.fit(x, x**3, basis=basis, penalty={"kind": "lasso", "strength": 0.1})
    assert [name for name, value in model.coefficients.items() if abs(value) > 1e-15] == ["x0^3"]
