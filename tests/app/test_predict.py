import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.app.cli import main

PREDICT = ["task=predict", "task.model=model.json", "data.path=new.csv"]
NEW = "id,kind,size\n007,b,2.50\n008,c,3\n009,a,99\n010,a,\n"

_random = np.random.default_rng(0)
ROWS = pd.DataFrame({"size": _random.uniform(1, 5, 80), "kind": ["a", "b"] * 40})
Y = 2 * ROWS["size"].to_numpy() + (ROWS.kind == "b").to_numpy() + _random.normal(0, 0.5, 80)


@pytest.fixture(scope="module")
def model():
    return modelspec.fit(ROWS, Y, basis="linear")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    Path("new.csv").write_text(NEW)


def predicted(*settings):
    assert main([*PREDICT, *settings]) == 0
    return pd.read_csv("predictions.csv")


def test_rows_keep_their_order_and_their_cells_and_odd_ones_are_marked(model, capsys):
    rows = predicted("task.interval=0.8", "report=json")
    assert list(rows) == ["id", "kind", "size", "prediction", "lower", "upper", "warning"]
    assert Path("predictions.csv").read_text().splitlines()[1].startswith("007,b,2.50,")
    new = pd.read_csv("new.csv")
    np.testing.assert_allclose(rows.prediction, model.predict(new), rtol=1e-14)
    np.testing.assert_allclose([rows.lower, rows.upper], model.predict_interval(new, 0.8))
    reasons = ["kind has an unseen category", "size is outside the training range"]
    reasons.append("size is missing")
    assert rows.warning.fillna("").tolist() == ["", *reasons]
    record = json.loads(capsys.readouterr().out)
    assert record["rows"] == {"read": 4, "marked": 3}
    assert record["warnings"] == dict.fromkeys(reasons, 1)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_chunks_add_up_to_the_whole(output, model, monkeypatch, capsys):
    monkeypatch.setattr("modelspec.app.tasks.predict.CHUNK_ROWS", 7)
    new = ROWS.assign(size=ROWS["size"].where(ROWS.index < 70))
    new.to_csv("new.csv", index=False)
    assert main([*PREDICT, f"task.output={output}"]) == 0
    rows = pd.read_csv(output) if output == "out.csv" else pd.read_parquet(output)
    np.testing.assert_allclose(rows.prediction, model.predict(new))
    assert "Marked  10 of 80 rows\n        10: size is missing" in capsys.readouterr().out


def test_empty_columns_are_missing_values():
    Path("new.csv").write_text("id,kind,size\n1,,\n2,,\n")
    assert set(predicted().warning) == {"size is missing; kind is missing"}


def test_a_cell_that_a_spreadsheet_would_run_is_written_as_text():
    Path("new.csv").write_text("note,sum,kind,size\nfine,-2.5,a,2\n=1+1,-2+3,a,3\n")
    rows = predicted()
    assert (rows.note.tolist(), rows["sum"].tolist()) == (["fine", "'=1+1"], ["-2.5", "'-2+3"])


def test_an_earlier_prediction_column_is_kept():
    Path("new.csv").write_text("kind,size,prediction,prediction_old\na,2,111,222\n")
    row = predicted().iloc[0]
    assert (row.prediction_old_old, row.prediction_old) == (111, 222)
    assert row.prediction == pytest.approx(4, abs=0.5)


def test_a_classifier_gives_labels_and_probabilities_with_no_target_in_the_file():
    classifier = modelspec.fit(ROWS, np.where(Y > 6, "big", "small"), basis="linear")
    classifier.save("model.json")
    rows = predicted("task.probabilities=true")
    assert rows.prediction.tolist() == classifier.predict(rows).tolist()
    both = rows[["probability[big]", "probability[small]"]]
    np.testing.assert_allclose(both, classifier.predict_proba(rows))


def test_each_quantile_gets_a_column():
    fitted = modelspec.fit(
        ROWS, Y, basis="linear", loss={"kind": "quantile", "tau": [0.9, 0.5, 0.1]}
    )
    fitted.save("model.json")
    rows = predicted()
    columns = rows[["quantile[0.1]", "prediction", "quantile[0.9]"]]
    np.testing.assert_allclose(columns, fitted.predict(rows))


def test_a_calibration_is_read_backwards():
    rows = {"load": [1, 2, 3, 4, 5], "volts": [10, 20, 30, 40, 50]}
    modelspec.fit(rows, "volts", basis="linear").save("model.json")
    Path("new.csv").write_text("id,volts\na,25\nb,52\nc,900\nd,\ne,50\n")
    rows = predicted("task.inverse=true")
    np.testing.assert_allclose(rows.prediction, [2.5, 5.2, np.nan, np.nan, 5])
    assert rows.warning.fillna("").tolist() == [
        "",
        "load is outside the training range",
        "volts is beyond the calibration",
        "volts is missing",
        "",
    ]


def test_a_run_id_is_enough_and_neither_task_imports_mlflow(model):
    run_id = modelspec.log(model)
    jobs = [[*PREDICT, f"task.model={run_id}"]]
    jobs.append(["task=export", f"task.model={run_id}", "task.output=f.py"])
    script = f"""
import sys
from modelspec.app.cli import main
assert [main(job) for job in {jobs}] == [0, 0]
assert "mlflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_allclose(pd.read_csv("predictions.csv").prediction[0], 6, atol=0.5)


@pytest.mark.parametrize("victim", ["new.csv", "model.json"])
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_neither_the_input_nor_the_model_is_overwritten(victim, link, capsys):
    before = Path(victim).read_bytes()
    if link:
        link(Path("link.csv"), victim)
    assert main([*PREDICT, f"task.output={'link.csv' if link else f'./{victim}'}"]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert Path(victim).read_bytes() == before


@pytest.mark.parametrize(
    ("content", "setting", "message"),
    [
        ("size,sort\n1,a\n", "report=text", 'needs the column "kind", which new.csv lacks'),
        ("kind,size\na,1\na,2\na,3\nb,four\n", "report=text", "line 5"),
        (NEW, "task.model=nowhere.json", "task.model: there is no"),
        (NEW, f"task.model={'0' * 32}", "no run"),
        (NEW, "task.interval=90", "task.interval: got 90"),
        (NEW, "task.probabilities=true", "need loss=logistic"),
        (NEW, "task.inverse=true", "one numeric column"),
        (NEW, "task.output=out.xlsx", ".csv, .tsv or .parquet"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(content, setting, message, capsys):
    Path("new.csv").write_text(content)
    assert main([*PREDICT, setting]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "new.csv"]


def test_a_table_is_asked_for(capsys):
    assert main(PREDICT[:2]) == 2
    assert "add data.path" in capsys.readouterr().err


def test_a_target_or_inputs_that_are_repeated_must_be_the_models(capsys):
    assert len(predicted("data.target=y", "data.inputs=[kind,size]")) == 4
    for setting in ("data.target=size", "data.inputs=[size]"):
        assert main([*PREDICT, setting]) == 2
        assert f"{setting.partition('=')[0]}: the model" in capsys.readouterr().err
