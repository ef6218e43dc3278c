"""Kernels that learn their inputs, kernels on many rows, and blends."""

import numpy as np
import pandas as pd
import pytest

import modelspec
from benchmarks.surrogates import borehole, branin, design
from modelspec.bases.kernel import basis as kernels
from modelspec.fitting import learning

WARPED = {"kind": "kernel", "warp": True}


def table(rows, seed=0):
    """A step, a skewed input, a category and gaps. Returns the inputs, the truth and targets."""
    random = np.random.default_rng(seed)
    a, b, e = random.uniform(size=rows), random.lognormal(size=rows), random.normal(size=rows)
    c = random.choice(list("pqrs"), rows)
    X = pd.DataFrame({"a": a, "b": b, "c": c, "e": np.where(e > 1.6, np.nan, e)})
    truth = (a > 0.5) * np.log(b) + (c == "q") * a
    return X, truth, truth + random.normal(0, 0.2, rows)


def error(model):
    X, truth, _ = table(1_000, seed=1)
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.fixture
def small_cells(monkeypatch):
    for name, value in {"EXACT_ROWS": 300, "SMALLEST_CELL": 200, "CELL_WORK": 1}.items():
        monkeypatch.setattr(kernels, name, value)


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_warps_follow_steps_and_skew_better_than_widths(loss):
    X, _, y = table(400)
    model = modelspec.fit(X, y, basis="kernel", loss=loss)
    assert model.config["basis"]["warp"] is True
    textbook = modelspec.fit(X, y, basis={"kind": "kernel", "warp": False}, loss=loss)
    assert error(model) < 0.9 * error(textbook)


def test_a_smooth_function_keeps_the_textbook_kernel():
    random = np.random.default_rng(0)
    x = random.uniform(size=(150, 2))
    y = np.sin(4 * x[:, 0] + 3 * x[:, 1]) + random.normal(0, 0.05, 150)
    assert modelspec.fit(x, y, basis="kernel").config["basis"]["warp"] is False


def test_no_unit_changes_a_warped_kernel():
    X, _, y = table(150)
    moved = X.assign(a=1e6 * X.a - 3e6, b=X.b / 1024)
    scaled = modelspec.fit(moved, 1e3 * y, basis=WARPED).predict(moved) / 1e3
    assert scaled == pytest.approx(modelspec.fit(X, y, basis=WARPED).predict(X), abs=0.01)


def test_past_the_data_the_mean_is_level_and_the_variance_grows():
    X, _, y = table(200)
    model, rows = modelspec.fit(X, y, basis=WARPED), X.iloc[[0] * 4].assign(a=[1, 1.2, 2, 5])
    assert np.ptp(model.predict(rows)) < 1e-9
    low, high = model.confidence_interval(rows)
    assert (np.diff(high - low) > 0.1).all()


@pytest.mark.parametrize("loss", ["l2", "poisson", "logistic"])
def test_one_unknown_a_row_solves_the_same_problem(loss, monkeypatch):
    X, _, y = table(120)
    y = {"l2": y, "poisson": np.round(np.exp(y)), "logistic": y > 0}[loss]
    settings = {"basis": WARPED, "loss": loss, "penalty": {"kind": "auto", "strength": 0.3}}
    primal = modelspec.fit(X, y, solver="cvxpy", **settings)
    monkeypatch.setattr(kernels, "FEW_CENTRES", 10)
    dual = modelspec.fit(X, y, **settings)
    assert dual.account.solver == "dual"
    assert dual.metrics["gap"] < 1e-6
    assert dual.metrics["objective"] == pytest.approx(primal.metrics["objective"], rel=1e-6)
    new = table(50, seed=1)[0]
    assert dual.scores(new) == pytest.approx(primal.scores(new), abs=3e-3)
    ends = [np.array(model.confidence_interval(new)) for model in (dual, primal)]
    assert np.ptp(ends[0], axis=0) == pytest.approx(np.ptp(ends[1], axis=0), rel=0.25)


def test_cells_lose_little_and_are_saved_whole(small_cells, tmp_path):
    (X, _, y), (new, _, observed) = table(900), table(1_000, seed=1)
    model = modelspec.fit(X, y, basis=WARPED, evaluation="holdout")
    assert model.predictor.expansion.terms[-1].kind == "cells"
    assert model.metrics["gap"] < 1e-6
    assert error(model) < 1.05 * error(modelspec.fit(X, y, basis=WARPED, solver="least_squares"))
    model.save(tmp_path / "model.json")
    loaded = modelspec.load(tmp_path / "model.json")
    assert loaded.predict(new) == pytest.approx(model.predict(new))
    low, high = loaded.predict_interval(new, 0.9)
    assert np.mean((low <= observed) & (observed <= high)) == pytest.approx(0.9, abs=0.05)


