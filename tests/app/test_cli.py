import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

ODD = ["größe", "price (EUR)", "cost ${USD}", "2020", "???", "a,b", "a.b", "it's", "no", "=1+1"]
PATH = "my (1), ${x} é.csv"
FILE = ["data=file", f"data.path={PATH}"]


@pytest.fixture
def table(console):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.uniform(1, 5, 40) for name in [*ODD, "R"]})
    rows["y"] = np.sin(rows["größe"]) + rows["???"] + random.normal(0, 0.05, 40)
    rows["sold"] = np.where(rows.R + random.normal(0, 0.7, 40) > 3, "yes", "no")
    rows.to_csv(PATH, index=False)
    return rows


def test_help_lists_the_options_with_the_default_first(console):
    assert "auto, gamma, hinge" in console.run("--help")


def test_the_json_report_has_the_promised_keys(console, line):
    record = console.record(*line)
    assert {"run_id", "model", "config", "solver", "rows", "coefficients"} < set(record)
    errors = {f"{side}_{name}" for side in ("train", "test") for name in ("rmse", "mae", "max")}
    assert errors | {"generalization_error", "objective", "gap"} < set(record["metrics"])
    assert (record["rows"]["read"], record["rows"]["used"]) == (24, 24)
    assert Path(record["model"]).is_file()


@pytest.mark.parametrize("name", ODD)
def test_a_name_works_as_typed(console, table, name):
    record = console.record(*FILE, f"data.target={name}", "data.inputs=R", "basis=linear")
    assert record["coefficients"]["R"] == pytest.approx(np.polyfit(table.R, table[name], 1)[0])


def test_lists_and_dictionaries_hold_any_name(console):
    def config(*settings):
        return console.run("--cfg", *FILE, *settings)

    listed = 'data.inputs=[log(R),log(R)^3, 2020,größe,"a,b",it\'s]'
    inputs = yaml.safe_load(config(listed))["data"]["inputs"]
    assert inputs == ["log(R)", "log(R)^3", "2020", "größe", "a,b", "it's"]
    dotted = config("constraints.größe=convex", "constraints.a.b=concave")
    assert dotted == config("constraints={größe: convex, a.b: concave}")
    assert yaml.safe_load(dotted)["constraints"] == {"größe": "convex", "a.b": "concave"}
    terms = config("basis=sum", "basis.terms={süd:{kind:linear,inputs:[größe,2020]}}")
    prefix = "basis.terms.süd"
    assert terms == config("basis=sum", f"{prefix}.kind=linear", f"{prefix}.inputs=[größe,2020]")
    assert yaml.safe_load(terms)["basis"]["terms"]["süd"]["inputs"] == ["größe", "2020"]


@pytest.mark.parametrize(
    "settings",
    ["basis=auto", "basis=kernel", "basis=additive loss=huber constraints.???=increasing"],
)
def test_the_resolved_config_gives_the_same_model_and_the_same_error(console, table, settings):
    fit = [*FILE, "data.target=y", "data.inputs=[größe,???,cost ${USD}]", "evaluation=holdout"]
    first = console.record(*fit, "tracking.experiment=trial", *settings.split())
    Path("runs").rename("moved")
    (resolved,) = Path("moved").rglob("resolved.yaml")
    again = console.record("-cn", str(resolved))
    assert again["coefficients"] == pytest.approx(first["coefficients"], rel=1e-9, abs=1e-9)
    assert again["metrics"]["test_rmse"] == pytest.approx(first["metrics"]["test_rmse"], rel=1e-9)
    place = {"dir": str(Path.cwd() / "moved"), "uri": "local", "experiment": "trial"}
    assert again["config"]["tracking"] == place
    assert "\n#   strength:" in resolved.read_text() or settings == "basis=auto"


def test_a_changed_repeat_inherits_no_tuned_value(console, line):
    console.run(*line[:-1], "basis=kernel")
    (resolved,) = Path().rglob("resolved.yaml")
    changed = console.record("-cn", str(resolved), "loss=l1")
    fresh = console.record(*line[:-1], "basis=kernel", "loss=l1")
    assert changed["metrics"] == pytest.approx(fresh["metrics"])


