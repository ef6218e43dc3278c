"""Rational approximation, cheapest forms, and tolerances that the exported code keeps."""

import numpy as np
import pytest

import modelspec
from benchmarks.laws import MINIMAX
from modelspec import ConfigError
from modelspec.api.fit import fit_dataset
from modelspec.data.sources.function import Function
from modelspec.fitting.specification import Specification

NUMPY = {name: getattr(np, name) for name in ("exp", "sqrt", "tanh", "cos")}


def approximated(expression, ends, basis, weights=None, **settings):
    spec = Specification.checked({"basis": basis, **settings})
    source = Function.resolve({"expression": expression, "range": ends, "weights": weights})
    return fit_dataset(spec, source.load(spec.needs))


def errors(function, expression, ends, count):
    x = np.linspace(*ends, count)
    return function({"x": x}) - eval(expression, NUMPY | {"x": x})


def rational(**settings):
    return {"kind": "rational", **settings}


def within(kind, tolerance):
    family = {"kind": kind, "tolerance": tolerance} | (
        {"degree": "auto"} if kind != "spline" else {}
    )
    return (
        rational(tolerance=tolerance)
        if kind == "rational"
        else {"kind": "additive", "family": family}
    )


@pytest.mark.parametrize(
    ("expression", "ends", "degree", "least"),
    [*MINIMAX, ("sqrt(5-x)", [4, 5], 8, 2.0852e-5)],
)
def test_the_minimax_ratio_has_the_error_that_baryrat_finds(expression, ends, degree, least):
    model = approximated(expression, ends, rational(degree=[degree] * 2), loss="linf")
    largest = np.abs(errors(model.predict, expression, ends, 1_000_001)).max()
    assert largest == pytest.approx(least, rel=0.01)
    assert model.metrics["gap"] < 1e-6


def test_the_gap_tells_a_ratio_that_is_not_the_best(monkeypatch):
    monkeypatch.setattr("modelspec.fitting.steps.MAX_STEPS", 1)
    monkeypatch.setattr("modelspec.bases.rational.linearised.LAWSON_ROUNDS", 0)
    model = approximated("exp(x)", [-1, 1], rational(degree=[2, 2]), loss="linf")
    assert model.metrics["gap"] > 0.01
    assert model.metrics["objective"] * (1 - model.metrics["gap"]) <= 8.68999e-5
    assert "may lower the largest error" in model.notes[-1]


@pytest.mark.parametrize("loss", ["l2", "linf"])
def test_relative_error(loss):
    model = approximated("exp(x)", [-5, 5], rational(degree=[3, 3]), "relative", loss=loss)
    x = np.linspace(-5, 5, 10_001)
    relative = model.predict(x) / np.exp(x) - 1
    assert np.abs(relative).max() < 0.04
    assert np.count_nonzero(np.diff(np.sign(relative))) == 7


def test_least_squares_recovers_a_ratio_in_the_users_powers():
    x = np.linspace(1, 9, 50)
    y = (2 + 3 * x) / (1 + 0.5 * x + 0.25 * x**2) + np.random.default_rng(0).normal(0, 1e-4, 50)
    model = modelspec.fit(x, y, basis=rational(degree=[1, 2]))
    for name, truth in {"p0": 2, "p1": 3, "q1": 0.5, "q2": 0.25}.items():
        assert abs(model.coefficients[name] - truth) < 3 * model.standard_errors[name] < 0.1


@pytest.mark.parametrize("loss", ["l2", "linf"])
def test_no_pole_lies_in_the_range_even_where_one_would_fit_better(loss):
    x = np.linspace(0, 1, 30)
    noise = np.random.default_rng(0).normal(size=30)
    for y in (1 / (x - 0.5), noise):
        model = modelspec.fit(x, y, basis=rational(degree=[3, 3]), loss=loss)
        assert np.abs(model.predict(np.linspace(0, 1, 100_001))).max() < 5 * np.abs(y).max()


