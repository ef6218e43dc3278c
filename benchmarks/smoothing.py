"""Self-tuned fits. The value is the error on fresh rows."""

from functools import partial
from itertools import product

import numpy as np
from mgcv_rust import Gam
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import modelspec
from benchmarks import r
from benchmarks.accuracy import splits
from benchmarks.measure import compare, summarise, timed
from modelspec.data.sources import Synthetic

ANY_ERROR, LIKE_ERROR = np.inf, 0.6


def run():
    for case in (additive, kernel, network):
        case()


def drawn(function, rows, noise_sd, dimensions=None):
    source = Synthetic(function=function, noise_sd=noise_sd, dimensions=dimensions)
    random = np.random.default_rng(0)
    x, fresh = source.draw_inputs(random, rows), source.draw_inputs(random, 10_000)
    return x, source.truth(x) + source.draw_noise(random, rows), fresh, source.truth(fresh)


def contestants(x, y, fresh, truth, basis, power=0.5, **peers):
    def error(model):
        return np.mean((model.predict(fresh) - truth) ** 2) ** power

    ours = timed("modelspec", lambda: modelspec.fit(x, y, basis=basis, evaluation="none"), error)
    scaled = {
        name: make_pipeline(
            StandardScaler(), TransformedTargetRegressor(peer, transformer=StandardScaler())
        )
        for name, peer in peers.items()
    }
    return ours, [
        _at_its_best(name, partial(peer.fit, x, y), error) for name, peer in scaled.items()
    ]


def _at_its_best(name, fit, error):
    """Peers that alternate between NumPy's BLAS and SciPy's can be much faster on one thread."""
    with threadpool_limits(1):
        alone = timed(f"{name}, one thread", fit, error)
    return min(alone, timed(name, fit, error), key=lambda timing: timing.seconds)


def additive():
    for rows, inputs in ((2_000, 5), (100_000, 10), (1_000_000, 10)):
        x, y, fresh, truth = data = drawn("waves", rows, 1.0, inputs)
        ours, _ = contestants(*data, "additive", power=1)
        peers = r.bam(*data)
        for size, discrete in product((10, 20), (True, *[False] * (rows < 10_000))):
            peer = Gam(k_default=size, discrete=discrete)
            name = f"mgcv-rust, k = {size}" + ", discrete" * discrete
            peers.append(timed(name, partial(peer.fit, x, y), partial(_squares, fresh, truth), 3))
        compare(f"Additive splines, J, {rows:,} × {inputs}", ours, peers, LIKE_ERROR)


def _squares(fresh, truth, model):
    return np.mean((model.predict(fresh) - truth) ** 2)


def kernel():
    cases = {"friedman": drawn("friedman", 1_200, 1.0, 7), "franke": drawn("franke", 1_000, 0.05)}
    for name, rows in (("concrete", 1_000), ("kin8nm", 2_000)):
        for x, y, fresh, truth in splits(name, 1):
            cases[name] = x[:rows], y[:rows], fresh, truth
    ratios = []
    for name, data in cases.items():
        covariance = ConstantKernel() * RBF(np.ones(data[0].shape[1])) + WhiteKernel(0.1)
        grid = {"alpha": np.logspace(-5, 1, 7), "gamma": np.logspace(-3, 1, 7)}
        ours, (process, searched) = contestants(
            *data,
            "kernel",
            GaussianProcess=GaussianProcessRegressor(covariance),
            KernelRidgeGrid=GridSearchCV(KernelRidge(kernel="rbf"), grid),
        )
        ratios.append(compare(f"Kernel, RMSE, {name} {data[0].shape}", ours, [process], ANY_ERROR))
        compare("    beside a 7 × 7 grid search", ours, [searched], ANY_ERROR)
    summarise("Kernel", ratios)


def network():
    for data in splits("kin8nm", 1):
        tuned = MLPRegressor(
            hidden_layer_sizes=50, activation="tanh", solver="lbfgs", max_iter=2_000, random_state=0
        )
        compare(
            "Network, RMSE, kin8nm", *contestants(*data, "network", MLPRegressor=tuned), ANY_ERROR
        )
