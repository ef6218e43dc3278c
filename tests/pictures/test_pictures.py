import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import modelspec
from modelspec.data.rows import Rows
from modelspec.pictures import draw, save_comparison, save_pictures
from modelspec.pictures.comparison import compare
from modelspec.pictures.sheet import arrange
from modelspec.tables.frames import as_frame

PNG = b"\x89PNG"
HOSTILE = r"$\frac_^$"  # as a formula, it cannot be drawn


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    a, b = random.uniform(1, 3, (2, 60))
    return pd.DataFrame({
        "a": a,
        "b": b,
        "gappy": np.where(a < 1.3, np.nan, b),
        "fixed": 2.0,
        "day": pd.date_range("2024-01-01", periods=60),
        "cut": random.choice(["_low", "high", None], 60),
        "many": [f"a long label {k % 20}" for k in range(60)],
        "kind": np.where(a + random.normal(0, 0.5, 60) > 2, "yes", "no"),
        "y": np.exp(a + random.normal(0, 0.1, 60)),
    })  # fmt: skip


def rows_of(model, table):
    y = model.schema.target.encode(as_frame(table))
    return Rows(model.encode(table), y, np.ones(len(y)), np.arange(len(y)))


def fit(table, target, inputs, **others):
    settings = {"basis": "linear", "evaluation": "holdout"} | others
    return modelspec.fit(table, target, inputs=inputs, **settings)


def texts(figure):
    return {text.get_text().strip() for text in figure.findobj(Text)}


@pytest.mark.parametrize(
    ("target", "inputs", "others", "names"),
    [
        ("y", ["a"], {"loss": {"kind": "quantile", "tau": [0.1, 0.9]}}, "fit errors"),
        ("y", ["cut"], {"loss": "linf"}, "fit errors"),
        ("y", ["fixed"], {"basis": "additive"}, "fit errors"),
        ("fixed", ["a", "fixed*2"], {}, "fit errors"),
        ("1/y", ["a", "gappy"], {"basis": "kernel"}, "fit effects errors"),
        ("y", ["cut", "day"], {}, "fit effects errors"),
        ("y", ["many", "cut"], {}, "fit effects errors"),
        ("y", ["a", "b", "many", "gappy"], {"basis": "additive"}, "effects errors"),
        ("kind", ["a"], {"loss": "hinge"}, "fit confusion roc"),
        ("kind", ["cut"], {"evaluation": "none"}, "fit confusion roc calibration"),
        (
            "many",
            ["a", "cut"],
            {"penalty": {"kind": "ridge", "strength": 1}},
            "fit effects confusion",
        ),
    ],
)
def test_each_kind_of_model_has_its_pictures(table, tmp_path, target, inputs, others, names):
    model = fit(table, target, inputs, **others)
    paths = save_pictures(model.assessed, rows_of(model, table), None, tmp_path / "new")
    assert [path.stem for path in paths] == names.split()
    assert all(path.read_bytes().startswith(PNG) for path in paths)
    assert list(draw(model.assessed, None))[:1] == names.split()[:1]


@pytest.mark.parametrize("target", ["y", "log(y)"])
def test_the_minimax_band_just_holds_the_rows_in_their_own_units(table, target):
    model = fit(table, target, ["a"], loss="linf")
    (axes,) = draw(model.assessed, rows_of(model, table))["fit"].axes
    assert axes.get_ylabel() == "y"
    assert axes.lines[0].get_ydata() == pytest.approx(table.y.to_numpy())
    x, ends = outline(axes.collections[0])
    low, high = (np.interp(table.a, x, end) for end in ends)
    assert min((table.y - low).min(), (high - table.y).min()) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("inputs", "name"), [(["a"], "truth"), (["a", "b"], "Truth")])
def test_the_truth_is_shown_where_it_is_known(table, inputs, name):
    model = fit(table, "y", inputs)
    rows, truth = rows_of(model, table), rows_of(model, table.assign(y=np.exp(table.a)))
    assert name in texts(draw(model.assessed, rows, truth)["fit"])
    assert name not in texts(draw(model.assessed, rows)["fit"])


