"""Sobol indices from a few runs beside OpenTURNS, and what contributions and a report cost."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import modelspec
from benchmarks.commands import OURS, clock
from benchmarks.surrogates import borehole, design, ishigami

DESIGNS = 10
PEER_DEGREES = {3: (6, 8, 10, 12), 8: (2, 3, 4)}  # by the number of inputs
TIMING_THE_REPORT = """
import time
from pathlib import Path
from modelspec.app import cli
from modelspec.app.tasks import fit

def timed(*arguments, write=fit._page):
    started = time.perf_counter()
    write(*arguments)
    Path("seconds").write_text(str(time.perf_counter() - started))

fit._page = timed
cli.command()
"""


def true_indices(function, inputs):
    """To about four decimals, from a few million values of the function itself."""
    dists = [stats.uniform()] * inputs
    found = stats.sobol_indices(func=lambda x: function(x.T), n=2**18, dists=dists, rng=0)
    return np.array([found.first_order, found.total_order])


def ours(cube, y):
    model = modelspec.fit(cube, y, basis="auto")
    found = model.sensitivity(dict.fromkeys(model.inputs, (0, 1)))
    return np.array([[*found.first.values()], [*found.total.values()]])


def sparse_chaos(cube, y, degree):
    """Legendre polynomials, chosen by LARS and the corrected leave-one-out error."""
    import openturns as ot

    inputs = cube.shape[1]
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * inputs)
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    algorithm = ot.FunctionalChaosAlgorithm(
        ot.Sample(cube),
        ot.Sample(y[:, None]),
        ot.JointDistribution([ot.Uniform(0, 1)] * inputs),
        ot.FixedStrategy(basis, size),
        ot.LeastSquaresStrategy(selection),
    )
    algorithm.run()
    found = ot.FunctionalChaosSobolIndices(algorithm.getResult())
    getters = (found.getSobolIndex, found.getSobolTotalIndex)
    return np.array([[index(j) for j in range(inputs)] for index in getters])


def sobol():
    for function, runs, inputs in ((ishigami, 100, 3), (borehole, 80, 8)):
        truth, methods = true_indices(function, inputs), {"basis=auto": ours}
        for degree in PEER_DEGREES[inputs]:
            methods[f"OpenTURNS, degree {degree}"] = lambda x, y, k=degree: sparse_chaos(x, y, k)
        print(f"{function.__name__} from {runs} runs: the largest error of any index")
        for name, method in methods.items():
            started, cubes = time.perf_counter(), [design(runs, inputs, s) for s in range(DESIGNS)]
            misses = [np.abs(method(cube, function(cube)) - truth).max() for cube in cubes]
            print(
                f"    {name:22} median {np.median(misses):.4f}, worst {max(misses):.4f}; "
                f"{(time.perf_counter() - started) / DESIGNS:.2f} s a design",
                flush=True,
            )


def contributions():
    x = np.random.default_rng(0).uniform(size=(10_000, 30))
    model = modelspec.fit(x, np.sin(3 * x).sum(axis=1) + x[::-1, 0], basis="additive")
    model.importance()
    seconds = []
    for question in (model.contributions, model.predict):
        started = time.perf_counter()
        question(x)
        seconds.append(time.perf_counter() - started)
    print("10,000 rows of 30 inputs: contributions {:.3f} s, predictions {:.3f} s".format(*seconds))


def report():
    """Within one command, so that a busy machine slows the part and the whole alike."""
    with TemporaryDirectory() as folder:
        clock(OURS, folder)  # makes the store
        times = []
        for _ in range(5):
            whole = clock([sys.executable, "-c", TIMING_THE_REPORT], folder)[1]
            times.append((whole, float(Path(folder, "seconds").read_text())))
    whole, own = np.median(times, axis=0)
    print(
        f"A small run: {whole:.2f} s, with {own:.3f} s for its report: {whole / (whole - own):.3f}×"
    )


def run():
    sobol()
    contributions()
    report()
