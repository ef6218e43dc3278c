import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.explain import summary
from modelspec.explain.formula import formula


def describe(model):
    return formula(model.trained) or summary.describe(model.trained)


def polynomial(degree):
    return {"kind": "additive", "family": {"kind": "polynomial", "degree": degree}}


def copied(lines, x):
    """What someone gets who pastes the formula into Python."""
    names = {"x0": x, "log": np.log}
    if lines[-1].startswith("where"):
        *lines, legend = lines
        names["t"] = lambda _: eval(legend.partition("=")[2], names)
    return eval(" ".join(lines).partition("=")[2].replace("^", "**"), names)


def test_an_exact_fit_shows_no_rounding_noise():
    x = np.linspace(-1, 3, 20)
    model = modelspec.fit(x, 0.5 * x**2 - 3, basis=polynomial(3))
    assert describe(model) == ["y = -3 + 0.5*x0^2"]


@pytest.mark.parametrize(("start", "is_centred"), [(0, False), (20, False), (2000, True)])
def test_a_copied_formula_predicts_as_the_model_does(start, is_centred):
    x = np.linspace(start, start + 20, 200)
    y = np.sin(x / 3) + np.random.default_rng(0).normal(0, 0.01, 200)
    model = modelspec.fit(x, y, basis=polynomial(9))
    lines = describe(model)
    assert lines[-1].startswith("where t(x0) = (x0 - 2010) / 10") == is_centred
    assert copied(lines, x) == pytest.approx(model.predict(x), abs=2e-5)


def test_digits_follow_the_error_of_a_transformed_target():
    x = np.linspace(7, 12, 50)
    kelvin = 1 / (1.1e-3 + 2.4e-4 * x + 9e-8 * x**3) + np.random.default_rng(0).normal(0, 0.01, 50)
    model = modelspec.fit(x, kelvin, target="1/y", basis=polynomial(3))
    assert 1 / copied(describe(model), x) == pytest.approx(model.predict(x), abs=1e-4)


def test_a_noisy_fit_has_few_digits_and_a_formula_keeps_its_brackets(table):
    model = modelspec.fit(table, "y", inputs=["a-b"], basis="linear")
    slope = model.coefficients["a-b"]
    assert describe(model)[0].endswith(f" - {-slope:.4g}*(a-b)")


def test_each_class_has_its_formula(table):
    lines = describe(modelspec.fit(table, "cut", inputs=["y"], basis="linear"))
    subjects = [line.partition(" = ")[0] for line in lines]
    assert subjects == ["log(P[Good] / P[Fair])", "log(P[Ideal] / P[Fair])"]


def test_many_terms_are_summed_up():
    X = np.random.default_rng(0).uniform(-3, 3, (300, 14))
    model = modelspec.fit(
        X, np.sin(2 * X[:, 13]) + X[:, 0], penalty={"kind": "auto", "strength": 1}
    )
    heading, *rows = describe(model)
    assert heading.split()[:2] == ["term", "size"]
    assert len(rows) == 11
    assert rows[-1].startswith("5 other terms")
    assert sum(int(row.split()[-2]) for row in rows) == model.design_matrix(X).shape[1]
    freedom = sum(float(row.split()[-1]) for row in rows)
    assert freedom == pytest.approx(model.metrics["freedom"], abs=0.6)


def test_printing_shows_held_out_errors_only_once_they_are_known(table):
    model = modelspec.fit(table, "y", basis="linear")
    assert f"RMSE {model.metrics['train_rmse']:.4g}" in str(model)
    assert "held out" not in model._repr_html_()
    assert model.trained.assessment is None
    assert f"RMSE {model.metrics['test_rmse']:.4g}" in repr(model).splitlines()[-1]


def test_names_stay_text_in_a_notebook(table):
    X = pd.DataFrame({"<script>": table.a})
    html = modelspec.fit(X, table.y.rename("<b>"), basis="linear")._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "<b>" not in html
