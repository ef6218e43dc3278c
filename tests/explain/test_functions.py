"""The table of coefficients is enough to predict by hand, with NumPy and SciPy alone."""

import json

import numpy as np
import pytest
from scipy.interpolate import BSpline

import modelspec


def by_hand(rows, X):
    return sum(row["value"] * product(row["factors"], X) for row in rows)


def product(factors, X):
    return np.prod([np.ones(len(X)), *(factor(f, X) for f in factors)], axis=0)


def factor(f, X):
    if f["kind"] == "kernel":
        return kernel(f, X)
    if f["kind"] == "tanh":
        parts = [
            X[n].map(dict(w)) if isinstance(w, list) else w * X[n] for n, w in f["weight"].items()
        ]
        return np.tanh(f["bias"] + sum(parts))
    x = X[f["input"]].to_numpy()
    match f["kind"]:
        case "power":
            return x ** f["power"]
        case "level":
            return x == f["level"]
        case "sin" | "cos":
            return getattr(np, f["kind"])(2 * np.pi * x / f["period"])
        case "bump":
            return np.exp(-(((x - f["centre"]) / f["width"]) ** 2) / 2)
    chosen = np.isin(np.arange(len(f["knots"]) - f["degree"] - 1), f["indices"])
    return BSpline(f["knots"], 1.0 * chosen, f["degree"])(x % f["period"] if "period" in f else x)


def kernel(f, X):
    if f["function"] == "polynomial":
        origin, width = f["origin"], f["width"]
        inner = [
            (X[n] - origin[n]) * (c - origin[n]) / width[n] ** 2 for n, c in f["centre"].items()
        ]
        return (1 + np.mean(inner, axis=0)) ** f["degree"]
    apart = {
        name: (1.0 * (X[name] != c) if isinstance(c, str) else abs(X[name] - c)).to_numpy()
        for name, c in f["centre"].items()
    }
    r = np.sqrt(sum((apart[name] / width) ** 2 for name, width in f["width"].items()))
    joint = {
        "gaussian": np.exp(-(r**2) / 2),
        "matern": (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    }[f["function"]]
    alone = [
        a * np.exp(-apart[n] / (2 * f["spread"][n])) for n, a in f.get("amplitude", {}).items()
    ]
    return f.get("joint", 1) * joint + sum(alone)


def family(kind, basis="additive", **settings):
    return {"basis": {"kind": basis, "family": {"kind": kind, **settings}}}


def kernels(function, **settings):
    return {"basis": {"kind": "kernel", "function": function, "centers": 30, **settings}}


SPECIFICATIONS = {
    "linear": {"basis": "linear"},
    "linear through the origin": {"basis": "linear", "intercept": False},
    "polynomial": family("polynomial", degree=3),
    "polynomial lasso": family("polynomial") | {"penalty": {"kind": "lasso", "strength": 0.1}},
    "polynomial tensor": family("polynomial", "tensor", degree=2),
    "trigonometric": family("trigonometric", degree=2, period=7),
    "spline": family("spline"),
    "spline tensor": family("spline", "tensor", size=4),
    "periodic spline": family("spline", period=6.3),
    "network": {"basis": {"kind": "network", "units": 4}},
    "bumps": family("rbf"),
    "gaussian kernel": kernels("gaussian"),
    "additive kernel": kernels("matern", additive=True),
    "polynomial kernel": kernels("polynomial", inputs=["a", "b"]),
}


@pytest.mark.parametrize("name", SPECIFICATIONS)
def test_the_table_recomputes_the_predictions(table, name):
    model = modelspec.fit(table, "y", **SPECIFICATIONS[name])
    rows = json.loads(json.dumps(model.coefficient_table()))
    assert {row["name"]: row["value"] for row in rows} == model.coefficients
    assert by_hand(rows, table) == pytest.approx(model.predict(table), abs=1e-6)


def test_a_missing_input_has_its_fill_and_its_offset(table):
    gappy = table.assign(a=table.a.mask(table.index < 20))
    model = modelspec.fit(gappy, "y", basis="linear")
    *rows, gap = model.coefficient_table()
    filled = gappy.fillna({"a": gap["factors"][0]["fill"]})
    expected = by_hand(rows, filled) + gap["value"] * gappy.a.isna().to_numpy()
    assert model.predict(gappy) == pytest.approx(expected)


def test_standard_errors_and_outputs_are_listed_where_they_exist(table):
    squares = modelspec.fit(table, "y", basis="linear")
    errors = {row["name"]: row["standard_error"] for row in squares.coefficient_table()}
    assert errors == squares.standard_errors
    loss = {"kind": "quantile", "tau": [0.1, 0.9]}
    rows = modelspec.fit(table, "y", basis="linear", loss=loss).coefficient_table()
    assert {row["output"] for row in rows if row["standard_error"] > 0} == {"q0.1", "q0.9"}
    rows = modelspec.fit(table, "y", basis="linear", loss="linf").coefficient_table()
    assert {row["standard_error"] for row in rows} == {None}


def test_knots_centres_and_widths_are_in_the_users_units(table):
    terms = {
        "curve": {"kind": "additive", "inputs": ["a"], "family": {"kind": "spline", "knots": [15]}},
        "rest": {"kind": "kernel", "inputs": ["b"], "width": 50},
    }
    model = modelspec.fit(table, "y", basis={"kind": "sum", "terms": terms})
    assert model.inputs == ["a", "b", "cut"]
    assert model.knots["curve: a"].tolist() == [table.a.min(), 15, table.a.max()]
    assert set(model.centres["rest: kernel"][:, 0]) <= set(table.b)
    assert model.widths["rest: kernel"] == pytest.approx([50])


@pytest.mark.parametrize("others", [{}, {"intercept": False}, {"penalty": "lasso"}])
def test_the_centred_form_is_the_same_polynomial(others):
    x = np.linspace(1990.3, 2020.7, 60)
    model = modelspec.fit(x, np.sin(x / 5), **family("polynomial", degree=4), **others)
    centred = model.centred()
    centre, radius = centred.scales["x0"]
    names = ["intercept", "t(x0)", "t(x0)^2", "t(x0)^3", "t(x0)^4"]
    polynomial = np.polynomial.Polynomial([centred.coefficients[name] for name in names])
    assert (centre, radius) == (2005.5, 15.2)
    assert polynomial((x - centre) / radius) == pytest.approx(model.predict(x), abs=1e-9)
