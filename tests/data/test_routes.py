"""One table gives one model, and one model one prediction, by every route."""

import json
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import modelspec
from modelspec.api.fit import fit_dataset
from modelspec.app.cli import main
from modelspec.app.tracking.pyfunc import _load_pyfunc
from modelspec.data.engines import Memory, Stream
from modelspec.data.sources import File
from modelspec.fitting.specification import Specification

START = pd.Timestamp("2023-03-01")
COLUMNS = {
    "size": lambda r, n: r.normal(1000, 300, n).round(3),
    "rooms": lambda r, n: r.integers(1, 7, n),
    "kind": lambda r, n: r.choice(["Café", "a, b", "None", "two words"], n),
    "allele": lambda r, n: r.choice(["AA", "Aa", "aa"], n),
    "sold": lambda r, n: r.random(n) < 0.5,
    "day": lambda r, n: START + pd.to_timedelta(r.integers(0, 900, n), "D"),
    "at": lambda r, n: START + pd.to_timedelta(r.integers(0, 9000, n), "ms"),
    "wait": lambda r, n: pd.to_timedelta(r.integers(1, 9000, n), "min"),
    "share": lambda r, n: [f"{share}%" for share in r.integers(1, 90, n)],
    "batch": lambda r, n: r.choice([7, 12, 105], n),
    "id": lambda r, n: r.permutation(n),
    "unit": lambda r, n: np.full(n, 2.5),
}


def table_of(names, seed, gaps):
    random, rows = np.random.default_rng(seed), 48
    table = pd.DataFrame({name: COLUMNS[name](random, rows) for name in ["size", *names]})
    table["y"] = (table["size"] / 100 + random.normal(size=rows)).round(4)
    for name in set(names) - {"sold"} if gaps else ():
        table[name] = table[name].mask(np.arange(rows) % 11 == len(name))
    return table


def save_workbook(table, path):
    """With durations and percentages as a spreadsheet stores them."""
    book = openpyxl.Workbook()
    book.active.append(list(table))
    for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
        book.active.append(row)
    for cell in (cell for row in book.active.iter_rows(min_row=2) for cell in row):
        if isinstance(cell.value, str) and cell.value.endswith("%"):
            cell.value, cell.number_format = int(cell.value[:-1]) / 100, "0%"
        elif isinstance(cell.value, timedelta):
            cell.number_format = "[h]:mm:ss"
    book.save(path)


def files_of(table, folder):
    table.to_csv(folder / "t.csv", index=False)
    table.to_csv(folder / "german.csv", sep=";", decimal=",")
    save_workbook(table, folder / "t.xlsx")
    table.to_parquet(folder / "t.parquet")
    (folder / "parts").mkdir()
    for number, start in enumerate((0, 24)):
        table[start : start + 24].to_parquet(folder / "parts" / f"{number}.parquet", index=True)
    return [folder / name for name in ("t.csv", "german.csv", "t.xlsx", "t.parquet", "parts")]


def objects_of(table):
    arrow = pa.Table.from_pandas(table)
    lists = table.astype(object).where(table.notna(), None).to_dict("list")
    return [table, table.convert_dtypes(), lists, arrow, pl.from_arrow(arrow)]


def from_file(path, engine):
    spec = Specification.checked({"basis": "linear", "evaluation": "none"})
    with engine.open(File(path=str(path), target="y"), spec.needs) as dataset:
        return fit_dataset(spec, dataset)


@settings(max_examples=10, phases=[Phase.generate])
@given(
    names=st.lists(st.sampled_from(list(COLUMNS)[1:]), min_size=4, unique=True),
    seed=st.integers(0, 1000),
    gaps=st.booleans(),
    saved=st.integers(0, 11),
)
def test_every_route_gives_one_model_and_one_prediction(tmp_path_factory, names, seed, gaps, saved):
    table, folder = table_of(names, seed, gaps), tmp_path_factory.mktemp("routes")
    files, objects = files_of(table, folder), objects_of(table)
    models = [modelspec.fit(one, "y", basis="linear", evaluation="none") for one in objects]
    models += [from_file(path, Memory()) for path in files]
    models += [from_file(path, Stream()) for path in files[-2:]]
    expected = models[0].predict(table)
    assert models[0].inputs == [name for name in ["size", *names] if name not in ("id", "unit")]
    for model in models:
        assert model.coefficients == pytest.approx(models[0].coefficients, rel=1e-7, abs=1e-9)
        assert model.predict(table) == pytest.approx(expected)

    models[saved].save(path := folder / "model.json")
    served = _load_pyfunc(str(path))
    answers = [modelspec.load(path).predict(one) for one in objects_of(table[table.columns[::-1]])]
    answers.append(served.predict(json.loads(table.to_json(orient="records", date_format="iso"))))
    read = pd.read_csv(files[0], keep_default_na=False, na_values=[""])
    # Among objects, NaN could be the label "None" as MLflow reads it, and is refused.
    read = read.apply(
        lambda cells: cells.where(cells.notna(), None) if cells.dtype == object else cells
    )
    answers.append(served.predict(read))
    for file in files:
        output = folder / "out.parquet"
        task = ["task=predict", f"task.model={path}", f"task.output={output}"]
        assert main([*task, f"data.path={file}"]) == 0
        answers.append(pd.read_parquet(output).prediction.to_numpy())
    for answer in answers:
        assert answer == pytest.approx(expected)


@pytest.mark.parametrize("engine", [Memory(), Stream()])
def test_values_that_a_sample_misses_are_found(tmp_path, engine, monkeypatch):
    monkeypatch.setattr("modelspec.data.roles.SAMPLE_ROWS", 30)
    row = np.arange(3000)
    rare = {"flag": row == 2500, "late": np.where(row == 2999, "a", np.where(row == 9, "b", None))}
    pd.DataFrame(rare | {"same": 1, "y": row / 7}).to_parquet(tmp_path / "t.parquet")
    model = from_file(tmp_path / "t.parquet", engine)
    assert [(v.name, v.levels) for v in model.schema.inputs] == [
        ("flag", None),
        ("late", ["a", "b", None]),
    ]


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "rank"])
def test_an_index_is_no_default_input(tmp_path, name):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=50), "y": np.arange(50) / 3})
    table = table.set_index(pd.Index(np.arange(50) * 3 // 2, name=name))
    table.to_parquet(path := tmp_path / "t.parquet")
    models = [modelspec.fit(one, "y") for one in (table, pa.Table.from_pandas(table))]
    for model in (*models, from_file(path, Memory()), from_file(path, Stream())):
        assert model.inputs == ["x"]
    if name:
        assert modelspec.fit(table, "y", inputs=[name]).metrics["train_r2"] > 0.99
