from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import modelspec
from modelspec.fitting.specification import Specification
from modelspec.theory.alice import alice
from modelspec.theory.assumptions import assume
from modelspec.theory.inputs import Inputs
from modelspec.theory.space import Space

QUADRATIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 2}}
ELEVEN, FINE = np.linspace(-1, 1, 11), np.linspace(-1, 1, 201)


def powers(x):
    return np.vander(x, 3, increasing=True)


@pytest.mark.parametrize(
    ("candidates", "criterion", "counts"),
    [(ELEVEN, "d", [2, 2, 2]), (FINE, "error", [3, 6, 3]), (FINE, "a", [3, 6, 3])],
)
def test_the_classical_designs_for_a_quadratic(candidates, criterion, counts):
    s = modelspec.suggest(candidates, n=sum(counts), criterion=criterion, basis=QUADRATIC)
    assert candidates[s.rows] == pytest.approx(np.repeat([-1, 0, 1], counts))
    assert s.efficiency > 0.995
    assert s.error_before is None
    assert s.error_after < s.error_random


def test_three_coefficients_need_three_runs():
    with pytest.raises(modelspec.ConfigError, match="at least 3 runs"):
        modelspec.suggest(ELEVEN, n=2, criterion="d", basis=QUADRATIC)
    s = modelspec.suggest(ELEVEN, n=2, criterion="d", basis=QUADRATIC, measured=[1.0, 1.0])
    assert ELEVEN[s.rows] == pytest.approx([-1, 0])


@pytest.mark.parametrize(("degree", "n"), [(1, 6), (3, 14), (3, 17), (8, 34)])
def test_a_whole_period_is_covered_evenly(degree, n):
    basis = {"kind": "additive", "family": {"kind": "trigonometric", "degree": degree}}
    x = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    s = modelspec.suggest(x, n=n, basis=basis)
    a = modelspec.analyze(x[s.rows], np.sin, noise_sd=0.3, test_inputs=x, basis=basis)
    assert a.variance == pytest.approx(0.09 * (2 * degree + 1) / n, rel=0.01)
    assert a.variance == pytest.approx(0.09 * s.error_after)


@pytest.mark.parametrize("criterion", ["error", "d", "a"])
@pytest.mark.parametrize("measured", [None, np.array([0.3, 0.4, 2.0])])
def test_the_design_and_its_bound_against_every_design(criterion, measured):
    x, test = np.random.default_rng(1).uniform(0, 3, 9), np.linspace(1, 4, 7)
    u = powers(test).T @ powers(test) / len(test)

    def value(rows):
        runs = np.append(x[list(rows)], [] if measured is None else measured)
        if len(set(runs)) < 3:
            return np.inf
        v = np.linalg.inv(powers(runs).T @ powers(runs))
        return {"error": np.trace(u @ v), "a": np.trace(v), "d": np.cbrt(np.linalg.det(v))}[
            criterion
        ]

    s = modelspec.suggest(x, 4, criterion, measured=measured, test_inputs=test, basis=QUADRATIC)
    best = min(map(value, combinations_with_replacement(range(9), 4)))
    assert value(s.rows) == pytest.approx(best)
    assert 0.8 < s.efficiency < 1


def test_the_efficiency_is_that_against_the_continuous_optimum():
    # Four runs cannot be shared equally among −1, 0 and 1: det M is 8, against 4 (4/3)³.
    s = modelspec.suggest(FINE, 4, "d", basis=QUADRATIC)
    exact = np.cbrt(8 / (4 * (4 / 3) ** 3))
    assert exact - 0.002 < s.efficiency <= exact


def test_many_candidates_and_a_tensor():
    candidates = np.random.default_rng(0).uniform(-1, 1, (10_000, 2))
    s = modelspec.suggest(candidates, 32, basis=QUADRATIC | {"kind": "tensor"})
    assert s.terms == 9
    assert s.efficiency > 0.97


def test_a_single_test_input_draws_the_runs_to_it():
    s = modelspec.suggest(ELEVEN, 20, test_inputs=[0.6], basis=QUADRATIC)
    # All 20 runs there would give 1/20, and leave the model undetermined.
    assert 1 / 20 < s.error_after <= 1 / 18
    assert s.efficiency * s.error_after == pytest.approx(1 / 20, rel=0.005)


