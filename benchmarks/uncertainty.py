"""How often intervals hold what they promise to, and how wide they are."""

import warnings

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import modelspec
from benchmarks.measure import reference_folder
from benchmarks.surrogates import borehole, branin, design
from benchmarks.tables import splits, tables


def run():
    for part in (surrogates, motorcycle, forecasts, real_tables, confidence):
        part()


def holds(bounds, y):
    return (bounds[0] <= y) & (y <= bounds[1])


def surrogates():
    for function, inputs in ((branin, 2), (borehole, 8)):
        for runs in (40, 80):
            found = np.array([_surrogate(function, inputs, runs, seed) for seed in range(10)])
            width, inside, outside, ratio = found.T
            print(
                f"{function.__name__}, {runs} runs: width at the runs {width.mean():.3%} of the "
                f"deviation, and {width.max():.3%} at most; 95% holds {inside.mean():.1%} between "
                f"them and {outside.mean():.1%} outside; RMSE {np.exp(np.log(ratio).mean()):.2f} "
                f"of scikit-learn's Gaussian process, and {ratio.max():.2f} at worst",
                flush=True,
            )


def _surrogate(function, inputs, runs, seed):
    x, random = design(runs, inputs, seed), np.random.default_rng(seed)
    y, between, beyond = function(x), random.random((1_000, inputs)), random.random((1_000, inputs))
    # One input lies 10% to 30% outside the box. The borehole is undefined below its lower ends.
    is_low = (random.random(1_000) < 0.5) & (function is branin)
    excess = random.uniform(0.1, 0.3, 1_000)
    beyond[np.arange(1_000), random.integers(inputs, size=1_000)] = np.where(
        is_low, -excess, 1 + excess
    )
    model = modelspec.fit(x, y, basis="kernel")
    with warnings.catch_warnings(action="ignore"):
        kernel = ConstantKernel(1, (1e-3, 1e8)) * RBF(np.ones(inputs), (0.02, 1e3))
        peer = GaussianProcessRegressor(
            kernel, normalize_y=True, n_restarts_optimizer=10, random_state=0
        ).fit(x, y)
    ours, theirs = (np.mean((m.predict(between) - function(between)) ** 2) for m in (model, peer))
    return (
        np.ptp(model.predict_interval(x, 0.95), axis=0).mean() / y.std(),
        *(holds(model.predict_interval(at, 0.95), function(at)).mean() for at in (between, beyond)),
        np.sqrt(ours / theirs),
    )


def motorcycle():
    if not (folder := reference_folder()):
        return
    table = pd.read_csv(folder / "classic/mcycle.csv")
    time, y = table.iloc[:, 0].to_numpy(), table.iloc[:, -1].to_numpy()
    bounds = np.empty((2, len(y)))
    for fold in range(10):
        out = np.arange(len(y)) % 10 == fold
        bounds[:, out] = modelspec.fit(time[~out], y[~out]).predict_interval(time[out], 0.9)
    inside, third = holds(bounds, y), np.digitize(time, np.linspace(time.min(), time.max(), 4)[1:3])
    early = np.ptp(modelspec.fit(time, y).predict_interval(time[time < 12], 0.9), axis=0)
    print(
        f"mcycle: 90% holds {inside.mean():.1%}, and by thirds of the time axis "
        f"{', '.join(f'{inside[third == k].mean():.0%}' for k in range(3))}; before 12 ms it is "
        f"{early.mean():.1f} wide, and {early.max():.1f} at most"
    )


def forecasts():
    if not (folder := reference_folder()):
        return
    table = pd.read_csv(folder / "classic/co2.csv")
    time, y = table[["decimal_year"]], table.iloc[:, -1].to_numpy()
    season = {"kind": "additive", "family": {"kind": "spline", "period": 1}}
    basis, months = (
        {"kind": "sum", "terms": {"trend": "additive", "season": season}},
        np.array([1, 12, 60]),
    )
    for order in (time.columns[0], None):
        inside, widths = [], []
        for origin in range(len(y) // 2, len(y) - 60, 7):
            evaluation, ahead = {"kind": "auto", "order": order}, origin - 1 + months
            model = modelspec.fit(time[:origin], y[:origin], basis=basis, evaluation=evaluation)
            bounds = model.predict_interval(time.iloc[ahead], 0.9)
            inside.append(holds(bounds, y[ahead]))
            widths.append(bounds[1] - bounds[0])
        print(
            f"CO₂, {len(inside)} origins, order={order}: at {months} months 90% holds "
            f"{np.mean(inside, axis=0).round(2)}, and is "
            f"{np.mean(widths, axis=0).round(1)} ppm wide",
            flush=True,
        )


def real_tables(names=None):
    for name, X, y in tables(names):
        inside, predicted, lowest = [], [], np.inf
        for train, test in splits(len(y)):
            model = modelspec.fit(X.iloc[train], y.iloc[train])
            bounds = model.predict_interval(X.iloc[test], 0.9)
            inside.extend(holds(bounds, y.iloc[test]))
            predicted.extend(model.predict(X.iloc[test]))
            lowest = min(lowest, bounds[0].min(), min(predicted))
        fifths = np.array_split(np.array(inside)[np.argsort(predicted)], 5)
        observed = sum(y.iloc[test].sum() for _, test in splits(len(y)))
        print(
            f"{name:20}{len(inside):5} rows: 90% holds {np.mean(inside):.1%}, and "
            f"{min(map(np.mean, fifths)):.1%} in the worst fifth; "
            f"total {sum(predicted) / observed:.4f}, lowest end {lowest:.3g}; "
            f"{model.config['loss']}",
            flush=True,
        )


def confidence(repeats=100):
    grid = np.linspace(0.02, 0.98, 50)
    for basis, curve in (
        ("additive", lambda x: 1.5 * np.sin(6 * x)),
        ("linear", lambda x: 2 * x - 1),
    ):
        for loss in ("l2", "l1", "huber", "logistic"):
            shares = []
            for seed in range(repeats):
                random = np.random.default_rng(seed)
                x, truth = random.random(300), curve(grid)
                y = curve(x) + 0.5 * random.standard_t(5, 300)
                if loss == "logistic":
                    y, truth = random.logistic(size=300) < curve(x), 1 / (1 + np.exp(-truth))
                model = modelspec.fit(x, y, basis=basis, loss=loss)
                shares.append(holds(model.confidence_interval(grid), truth).mean())
            print(
                f"{basis}, {loss}: 95% confidence intervals hold {np.mean(shares):.1%}", flush=True
            )
