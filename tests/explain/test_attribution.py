"""The background, importance, contributions and Sobol indices."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from modelspec.explain import contributions

STORED = Path(__file__).parent.parent / "models"
SQUARES = {"kind": "tensor", "family": {"kind": "polynomial", "degree": 2}}
LINES = {"kind": "tensor", "family": {"kind": "polynomial", "degree": 1}}


@pytest.fixture(scope="module")
def mixed(table):
    """With interactions and blanks, and a target that is positive."""
    y = np.exp(table.y / 3 + (table.a - 15) * table.b / 1000)
    return table.assign(y=y, b=table.b.mask(np.arange(len(table)) % 9 == 0))


def by_every_order(model, row):
    background, orders = model.trained.background, list(permutations(range(len(row))))
    shares = np.zeros(len(row))
    for order in orders:
        x = background.copy()
        for column in order:
            before = model.predictor.scores(x).mean()
            x[:, column] = row[column]
            shares[column] += (model.predictor.scores(x).mean() - before) / len(orders)
    return [model.predictor.scores(background).mean(), *shares]


@pytest.mark.parametrize(
    "settings",
    [
        {"basis": "linear"},
        {"basis": "additive", "loss": "poisson"},
        {"basis": SQUARES},
        {"basis": SQUARES, "penalty": {"kind": "lasso", "strength": 0.01}},
        {"basis": "kernel"},
        {"basis": "auto"},
    ],
    ids=str,
)
def test_contributions_are_shapley_values(mixed, settings):
    model, rows = modelspec.fit(mixed, "y", **settings), mixed.iloc[[0, 7]]
    found = model.contributions(rows)
    assert list(found) == ["baseline", "a", "b", "cut"]
    assert list(found.index) == [0, 7]
    expected = [by_every_order(model, row) for row in model.encode(rows)]
    assert found.to_numpy() == pytest.approx(np.array(expected), abs=1e-8)


@pytest.mark.parametrize(("work", "tolerance"), [(1e6, 0.1), (1, 0.3)])
def test_sampled_contributions_add_up_and_are_near_the_exact_ones(monkeypatch, work, tolerance):
    x = np.random.default_rng(0).uniform(-1, 1, (150, 5))
    model = modelspec.fit(x, x @ [2, 1, 1, 0, 0] + x[:, 0] * x[:, 1] * x[:, 3], basis="kernel")
    exact = model.contributions(x[:5]).to_numpy()
    monkeypatch.setattr(contributions, "EXACT_WORK", 0)
    monkeypatch.setattr(contributions, "SAMPLED_WORK", work)
    sampled = model.contributions(x[:5]).to_numpy()
    assert 0 < np.abs(sampled - exact).max() < tolerance
    assert sampled.sum(axis=1) == pytest.approx(model.predict(x[:5]))
    assert model.contributions(x[3:4]).to_numpy()[0] == pytest.approx(sampled[3])


@pytest.mark.parametrize("name", json.loads((STORED / "answers.json").read_text()))
def test_every_stored_model_explains_itself(name):
    """Those of format 1 have no background, and one is a blend and one a kernel in cells."""
    model = modelspec.load(STORED / f"{name}.json")
    rows = json.loads((STORED / "predictions.json").read_text())["inputs"]
    scores = model.scores(rows)
    parts = model.contributions(rows).to_numpy().reshape(*scores.shape, -1)
    assert parts.sum(axis=2) == pytest.approx(scores)
    assert sum(model.importance().values()) == pytest.approx(1)
    indices = model.sensitivity({"a": (1, 2), "b": (0, 1)})
    assert sum(indices.first.values()) < 1.02
    assert sum(indices.total.values()) > 0.98


def test_quantiles_that_cross_still_add_up():
    x = np.linspace(0, 1, 200)
    y = (1 - x) * np.random.default_rng(0).normal(size=200)
    model = modelspec.fit(x, y, basis="linear", loss={"kind": "quantile", "tau": [0.1, 0.9]})
    found = model.contributions([0.2, 5])
    assert list(found) == ["baseline|q0.1", "x0|q0.1", "baseline|q0.9", "x0|q0.9"]
    assert found.to_numpy().reshape(2, 2, 2).sum(axis=2) == pytest.approx(model.predict([0.2, 5]))


def test_answers_are_the_same_after_saving(mixed, tmp_path):
    model = modelspec.fit(mixed, "y", basis=SQUARES)
    model.save(tmp_path / "model.json")
    loaded = modelspec.load(tmp_path / "model.json")
    assert loaded.importance() == pytest.approx(model.importance())
    pd.testing.assert_frame_equal(loaded.contributions(mixed), model.contributions(mixed))


@pytest.mark.parametrize("count", [12, 3_000])
def test_the_background_resembles_the_inputs_and_holds_none_of_them(count):
    random = np.random.default_rng(0)
    a = random.lognormal(size=count)
    rows = pd.DataFrame({"a": a, "b": np.log(a) + random.normal(0, 0.5, count)})
    rows = rows.assign(flag=1.0 * (np.arange(count) % 4 == 0), c=random.normal(size=count))
    rows.loc[::3, "c"] = np.nan
    made = [
        pd.DataFrame(modelspec.fit(rows, y, basis="linear").trained.background, columns=[*rows])
        for y in random.normal(size=(2, count))
    ]
    pd.testing.assert_frame_equal(*made)
    assert not made[0][["a", "b"]].isin(rows.to_numpy().ravel()).any(axis=None)
    assert made[0].flag.value_counts(normalize=True).to_dict() == {0: 0.75, 1: 0.25}
    assert made[0].c.isna().mean() == pytest.approx(1 / 3, abs=0.01)
    assert made[0].a.median() == pytest.approx(rows.a.median(), rel=0.05)
    ranks = [table.a.corr(table.b, "spearman") for table in (made[0], rows)]
    assert ranks[0] == pytest.approx(ranks[1], abs=0.1)


def test_importance_follows_the_spread_of_each_effect():
    x = np.random.default_rng(0).uniform(size=(2_000, 3)) * [1, 100, 1]
    shares = modelspec.fit(x, x @ [1, 0.03, 0], basis="linear").importance()
    assert list(shares) == ["x1", "x0", "x2"]
    assert list(shares.values()) == pytest.approx([0.75, 0.25, 0], abs=0.02)


def test_inputs_that_only_interact_are_important():
    x = np.random.default_rng(0).uniform(-1, 1, (500, 3))
    shares = modelspec.fit(x, x[:, 0] * x[:, 2], basis=LINES).importance()
    assert shares == pytest.approx({"x0": 0.5, "x1": 0, "x2": 0.5}, abs=0.04)


def test_sobol_indices_are_those_of_the_given_ranges():
    x = np.random.default_rng(0).uniform(-2, 2, (60, 3))
    model = modelspec.fit(x, x[:, 0] + x[:, 1] * x[:, 2], basis=LINES)
    # The variances are 1/3 for x0, 1/3 for x1 by itself, and 1/9 for it together with x2.
    found = model.sensitivity({"x0": (-1, 1), "x1": (-1, 1), "x2": (0, 2)})
    for own, errors, truth in (
        (found.first, found.first_error, [3, 3, 0]),
        (found.total, found.total_error, [3, 4, 1]),
    ):
        misses = np.abs(np.array([*own.values()]) - np.array(truth) / 7)
        assert (misses <= 5 * np.array([*errors.values()]) + 1e-6).all()
        assert max(errors.values()) < 0.002
    assert model.sensitivity({"x1": 0}).total == pytest.approx(
        {"x0": 1, "x1": 0, "x2": 0}, abs=1e-3
    )


def test_sobol_indices_of_a_sum_take_distributions_levels_and_formulas(table):
    y = 2 * np.log(table.a) + table.b / 100 + (table.cut == "Good")
    model = modelspec.fit(table, y, inputs=["log(a)", "b", "cut"], basis="linear")
    ranges = {"a": stats.lognorm(0.5), "b": (0, 300), "cut": ["Good", "Fair"]}
    expected = {"a": 1 / 2, "b": 0.75 / 2, "cut": 0.25 / 2}
    assert model.sensitivity(ranges).first == pytest.approx(expected, abs=1e-3)


def test_sobol_indices_are_of_the_prediction_and_not_of_its_logarithm():
    x = np.random.default_rng(0).uniform(0.1, 1, (50, 2))
    model = modelspec.fit(
        x, x.prod(axis=1), inputs=["log(x0)", "log(x1)"], target="log(y)", basis="linear"
    )
    found = model.sensitivity({"x0": (1e-9, 1), "x1": (1e-9, 1)})
    assert (found.first["x0"], found.total["x0"]) == pytest.approx((3 / 7, 4 / 7), abs=0.003)


@pytest.mark.parametrize(
    ("ranges", "advice"),
    [
        ({"cuts": "Good"}, 'Did you mean "cut"'),
        ({"a": (2, 1)}, "low, high"),
        ({"a": "wide"}, "low, high"),
        ({"cut": ["Best"]}, "give some of"),
        ({"a": (-1, 1)}, "undefined"),
        ([(0, 1)], "by name"),
    ],
)
def test_a_wrong_range_is_explained(table, ranges, advice):
    model = modelspec.fit(table, "y", inputs=["log(a)", "cut"], basis="linear")
    with pytest.raises(modelspec.ConfigError, match=advice):
        model.sensitivity(ranges)
