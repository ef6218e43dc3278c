"""Every kind of run leaves a report.html with the sections that suit it."""

import re

import pandas as pd
import pytest

LINE = ["basis/family=polynomial", "basis.family.degree=1"]


def page_of(console):
    assert console.err == ""
    return (console.logged[-1].folder / "report.html").read_text("utf-8")


def test_a_fit_has_its_formula_its_worst_rows_and_its_command(console, line):
    assert re.search(r"R² +0\.99", console.run(*line))
    page = page_of(console)
    assert re.search(r'class="formula">y = [\d.]+ \+ [\d.]+\*x<', page)
    assert "It was fitted to 24 rows of line.csv." in page
    assert len(re.findall(r">line \d+<", page)) == 3
    assert f"python -m modelspec {' '.join(line)}<" in page


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["task=analyze"], "Where the error comes from"),
        (["task=analyze", "task.over=data.size", "task.values=[20,40]"], "The curves"),
        (["task=suggest", "task.range=[0,1]", "task.n=4"], "What to measure"),
    ],
)
def test_an_analysis_and_a_plan_have_their_own_sections(console, arguments, heading):
    console.run(*arguments, *LINE)
    page = page_of(console)
    assert re.findall("<h2>(.*)</h2>", page)[0] == heading
    assert "<table" in page
    assert "resolved.yaml" in page


def test_predicting_writes_contributions_that_add_up(console, line):
    model = console.record(*line, "data.inputs=[x,g]")["model"]
    console.run(
        "task=predict", f"task.model={model}", "data.path=line.csv", "task.contributions=true"
    )
    written = pd.read_csv("predictions.csv")
    parts = written[[f"contribution[{name}]" for name in ("baseline", "x", "g")]]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(written.prediction.to_numpy())
