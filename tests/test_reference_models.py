"""Uncertainties, generalised linear models and a mixed model, against published and R's answers."""

import json

import numpy as np
import pandas as pd
import pytest

import modelspec

CAR_INPUTS = ["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"]


@pytest.fixture(scope="module")
def case(reference):
    answers = json.loads((reference / "counts/answers.json").read_text())
    return lambda name: (pd.read_csv(reference / "counts" / answers[name]["file"]), answers[name])


def test_a_thermometers_calibration(reference):
    table = pd.read_csv(reference / "classic/thermometer.csv")
    model = modelspec.fit(table[["t"]], table.b, basis="linear")
    ends = [[-0.161634, -0.138903], [-0.137119, -0.028889]]
    assert np.allclose(model.predict_interval([30, 60], 0.95), ends, rtol=0, atol=1e-6)
    width = np.ptp(model.confidence_interval([30]))
    assert width / (2 * 2.262157) == pytest.approx(0.0041386, abs=1e-7)


def test_diets_are_compared_between_chicks(reference):
    table, grouped = (
        pd.read_csv(reference / "counts/chickweight.csv"),
        {"kind": "auto", "groups": "Chick"},
    )
    settings = {"inputs": ["Time", "Diet"], "categories": ["Diet"], "basis": "linear"}
    errors = modelspec.fit(table, "weight", evaluation=grouped, **settings).standard_errors
    assert all(7 < errors[f"Diet[{diet}]"] < 12 for diet in (2, 3, 4))


def test_claim_rates(case):
    table, answer = case("insurance_poisson")
    settings = {"exposure": "Holders", "categories": ["District"], "basis": "linear"}
    model = modelspec.fit(table, "Claims", loss="poisson", **settings)
    contrast = np.array(
        [(name == "Age[>35]") - (name == "Age[<25]") for name in model.coefficients]
    )
    ratio = contrast @ list(model.coefficients.values())
    assert ratio == pytest.approx(answer["log_rate_ratio_over_35_to_under_25"])
    error = np.sqrt(contrast @ model.covariance @ contrast)
    assert error == pytest.approx(answer["its_standard_error"], rel=1e-3)
    assert model.metrics["deviance"] == pytest.approx(answer["deviance"])
    assert model.predict(table)[:3] == pytest.approx(answer["first_three_fitted"])


def test_absences(case):
    table, answer = case("quine_negative_binomial")
    model = modelspec.fit(table, "Days", basis="linear", loss="negative_binomial")
    assert model.config["loss"]["theta"] == pytest.approx(answer["theta"])
    assert model.metrics["deviance"] == pytest.approx(answer["deviance"])
    assert model.predict(table)[[0, 49, 145]] == pytest.approx(answer["fitted_rows_1_50_146"])


@pytest.mark.parametrize(
    ("name", "target", "loss", "exposure"),
    [
        ("counts_poisson", "ClaimNb", "poisson", "Exposure"),
        ("sizes_gamma", "ClaimAmount", "gamma", None),
        ("costs_tweedie", "ClaimAmount", {"kind": "tweedie", "power": 1.5}, "Exposure"),
        ("logistic", "ClaimOcc", "auto", None),
    ],
)
def test_car_policies(case, name, target, loss, exposure):
    table, answer = case(f"car_claim_{name}")
    table = table[table.ClaimAmount > 0] if loss == "gamma" else table
    settings = {"inputs": CAR_INPUTS, "basis": "linear", "loss": loss, "exposure": exposure}
    model = modelspec.fit(table, target, **settings)
    found = {
        "deviance": model.metrics["deviance"],
        "VehValue": model.coefficients["VehValue"],
        "its_standard_error": model.standard_errors["VehValue"],
        "predicted_over_observed_total": model.account.metrics.get("train_total_ratio"),
    }
    expected = {key: value for key, value in answer.items() if not isinstance(value, str)}
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_reaction_times_by_subject(case):
    table, answer = case("sleepstudy_by_subject")
    model = modelspec.fit(table, "Reaction", basis={"kind": "linear", "by": "Subject"})
    common = ("intercept", "Days")
    assert [model.coefficients[n] for n in common] == pytest.approx([answer[n] for n in common])
    errors = [model.standard_errors[name] for name in common]
    assert errors == pytest.approx(answer["standard_errors"], rel=1e-3)
    expected = [
        answer[n] for n in ("deviation_of_intercepts", "deviation_of_slopes", "residual_sd")
    ]
    found = [*model.deviations.values(), model.metrics["residual_sd"]]
    assert found == pytest.approx(expected, rel=1e-3)
