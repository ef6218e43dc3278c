"""The model as Python users meet it: odd input, saving and loading."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec
import modelspec.bases
from modelspec.core.registry import options

STORED = Path(__file__).parent / "models"
EXPECTED = json.loads((STORED / "predictions.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_stored_models_still_load_and_predict(name):
    model = modelspec.load(STORED / f"{name}.json")
    expected = EXPECTED["predictions"][name]
    assert np.ravel(model.scores(EXPECTED["inputs"])) == pytest.approx(expected, rel=1e-9)
    assert model.coefficients
    assert model.metrics["generalization_error"] > 0


def test_every_kind_of_term_is_stored():
    text = "".join(path.read_text() for path in STORED.glob("*.json"))
    kinds = [k for group in ("term", "factor", "response", "posterior") for k in options(group)]
    assert [kind for kind in kinds if f'"kind": "{kind}"' not in text] == []


def test_a_saved_model_is_whole(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 2))
    model = modelspec.fit(x, x[:, 0] ** 2 + random.normal(size=80))
    model.save(tmp_path / "model.json")
    loaded = modelspec.load(tmp_path / "model.json")
    assert dict(loaded.metrics) == dict(model.metrics)
    assert loaded.coefficients == model.coefficients
    assert loaded.standard_errors == pytest.approx(model.standard_errors)
    assert np.allclose(loaded.predict_interval(x), model.predict_interval(x), rtol=1e-12)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "not JSON"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "format 99.*Upgrade"),
        (lambda text: text.replace('"kind": "spline"', '"kind": "os.system"'), "damaged"),
        (lambda text: text.replace('"coefficients": [', '"coefficients": [[1],'), "damaged"),
        (lambda text: text.replace('"column": 0', '"column": 40'), "damaged"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(damage, message, tmp_path):
    (tmp_path / "model.json").write_text(damage((STORED / "additive.json").read_text()))
    with pytest.raises(modelspec.DataError, match=message):
        modelspec.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("X", "y", "others", "message"),
    [
        ([], [], {}, "no rows"),
        ([1, 2, np.inf], [1, 2, 3], {}, 'row 2, column "x0": the value is infinite'),
        ([1, 2, 3], [1, -np.inf, 3], {}, 'row 1, column "y": the value is infinite'),
        ([1, 2, 3], [1, 2], {}, "2 values for the 3 rows"),
        ([1, 2, 3], [np.nan] * 3, {}, "each has no target"),
        ([1, 2, 3], [1, 2, 3], {"weights": [1, -1, 1]}, "row 1: the weight is -1"),
        ([1, "two", 3], [1, 2, 3], {}, 'row 1: "two"'),
        ([[1, 2], [3]], [1, 2], {}, "differ in length"),
        ([1, 2, 3], [[1, 2]] * 3, {}, "must be one column"),
        ([1, None, 3], [1, 2, 3], {"missing": "error"}, "row 1.*missing"),
        ([1, 2, 3], [1, 2, 3], {"los": "l1"}, 'los: no such setting. Did you mean "loss"'),
        ([1, 2, 3], [1, 2, 3], {"basis": 3}, "basis: got 3"),
        ([1, 2, 3], [0, 2, 3], {"target": "log(y)"}, r"row 0: log\(y\) is undefined at y = 0"),
        ([1e200, 2, 3], [1, 2, 3], {}, "Rescale"),
        ([1, 2, 3], [1e200, 2, 3], {}, "Rescale"),
    ],
)
def test_bad_input_is_named(X, y, others, message):
    with pytest.raises(modelspec.ModelspecError, match=message):
        modelspec.fit(X, y, **others)


@pytest.mark.parametrize("loss", ["l2", "l1", "linf", "lp", "huber"])
@pytest.mark.parametrize(
    "basis", [kind for kind in options("basis") if kind not in ("sum", "formula", "rational")]
)
@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0, 2.0]], [7.0]), (np.eye(6)[:, :2], [7.0] * 6)],
    ids=["one row", "constant target"],
)
def test_degenerate_data_gives_the_constant(X, y, basis, loss, tmp_path):
    model = modelspec.fit(X, y, basis=basis, loss=loss)
    model.save(tmp_path / "model.json")
    assert model.predict([[0.5, 3]]) == pytest.approx([7])
    assert model.metrics["train_r2"] is None


@pytest.mark.parametrize("loss", ["l2", "l1", "linf"])
def test_more_terms_than_rows(loss):
    random = np.random.default_rng(0)
    model = modelspec.fit(
        random.normal(size=(5, 9)), random.normal(size=5), basis="linear", loss=loss
    )
    assert model.metrics["train_max"] < 1e-12
    assert model.account.rank == 5
    assert "passes through every row" in model.account.notes[0]


def test_a_missing_input_is_treated_alike_in_fitting_and_predicting():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=200), "c": random.choice(["p", "q", None], 200)})
    table.loc[::4, "a"] = np.nan
    y = table.a.fillna(9) + 3 * table.c.isna()
    model = modelspec.fit(table, y, basis="linear")
    assert model.account.rows["used"] == 200
    assert model.account.filled == {"a": 50, "c": table.c.isna().sum()}
    assert model.predict(table[["c", "a"]]) == pytest.approx(y, abs=1e-6)


def test_later_changes_to_the_arrays_do_not_reach_the_model():
    x = np.linspace(0, 1, 30)
    y = 2 * x
    model = modelspec.fit(x, y, basis="linear")
    x[:], y[:] = 0, np.arange(30)
    assert model.metrics["test_max"] < 1e-12


def test_fitting_touches_neither_mlflow_nor_the_disk_nor_global_state(tmp_path):
    program = """
import sys, numpy as np, scipy.linalg, threadpoolctl, modelspec
def state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return threads, np.random.get_state()[1].tolist(), np.geterr()
before = state()
dict(modelspec.fit(np.arange(30.0), np.arange(30.0) ** 2, basis="linear").metrics)
assert "proclimits" not in sys.modules
dict(modelspec.fit(np.arange(30.0), np.arange(30.0) ** 2, basis="auto").metrics)
assert state() == before
assert not {"mlflow", "hydra", "matplotlib", "cvxpy", "sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
