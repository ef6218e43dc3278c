"""`basis=auto` with its defaults, on the standard splits of public data."""

import json
from collections import Counter
from itertools import product

import numpy as np
from scipy.stats import sem

import modelspec
from benchmarks.measure import real_table, reference_folder, timed
from modelspec.data.sources import Synthetic

SPLITS = {
    "yacht": 20,
    "energy": 20,
    "concrete": 20,
    "power": 5,
    "kin8nm": 5,
    "protein": 2,
    "kin40k": 2,
}


def splits(name, count):
    """Training inputs and targets, and test inputs and targets."""
    if table := real_table(f"uci/{name}"):
        x, y = table
        for test in json.loads((reference_folder() / f"uci/splits/{name}.json").read_text())[
            "test"
        ][:count]:
            yield np.delete(x, test, axis=0), np.delete(y, test), x[test], y[test]


def run(names=SPLITS):
    for name in names:
        chosen = Counter()
        if timings := [_one(chosen, *data) for data in splits(name, SPLITS[name])]:
            errors = [timing.value for timing in timings]
            print(
                f"{name}: RMSE {np.mean(errors):.4g} ± {sem(errors):.2g} "
                f"on {len(errors)} splits, {np.mean([t.seconds for t in timings]):.1f} s, "
                f"{max(t.megabytes for t in timings):.0f} MB; mostly {chosen.most_common(1)[0][0]}",
                flush=True,
            )


def _one(chosen, x, y, fresh, truth):
    def error(model):
        chosen[model.account.title.partition(", loss")[0]] += 1
        return np.sqrt(np.mean((model.predict(fresh) - truth) ** 2))

    return timed("modelspec", lambda: modelspec.fit(x, y, basis="auto"), error, repeats=1)


def intervals(rows=200, seeds=20):
    """The share of new observations that 90% intervals hold."""
    source = Synthetic(function="franke", noise_sd=0.1)
    for basis, loss in product(("additive", "kernel"), ("l1", "l2", "linf")):
        shares = []
        for seed in range(seeds):
            random = np.random.default_rng(seed)
            x = source.draw_inputs(random, rows + 2_000)
            y = source.truth(x) + source.draw_noise(random, len(x))
            low, high = modelspec.fit(x[:rows], y[:rows], basis=basis, loss=loss).predict_interval(
                x[rows:]
            )
            shares.append(np.mean((low <= y[rows:]) & (y[rows:] <= high)))
        print(f"{basis}, {loss}: {np.mean(shares):.1%}", flush=True)
