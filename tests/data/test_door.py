"""What a source knows is kept, and a model reads new rows as it read its own."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import modelspec
from modelspec import DataError, Regressor
from modelspec.app.cli import main

STORED = Path(__file__).parent.parent / "models"
X = np.arange(20.0)
DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)})


def line(table, y, **settings):
    return modelspec.fit(table, y, basis="linear", **settings)


def predicted(model, folder, content, *settings, name="new.csv"):
    model.save(folder / "model.json")
    if content is not None:
        (folder / name).write_text(content)
    paths = {"task.model": "model.json", "data.path": name, "task.output": "out.parquet"}
    status = main(["task=predict", *(f"{k}={folder / v}" for k, v in paths.items()), *settings])
    return pd.read_parquet(folder / "out.parquet").prediction.tolist() if status == 0 else None


def test_masked_values_are_missing():
    hidden = np.ma.masked_equal(np.where(X % 7 == 3, -9999, X).astype(int), -9999)
    assert line(X, 1 + 2 * hidden).coefficients == pytest.approx({"intercept": 1, "x0": 2})
    assert line(hidden, 1 + 2 * X).coefficients["x0"] == pytest.approx(2)
    assert Regressor("linear").fit(hidden[:, None], 1 + 2 * X).model_.account.filled == {"x0": 3}
    assert line(X, X).warnings(hidden)[3] == "x0 is missing"


def test_series_are_aligned_or_refused():
    table, y = pd.DataFrame({"x": X}), pd.Series(1 + 2 * X, name="y")[::-1]
    for model in (line(table, y), line(table[5:], y), line({"x": table.x, "y": y}, "y")):
        assert model.coefficients["x"] == pytest.approx(2)
    assert line(table, X, weights=(y < 10) * 1.0).account.high == [4]
    with pytest.raises(DataError, match="y: its index does not match"):
        line(table, y.set_axis(range(100, 120)))
    with pytest.raises(DataError, match="another order"):
        Regressor("linear").fit(table, y)
    shuffled = table[::-1]
    assert Regressor("linear").fit(shuffled, y).predict(table) == pytest.approx(1 + 2 * X)


def test_a_target_with_gaps_that_is_also_a_column_is_no_input():
    table = pd.DataFrame({"x": X, "y": np.where(X == 3, np.nan, 2 * X)})
    assert line(table, table.y).inputs == ["x"]


@pytest.mark.parametrize("names", [[2020, 2021], [1, 0], [("a", 1), ("a", 2)], [0.5, 1.5]])
def test_names_of_any_type_are_matched(names):
    table = pd.DataFrame(dict(zip(names, (X, X**2), strict=True)))
    model = line(table, 2 * X)
    assert model.predict(table[names[::-1]]) == pytest.approx(2 * X, abs=1e-9)


def test_one_row_of_a_table_is_matched_by_name():
    table = pd.DataFrame({"a": X, "b": X**2})
    assert line(table, 2 * X).predict(table[["b", "a"]].iloc[3]) == pytest.approx([6])


@pytest.mark.parametrize("convert", [pa.table, pl.from_arrow, pa.Table.to_pandas])
def test_digits_in_a_dictionary_are_labels(convert):
    codes = pa.array(["02134", "10001", "NA"] * 4).dictionary_encode()
    model = line(convert(pa.table({"area": codes})), [1, 5, 2] * 4)
    assert model.schema.inputs[0].levels == ["02134", "10001", "NA"]
    assert model.predict({"area": [2134, 10001.0]}) == pytest.approx([1, 5])


def test_text_classes_stay_text():
    assert modelspec.fit(X, ["0", "1"] * 10, loss="logistic").classes == ["0", "1"]


@pytest.mark.parametrize("step", ["1ns", "1us", "1ms", "1s"])
def test_fine_timestamps_stay_sharp(step, tmp_path):
    table = pd.DataFrame({"at": pd.date_range("2024-03-01 00:00:01", periods=20, freq=step)})
    model = line(table, X)
    assert model.predict(table) == pytest.approx(X, abs=1e-6)
    assert predicted(model, tmp_path, table.to_csv()) == pytest.approx(X, abs=1e-6)


@pytest.mark.parametrize(
    "day", [1578700800, 1578700800_000, 1578700800 * 10**9, "20200111", 43841, 2020 + 10 / 366]
)
def test_a_number_that_names_one_date_is_converted(day):
    assert line(DAYS, np.arange(60.0)).predict({"day": [day, None]})[0] == pytest.approx(10)


@pytest.mark.parametrize(("first", "number"), [("2020", 10), ("2020", 1e10), ("1970", 864_000_00)])
def test_any_other_number_is_no_date(first, number):
    model = line({"day": pd.date_range(first, periods=20)}, X)
    with pytest.raises(DataError, match="names no one date"):
        model.predict({"day": [number]})


def test_time_zones_are_kept():
    local = pd.date_range("2024-03-20", periods=20, tz="Europe/Paris").to_series()
    hours = (local - local.iloc[0]).to_numpy() / np.timedelta64(1, "h")
    model = line({"at": local}, hours)
    for same in (local.dt.tz_convert("Asia/Tokyo"), local.dt.tz_localize(None), local.astype(str)):
        assert model.predict({"at": same}) == pytest.approx(hours, abs=1e-6)
    with pytest.raises(DataError, match="has a time zone"):
        line({"at": local.dt.tz_localize(None)}, hours).predict({"at": local})


def test_a_duration_is_hours():
    model = line({"wait": pd.to_timedelta(X, "h")}, 3 * X)
    assert model.coefficients["wait"] == pytest.approx(3)
    for wait in (1.5, "1:30", "90 min", np.timedelta64(90, "m")):
        assert model.predict({"wait": [wait]}) == pytest.approx([4.5])
    with pytest.raises(DataError, match="no unit"):
        model.predict({"wait": [5_400_000]})
    with pytest.raises(DataError, match="holds durations"):
        line({"wait": X}, X).predict({"wait": pd.to_timedelta(X, "h")})


def test_units_must_be_those_of_the_fit():
    model = line({"mass": [f"{x:g} kg" for x in X]}, X)
    assert model.predict({"mass": ["3kg"]}) == model.predict({"mass": [3]}) == pytest.approx([3])
    with pytest.raises(DataError, match="is not a number in kg"):
        model.predict({"mass": ["300 g"]})
    assert line({"share": X}, X).predict({"share": ["12%"]}) == pytest.approx([12])
    with pytest.raises(DataError, match="fractions of 1"):
        line({"share": X / 20}, X).predict({"share": ["12%"]})


def test_a_format_1_model_refuses_what_it_did_not_record(tmp_path, capsys):
    model = modelspec.load(STORED / "linear.json")
    rows = json.loads((STORED / "predictions.json").read_text())["inputs"]
    with pytest.raises(DataError, match=r"format 1 .* fit again"):
        model.predict(rows | {"a": pd.to_timedelta(rows["a"], "h")})
    book = openpyxl.Workbook()
    for row in (["a", "b", "c"], [0.12, 1, "p"]):
        book.active.append(row)
    book.active["A2"].number_format = "0%"
    book.save(tmp_path / "new.xlsx")
    assert predicted(model, tmp_path, None, name="new.xlsx") is None
    assert "format 1" in capsys.readouterr().err
    twelve = model.predict({"a": [12], "b": [1], "c": ["p"]})
    assert predicted(model, tmp_path, "a,b,c\n12%,1,p\n") == pytest.approx(twelve)


def test_settings_and_what_the_training_rows_proved_are_remembered(tmp_path):
    table = {
        "n": [f"{1000 + 100 * x:,.0f}".replace(",", ".") for x in X],
        "day": [f"{x + 1:02.0f}/0{x % 3 + 1:.0f}/2024" for x in X],
        "area": ["EU", "NA", "AS", "EU"] * 5,
        "depth": np.where(X == 4, -999, X % 7),
    }
    model = line(table, X + X % 4, thousands="point", missing_marks=[-999, "lost"])
    typed = {"n": [1200], "day": ["2024-02-03"], "area": ["NA"], "depth": [np.nan]}
    assert model.warnings(typed)[0] == "depth is missing"
    for mark in (-999, "lost"):
        content = f"n,day,area,depth\n1.200,03/02/2024,NA,{mark}\n"
        assert predicted(model, tmp_path, content) == pytest.approx(model.predict(typed))


def test_all_the_missing_marks_are_named_at_once():
    table = {"a": ["tbc", *X[1:]], "b": [*X[:-2], "lost", "<5"]}
    with pytest.raises(DataError, match=r'missing_marks=\["tbc", "lost", "<5"\]'):
        line(table, X)
    assert line(table, X, missing_marks=["tbc", "lost", "<5"]).account.filled == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("kind,x\n,\nGood,1\n,\n\nGood,2\n,\n", 5),
        ("kind,x\nGood,1\nPoor,2\nTotal,3\n", 3),
        ("kind,x\nGood,1\nGood,2\nnot very good,\n", 3),
        ("id,x\n1,1\n2,2\nC3,3\n", 3),
        ('x\n1\n""\n\n4\n\n', 4),
        ("x,kind\n1,Good\n2,Poor\nTotal,\n", 2),
    ],
)
def test_predict_writes_a_row_for_each_row(tmp_path, content, rows):
    assert len(predicted(line({"x": X}, X), tmp_path, content)) == rows


def test_a_column_in_a_role_is_no_default_input():
    assert line({"x": X, "u": 1 + X % 3, "y": X}, "y", weights="1/u^2").inputs == ["x"]


def test_a_constant_column_stays_where_it_is_the_intercept():
    model = line({"one": np.ones(20), "x": X}, 3 + X, intercept=False)
    assert model.coefficients == pytest.approx({"one": 3, "x": 1})


def test_the_notes_of_reading_are_saved_with_the_model(tmp_path):
    line({"mass": [f"{x:g}kg" for x in X], "id": X}, X).save(tmp_path / "model.json")
    model = modelspec.load(tmp_path / "model.json")
    assert model.notes == ['left out "id" (identifier)', '"mass" is in kg']
    assert '"mass" is in kg' in str(model)


def grouped(levels, means, repeats=8):
    random = np.random.default_rng(0)
    y = np.repeat(means(np.asarray(levels), random), repeats)
    return np.repeat(levels, repeats), y + random.normal(0, 0.3, len(y))


def rough(levels, random):
    return random.normal(size=len(levels))


@pytest.mark.parametrize(
    ("name", "levels", "means", "is_category"),
    [
        *((name, [3, 8, 20], rough, True) for name in ("Subject", "site_no", "ZipCode", "shopId")),
        *((name, range(30), rough, False) for name in ("dose", "Month", "hour", "n_visits")),
        *((name, [3, 8, 20], rough, False) for name in ("g", "sqft_lot", "batch_size")),
        ("g", range(300, 330), rough, True),
        ("g", range(1990, 2020), rough, False),
        ("g", range(30), lambda x, _: 0 * x, False),
        ("g", range(12), lambda x, _: 3 * np.sin(x), False),
        ("g", range(30), lambda x, _: 9 * (x == 7) + 4 * (x > 20), False),
        ("g", range(70), lambda x, _: 5 * (x % 7 > 4), False),
        ("g", np.arange(30) + 0.5, rough, False),
    ],
)
def test_whole_numbers_that_label_groups_are_categories(name, levels, means, is_category):
    x, y = grouped(levels, means)
    model = line({name: x}, y)
    assert model.schema.inputs[0].levels == (list(levels) if is_category else None)
    assert any("is a category" in note for note in model.notes) == is_category


@pytest.mark.parametrize(
    "setting",
    [{"numbers": "Site"}, {"inputs": ["site", "site^2"]}, {"constraints": {"site": "increasing"}}],
)
def test_a_setting_a_formula_or_a_shape_keeps_them_numbers(setting):
    x, y = grouped(range(20), rough)
    assert line({"site": x}, y, **setting).schema.inputs[0].levels is None


@pytest.mark.parametrize("name", ["Subject", "v"])
def test_the_subjects_of_the_sleep_study(reference, name):
    table = pd.read_csv(reference / "counts/sleepstudy.csv")
    model = modelspec.fit(table.rename(columns={"Subject": name, "Days": "t"}), "Reaction")
    assert {v.name: len(v.levels or ()) for v in model.schema.inputs} == {"t": 0, name: 18}