def test_a_penalty_enters_as_a_prior():
    kernel = {"kind": "kernel", "width": 0.3}
    penalty = {"kind": "auto", "strength": 0.05}
    x = np.linspace(-1, 1, 41)
    s = modelspec.suggest(x, 5, basis=kernel, penalty=penalty, intercept=False)
    k = np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * 0.3**2)) / 0.05
    seen = k[:, s.rows]
    posterior = k - seen @ np.linalg.solve(seen[s.rows] + np.eye(5), seen.T)
    assert s.error_before == pytest.approx(20)
    assert s.error_after == pytest.approx(posterior.diagonal().mean())


@pytest.mark.parametrize("basis", ["additive", "kernel"])
@pytest.mark.parametrize("has_targets", [False, True])
def test_self_tuned_bases_look_where_nothing_is_measured(basis, has_targets):
    random = np.random.default_rng(0)
    done = random.uniform(-1, 0, 60)
    y = np.sin(6 * done) + 0.1 * random.standard_normal(60) if has_targets else None
    s = modelspec.suggest(FINE, 5, basis=basis, measured=done, y=y)
    assert (FINE[s.rows] > 0).all()
    assert s.error_after < s.error_random < s.error_before
    assert s.noise_sd == (pytest.approx(0.1, rel=0.25) if has_targets else None)


def test_a_level_that_was_never_measured_is_chosen():
    candidates = pd.DataFrame({"dose": np.tile([0.0, 1, 2], 3), "lab": np.repeat([*"abc"], 3)})
    s = modelspec.suggest(candidates, 1, basis="linear", measured=candidates[3:][::-1])
    assert list(candidates.lab[s.rows]) == ["a"]


def test_alice_beats_both_rivals_when_the_model_is_wrong():
    test = np.random.default_rng(0).permutation(ndtri((np.arange(2_000) + 0.5) / 2_000))
    truth = 1 - test + test**2 + 0.05 * (test**3 - 3 * test) / np.sqrt(6)
    phi, inputs = powers(test), Inputs.given(test)
    assumed = assume(Specification.checked({"basis": QUADRATIC}), inputs, 100, signal=10)
    space = Space.of(100, inputs, assumed.expansion, assumed.ridge)
    optimal = modelspec.suggest(test, 100, basis=QUADRATIC).rows

    def errors(seed):
        random = np.random.default_rng(seed)
        noise, ones = 0.3 * random.standard_normal(100), np.ones(100)
        for rows, w in (alice(space, random), (random.choice(2_000, 100), ones), (optimal, ones)):
            fit = np.polyfit(test[rows], truth[rows] + noise, 2, w=np.sqrt(w))[::-1]
            yield np.mean((phi @ fit - truth) ** 2)

    weighted, at_random, plain = np.array([list(errors(seed)) for seed in range(400)]).T
    for rival in (at_random, plain):
        assert np.mean(rival - weighted) > 4 * np.std(rival - weighted) / np.sqrt(400)


def test_alices_error_is_that_of_the_weighted_fit():
    s = modelspec.suggest(FINE, 20, "alice", basis=QUADRATIC, noise_sd=0.3)
    a = modelspec.analyze(
        FINE[s.rows], np.exp, 0.3, test_inputs=FINE, weights=s.weights, basis=QUADRATIC
    )
    assert np.ptp(s.weights) > 0
    assert s.error_after == pytest.approx(a.variance)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 0}, "n: got 0"),
        ({"criterion": "e"}, "criterion: got 'e'"),
        ({"candidates": []}, "candidates: there are no rows"),
        ({"candidates": [0, np.nan, 1]}, "row 1.*a candidate needs"),
        ({"candidates": [0.0, 1.0], "test_inputs": [0.5]}, "determines the model"),
        ({"measured": {"z": [1.0]}}, 'no column "x0" in measured'),
        ({"measured": ["a"]}, "numbers in candidates, but labels in measured"),
        ({"y": [1.0]}, "measured"),
        ({"criterion": "minimum", "n": 5_000}, "at most 2,000 runs"),
        ({"penalty": "lasso"}, "penalty=lasso"),
        ({"criterion": "alice", "test_inputs": [0.5]}, "no test inputs"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(modelspec.ModelspecError, match=message):
        modelspec.suggest(**{"candidates": ELEVEN, "n": 5, "basis": QUADRATIC} | changes)
