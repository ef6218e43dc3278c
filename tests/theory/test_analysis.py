import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.theory.simulation import split

X = np.random.default_rng(0).uniform(-1, 1, 30)
TEST = np.linspace(-1, 1, 101)


def polynomial(degree):
    return {"kind": "additive", "family": {"kind": "polynomial", "degree": degree}}


def wave(x):
    return np.sin(3 * x)


def test_a_line_through_a_square():
    x = [-1, 0, 1]
    a = modelspec.analyze(x, lambda x: x**2, noise_sd=3, test_inputs=x, basis="linear")
    found = a.bias2, a.variance, a.expected_error, a.cramer_rao, a.approximation_error
    assert found == pytest.approx((2 / 9, 6, 56 / 9, 6, 2 / 9))
    assert not a.is_realizable
    assert not a.is_unbiased


def test_the_closed_form_is_the_textbook_one_on_raw_powers():
    w = np.exp(X)
    a = modelspec.analyze(X, wave, 0.3, test_inputs=TEST, weights=w, basis=polynomial(3))
    phi, test = np.vander(X, 4, increasing=True), np.vander(TEST, 4, increasing=True)
    u, learning = test.T @ test / len(TEST), np.linalg.solve(phi.T * w @ phi, phi.T * w)
    best = np.linalg.lstsq(test, wave(TEST))[0]
    miss = learning @ wave(X) - best
    assert a.variance == pytest.approx(0.09 * np.trace(u @ learning @ learning.T))
    assert a.estimation_bias2 == pytest.approx(miss @ u @ miss)
    assert a.approximation_error == pytest.approx(np.mean((test @ best - wave(TEST)) ** 2))
    assert a.cramer_rao == pytest.approx(0.09 * np.trace(u @ np.linalg.inv(phi.T @ phi)))
    assert a.variance == pytest.approx(0.09 * np.trace(a.U @ a.L @ a.L.T))
    assert np.array(list(a.expansion.readable(a.L).values())) == pytest.approx(learning)


@pytest.mark.parametrize(
    "settings",
    [
        {"basis": polynomial(2)},
        {"basis": polynomial(3), "weights": np.exp(2 * X), "noise": "uniform"},
        {"basis": polynomial(5), "penalty": {"kind": "ridge", "strength": 2.0}, "intercept": False},
        {"basis": polynomial(2), "noise": "outliers"},
        {"penalty": {"kind": "auto", "strength": 0.01}},
        {"basis": {"kind": "kernel", "width": 0.4}, "penalty": {"kind": "auto", "strength": 0.5}},
    ],
)
def test_monte_carlo_agrees_with_the_closed_form(settings):
    exact = modelspec.analyze(X, wave, 0.3, test_inputs=TEST, **settings)
    simulated = modelspec.analyze(
        X, wave, 0.3, test_inputs=TEST, method="monte_carlo", repeats=200, **settings
    )
    assert (exact.repeats, simulated.repeats) == (0, 200)
    assert simulated.standard_errors["variance"] < 0.15 * exact.variance
    for name, doubt in simulated.standard_errors.items():
        assert abs(getattr(simulated, name) - getattr(exact, name)) < 4 * doubt


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"basis": "linear", "loss": "l1"},
        {"basis": "linear", "penalty": {"kind": "lasso", "strength": 1.0}},
        {"basis": "linear", "constraints": {"x0": "increasing"}},
        {"basis": polynomial("auto")},
        {"basis": "kernel", "penalty": {"kind": "auto", "strength": 0.5}},
    ],
)
def test_a_learner_that_is_not_linear_is_simulated(settings):
    a = modelspec.analyze(X, wave, 0.3, repeats=3, **settings)
    assert a.L is None
    assert a.repeats == 3
    assert a.standard_errors["variance"] > 0


def test_the_standard_errors_are_the_jackknifes():
    errors = 1 + np.random.default_rng(0).standard_normal((12, 5))
    without = np.array([split(np.delete(errors, row, axis=0))[:2] for row in range(12)])
    expected = np.column_stack([without, without.sum(axis=1)]).std(axis=0) * np.sqrt(11)
    assert list(split(errors)[2].values()) == pytest.approx(expected)


def test_only_plain_least_squares_is_efficient():
    def analysis(**settings):
        return modelspec.analyze(X, lambda x: 5 + x**2, 0.3, basis=polynomial(2), **settings)

    plain, weighted, robust = analysis(), analysis(weights=np.exp(3 * X)), analysis(loss="l1")
    assert plain.is_unbiased
    assert plain.efficiency == pytest.approx(1)
    for other in (weighted, robust):
        assert other.is_unbiased
        assert other.efficiency < 0.9
    shrunk = analysis(penalty={"kind": "ridge", "strength": 10.0})
    assert shrunk.is_realizable
    assert not shrunk.is_unbiased
    assert shrunk.efficiency > 1
    assert not analysis(loss={"kind": "quantile", "tau": 0.9}, repeats=20).is_unbiased


def test_there_is_no_bound_where_no_learner_is_unbiased():
    basis = {"kind": "additive", "family": {"kind": "trigonometric", "degree": 2}}
    a = modelspec.analyze([0.0, 1, 2], wave, 0.3, test_inputs=TEST, basis=basis)
    assert a.cramer_rao is None
    assert a.efficiency is None


def test_a_redundant_column_changes_nothing():
    twice = modelspec.analyze(np.c_[X, 2 * X], lambda x: x[:, 0] ** 2, 0.3, basis="linear")
    assert twice.cramer_rao == pytest.approx(0.09 * 2 / len(X))
    assert twice.variance == pytest.approx(twice.cramer_rao)


@pytest.mark.parametrize(
    ("inputs", "truth"),
    [
        (X[:, None], wave),
        (pd.DataFrame({"t": X}), lambda table: wave(table.t)),
        (pd.Series(X, name="t"), lambda series: series.map(wave)),
        ({"t": X}, lambda table: wave(table["t"])),
    ],
)
def test_the_truth_gets_inputs_in_the_users_form(inputs, truth):
    plain = modelspec.analyze(X, wave, 0.3, test_inputs=TEST[:, None], basis="linear")
    a = modelspec.analyze(inputs, truth, 0.3, test_inputs=TEST, basis="linear")
    assert a.metrics == pytest.approx(plain.metrics)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise_sd": -1}, "noise_sd: got -1"),
        ({"truth": X}, "must be a function"),
        ({"truth": lambda x: x[:2]}, "one number for each"),
        ({"truth": lambda x: np.where(x > 0, np.nan, x)}, "gives nan at X, row"),
        ({"test_inputs": np.ones((4, 2))}, "test_inputs: got 2 columns"),
        ({"test_inputs": []}, "test_inputs: there are no rows"),
        ({"loss": "logistic"}, "regression"),
        ({"repeats": 1}, "repeats"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(modelspec.ModelspecError, match=message):
        modelspec.analyze(**{"X": X, "truth": wave, "noise_sd": 0.3} | changes)
