import html
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

from modelspec.app.held_out import Influence
from modelspec.app.sweeps import page
from modelspec.app.sweeps.pairing import difference

FIT = ["data.path=rows.csv", "data.target=y", "basis=linear"]
TWO = [*FIT, "data.inputs=[x],[x,z]"]
ILLUSTRATE = page._illustrate  # before the console's fixture takes it away


@pytest.fixture
def rows(console):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.uniform(0, 3, 120), "z": random.normal(size=120)})
    table["subject"] = [f"s{number % 8}" for number in range(120)]
    table["gappy"] = table.z.where(table.index % 10 > 0)
    table["w"], table["noise"] = random.uniform(1, 3, 120), random.normal(size=120)
    table["y"] = (9 + 2 * table.x + table.z + random.normal(0, 0.5, 120)).round(2)
    table["sold"] = 1 * (table.y + random.normal(size=120) > 12)
    table.to_csv("rows.csv", index=False)
    table[60:].to_csv("test.csv", index=False)
    return table


def contests(result):
    return [ranking["rows"] for ranking in result["rankings"] if ranking["is_ranked"]]


def misses(train, test, inputs):
    def design(table):
        return np.column_stack([np.ones(len(table)), table[inputs]])

    return test.y - design(test) @ np.linalg.lstsq(design(train), train.y)[0]


@pytest.mark.parametrize(
    "sweep",
    [
        "data.inputs=[x,gappy] data.missing=fill,drop",
        "data.inputs=[x] evaluation.groups=null,subject",
        "data.inputs=[x] evaluation=kfold evaluation.folds=3,5",
        "data.inputs=[x] data.weights=null,w",
        "data.inputs=[x] data.target=y,z",
        "data.inputs=[x] data.target=y,y*z",
        "data.inputs=[x] data.target=sold loss=auto,l2 data.test_path=test.csv",
        "data.inputs=[x] loss=gamma,poisson rank_by=test_deviance",
        "data.inputs=[x] loss=quantile loss.tau=0.1,0.5",
        "data.inputs=[x] data.target=y,log(y) rank_by=residual_sd",
    ],
)
def test_runs_that_took_different_tests_crown_no_winner(console, rows, sweep):
    settings = sweep.split() + ["rank_by=test_loss"] * ("tau" in sweep)
    result = console.ranking(*FIT, *settings)
    assert (result["best"], contests(result)) == (None, [])
    assert "Best" not in console.out
    assert "none is the best of all" in console.out
    assert "best" not in console.sweeps[-1].tags


def test_each_test_has_its_own_ranking(console, rows):
    result = console.ranking(*FIT, "data.inputs=[x,gappy]", "data.missing=fill,drop", "loss=l1,l2")
    assert [r["heading"] for r in result["rankings"]] == ["data.missing=fill", "data.missing=drop"]
    assert [len(contest) for contest in contests(result)] == [2, 2]
    assert result["best"] is None


@pytest.mark.parametrize(
    ("sweep", "metric", "count"),
    [
        ("data.target=y,log(y),sqrt(y) loss=auto,l1,gamma", "generalization_error", 9),
        ("data.missing=fill,drop", "test_rmse", 2),
        ("data.target=sold loss=auto,logistic penalty=none,ridge", "test_loss", 4),
        ("data.target=sold loss=logistic,hinge", "generalization_error", 2),
        ("loss=poisson penalty=none,ridge rank_by=test_deviance", "test_deviance", 2),
    ],
)
def test_runs_that_took_the_same_test_are_ranked_together(console, rows, sweep, metric, count):
    result = console.ranking(*FIT, "data.inputs=[x]", *sweep.split())
    (contest,) = contests(result)
    assert (result["metric"], len(contest), result["best"]) == (metric, count, contest[0])


@pytest.mark.parametrize("metric", ["generalization_error", "test_mae", "test_rmse"])
def test_a_difference_and_its_standard_error_are_paired(console, rows, metric):
    ((best, other),) = contests(
        console.ranking(*TWO, "data.test_path=test.csv", f"rank_by={metric}")
    )
    power = 1 if metric == "test_mae" else 2
    few, both = (np.abs(misses(rows, rows[60:], own)) ** power for own in (["x"], ["x", "z"]))
    gap = few.mean() - both.mean()
    if metric == "test_rmse":  # by the delta method
        gap = few.mean() ** 0.5 - both.mean() ** 0.5
        few, both = (squares / (2 * squares.mean() ** 0.5) for squares in (few, both))
    assert (best["difference"], other["is_tied"]) == (None, False)
    assert other["difference"] == pytest.approx(gap)
    assert other["standard_error"] == pytest.approx(sem(few - both), rel=1e-5)
    assert f"+{gap:.3g} ± {sem(few - both):.2g}" in console.out