def test_errors_are_those_of_held_out_rows_and_say_when_they_are_not(table):
    model = fit(table, "y", ["a"])
    residuals = draw(model.assessed, None)["errors"].axes[1].lines[0].get_ydata()
    assert np.abs(residuals).max() == pytest.approx(model.metrics["test_max"])
    unjudged = fit(table, "y", ["a"], evaluation="none")
    assert "Training residuals" in texts(unjudged.plot(table))


def test_the_confusion_matrix_has_observed_classes_as_rows(table):
    model = fit(table, "kind", ["b"], evaluation="kfold")
    (axes,) = draw(model.assessed, None)["confusion"].axes
    second_row = [int(text.get_text()) for text in axes.texts if text.get_position()[1] == 1]
    assert sum(second_row) == (table.kind == "yes").sum()


def outline(collection):
    """A band's places, and its two ends there."""
    ends = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
    return ends.min().index.to_numpy(), np.array([ends.min(), ends.max()])


def test_a_fit_has_both_bands_and_the_stated_error_bars(table):
    stated = table.assign(u=table.y / 10)
    model = fit(stated, "y", ["a"], sigma="u")
    prediction, confidence, bars = model.plot(stated).axes[0].collections
    for band, interval in (
        (prediction, model.predict_interval),
        (confidence, model.confidence_interval),
    ):
        x, ends = outline(band)
        assert ends == pytest.approx(np.array(interval(x, 0.95)))
    assert np.ptp(bars.get_segments(), axis=1)[:, 1] == pytest.approx(2 * stated.u.to_numpy())


def test_with_an_exposure_rates_are_drawn_and_effects_are_ratios(table):
    model = fit(table, "y", ["a"], loss="gamma", exposure="b")
    curve = model.plot(table).axes[0]
    assert curve.lines[0].get_ydata() == pytest.approx((table.y / table.b).to_numpy())
    model = fit(table, "y", ["a", "day"], loss="gamma", exposure="b")
    effect = draw(model.assessed, None)["effects"].axes[0]
    assert (effect.get_yscale(), effect.get_ylabel()) == ("log", "ratio of y / b")
    assert effect.lines[1].get_ydata() == pytest.approx(model.effect("a").ratio)


def test_residuals_are_drawn_against_the_inputs_that_show_a_pattern():
    X = np.random.default_rng(0).normal(size=(300, 12))
    model = modelspec.fit(X, X[:, 9] ** 2, basis="linear")
    panels = {axes.get_xlabel(): axes for axes in draw(model.assessed, None)["errors"].axes}
    x, residuals = panels["x9"].lines[0].get_data()
    assert len(panels) == 5
    assert np.corrcoef(x**2, residuals)[0, 1] > 0.9


def test_the_roc_curve_and_the_calibration_weigh_the_rows(table):
    counts = np.where(table.kind == "yes", 1, 9)
    model = fit(table, "kind", ["a"], counts=counts, evaluation="kfold")
    sheets = draw(model.assessed, None)
    false, true = sheets["roc"].axes[0].lines[0].get_data()
    assert np.trapezoid(true, false) == pytest.approx(model.metrics["test_auc"])
    share = np.average(table.kind == "yes", weights=counts)
    for values in sheets["calibration"].axes[0].lines[0].get_data():
        assert np.mean(values) == pytest.approx(share, abs=0.03)


def test_each_level_has_its_curve_around_the_common_one(table):
    model = fit(table, "y", ["a", "many"], basis={"kind": "linear", "by": "many"})
    *levels, common = draw(model.assessed, None)["fit"].axes[0].lines
    assert len(levels) == 20
    for line, level in ((levels[0], "a long label 0"), (common, "another")):
        x, y = line.get_data()
        assert y == pytest.approx(model.predict({"a": x, "many": [level] * len(x)}))


