"""Structured designs and Gram matrices give the answers of dense ones."""

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.data.rows import Extent, Rows
from modelspec.fitting import structure
from modelspec.solvers import classes
from modelspec.solvers.tabulated import Structure, Tabulation


def postcodes(rows=6_000, levels=400, seed=0):
    random = np.random.default_rng(seed)
    codes, effects = random.integers(levels, size=rows), random.normal(0, 0.5, levels)
    X = pd.DataFrame({"area": [f"a{code}" for code in codes], "u": random.uniform(size=rows)})
    X["kind"] = random.choice(list("abc"), rows)
    return X, effects[codes] + np.sin(6 * X.u.to_numpy()), random


@pytest.mark.parametrize("eliminates", [False, True])
def test_a_tabulated_design_is_the_dense_one(eliminates):
    random, rows = np.random.default_rng(0), 20_000
    X = {f"g{k}": np.char.add("g", random.integers(k, size=rows).astype(str)) for k in (5, 90, 300)}
    X |= {"hour": random.integers(24, size=rows), "month": random.integers(12, size=rows)}
    X |= {"any": random.normal(size=rows), "gappy": random.choice([np.nan, *range(999)], rows) / 7}
    X["rounded"] = random.choice([np.nan, *range(60)], rows) / 10
    model = modelspec.fit(X, random.normal(size=rows))
    x, expansion, dense = model.encode(X), model.predictor.expansion, model.design_matrix(X)
    extent = Extent.of(Rows(x, np.zeros(rows), np.ones(rows), np.arange(rows)))
    phi = Tabulation(
        expansion, extent, Structure(expansion.terms[3] if eliminates else None)
    ).operator(x)
    assert {lookup.table.width for lookup in phi.lookups} == {1, 4}
    w, chosen = random.normal(size=rows), random.permutation(rows)[:50]
    assert np.allclose(np.asarray(phi.gram(w)), (dense.T * w) @ dense, atol=1e-8)
    assert np.allclose(phi.join([phi[chosen], phi[:5]]).dense(), dense[[*chosen, *range(5)]])
    for shape in ((), (2,), (9,)):
        v, u = random.normal(size=(phi.size, *shape)), random.normal(size=(*shape, rows))
        assert np.allclose(phi @ v, dense @ v)
        assert np.allclose(u @ phi, u @ dense)


@pytest.mark.parametrize("loss", ["l2", "huber", "poisson", "logistic"])
def test_an_eliminated_category_gives_the_dense_answers(loss, monkeypatch):
    X, z, random = postcodes()
    noisy = {"poisson": random.poisson(np.exp(z)), "logistic": z + random.logistic(size=len(z)) > 0}
    y = noisy.get(loss, z + random.normal(size=len(z)))
    new = pd.concat([X[:20], X[:1].assign(area="new")])

    def answers():
        model = modelspec.fit(X, y, loss=loss)
        errors = list(model.standard_errors.values())
        return model.scores(new), np.ravel(model.confidence_interval(new)), errors, model

    *found, model = answers()
    assert model.trained.posterior.own.any()
    assert np.sqrt(model.covariance.diagonal()) == pytest.approx(found[2])
    monkeypatch.setattr(structure, "_eliminated", lambda *_: None)
    for own, dense in zip(found, answers(), strict=False):
        assert own == pytest.approx(dense, rel=0.05 if loss == "huber" else 1e-3, abs=0.01)


def test_a_category_past_the_limit_on_coefficients(tmp_path):
    X, z, random = postcodes(90_000, 15_000)
    model = modelspec.fit(X, z + random.normal(size=len(z)))
    assert len(model.coefficients) > 14_000
    # Six rows a level leave 0.5 / √2.5 of its effect unknown.
    assert np.std(model.predict(X) - z) == pytest.approx(0.316, abs=0.015)
    low, high = model.confidence_interval(X, 0.95)
    assert np.mean((low < z) & (z < high)) == pytest.approx(0.95, abs=0.015)
    model.save(tmp_path / "model.json")
    again = modelspec.load(tmp_path / "model.json")
    assert np.allclose(again.predict_interval(X[:50]), model.predict_interval(X[:50]))


def test_many_unshrunk_levels_are_read_against_the_first():
    X, z, random = postcodes()
    y = z + random.normal(size=len(z))
    model, means = (
        modelspec.fit(X[["area"]], y, basis="linear"),
        pd.Series(y).groupby(X.area).mean(),
    )
    assert model.coefficients["intercept"] == pytest.approx(means.iloc[0])
    assert model.coefficients["area[a7]"] == pytest.approx(means["a7"] - means.iloc[0])
    assert model.predict({"area": ["new"]}) == pytest.approx(y.mean())


def test_many_classes_reach_the_optimum_of_the_whole_hessian(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 80))
    y = (x @ random.normal(size=(80, 8)) + 3 * random.gumbel(size=(600, 8))).argmax(axis=1)
    settings = {"basis": "linear", "loss": "logistic", "penalty": {"kind": "ridge", "strength": 1}}
    shared = modelspec.fit(x, y, **settings)
    monkeypatch.setattr(classes, "LARGE", np.inf)
    whole = modelspec.fit(x, y, **settings)
    assert shared.metrics["gap"] < 1e-8
    assert shared.predict_proba(x) == pytest.approx(whole.predict_proba(x), abs=1e-5)


def test_a_lasso_past_the_limit_on_coefficients(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 10_050))
    y = 3 * x[:, 5] - 3 * x[:, 9_000] + random.normal(0, 0.3, 60)
    model = modelspec.fit(x, y, basis="linear", penalty="lasso", evaluation="none")
    assert model.metrics["gap"] < 1e-9
    assert [model.coefficients[name] for name in ("x5", "x9000")] == pytest.approx([3, -3], abs=0.4)
    with pytest.raises(modelspec.ConfigError, match="lasso chose among too many"):
        model.confidence_interval(x)


def test_close_quantiles_are_those_that_are_fitted_alone():
    random, taus = np.random.default_rng(0), [0.9, 0.91, 0.92, 0.93, 0.95]
    x = random.uniform(size=(25_000, 3))
    y = x.sum(axis=1) + (1 + x[:, 0]) * random.standard_t(3, len(x))

    def objective(tau):
        loss = {"kind": "quantile", "tau": tau}
        return modelspec.fit(x, y, basis="linear", loss=loss).metrics["objective"]

    assert objective(taus) == pytest.approx(sum(map(objective, taus)), rel=1e-9)


def test_lines_on_many_rows_are_least_squares_however_far_from_zero():
    random = np.random.default_rng(0)
    x = random.normal(size=(30_000, 3))
    y = x @ [1, -2, 3] + random.normal(size=len(x))
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), y)[0][1:]
    for shift in (0, 10, 1e6):
        found = list(modelspec.fit(x + shift, y, basis="linear").coefficients.values())[1:]
        assert found == pytest.approx(expected, rel=1e-9)


def test_an_idle_input_is_shrunk_beside_a_large_category():
    X, z, random = postcodes(60_000, 10_000)
    X["idle"] = random.uniform(size=len(z))
    model = modelspec.fit(X, z + random.normal(size=len(z)))
    assert {term.label: term.freedom for term in model.account.terms}["idle"] < 5


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_wide_lasso_with_too_few_rows_for_folds(rows):
    x = np.random.default_rng(0).normal(size=(rows, 400))
    model = modelspec.fit(x, x[:, 0], basis="linear", penalty="lasso")
    assert np.isfinite(model.predict(x)).all()
    assert model.metrics["train_rmse"] <= x[:, 0].std() + 1e-9
