"""Stored models open whole, and the format is the documented one."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import modelspec
from modelspec.core.registry import options
from modelspec.data.schema import Schema, Variable
from modelspec.model.file import SECTIONS
from modelspec.tables.reading import Reading
from modelspec.terms.cells import Tree
from modelspec.terms.expansion import Expansion
from modelspec.terms.warped import Grid, KernelPart

STORED = Path(__file__).parent.parent / "models"
X = json.loads((STORED / "predictions.json").read_text())["inputs"]
ANSWERS = json.loads((STORED / "answers.json").read_text())
QUESTIONS = {
    "predictions": lambda model: model.predict(X).tolist(),
    "coefficients": lambda model: model.coefficients,
    "metrics": lambda model: dict(model.metrics),
    "intervals": lambda model: np.array(model.predict_interval(X, 0.8)).tolist(),
    "standard_errors": lambda model: model.standard_errors,
    "probabilities": lambda model: model.predict_proba(X).tolist(),
    "warnings": lambda model: model.warnings(X).tolist(),
}


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_answers_as_the_release_that_wrote_it(name, resaved, tmp_path):
    model = modelspec.load(STORED / f"{name}.json")
    if resaved:
        model.save(tmp_path / "model.json")
        model = modelspec.load(tmp_path / "model.json")
    for question, expected in ANSWERS[name].items():
        answer = QUESTIONS[question](model)
        if isinstance(expected, list):
            answer, expected = np.ravel(answer).tolist(), np.ravel(expected).tolist()
            answer, expected = dict(enumerate(answer)), dict(enumerate(expected))
        assert list(answer) == list(expected)
        for key, value in expected.items():
            is_number = isinstance(value, float)
            assert answer[key] == (
                pytest.approx(value, rel=1e-9, abs=1e-12) if is_number else value
            )


def test_a_format_1_model_keeps_its_held_out_rows_until_it_is_saved(tmp_path):
    model = modelspec.load(STORED / "linear.json")
    assert len(model.assessed.assessment.observed) == 24
    model.save(tmp_path / "model.json")
    assert "observed" not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("basis", ["linear", "additive", "network"])
def test_a_file_holds_no_target_and_no_row(basis, tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(size=(200, 2))
    y = x.sum(axis=1) + random.normal(size=200)
    modelspec.fit(x, y, basis=basis).save(tmp_path / "model.json")
    numbers = []
    json.loads(
        (tmp_path / "model.json").read_text(), parse_float=lambda t: numbers.append(float(t))
    )
    assert not np.isin(y, numbers).any()
    assert np.isin(x, numbers).all(axis=1).sum() <= 2  # knots and ends are values of one input


def test_the_documented_keys_are_those_that_are_written():
    page = (STORED.parent.parent / "docs/model-format.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| (.+?) \| (.*) \|$", page.partition("## Keys")[2], re.M))
    records = SECTIONS | {"schema": Schema, "variable": Variable, "expansion": Expansion}
    records["reading"] = Reading
    records |= {"grid": Grid, "part": KernelPart, "tree": Tree}
    del records["posterior"]
    for group in ("response", "term", "factor", "posterior"):
        records |= {f"{group} `{kind}`": record for kind, record in options(group).items()}
    for name, record in records.items():
        text = rows[name] + rows.get(f"any {name.split()[0]}", "")
        written = {key for key, field in record.model_fields.items() if not field.exclude}
        assert set(re.findall(r"`(\w+)`", text)) == written, name