def test_rows_that_are_no_centres_still_count(small_cells, monkeypatch):
    monkeypatch.setattr(kernels, "MOST_ROWS_KEPT", 600)
    X, _, y = table(6_000)
    model = modelspec.fit(X, y, basis=WARPED, evaluation="none")
    assert model.metrics["gap"] < 1e-6
    assert abs(np.mean(model.predict(X) - y)) < 0.005
    assert error(model) < 0.9 * error(modelspec.fit(X[:600], y[:600], basis=WARPED))


@pytest.mark.parametrize(("function", "inputs", "most"), [(branin, 2, 0.01), (borehole, 8, 0.01)])
def test_a_function_with_no_noise_is_interpolated(function, inputs, most):
    runs, new = design(40, inputs, 0), design(500, inputs, 1)
    model = modelspec.fit(runs, function(runs), basis="kernel")
    spread = np.std(function(new))
    assert np.std(model.predict(new) - function(new)) < 3 * most * spread
    assert np.ptp(model.predict_interval(runs, 0.95), axis=0).mean() < most * spread


def costs(rows, seed=0):
    """Waves, which splines follow best, and an interaction of three, which kernels do."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=(rows, 6))
    logs = np.sin(25 * x[:, :3]).sum(axis=1) / 5 + np.sin(4 * x[:, 3:].sum(axis=1)) / 3
    return x, np.exp(logs + random.normal(0, 0.1, rows))


@pytest.fixture(scope="module")
def blend():
    return modelspec.fit(*costs(700, seed=2), basis="auto", evaluation="holdout")


def test_a_blend_is_its_members_by_their_shares(blend, tmp_path):
    blend.save(tmp_path / "model.json")
    loaded, new = modelspec.load(tmp_path / "model.json"), costs(20, seed=1)[0]
    assert len(loaded.members) > 1
    assert all(label in str(member) and member.report() for label, member in loaded.members.items())
    assert sum(loaded.coefficients.values()) == pytest.approx(1)
    total = 0
    for line in loaded.coefficient_table():
        (factor,), own = line["factors"], loaded.members[line["name"]].predict(new)
        smeared = np.add.outer(own, factor["smears"] or [0]).clip(0) ** (1 / factor["power"])
        total += line["value"] * (own if factor["power"] == 1 else smeared.mean(axis=1))
    assert total == pytest.approx(blend.predict(new))


def test_a_blend_keeps_the_total_and_has_intervals(blend):
    new, observed = costs(2_000, seed=1)
    assert blend.predict(new).sum() == pytest.approx(observed.sum(), rel=0.05)
    low, high = blend.predict_interval(new, 0.9)
    assert low.min() >= 0
    assert 0.82 < np.mean((low <= observed) & (observed <= high)) < 0.97


def test_no_candidate_is_fitted_twice(monkeypatch):
    solved, fits = learning._solved, []
    monkeypatch.setattr(learning, "_solved", lambda *given: fits.append(0) or solved(*given))
    X, _, y = table(100)
    ranking = modelspec.fit(X, y, basis="auto").account.ranking
    assert len(fits) == sum(not entry["model"].startswith("blend") for entry in ranking)


def test_a_far_worse_model_never_wins():
    random = np.random.default_rng(3)
    x = random.uniform(size=250)
    y, x[5], grid = np.cos(7 * x) + random.normal(0, 0.2, 250), 9999, np.linspace(0.05, 0.95, 50)
    assert np.std(modelspec.fit(x, y, basis="auto").predict(grid) - np.cos(7 * grid)) < 0.06


@pytest.mark.parametrize("basis", [WARPED, "additive"])
def test_a_wild_cell_gets_a_wide_interval_and_not_an_absurd_one(basis):
    X, _, y = table(200)
    model = modelspec.fit(X, y, basis=basis, evaluation="holdout")
    usual, wild = np.ptp(model.predict_interval(X.iloc[[0, 0]].assign(a=[0.7, 9999])), axis=0)
    assert 1.5 * usual < wild < 1_000 * y.std()
