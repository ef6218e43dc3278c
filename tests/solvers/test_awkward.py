"""The fast solvers finish on awkward data, with no help from cvxpy."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import modelspec
from modelspec.solvers import piecewise
from modelspec.solvers.general import Cvxpy

awkward_fit = runpy.run_path(str(Path(__file__).with_name("awkward.py")))["awkward_fit"]


@pytest.fixture(autouse=True)
def _no_rescue(monkeypatch):
    monkeypatch.setattr(Cvxpy, "minimise", lambda *_: pytest.fail("cvxpy had to step in"))


# The first seeds, and those on which a solver once failed.
@pytest.mark.parametrize("seed", [*range(50), 191, 445, 452, 2452, 2635, 2856, 5155, 5399])
def test_a_seeded_fit_is_proven(seed):
    assert modelspec.fit(**awkward_fit(seed)[0]).metrics["gap"] <= 1e-6


def test_a_gap_that_is_rounding_is_reported_and_accepted():
    assert modelspec.fit(**awkward_fit(5199)[0]).metrics["gap"] < 1e-4


def test_five_events_in_many_rows_give_nearly_the_constant_model():
    random = np.random.default_rng(0)
    x, y = random.random(60_000), random.permutation(60_000) < 5
    chances = modelspec.fit(x, y).predict_proba(np.linspace(0, 1, 9))[:, 1]
    assert chances == pytest.approx(5 / 60_000, rel=1.5)


def test_huber_on_a_very_skewed_target():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 30_000)
    y = np.exp(3 * (2 * x + x**3 + random.normal(0, 0.3, 30_000)))
    assert modelspec.fit(x, y, loss="huber", solver="newton").metrics["gap"] < 1e-6


def test_tied_rows_need_not_all_be_solved_for(monkeypatch):
    sizes, solve = [], piecewise._solve
    monkeypatch.setattr(piecewise, "_solve", lambda *a: sizes.append(len(a[2])) or solve(*a))
    random = np.random.default_rng(0)
    x = random.random((100_000, 5))
    y = (x[:, 0] + random.normal(0, 0.1, 100_000)) * (random.random(100_000) < 0.3)
    assert modelspec.fit(x, y, basis="linear", loss="l1").predict(x) == pytest.approx(0, abs=1e-6)
    assert max(sizes) < 10_000
