"""A whole job at a usual size, with ten times the rows, and with ten times the inputs.

Each cell has the seconds to fit, to read the held-out error and save, and to explain.
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import modelspec
from benchmarks.commands import OURS, clock
from benchmarks.measure import timed

ROWS, INPUTS = 3_000, 6
LAW = {"kind": "formula", "expression": "amp*exp(-x0/tau)"}
JOBS = {
    "default": {},
    "sigma": {"sigma": "s"},
    "time order": {"evaluation": {"kind": "auto", "order": "x0"}},
    "groups": {"evaluation": {"kind": "auto", "groups": "site"}},
    "by": {"basis": {"kind": "linear", "by": "site", "inputs": ["x0", "x1"]}},
    **{loss: {"loss": loss} for loss in ("poisson", "negative_binomial", "tweedie", "gamma")},
    "two classes": {"loss": "logistic"},
    "eight classes": {"loss": "logistic"},
    "l1": {"loss": "l1"},
    "three quantiles": {"loss": {"kind": "quantile", "tau": [0.1, 0.5, 0.9]}},
    "lasso": {"basis": "linear", "penalty": "lasso"},
    "law and splines": {"basis": {"kind": "sum", "terms": {"law": LAW, "rest": "additive"}}},
    **{basis: {"basis": basis} for basis in ("tensor", "chaos", "kernel", "auto")},
}


def table(name, rows, inputs):
    random = np.random.default_rng(3)
    X = pd.DataFrame(random.gamma(4, 0.25, (rows, inputs - 1))).add_prefix("x")
    sites = random.integers(30, size=rows)
    X["site"] = [f"site {number}" for number in sites]
    z = np.exp(-X.x0) + np.tanh(X.x1 * X.x2) - 0.3 * X.x3 + random.normal(0, 0.2, 30)[sites]
    noisy = z + random.normal(0, 0.3, rows)
    counts = random.poisson(np.exp(noisy))
    X["y"] = {
        "poisson": counts,
        "negative_binomial": counts,
        "tweedie": random.gamma(counts + 1e-9),
        "gamma": np.exp(noisy),
        "two classes": noisy > 0.7,
        "eight classes": pd.qcut(noisy, 8, labels=list("abcdefgh")),
    }.get(name, noisy)
    return X.assign(s=random.uniform(0.2, 0.4, rows)) if name == "sigma" else X


def run(names=JOBS):
    with TemporaryDirectory() as folder:
        for name in names:
            cells = []
            for size in ((ROWS, INPUTS), (10 * ROWS, INPUTS), (ROWS, 10 * INPUTS)):
                seconds = []
                job = partial(_job, table(name, *size), JOBS[name], Path(folder), seconds)
                memory = timed(name, job, len, repeats=1).megabytes
                cells.append(" ".join(f"{s:6.2f}" for s in np.diff(seconds)) + f"{memory:6.0f} MB")
            print(f"{name:18}", " | ".join(cells), flush=True)


def _job(frame, settings, folder, seconds):
    seconds.append(time.perf_counter())
    model = modelspec.fit(frame, "y", **settings)
    seconds.append(time.perf_counter())
    metrics = dict(model.metrics)
    model.save(folder / "model.json")
    seconds.append(time.perf_counter())
    model.importance()
    model.effect("x1")
    model.contributions(frame[:100])
    model.confidence_interval(frame[:1_000])
    seconds.append(time.perf_counter())
    return metrics


def commands():
    """With the pictures, the report and the run in MLflow."""
    with TemporaryDirectory() as folder:
        for name in ("default", "eight classes", "kernel", "auto"):
            settings = [f"{key}={value}" for key, value in JOBS[name].items()]
            seconds = []
            for size in ((ROWS, INPUTS), (10 * ROWS, INPUTS), (ROWS, 10 * INPUTS)):
                table(name, *size).to_csv(Path(folder, "t.csv"), index=False)
                command = [*OURS, "data.path=t.csv", "data.target=y", *settings]
                seconds.append(clock(command, folder)[1])
            print(f"{name:18}", " | ".join(f"{s:.1f} s" for s in seconds), flush=True)