@pytest.mark.parametrize(
    ("expression", "ends", "kind", "tolerance"),
    [
        *(("tanh(x)", [-4, 4], kind, 1e-4) for kind in ("rational", "polynomial", "spline")),
        *(("sqrt(x)", [0, 1], kind, 1e-3) for kind in ("rational", "spline")),
        ("1/(1+exp(-x))", [-8, 8], "rational", 1e-5),
    ],
)
def test_a_tolerance_holds_in_compiled_float_code(expression, ends, kind, tolerance, exported):
    function, written = exported(
        approximated(expression, ends, within(kind, tolerance)), "f.c", "float"
    )
    assert np.abs(errors(function, expression, ends, 10_001)).max() <= tolerance
    assert f"tolerance of {tolerance:g} holds" in written.errors[-1]


def test_a_relative_tolerance_holds_where_the_function_is_small(exported):
    model = approximated("exp(x)", [0, 10], within("spline", 1e-4), "relative")
    x = np.linspace(0, 10, 5_001)
    assert np.abs(exported(model, "f.c", "float")[0]({"x": x}) / np.exp(x) - 1).max() <= 1e-4


@pytest.mark.parametrize("kind", ["rational", "polynomial", "spline"])
@pytest.mark.parametrize(("expression", "sign"), [("tanh(x)", -1), ("cos(x)", 1)])
def test_symmetry_is_exact_and_saves_coefficients(expression, sign, kind):
    model, x = approximated(expression, [-2, 2], within(kind, 1e-4)), np.linspace(0, 2, 9)
    assert np.array_equal(model.predict(-x), sign * model.predict(x))
    basis = within(kind, 1e-4)
    basis.get("family", basis)["symmetry"] = "none"
    assert len(model.coefficients) < len(approximated(expression, [-2, 2], basis).coefficients)
    assert modelspec.fit(x, x, **model.config).config["basis"] == model.config["basis"]


def test_the_header_counts_the_operations_and_zeros_cost_none(tmp_path):
    model = approximated("cos(x)", [-1, 1], within("polynomial", 1e-6))
    assert list(model.coefficients) == ["intercept", "x^2", "x^4", "x^6"]
    assert model.export(tmp_path / "f.c").operations == {"multiplication": 4, "addition": 3}
    assert "Operations: 3 additions, 4 multiplications." in (tmp_path / "f.c").read_text()
    ninth = {"kind": "additive", "family": {"kind": "polynomial", "degree": 9}}
    operations = approximated("tanh(x)", [-1, 1], ninth).export(tmp_path / "f.c").operations
    assert operations == {"multiplication": 6, "addition": 4}


def test_a_tolerance_that_float_cannot_hold_is_refused_after_loading_too(tmp_path):
    approximated("exp(x)", [0, 1], within("polynomial", 1e-9)).save(tmp_path / "model.json")
    model = modelspec.load(tmp_path / "model.json")
    with pytest.raises(ConfigError, match=r"within its tolerance of 1e-09.*Export as double"):
        model.export(tmp_path / "f.c", "float")
    assert not (tmp_path / "f.c").exists()
    assert "holds" in model.export(tmp_path / "f.c").errors[-1]


@pytest.mark.parametrize(
    ("basis", "settings", "message"),
    [
        (rational(), {"inputs": ["x", "z"]}, "takes one numeric input"),
        (rational(degree=[1, 1], tolerance=0.1), {}, "set basis.degree=auto"),
        (rational(degree=[1, 1]), {"loss": "gamma"}, "loss of the residual"),
        (rational(degree=[0, 2], symmetry="odd"), {}, "cannot be odd"),
        (within("spline", 0.1), {"inputs": ["x", "z"]}, "takes one numeric input"),
    ],
)
def test_a_mistake_is_named(basis, settings, message):
    x = np.linspace(1, 2, 20)
    with pytest.raises(ConfigError, match=message):
        modelspec.fit(
            {"x": x, "z": np.cos(9 * x)}, x**2, basis=basis, **{"inputs": ["x"]} | settings
        )
