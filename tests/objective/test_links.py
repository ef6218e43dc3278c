"""Losses with a log link, and what `loss=auto` makes of a target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

import modelspec
from modelspec.fitting import assessment
from modelspec.objective.losses import Poisson

LINKED = ["poisson", "negative_binomial", "gamma", "tweedie"]
GRID = np.linspace(-1, 4, 200)


def drawn(loss, rows=400, seed=0):
    """Rates of exp(1 + √x), with the negative binomial's θ = 2, and Tweedie's power 4/3."""
    random = np.random.default_rng(seed)
    x, years = random.uniform(0, 3, rows), random.uniform(0.5, 2, rows)
    mean = np.exp(1 + np.sqrt(x))
    totals = {
        "poisson": random.poisson(mean * years),
        "negative_binomial": random.poisson(random.gamma(2 * years, mean / 2)),
        "gamma": random.gamma(3 * years, mean / 3),
        "tweedie": random.gamma(
            2 * random.poisson(years * mean ** (2 / 3) / 3), 1.5 * mean ** (1 / 3)
        ),
    }
    return pd.DataFrame({"x": x, "years": years, "total": totals[loss]})


def fit(table, loss, **settings):
    return modelspec.fit(table, "total", exposure="years", loss=loss, **settings)


@pytest.mark.parametrize(("name", "power"), [("poisson", 1), ("tweedie", 1.3), ("gamma", 2)])
def test_a_line_is_the_generalised_linear_model(name, power):
    table = drawn(name)
    loss = {"kind": name} | ({"power": power} if name == "tweedie" else {})
    model, rates = fit(table, loss, basis="linear"), table.total / table.years
    peer = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky", tol=1e-12)
    means = peer.fit(table[["x"]], rates, table.years).predict(table[["x"]])
    deviance = mean_tweedie_deviance(rates, means, sample_weight=table.years, power=power)
    pearson = np.sum(table.years * (rates - means) ** 2 / means**power) / 398
    dispersion = max(pearson, 1) if name == "poisson" else pearson
    design = np.vander(table.x, 2)
    information = design.T * (table.years * means ** (2 - power)).to_numpy() @ design
    assert model.coefficients["x"] == pytest.approx(peer.coef_[0])
    assert model.metrics["deviance"] == pytest.approx(deviance * table.years.sum())
    assert model.metrics["dispersion"] == pytest.approx(dispersion)
    error = np.sqrt(dispersion * np.linalg.inv(information)[0, 0])
    assert model.standard_errors["x"] == pytest.approx(error)


@pytest.mark.parametrize(
    ("loss", "setting", "truth"), [("negative_binomial", "theta", 2), ("tweedie", "power", 4 / 3)]
)
def test_a_shape_tunes_itself(loss, setting, truth):
    assert fit(drawn(loss, 4_000), loss).config["loss"][setting] == pytest.approx(truth, rel=0.07)


@pytest.mark.parametrize("loss", LINKED)
def test_a_tuned_curve_finds_the_rate_and_its_intervals_hold(loss):
    model, fresh = fit(drawn(loss, 1_000), loss), drawn(loss, 5_000, seed=1)
    rates, (low, high) = model.predict(fresh, exposure=1), model.predict_interval(fresh)
    assert np.mean(np.abs(np.log(rates) - 1 - np.sqrt(fresh.x))) < 0.07
    assert low.min() >= 0
    assert 0.87 < np.mean((low <= fresh.total) & (fresh.total <= high)) < 0.95
    assert model.metrics["test_total_ratio"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("loss", LINKED)
@pytest.mark.parametrize(
    "settings",
    [
        {"constraints": {"x": ["decreasing", "convex"]}},
        {"penalty": {"kind": "lasso", "strength": 3}},
    ],
)
def test_cvxpy_agrees_under_shapes_and_the_lasso(loss, settings):
    table, basis = drawn(loss, 120), {"kind": "additive", "family": {"kind": "spline", "size": 6}}
    model = fit(table, loss, basis=basis, **settings)
    oracle = modelspec.fit(table, "total", exposure="years", **model.config | {"solver": "cvxpy"})
    assert model.metrics["objective"] == pytest.approx(oracle.metrics["objective"], rel=1e-6)


def test_shapes_bind_the_predictions_and_concave_is_refused():
    table = drawn("poisson")
    model = fit(table, "poisson", constraints={"x": ["increasing", "convex"]})
    rates = model.predict({"x": GRID}, exposure=1)
    assert min(np.diff(rates).min(), np.diff(rates, 2).min()) > -1e-7
    with pytest.raises(modelspec.ConfigError, match="concave"):
        fit(table, "poisson", constraints={"x": "concave"})
    assert fit(table, "auto", constraints={"x": "concave"}).config["loss"]["kind"] == "l2"


def test_a_shape_that_adapts_does_not_excuse_a_flat_fit():
    table = drawn("negative_binomial").assign(site=np.arange(400) % 4)
    model = fit(table, "negative_binomial", evaluation={"kind": "auto", "groups": "site"})
    assert model.effect("x", [0.2, 2.8]).ratio @ [-2, 1] > 0


def test_effects_are_reported_as_ratios():
    model = fit(drawn("poisson"), "poisson")
    (line,) = (line for line in str(model).splitlines()[6:] if line.startswith("x "))
    lowest, _, highest, _ = map(float, line.split()[1:])
    ends = model.predict({"x": model.effect("x").values[[0, -1]]}, exposure=1)
    assert highest / lowest == pytest.approx(ends[1] / ends[0], rel=0.01)


def test_a_level_with_no_event_gets_a_finite_rate_and_a_note():
    table = {"zone": list("aaabbb"), "claims": [3, 5, 4, 0, 0, 0]}
    model = modelspec.fit(table, "claims", basis="linear", loss="poisson")
    assert model.predict(table)[0] == pytest.approx(4, rel=0.05)
    assert 1e-4 < model.predict(table)[-1] < 0.3
    assert "Some counts are all 0" in model.notes[0]


@pytest.mark.parametrize(
    ("loss", "value"), [("poisson", -1), ("gamma", 0), ("negative_binomial", -2)]
)
def test_an_impossible_target_is_named(loss, value):
    with pytest.raises(modelspec.DataError, match=f'"y" is {value}'):
        modelspec.fit([1, 2, 3], [4, value, 5], loss=loss)


def test_the_default_takes_a_log_link_where_effects_multiply():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (500, 3))
    y = random.poisson(np.exp(1 + 1.5 * x.sum(axis=1)))
    model = modelspec.fit(x, y)
    assert model.config["loss"]["kind"] == "poisson"
    assert "took a log link" in model.notes[0]
    assert modelspec.fit(x, y, loss="l2").predict(x).min() < 0
    assert modelspec.fit(x, y, basis="linear").config["loss"] == {"kind": "l2", "floor": False}


def test_the_default_floors_counts_but_not_a_calibration():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (2_000, 2))
    counts = modelspec.fit(x, random.poisson(2 * x.sum(axis=1)))
    assert counts.config["loss"] == {"kind": "l2", "floor": True}
    assert counts.predict([[-5, -5]]) == 0
    load = np.linspace(0.1, 10, 40)
    cell = modelspec.fit(load, 2 * load + random.normal(0, 0.02, 40))
    assert cell.predict([-1]) == pytest.approx([-2], abs=0.1)


def test_a_target_below_zero_is_fitted_by_least_squares_alone():
    x = np.linspace(0, 3, 50)
    model, plain = (modelspec.fit(x, np.exp(x) - 2, loss=loss) for loss in ("auto", "l2"))
    assert np.array_equal(model.predict(x), plain.predict(x))
    assert not model.notes


def test_a_transformed_target_is_judged_in_its_own_units():
    random = np.random.default_rng(0)
    x = random.random(3_000)
    cost = np.exp(x + random.normal(size=3_000))
    model = modelspec.fit({"x": x, "cost": cost}, "log(cost)", basis="linear")
    assert "predicts the median of cost" in model.notes[0]
    assert model.metrics["test_total_ratio"] == pytest.approx(np.exp(-0.5), abs=0.05)
    assert model.metrics["constant_rmse"] == pytest.approx(cost.std(), rel=0.002)


def test_held_out_rows_are_read_by_their_own_splits_link(monkeypatch):
    """Every split takes the link here, and the final fit does not."""
    select = assessment.select
    monkeypatch.setattr(
        assessment, "select", lambda spec, *rest: select(spec.but(loss=Poisson()), *rest)
    )
    random = np.random.default_rng(0)
    x = random.random(3_000)
    y = 5 + 60 * x + random.normal(size=3_000)
    model = modelspec.fit(x, y, loss="l2")
    held_out = model.assessed.assessment
    assert np.abs(held_out.observed - held_out.predicted).mean() < 1
    found = np.ptp(model.predict_interval([0.05, 0.95]), axis=0)
    assert found == pytest.approx([3.29, 3.29], rel=0.15)
