"""Curves that level off, grow and find their season, and tensors that choose their products."""

import numpy as np
import pandas as pd
import pytest

import modelspec


def splines(**settings):
    return {"kind": "additive", "family": {"kind": "spline", **settings}}


def table(rows=300, seed=0):
    """y = 2a + sin 5b − 3, and c has no effect."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(rows, 3)), columns=list("abc"))
    return X, 2 * X.a + np.sin(5 * X.b) - 3 + random.normal(0, 0.2, rows)


def along(model, name, values):
    rows = pd.DataFrame(0.5, range(len(values)), list("abc")).assign(**{name: values})
    return model.predict(rows) - model.predict(rows.assign(**{name: 0.5}))


def test_a_clear_trend_goes_on_for_one_range_and_then_levels_off():
    model = modelspec.fit(*table())
    assert along(model, "a", [-0.9, 1.9, 5, 1e300]) == pytest.approx([-2.8, 2.8, 3, 3], abs=0.15)
    low, high = model.predict_interval({"a": [5], "b": [0.5], "c": [0.5]})
    assert low < 2 * 5 + np.sin(2.5) - 3 < high


def test_a_trend_that_few_rows_carry_soon_levels_off():
    X, y = table()
    X["c"] = np.random.default_rng(1).lognormal(0, 1, len(X))
    model, end = modelspec.fit(X, y + 0.05 * X.c), X.c.max()
    near, far = along(model, "c", [1.1 * end, 9999])
    assert far == pytest.approx(near)
    assert far == pytest.approx(0.05 * end, abs=0.7)


@pytest.mark.parametrize("basis", ["additive", "tensor", "kernel", "network"])
def test_a_wild_cell_in_training_changes_little(basis):
    (X, y), (new, _) = table(), table(seed=1)
    clean = modelspec.fit(X, y, basis=basis).predict(new)
    X.loc[3, "b"] = 9999
    assert np.std(modelspec.fit(X, y, basis=basis).predict(new) - clean) < 0.06


def test_a_far_row_that_lies_on_the_trend_is_followed():
    X, y = table()
    X.loc[3, "a"], y[3] = 50, y[3] + 2 * (50 - X.a[3])
    assert along(modelspec.fit(X, y), "a", [30.5]) == pytest.approx(60, rel=0.02)


@pytest.mark.parametrize(
    "settings",
    [
        {"basis": splines(straight=True)},
        {"basis": splines(straight=["a"])},
        {"basis": {"kind": "additive", "inputs": ["a"]}},
        {"constraints": {"a": "convex"}},
    ],
)
def test_some_curves_go_on_straight(settings):
    first, second, third = along(modelspec.fit(*table(), **settings), "a", [10, 20, 30])
    assert third - second == pytest.approx(second - first)
    assert third - second > 10


def test_a_date_goes_on_straight():
    X, y = table()
    X["a"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(365.25 * X.a), "D")
    rows = X[:1].assign(a=pd.Timestamp("2030-01-01"))
    assert modelspec.fit(X, y).predict(rows) > 10


@pytest.mark.parametrize("common", ["u", "uv", "uvwxyz"])
def test_a_level_seen_once_gets_half_of_its_residual(common):
    X, y = table()
    X["g"] = np.resize(list(common), len(X))
    X.loc[7, "g"], y[7] = "rare", y[7] + 10
    model = modelspec.fit(X, y)
    rare, usual = model.predict(X.iloc[[7, 7]].assign(g=["rare", "u"]))
    assert rare - usual == pytest.approx(5, abs=0.4)
    named = model.coefficients
    assert named.get("g[rare]", 0) - named.get("g[u]", 0) == pytest.approx(rare - usual)


def test_a_narrow_peak_keeps_its_height():
    x = np.linspace(0, 100, 400)
    y = 6 * np.exp(-((x - 40.3) ** 2) / 2) + np.random.default_rng(0).normal(0, 0.1, 400)
    model = modelspec.fit(x, y)
    assert model.predict([40.3]) == pytest.approx(6, rel=0.03)
    assert modelspec.fit(x, y, **model.config).predict(x) == pytest.approx(model.predict(x))


def months():
    t = 2000 + np.arange(240) / 12
    return t, 10 * np.sin(2 * np.pi * t) + np.random.default_rng(0).normal(0, 2.3, 240)


@pytest.mark.parametrize("basis", ["additive", "kernel", "auto"])
def test_a_season_is_not_taken_for_noise(basis):
    assert modelspec.fit(*months(), basis=basis).metrics["test_rmse"] < 3


def test_a_spline_does_not_grow_on_noise():
    assert modelspec.fit(*table(3_000)).config["basis"]["family"]["size"] == "auto"


@pytest.mark.parametrize("kind", ["spline", "trigonometric"])
def test_the_period_is_found_beside_a_trend(kind):
    t, y = months()
    season = {"kind": "additive", "family": {"kind": kind, "period": "auto"}}
    basis = {"kind": "sum", "terms": {"trend": "linear", "season": season}}
    config = modelspec.fit(t, y + 3 * (t - 2000), basis=basis).config
    assert config["basis"]["terms"]["season"]["family"]["period"] == pytest.approx(1, abs=1e-3)


def test_a_season_whose_second_harmonic_is_the_stronger():
    random = np.random.default_rng(0)
    t = random.uniform(0, 100, 500)
    y = np.sin(2 * np.pi * t / 7) + 2 * np.cos(4 * np.pi * t / 7) + random.normal(0, 0.5, 500)
    model = modelspec.fit(t, y, basis=splines(period="auto"))
    assert model.config["basis"]["family"]["period"] == pytest.approx(7, abs=0.01)
    assert model.notes[0].startswith("period=auto found a period of ")


def test_noise_has_no_period():
    X, _ = table()
    with pytest.raises(modelspec.ConfigError, match='no season shows along "a"'):
        modelspec.fit(X[["a"]], X.c, basis=splines(period="auto"))


def interacting():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (800, 17))
    truth = x[:, 0] * x[:, 1] * (1 + x[:, 4]) + np.sin(3 * x[:, 2]) * x[:, 3]
    return x, truth + random.normal(0, 0.1, 800)


def test_a_tensor_keeps_the_products_that_the_data_supports():
    x, y = interacting()
    model = modelspec.fit(x, y, basis="tensor")
    assert sorted(model.config["basis"]["products"]) == [
        ["x0", "x1"],
        ["x0", "x1", "x4"],
        ["x2", "x3"],
    ]
    assert modelspec.fit(x, y, **model.config).predict(x) == pytest.approx(model.predict(x))


def test_an_additive_fit_names_the_interaction_that_it_left():
    (note,) = modelspec.fit(*interacting()).notes
    assert note.startswith("x2 and x3 interact")
    assert not modelspec.fit(*table()).notes


def test_a_function_for_each_value_does_not_swing_between_them():
    random = np.random.default_rng(0)
    hour, levels = random.integers(24, size=5_000), random.normal(size=24)
    model = modelspec.fit(hour, levels[hour], basis=splines(size=24), penalty="none")
    assert np.abs(model.predict(np.linspace(0, 23, 500))).max() < 1.5 * np.abs(levels).max()
