"""Data that is not one tall dense matrix: categories, wide tables, many classes or quantiles."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import skglm
from glum import GeneralizedLinearRegressor
from sklearn import linear_model
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import modelspec
from benchmarks import r
from benchmarks.measure import compare, timed
from benchmarks.solvers import dense, ours, with_ones


def run():
    for case in (categories, links, tuned_lasso, quantiles, digits, large_category, wide, threads):
        case()


def categories(rows=300_000):
    random = np.random.default_rng(0)
    codes = {f"c{count}": random.integers(count, size=rows) for count in (10, 20, 50, 300)}
    X = pd.DataFrame({name: pd.Categorical(own.astype(str)) for name, own in codes.items()})
    z = sum(random.normal(0, 0.3, own.max() + 1)[own] for own in codes.values())
    _categories(X, z + random.normal(size=rows), "l2", "normal")
    _categories(X, 1.0 * (z + random.logistic(size=rows) > 0), "logistic", "binomial")
    _categories(X, random.poisson(np.exp(z)), "poisson", "poisson")


def _categories(X, y, loss, family):
    peer = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True)

    def deviance(fit):
        is_classifier = loss == "logistic" and isinstance(fit, modelspec.Model)
        means = fit.predict_proba(X)[:, 1] if is_classifier else fit.predict(X)
        return peer.family_instance.deviance(y * 1.0, means)

    peers = [timed("glum", lambda: peer.fit(X, y), deviance)]
    compare(f"{loss}, 380 levels {X.shape}", ours(X, y, deviance, loss=loss), peers)


def tuned_lasso():
    for rows, inputs in ((300, 1_000), (5_000, 100)):
        _tuned_lasso(rows, inputs)


def _tuned_lasso(rows, inputs):
    """The value is the squared error on fresh rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows + 5_000, inputs)) + random.normal(0, 0.5, (rows + 5_000, 1))
    y = x[:, :15] @ random.normal(size=15) + random.normal(size=len(x))

    def error(fit):
        return np.mean((fit.predict(x[rows:]) - y[rows:]) ** 2)

    def skglm_path():
        penalty, solver = skglm.penalties.L1(1.0), skglm.solvers.AndersonCD()
        peer = skglm.GeneralizedLinearEstimatorCV(skglm.datafits.Quadratic(), penalty, solver)
        return peer.fit(x[:rows], y[:rows])

    peers = [
        timed("LassoCV", lambda: linear_model.LassoCV().fit(x[:rows], y[:rows]), error),
        timed("skglm", skglm_path, error, once_before=True),
    ]
    mine = ours(x[:rows], y[:rows], error, penalty="lasso")
    compare(f"Self-tuned lasso ({rows}, {inputs})", mine, peers, tolerance=0.05)


def links(rows=200_000, inputs=30):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, inputs)) + 0.7 * random.normal(size=(rows, 1))
    z = x @ random.normal(0, 0.15, inputs)
    _link(x, 1.0 * (z + random.logistic(size=rows) > 0), "logistic", "binomial")
    _link(x, random.poisson(np.exp(z)) * 1.0, "poisson", "poisson")


def _link(x, y, loss, family):
    peers = {"glum": GeneralizedLinearRegressor(family=family, alpha=0)}
    for solver in ("lbfgs", "newton-cholesky"):
        peers[f"scikit-learn {solver}"] = (
            linear_model.PoissonRegressor(alpha=0, solver=solver)
            if loss == "poisson"
            else linear_model.LogisticRegression(C=np.inf, solver=solver)
        )

    def deviance(fit):
        has_classes = loss == "logistic" and fit is not peers["glum"]
        means = fit.predict_proba(x)[:, 1] if has_classes else fit.predict(x)
        return peers["glum"].family_instance.deviance(y, means)

    timings = [timed(name, partial(peer.fit, x, y), deviance) for name, peer in peers.items()]
    compare(f"{loss}, dense {x.shape}", ours(x, y, deviance, loss=loss), timings)


def quantiles():
    taus = np.arange(1, 100) / 100
    for x, y in (dense(20_000, 10), dense(100_000, 10)):

        def pinball(model, x=x, y=y):
            residuals = y[:, None] - model.design_matrix(x) @ model.predictor.coefficients
            return np.sum(residuals * (taus - (residuals < 0)))

        mine = ours(x, y, pinball, loss={"kind": "quantile", "tau": taus.tolist()})
        compare(f"99 quantiles {x.shape}", mine, r.quantile_process(with_ones(x), y))


def digits():
    """The value is the log loss on every fifth image."""
    x, y = load_digits(return_X_y=True)
    out = np.arange(len(y)) % 5 == 0

    def loss(fit):
        return log_loss(y[out], fit.predict_proba(x[out]))

    mine = timed("modelspec", lambda: modelspec.fit(x[~out], y[~out], loss="logistic"), loss)
    peer = timed("boosting", lambda: HistGradientBoostingClassifier().fit(x[~out], y[~out]), loss)
    compare("The default classifier on digits", mine, [peer], np.inf)


def large_category(rows=1_000_000, levels=50_000):
    """The value is the distance from the true scores."""
    random = np.random.default_rng(0)
    codes = random.integers(levels, size=rows)
    X = pd.DataFrame(random.uniform(size=(rows, 3)), columns=list("uvw"))
    X["postcode"] = pd.Categorical.from_codes(codes, [f"P{code}" for code in range(levels)])
    z = random.normal(0, 0.5, levels)[codes] + np.sin(6 * X.u) + X.v
    targets = {"l2": z + random.normal(size=rows), "poisson": random.poisson(np.exp(z))}
    targets["logistic"] = z + random.logistic(size=rows) > 0
    for loss, y in targets.items():
        fit = partial(modelspec.fit, X, y, loss=loss)
        _show(timed(f"{levels:,} levels, {loss}", fit, lambda m: np.std(m.scores(X)[:, 0] - z), 1))


def wide(rows=100):
    """The value is the error on fresh rows, where the noise's is 1."""
    random = np.random.default_rng(0)
    for inputs, settings in ((1_000, {}), (20_000, {"basis": "linear", "penalty": "lasso"})):
        x = random.normal(size=(2 * rows, inputs))
        y = 2 * x[:, :5].sum(axis=1) + random.normal(size=len(x))

        def error(model, x=x, y=y):
            return np.std(model.predict(x[rows:]) - y[rows:])

        fit = partial(modelspec.fit, x[:rows], y[:rows], **settings)
        _show(timed(f"{rows} × {inputs:,} {settings}", fit, error, 1))


def threads():
    problems = [dense(20_000, 10, seed) for seed in range(16)]

    def fit(problem):
        return modelspec.fit(*problem)

    with ThreadPoolExecutor(4) as pool:
        shared = timed("four threads", lambda: list(pool.map(fit, problems)), len)
    compare("16 fits", shared, [timed("in a row", lambda: list(map(fit, problems)), len)])


def _show(timing):
    print(f"{timing.name}: {timing.seconds:.2f} s, {timing.megabytes:.0f} MB, {timing.value:.4g}")
