import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import modelspec

LINES = {"kind": "linear", "by": "subject"}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    subject, day = np.arange(15).repeat(8), np.tile(np.arange(8.0), 15)
    own = random.normal(0, [4, 1], (15, 2))[subject]
    y = own[:, 0] + (2 + own[:, 1]) * day + random.normal(size=120)
    return pd.DataFrame({"subject": subject, "day": day, "y": y})


@pytest.fixture(scope="module")
def model(table):
    return modelspec.fit(table, "y", basis=LINES)


def test_it_is_the_mixed_model_by_restricted_likelihood(table, model):
    y, day, subject = table.y.to_numpy(), table.day.to_numpy(), table.subject.to_numpy()
    design, is_same = np.vander(day, 2), subject[:, None] == subject

    def solved(logs):
        intercepts, slopes, noise = np.exp(2 * logs)
        covariance = is_same * (intercepts + slopes * np.outer(day, day)) + noise * np.eye(120)
        information = design.T @ np.linalg.solve(covariance, design)
        beta = np.linalg.solve(information, design.T @ np.linalg.solve(covariance, y))
        squares = (y - design @ beta) @ np.linalg.solve(covariance, y)
        cost = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] + squares
        return cost, beta[0], np.linalg.inv(information)[0, 0] ** 0.5

    logs = minimize(lambda logs: solved(logs)[0], np.zeros(3), method="BFGS").x
    found = [*model.deviations.values(), model.metrics["residual_sd"]]
    assert found == pytest.approx(np.exp(logs), rel=1e-3)
    slope = model.coefficients["day"], model.standard_errors["day"]
    assert slope == pytest.approx(solved(logs)[1:], rel=1e-3)


def test_a_new_level_gets_the_common_line_with_a_wider_interval(model):
    new = {"subject": [3, 99], "day": [5, 5]}
    common = model.coefficients["intercept"] + 5 * model.coefficients["day"]
    assert model.predict(new)[1] == pytest.approx(common)
    known, unseen = np.ptp(model.predict_interval(new), axis=0)
    assert unseen > 3 * known


def test_a_numbers_effect_is_the_common_one_and_a_levels_is_its_deviation(model):
    effect = model.effect("day", [0, 7])
    assert np.diff(effect.change) == pytest.approx(7 * model.coefficients["day"])
    own, common = model.predict({"subject": [3, 99], "day": [3.5, 3.5]})  # the mean day
    assert model.effect("subject", [3]).change == pytest.approx([own - common])


@pytest.mark.parametrize("kind", ["linear", "additive"])
def test_no_result_depends_on_an_offset(table, kind):
    later = table.assign(day=table.day + 1e5)
    one, other = (modelspec.fit(t, "y", basis=LINES | {"kind": kind}) for t in (table, later))
    assert other.predict(later) == pytest.approx(one.predict(table), abs=1e-5)
    assert other.deviations == pytest.approx(one.deviations, rel=1e-5)


def test_whole_levels_can_be_held_out(table, model):
    grouped = modelspec.fit(
        table, "y", basis=LINES, evaluation={"kind": "auto", "groups": "subject"}
    )
    assert grouped.inputs == ["subject", "day"]
    assert grouped.metrics["test_rmse"] > 3 * model.metrics["test_rmse"]