def test_after_a_choice_the_report_gives_the_command_that_repeats_it(console, line):
    report = console.run(*line[:-1], "basis=auto", "basis.budget=0.1", "evaluation=none")
    last = report.split("Repeat")[1]
    command = shlex.split(last.splitlines()[0].partition("python -m modelspec")[2])
    assert console.record(*command)["config"]["basis"]["kind"] == "linear"


def test_the_report_tells_apart_the_inputs_that_no_term_uses(console, line):
    report = console.run(*line[:3], "basis.inputs=x", "evaluation=none")
    assert report.startswith("Read    24 rows of line.csv: y from x; no term uses g\n")


def test_the_report_names_the_line_of_a_typo_and_the_store(console, line):
    Path("line.csv").write_text(Path("line.csv").read_text() + "\n12,250,a")
    report = console.run(*line, "tracking.dir=my runs")
    assert "the largest held-out errors, in line.csv:\n        line 26: observed 250," in report
    assert report.endswith("task=ui 'tracking.dir=my runs'\n")


def test_coefficients_are_readable_and_are_no_formulas(console, table):
    record = console.record(*FILE, "data.target=y", "data.inputs=[=1+1,R]", "basis=linear")
    rows = pd.read_csv(Path(record["model"]).with_name("coefficients.csv"))
    assert list(rows.name) == ["intercept", "'=1+1", "R"]
    assert list(rows.value) == pytest.approx(list(record["coefficients"].values()))
    assert list(rows.factors[::2]) == ["1", "power(input=R, power=1)"]


def test_a_target_of_yes_and_no_predicts_yes_and_no(console, table):
    fit = [*FILE, "data.target=sold", "data.inputs=R", "basis=linear"]
    record = console.record(*fit)
    assert record["name"] == "linear-logistic"
    Path("new.csv").write_text("R\n1\n5\n")
    console.run("task=predict", f"task.model={record['model']}", "data=file", "data.path=new.csv")
    assert list(pd.read_csv("predictions.csv").prediction) == ["no", "yes"]
    assert '"sold", which new.csv lacks' in console.refusal(*fit, "data.test_path=new.csv")


def test_a_test_file_gives_the_held_out_error(console, line):
    Path("test.csv").write_text("y;x\n100;0\n0;10\n")
    record = console.record(*line, "data.test_path=test.csv")
    assert record["metrics"]["test_max"] == pytest.approx(100 - record["coefficients"]["intercept"])


def test_groups_are_held_out_whole(console, line):
    rows, squares = pd.read_csv("line.csv"), []
    for group, test in rows.groupby("g"):
        train = rows[rows.g != group]
        squares += list((np.polyval(np.polyfit(train.x, train.y, 1), test.x) - test.y) ** 2)
    record = console.record(*line, "evaluation=kfold", "evaluation.folds=4", "evaluation.groups=g")
    assert record["metrics"]["generalization_error"] == pytest.approx(np.mean(squares))


@pytest.mark.parametrize("order", ["true", "2020"])
def test_a_holdout_in_time_order_tests_the_last_rows(console, table, order):
    fit = [*FILE, "data.target=y", "data.inputs=R", "basis=linear", "evaluation=holdout"]
    record = console.record(*fit, f"evaluation.order={order}")
    rows = table if order == "true" else table.sort_values(order)
    errors = np.polyval(np.polyfit(rows.R[:32], rows.y[:32], 1), rows.R[32:]) - rows.y[32:]
    assert record["metrics"]["generalization_error"] == pytest.approx(np.mean(errors**2))


def test_a_path_implies_a_file_and_the_notes_of_reading_are_told_once(console):
    Path("t.csv").write_text("x;y\n" + "".join(f"{x}kg;{2 * x + x % 2}\n" for x in range(9)))
    settings = ["data.path=t.csv", "data.target=y", "basis=linear"]
    assert console.run(*settings).count('"x" is in kg') == 1
    assert console.record(*settings)["notes"] == ["separated by semicolons", '"x" is in kg']
    assert len(console.records("-m", *settings, "loss=l1,l2")) == 2
    assert "It is a setting of data=file" in console.refusal("data=synthetic", *settings[:1])
