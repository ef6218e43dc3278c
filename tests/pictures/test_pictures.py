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
        ("y", ["a"], {"loss": {"kind": "quantile", "tau": [0.1, 0.9]}}, "fit effects errors"),
        ("y", ["cut"], {"loss": "linf"}, "fit effects errors"),
        ("y", ["fixed"], {"basis": "additive"}, "fit errors"),
        ("fixed", ["a", "fixed*2"], {}, "fit effects errors"),
        ("1/y", ["a", "gappy"], {"basis": "kernel"}, "fit effects errors"),
        ("y", ["cut", "day"], {}, "fit effects errors"),
        ("y", ["many", "cut"], {}, "fit effects errors"),
        ("y", ["a", "b", "many", "gappy"], {"basis": "additive"}, "effects errors"),
        ("kind", ["a"], {"loss": "hinge"}, "fit effects confusion"),
        ("kind", ["cut"], {"evaluation": "none"}, "fit effects confusion"),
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
    outline = pd.DataFrame(axes.collections[0].get_paths()[0].vertices).groupby(0)[1]
    low, high = (np.interp(table.a, end.index, end) for end in (outline.min(), outline.max()))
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


def test_of_many_effects_the_largest_are_shown():
    X = np.random.default_rng(0).normal(size=(100, 33))
    model = modelspec.fit(X, X[:, 3:].sum(axis=1), basis="linear", evaluation="none")
    shown = [axes.get_xlabel() for axes in draw(model.assessed, None)["effects"].axes]
    assert shown == model.inputs[3:]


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