def test_names_stay_text(table, recwarn):
    X = pd.DataFrame({HOSTILE: table.a, "强度": np.where(table.b > 2, HOSTILE, "_other")})
    figure = modelspec.fit(X, table.y.rename(f"y {HOSTILE}"), basis="linear").plot(X, table.y)
    assert figure._repr_png_().startswith(PNG)
    assert {HOSTILE, f"y {HOSTILE}"} <= texts(figure)
    assert "_other" in texts(figure.axes[0].get_legend())
    assert not recwarn


def test_a_log_axis_keeps_its_powers():
    figure = arrange([lambda axes: axes.set(yscale="log", ylim=(1, 1e4), ylabel=HOSTILE)])
    assert figure._repr_png_().startswith(PNG)
    assert all(label.get_parse_math() for label in figure.axes[0].get_yticklabels())


def test_dates_are_years(table):
    figure = fit(table, "y", ["day"]).plot(table)
    figure._repr_png_()
    assert figure.axes[0].get_xlabel() == "day (years)"
    assert figure.axes[0].get_xticklabels()[2].get_text().startswith("2024.")


def test_of_many_effects_the_most_important_come_first():
    X = np.random.default_rng(0).normal(size=(1_000, 20))
    model = modelspec.fit(X, X @ 1.3 ** np.arange(20), basis="linear", evaluation="none")
    shown = [axes.get_xlabel() for axes in draw(model.assessed, None)["effects"].axes]
    assert shown == model.inputs[:7:-1]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["low", "high", "medium"], ["high", "medium", "low"]),
        ([">35", "<25", "25-35"], ["<25", "25-35", ">35"]),
        (["Wed", "Fri", "Mon"], ["Mon", "Wed", "Fri"]),
        (["size 9", "size 10", "size 2"], ["size 2", "size 9", "size 10"]),
    ],
)
def test_levels_stand_in_their_natural_order_or_else_by_effect(table, levels, expected):
    rows = table.assign(level=levels * 20, y=table.a + np.tile([0, 2, 1], 20))
    panel = draw(fit(rows, "y", ["a", "level"]).assessed, None)["effects"].axes[0]
    assert [label.get_text() for label in panel.get_yticklabels()] == expected


def test_an_interaction_has_a_line_for_each_value_of_the_other_input():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1, 1, (300, 2)), columns=["a", "b"]).assign(on=[0, 1] * 150)
    basis = {"kind": "tensor", "family": {"kind": "polynomial", "degree": 1}}
    model = modelspec.fit(X, X.b + X.a * (2 * X.on - 1), basis=basis)
    (axes,) = draw(model.assessed, None)["interactions"].axes
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in axes.lines[1:]]
    assert (axes.get_xlabel(), slopes) == ("a", pytest.approx([-1, 1]))


@pytest.mark.parametrize("row", [7, 8, 9])
def test_a_sample_of_many_rows_keeps_the_worst(row):
    x = np.random.default_rng(0).normal(size=4_500)
    model = modelspec.fit(x, x + 50 * (np.arange(len(x)) == row), basis="linear")
    assert draw(model.assessed, None)["errors"].axes[1].lines[0].get_ydata().max() > 49


def test_a_plot_takes_y_in_its_own_units_and_needs_no_pyplot(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    model = fit(table, "log(y)", ["a"])
    for given in [(table,), (table, "y"), (table.a, table.y.to_numpy())]:
        assert model.plot(*given).axes[0].lines[0].get_ydata() == pytest.approx(table.y.to_numpy())
    with pytest.raises(modelspec.DataError, match="got 3 values for the 60 rows"):
        model.plot(table, [1, 2, 3])


def test_a_comparison_ranks_the_runs_and_keeps_the_failed(tmp_path):
    names, values = ["wild", "failed", HOSTILE, "second"], [900.0, None, 0.1, 0.2]
    (axes,) = compare(names, values, "error").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        HOSTILE,
        "second",
        "wild",
        "failed",
    ]
    assert [bar.get_width() for bar in axes.patches] == [0.1, 0.2, 1.0]
    for runs in (values, [None] * 4, [0.0] * 4):
        assert (
            save_comparison(names, runs, "error", tmp_path / "runs.png")
            .read_bytes()
            .startswith(PNG)
        )
