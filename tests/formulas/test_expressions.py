import numpy as np
import pytest

import modelspec
from modelspec import ConfigError, DataError
from modelspec.formulas.graph import evaluate
from modelspec.formulas.inversion import invert
from modelspec.formulas.parsing import parse, spell_out

X = np.array([0.5, 2.0, 7.0])


def value(text, **columns):
    return evaluate(parse(spell_out(text, columns)), columns)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*x^2", 1 + 2 * X**2),
        ("-x^2", -(X**2)),
        ("2^-x", 2**-X),
        ("x^2^3", X**8),
        ("x**2/2/4", X**2 / 8),
        ("1e-3*x - .5", 1e-3 * X - 0.5),
        ("log(x)^3", np.log(X) ** 3),
        ("sin(pi*x) + e", np.sin(np.pi * X) + np.e),
    ],
)
def test_formulas_mean_what_they_do_on_paper(text, expected):
    np.testing.assert_allclose(value(text, x=X), expected)


@pytest.mark.parametrize("name", ["e", "class", "True", "log", "a.b", "load (kN)", "T-in", "µ"])
def test_any_column_may_stand_in_a_formula(name):
    for text in (f"2*log({name})", f"2*log(`{name}`)"):
        np.testing.assert_allclose(value(text, **{name: X}), 2 * np.log(X))


@pytest.mark.parametrize(
    "text",
    [
        *("__import__('os')", "open(x)", "log(x).real", "x[0]", "[x for x in x]", "lambda: x"),
        *("x if x else x", "x < 1", "x; x", "x # y", "'x'", "log(x, 2)", "log()", "2x", "1j*x"),
        *("", "x +", "x\0", "1e999*x", "9" * 400, "-" * 200 + "x", "abs(" * 60 + "x" + ")" * 60),
        "x+" * 300 + "x",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ConfigError):
        value(text, x=X)


def test_a_tower_of_powers_overflows_at_once():
    assert np.isinf(value("9^9^9^9*x", x=X)).all()


@pytest.mark.parametrize(
    "text",
    [
        *("log(x)", "log1p(x)", "log2(x)", "log10(x)", "exp(x)", "sqrt(x)", "cbrt(x)", "1/x", "-x"),
        *("1/(x+273.15)", "3*log(x/2)-1", "5-x*2", "1+x", "x^0.5", "x^-1", "x^3", "x^-0.2", "2^x"),
    ],
)
def test_a_transform_is_undone(text):
    np.testing.assert_allclose(invert(parse(text), value(text, x=X)), X)


@pytest.mark.parametrize("text", ["x^2", "abs(x)", "sin(x)", "x/z", "x+log(x)"])
def test_a_formula_that_loses_information_is_not_undone(text):
    assert invert(parse(text), X) is None


def test_a_negative_square_root_comes_back_as_zero():
    assert invert(parse("sqrt(x)"), np.array([-2.0, 2.0])).tolist() == [0, 4]


def test_a_column_wins_over_the_formula_that_its_name_spells():
    rows = {"a": X, "b": X**2, "a-b": np.array([1.0, 5.0, 2.0])}
    model = modelspec.fit(rows, 3 * rows["a-b"], inputs=["a-b"], basis="linear")
    assert model.predict({"a-b": [10.0]}) == pytest.approx(30)


def test_mistakes_name_the_column_the_function_or_the_row():
    rows = {"speed": X - 1}
    with pytest.raises(ConfigError, match='Did you mean "speed"'):
        modelspec.fit(rows, X, inputs=["log(sped)"])
    with pytest.raises(ConfigError, match='Did you mean "sqrt"'):
        modelspec.fit(rows, X, inputs=["sqr(speed)"])
    with pytest.raises(DataError, match=r"row 0: log\(speed\) is undefined at speed = -0.5"):
        modelspec.fit(rows, X, inputs=["log(speed)"])


@pytest.mark.parametrize(
    ("target", "undo"), [("log(y)", np.exp), ("sqrt(y)", np.square), ("1/y", np.reciprocal)]
)
def test_a_saved_model_answers_in_the_units_of_the_target(target, undo, tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(1, 50, 3_300)
    y = undo(2 + np.log(x) + random.normal(0, 0.1, len(x)))
    fitted = modelspec.fit(x[:300], y[:300], inputs=["log(x0)"], target=target, basis="linear")
    fitted.save(tmp_path / "model.json")
    model = modelspec.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(x), undo(2 + np.log(x)), rtol=0.05)
    assert model.metrics["train_mae"] == pytest.approx(np.abs(model.predict(x) - y)[:300].mean())
    lower, upper = model.predict_interval(x, 0.9)
    assert ((lower <= y) & (y <= upper))[300:].mean() == pytest.approx(0.9, abs=0.04)
