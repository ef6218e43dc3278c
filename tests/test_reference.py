"""Certified and published answers."""

import json

import numpy as np
import pandas as pd
import pytest

import modelspec

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]
OBJECTIVES = {"l2": "sum_squared_residuals", "l1": "sum_abs_residuals", "linf": "max_abs_residual"}


def polynomial(degree):
    return {"kind": "additive", "family": {"kind": "polynomial", "degree": degree}}


def season(degree):
    return {"kind": "additive", "family": {"kind": "trigonometric", "degree": degree, "period": 1}}


SPLINE = {"kind": "additive", "family": {"kind": "spline", "knots": list(range(10, 55, 5))}}
CLASSICS = [
    ("engel", "", "linear", None),
    ("stackloss", "", "linear", None),
    ("cars", "", "linear", None),
    ("cars", "quadratic_", polynomial(2), None),
    ("mcycle", "spline_", SPLINE, None),
    ("co2", "", {"kind": "sum", "terms": {"a": polynomial(2), "b": season(2)}}, ["decimal_year"]),
]


@pytest.fixture(scope="module")
def answers(reference):
    return json.loads((reference / "classic/answers.json").read_text())


def classic(reference, name):
    return pd.read_csv(reference / f"classic/{name}.csv")


def digits(found, certified):
    found, certified = np.array(list(found)), np.array(certified, dtype=float)
    return -np.log10(np.max(np.abs(found / certified - 1)) + 1e-16)


@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
@pytest.mark.parametrize("loss", OBJECTIVES)
@pytest.mark.parametrize(("name", "prefix", "basis", "inputs"), CLASSICS)
def test_classic_objectives(reference, answers, name, prefix, basis, inputs, loss, solver):
    fits = answers[name]["fits"]
    if (name, loss) == ("engel", "l1"):
        expected = 2 * fits["quantile_0.5"]["sum_pinball_loss"]
    else:
        expected = fits[prefix + loss][OBJECTIVES[loss]]
    table, target = classic(reference, name), answers[name]["target"]
    spec = {"basis": basis, "loss": loss, "solver": solver, "penalty": "none"}
    model = modelspec.fit(table, target, inputs=inputs, **spec)
    assert model.metrics["objective"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", NIST)
def test_nist(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    form = certified["model"]
    table = pd.read_csv(reference / "nist" / certified["file"])
    model = modelspec.fit(table, "y", basis=polynomial(form["degree"]), intercept=form["intercept"])
    assert list(model.coefficients) == ["intercept" if t == "1" else t for t in certified["terms"]]
    wanted = 10 if name in ("Filip", "Longley", "Norris", "Pontius") else 8
    assert digits(model.coefficients.values(), certified["coefficients"]) >= wanted
    if float(certified["residual_standard_deviation"]):
        assert digits(model.standard_errors.values(), certified["standard_deviations"]) >= 6
        assert (
            digits([model.metrics["residual_sd"]], [certified["residual_standard_deviation"]]) >= 6
        )
    else:
        assert all(sd < 1e-7 * model.coefficients[n] for n, sd in model.standard_errors.items())


@pytest.mark.parametrize("tau", [0.1, 0.25, 0.5, 0.75, 0.9])
def test_engel_quantiles(reference, answers, tau):
    expected = answers["engel"]["fits"][f"quantile_{tau}"]
    loss = {"kind": "quantile", "tau": tau}
    model = modelspec.fit(classic(reference, "engel"), "foodexp", basis="linear", loss=loss)
    assert digits(model.coefficients.values(), expected["coefficients"]) >= 8
    assert model.metrics["objective"] == pytest.approx(expected["sum_pinball_loss"], rel=1e-10)


def test_banknote(reference, answers):
    expected = answers["banknote"]["fits"]["logistic"]
    table = classic(reference, "banknote")
    model = modelspec.fit(table, "class", basis="linear", loss="logistic")
    assert digits(model.coefficients.values(), expected["coefficients"]) >= 7
    assert 2 * model.metrics["objective"] == pytest.approx(expected["deviance"], rel=1e-9)
    assert (model.predict(table) != table["class"]).sum() == expected["train_errors"]


def test_penguins(reference, answers):
    expected = answers["penguins"]["fits"]["multinomial"]
    table, inputs = classic(reference, "penguins"), expected["terms"][1:]
    model = modelspec.fit(table, "species", inputs=inputs, missing="drop", basis="linear")
    assert model.account.rows == {"read": 344, "used": expected["rows_used"]}
    assert (
        digits(model.coefficients.values(), np.ravel(list(expected["coefficients"].values()))) >= 7
    )
    assert model.metrics["train_error"] == pytest.approx(expected["train_errors"] / 342)


def test_smoothing_is_near_mgcv(reference, answers):
    expected = answers["mcycle"]["fits"]["gam_reml"]
    model = modelspec.fit(classic(reference, "mcycle"), "accel")
    assert model.metrics["freedom"] == pytest.approx(expected["total_edf"], abs=2)
    distance = model.predict(expected["at"]) - expected["predictions"]
    assert np.sqrt(np.mean(distance**2)) < expected["residual_sd"] / 5


@pytest.mark.parametrize(
    ("path", "target"), [("classic/diamonds", "price"), ("uci/protein", "RMSD")]
)
def test_l1_on_skewed_noise(reference, path, target):
    table = pd.read_csv(reference / f"{path}.csv")
    model = modelspec.fit(table, target, basis="linear", loss="l1", solver="interior_point")
    assert model.metrics["gap"] < 1e-9
    residuals = table[target] - model.predict(table)
    assert abs(np.sign(residuals).sum()) <= 2 * len(model.coefficients)


def test_intervals_follow_the_noise_of_diamonds(reference):
    table = classic(reference, "diamonds").sample(frac=1, random_state=0)
    train, test = table[:40_000], table[40_000:]
    model = modelspec.fit(train, "price")
    low, high = model.predict_interval(test)
    covered = ((low <= test.price) & (test.price <= high)).groupby(pd.qcut(model.predict(test), 5))
    assert covered.mean().between(0.83, 0.95).all()
