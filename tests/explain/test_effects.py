import numpy as np
import pytest
from scipy import stats

import modelspec
from modelspec.explain.effects import effect_names
from modelspec.explain.importance import strongest_pairs


def test_a_slopes_band_is_the_textbook_one(table):
    model = modelspec.fit(table, "y", inputs=["b"], basis="linear")
    line, step = stats.linregress(table.b, table.y), np.array([-100, 0, 50])
    effect = model.effect("b", table.b.quantile(0.5, "lower") + step, level=0.9)
    assert effect.change == pytest.approx(line.slope * step)
    margin = stats.t.ppf(0.95, len(table) - 2) * line.stderr * abs(step)
    assert effect.upper - effect.change == pytest.approx(margin)
    assert effect.change - effect.lower == pytest.approx(margin)


@pytest.mark.parametrize("basis", ["additive", {"kind": "kernel", "centers": 40}])
@pytest.mark.parametrize(("name", "values"), [("a", [11, 14, 19]), ("cut", ["Ideal", "Fair"])])
def test_an_effect_averages_over_the_data(table, basis, name, values):
    model = modelspec.fit(table, "y", basis=basis)
    median = np.sort(table[name])[(len(table) - 1) // 2]
    start, *means = (model.predict(table.assign(**{name: v})).mean() for v in [median, *values])
    effect = model.effect(name, values)
    assert effect.average == pytest.approx(means, abs=0.03)
    assert effect.change == pytest.approx(np.array(means) - start, abs=0.03)


@pytest.mark.parametrize("basis", ["tensor", "kernel"])
def test_an_effect_that_cancels_over_the_day_shows_only_at_a_given_hour(basis):
    random = np.random.default_rng(0)
    rows = {"hour": random.uniform(0, 24, 400), "day": random.choice(["off", "work"], 400)}
    y = (rows["day"] == "work") * np.cos(rows["hour"] * np.pi / 12) + random.normal(0, 0.05, 400)
    model = modelspec.fit(rows, y, basis=basis)
    overall, at_noon = model.effect("day"), model.effect("day", given={"Hour": 12})
    assert np.diff(overall.change) == pytest.approx(0, abs=0.1)
    assert np.diff(at_noon.change) == pytest.approx(-1, abs=0.06)
    assert 0 < np.max(overall.upper - overall.lower) < np.max(at_noon.upper - at_noon.lower)
    assert strongest_pairs(model.trained) in ([("hour", "day")], [("day", "hour")])
    for given in ({"hours": 1}, {"day": "off"}, {"hour": [1, 2]}):
        with pytest.raises(modelspec.ConfigError, match="given: "):
            model.effect("day", given=given)


def test_the_effect_of_a_lone_input_is_the_curve(table):
    model = modelspec.fit(table, "y", inputs=["a"])
    effect = model.effect("a")
    assert effect.average == pytest.approx(model.predict(effect.values))


def test_a_season_is_told_apart_from_its_trend():
    year = np.linspace(2000, 2020, 300)
    terms = {
        "trend": "linear",
        "season": {"kind": "additive", "family": {"kind": "trigonometric", "period": 1}},
    }
    y = year / 2 + np.sin(2 * np.pi * year)
    model = modelspec.fit({"year": year}, y, basis={"kind": "sum", "terms": terms}, loss="l1")
    assert effect_names(model) == ["trend: linear", "season: year"]
    season = model.effect("season")
    assert (season.input, season.values[0], season.values[-1]) == ("year", 0, 1)
    assert season.change - season.change[0] == pytest.approx(
        np.sin(2 * np.pi * season.values), abs=1e-5
    )
    assert np.max(season.upper - season.lower) < 1e-4


def test_an_unused_input_has_no_effect(table):
    model = modelspec.fit(table, "y", basis={"kind": "linear", "inputs": ["a"]})
    assert not model.effect("b").change.any()
    assert effect_names(model) == ["a"]


@pytest.mark.parametrize(
    ("name", "advice"), [("cuts", 'Did you mean "cut"'), ("linear", "one of them: a, b")]
)
def test_a_wrong_name_is_explained(table, name, advice):
    with pytest.raises(modelspec.ConfigError, match=advice):
        modelspec.fit(table, "y", basis="linear").effect(name)
