"""NIST's nonlinear problems, with no starting values and beside lmfit; and minimax ratios."""

import json
import time
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd

import modelspec
from benchmarks.measure import reference_folder, summarise, timed
from modelspec.api.fit import fit_dataset
from modelspec.data.sources.function import Function
from modelspec.fitting.specification import Specification

SEEDS = 5
CERTIFIED_DIGITS, ENOUGH_DIGITS = 11, 6
# Groups of parameters that can change places, and leave the law as it is.
EXCHANGEABLE = {
    "Lanczos": [("b1", "b2"), ("b3", "b4"), ("b5", "b6")],
    "Gauss": [("b3", "b4", "b5"), ("b6", "b7", "b8")],
    "MGH17": [("b2", "b4"), ("b3", "b5")],
    "ENSO": [("b4", "b5", "b6"), ("b7", "b8", "b9")],
}
# The largest errors that baryrat 2.1 finds, for a numerator and a denominator of one degree.
MINIMAX = [
    ("exp(x)", [-1, 1], 2, 8.68999e-5),
    ("exp(x)", [-1, 1], 3, 1.55067e-7),
    ("sqrt(x)", [0, 1], 4, 7.3656e-4),
    ("sqrt(x)", [0, 1], 8, 2.0852e-5),
]


def problems(folder):
    folder = folder / "nist_nonlinear"
    for name, problem in json.loads((folder / "certified.json").read_text()).items():
        table = pd.read_csv(folder / f"{name}.csv")
        yield name, problem, {column: table[column].to_numpy(float) for column in table}


def fitted(problem, table, seed=0, start=None):
    basis = {"kind": "formula", "expression": problem["expression"], "start": start or {}}
    return modelspec.fit(table, problem["target"], basis=basis, seed=seed)


def digits(name, found, certified):
    """Those of the worst parameter, in the best order of the parts that can change places."""
    groups = next((own for key, own in EXCHANGEABLE.items() if name.startswith(key)), [])
    errors = []
    for order in permutations(groups):
        renamed = dict(zip(sum(groups, ()), sum(order, ()), strict=True))
        errors.append(max(abs(found[renamed.get(k, k)] / v - 1) for k, v in certified.items()))
    return -np.log10(max(min(errors), 10.0**-CERTIFIED_DIGITS))


def unstarted():
    if not (folder := reference_folder()):
        return
    seconds, correct, of_errors = [], [], []
    for name, problem, table in problems(folder):
        for seed in range(SEEDS):
            began = time.perf_counter()
            model = fitted(problem, table, seed)
            seconds.append(time.perf_counter() - began)
            correct.append(digits(name, model.coefficients, problem["certified"]))
        own = digits(name, model.standard_errors, problem["standard_errors"])
        of_errors += [own] * (name != "Lanczos1")  # whose residuals are rounding
        each = " ".join(f"{value:4.1f}" for value in correct[-SEEDS:])
        print(f"{name:10}{max(seconds[-SEEDS:]):6.2f} s  digits {each}, in errors {own:4.1f}")
    print(f"=> {_solved(correct)}; at least {min(of_errors):.1f} in the standard errors")
    print(f"=> {np.median(seconds):.3f} s in the median, and {max(seconds):.2f} s at most\n")


def started():
    if not (folder := reference_folder()):
        return
    ratios, ours, theirs = [], [], []
    for name, problem, table in problems(folder):
        score = partial(digits, name, certified=problem["certified"])
        for start in (problem["start_1"], problem["start_2"]):
            own = timed("", lambda: fitted(problem, table, 0, start).coefficients, score)  # noqa: B023
            peer = timed("", _lmfit(problem, table, start), score)
            ratios.append(peer.seconds / own.seconds)
            ours.append(own.value)
            theirs.append(peer.value)
            print(f"{name:10}{1e3 * own.seconds:7.1f} ms {own.value:5.1f} digits; "
                  f"lmfit {1e3 * peer.seconds:7.1f} ms {peer.value:5.1f} digits")  # fmt: skip
    print(f"=> modelspec: {_solved(ours)}\n=> lmfit: {_solved(theirs)}")
    summarise("lmfit's time over ours", ratios)


def ratios():
    for expression, ends, degree, least in MINIMAX:
        spec = Specification.checked(
            {"basis": {"kind": "rational", "degree": [degree] * 2}, "loss": "linf"}
        )
        source, x = Function(expression=expression, range=ends), np.linspace(*ends, 1_000_001)
        began = time.perf_counter()
        model = fit_dataset(spec, source.load(spec.needs))
        seconds = time.perf_counter() - began
        error = np.abs(model.predict(x) - source.truth(x[:, None])).max()
        print(f"{expression} of degree {degree}: {error:.6g}, {error / least:.4f} of baryrat's, "
              f"in {seconds:.2f} s")  # fmt: skip


def _lmfit(problem, table, start):
    """As its manual begins: a Python function in a `Model`, with the default method."""
    import lmfit

    inputs = [column for column in table if column != "y"]
    source = f"lambda {', '.join([*inputs, *start])}: {problem['expression'].replace('^', '**')}"
    law, y = eval(source, dict(vars(np))), eval(problem["target"], vars(np) | table)

    def fit():
        model = lmfit.Model(law, independent_vars=inputs, nan_policy="propagate")
        return model.fit(y, model.make_params(**start), **{k: table[k] for k in inputs}).best_values

    return fit


def _solved(correct):
    solved = sum(value >= ENOUGH_DIGITS for value in correct)
    return (
        f"{solved} of {len(correct)} to {ENOUGH_DIGITS} digits, with {np.mean(correct):.2f} "
        f"in the mean and {min(correct):.1f} at least"
    )


def run():
    unstarted()
    started()
    ratios()
