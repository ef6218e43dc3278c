"""What a report says, and that a browser shows it whole."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.core.wording import alike

HOSTILE = "<script>alert(1)</script><img src=x>"
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll("section, .scroll")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    a, b = random.uniform(-1, 1, (2, 240))
    label = random.choice([HOSTILE, "plain"], 240)
    y = 3 * a + 4 * a * b + (label == "plain") + random.normal(0, 0.2, 240)
    return pd.DataFrame(
        {HOSTILE: a, "b": b, "label": label, "noise": random.normal(size=240), "y": y}
    )


@pytest.fixture(scope="module")
def report(table):
    basis = {"kind": "tensor", "family": {"kind": "polynomial", "degree": 1}, "interactions": 2}
    return modelspec.fit(table, "y", basis=basis).report(table)


def words(report):
    text = re.sub(r"<style>.*?</style>|<[^>]+>", " ", report._repr_html_(), flags=re.S)
    return " ".join(html.unescape(text).split())


def test_it_opens_with_the_verdict_and_then_explains(report):
    text = words(report)
    parts = [
        "This model predicts y. It was fitted to 240 rows.",
        f"It depends most on {HOSTILE}",
        "What to doubt",
        "The formula",
        "The inputs that matter",
        "What each input does",
        "Inputs that act together",
        "How well it predicts",
        "The worst held-out rows",
        "What was read and assumed",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "no better" not in text


def test_a_model_that_learned_nothing_says_so(table):
    model = modelspec.fit(table, "noise", inputs=["b", "label"], basis="linear")
    assert "no better than the constant" in words(model.report())
    assert "no better than the constant" in str(model)


def test_it_doubts_a_wild_row_and_inputs_that_move_together(table):
    rows = table.assign(twin=table.b + table.noise / 5, y=2 * table.b + table.noise / 5)
    rows.loc[7, "y"] = 5
    text = words(modelspec.fit(rows, "y", inputs=["b", "twin"], basis="linear").report())
    assert re.search(r"One row makes \d+% of the held-out squared error", text)
    assert "b and twin move together" in text
    assert "observed predicted row 7 5 " in text


def test_a_classifier_is_judged_by_its_labels(table):
    model = modelspec.fit(
        table[["b", "noise"]], np.where(table.b + table.noise / 4 > 0, "up", "down")
    )
    text = words(model.report())
    assert "predicts y (down or up)" in text
    assert f"wrong label to {model.metrics['test_error']:.1%}" in text
    assert "RMSE" not in text


def test_errors_share_one_style_of_number():
    assert alike([23541.2, 9876.54, None]) == ["23,541", "9,877", "–"]
    assert alike([0.30751, 2.4]) == ["0.3075", "2.4000"]
    assert alike([1e-15, 0.5]) == ["1.000e-15", "5.000e-01"]


def test_a_browser_shows_it_whole_with_no_request_and_no_error(report, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    address, events = report.save(tmp_path / "report.html").as_uri(), []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page()
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda item: events.append(getattr(item, "url", item)))
        page.goto(address)
        assert events == [address]
        assert page.locator("script").count() == 0
        assert HOSTILE in page.locator(".bars").inner_text()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 6
        assert all(widths)
        for media, width in (("screen", 1280), ("screen", 360), ("print", 690)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OVERFLOWING) == [], (media, width)

        page.set_content(f"<h1>A notebook</h1>{report._repr_html_()}")
        weights = page.evaluate(
            "[...document.querySelectorAll('h1')].map(h => getComputedStyle(h).fontWeight)"
        )
        assert weights == ["700", "650"]


def test_a_law_shows_its_equation_and_its_parameters(table):
    rows = table.assign(y=2 * np.exp(0.5 * table.b) + table.noise / 1e4)
    model = modelspec.fit(rows, "y", basis={"kind": "formula", "expression": "A*exp(k*b)"})
    found = re.search(
        r"The formula y = A\*exp\(k\*b\) value standard error A (\S+)", words(model.report())
    )
    assert float(found[1]) == pytest.approx(2, abs=1e-3)