def test_a_group_counts_once(console, rows):
    folds = ["evaluation=kfold", "evaluation.folds=8", "evaluation.groups=subject"]
    ((_, other),) = contests(console.ranking(*TWO, *folds, "rank_by=generalization_error"))
    gaps = [
        np.mean(misses(train, test, ["x"]) ** 2 - misses(train, test, ["x", "z"]) ** 2)
        for name, test in rows.groupby("subject")
        for train in [rows[rows.subject != name]]
    ]
    assert other["standard_error"] == pytest.approx(sem(gaps), rel=1e-5)


def test_the_standard_error_of_an_auc_is_delongs(console, rows):
    sweep = [*FIT, "data.target=sold", "data.inputs=[x],[z]", "data.test_path=test.csv"]
    ((_, other),) = contests(console.ranking(*sweep, "rank_by=test_auc"))
    sold, unsold = (rows[60:][rows.sold[60:] == side] for side in (1, 0))
    x, z = (np.greater.outer(sold[c].to_numpy(), unsold[c].to_numpy()) * 1.0 for c in "xz")
    assert abs(other["difference"]) == pytest.approx(abs((x - z).mean()))
    expected = np.hypot(sem((x - z).mean(axis=0)), sem((x - z).mean(axis=1)))
    assert other["standard_error"] == pytest.approx(expected, rel=0.02)


def test_an_idle_input_cannot_be_told_apart_and_seeds_are_pooled(console, rows):
    sweep = [*FIT, "data.inputs=[x,z],[x,z,noise],[x]"]
    (once,) = contests(console.ranking(*sweep))
    (pooled,) = contests(console.ranking(*sweep, "seed=range(4)"))
    assert [row["is_tied"] for row in pooled] == [False, True, False]
    assert f"cannot be told apart from it: {pooled[1]['name']}\n" in console.out
    own = [
        e.metrics["test_rmse"]
        for e in console.logged
        if e.name.startswith("linear-l2 inputs=[x] s")
    ]
    assert (pooled[2]["name"], len(own)) == ("linear-l2 inputs=[x]", 4)
    assert pooled[2]["value"] == pytest.approx(np.mean(own))
    # The seeds split the same rows, and so must not halve the standard error.
    assert pooled[2]["standard_error"] > 0.9 * once[2]["standard_error"]


@pytest.mark.parametrize("count", [2, 8])
def test_equally_good_runs_are_seldom_told_apart(count):
    random, apart = np.random.default_rng(0), []
    for _ in range(300):
        losses = random.exponential(size=100) + random.normal(size=(count, 100))
        runs = [
            [(own.mean(), Influence(np.arange(100), (own - own.mean()) / 100))] for own in losses
        ]
        best, *others = sorted(runs, key=lambda run: run[0][0])
        apart += [not difference(other, best, len(others)).is_tie for other in others]
    assert 0 < np.mean(apart) < 0.08


def test_a_largest_error_claims_no_standard_error(console, rows):
    ((_, other),) = contests(console.ranking(*TWO, "loss=linf"))
    assert other["standard_error"] is None
    assert "no standard error" in console.out


def test_the_page_has_the_ranking_a_grid_the_curves_the_fits_and_every_run(
    console, rows, monkeypatch
):
    monkeypatch.setattr(page, "_illustrate", ILLUSTRATE)
    name = "<script>alert(1)</script> $a$"
    rows.rename(columns={"y": name}).to_csv("rows.csv", index=False)
    sweep = [
        "data.path=rows.csv",
        f"data.target={name}",
        "data.inputs=x",
        "basis/family=polynomial",
    ]
    (contest,) = contests(console.ranking(*sweep, "loss=l1,l2", "basis.family.degree=1,2,3"))
    folder = console.sweeps[-1].folder
    text = (folder / "report.html").read_text("utf-8")

    assert console.err == ""
    assert re.findall("<h3>(.*)</h3>", text) == [
        "generalization_error by basis.family.degree and loss",
        "Training and held-out error along basis.family.degree",
        "The fits",
        "Command",
    ]
    places = [text.index(f">{row['name']}</a>", text.index("<tbody>")) for row in contest]
    assert places == sorted(places)
    assert len(re.findall("--shade: ", text)) == 6
    assert [source[:14] for source in re.findall('src="(.*?)"', text)] == ["data:image/png"] * 2
    links = {(folder / unquote(link)).resolve() for link in re.findall('href="(.*?)"', text)}
    assert links == {entry.folder / "report.html" for entry in console.logged}
    for one in (text, *(link.read_text("utf-8") for link in links)):
        assert "<script" not in one
        assert html.escape(name) in one


def test_the_page_names_the_failures_though_nothing_finished(console, rows):
    console.run("-m", "data.path=rows.csv", "data.target=a,b", status=2)
    closed = console.sweeps[-1]
    assert closed.status == "FAILED"
    assert "no column &#34;b&#34;" in Path(closed.folder, "report.html").read_text("utf-8")
