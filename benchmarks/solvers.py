"""Convex fits at fixed settings. Every contestant is scored from its own coefficients."""

import cvxpy as cp
import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from pyqreg import QuantReg
from scipy.interpolate import BSpline
from scipy.optimize import linprog
from sklearn import linear_model

import modelspec
from benchmarks import r
from benchmarks.measure import compare, real_table, summarise, timed

KNOTS = np.linspace(0, 1, 10)


def run():
    for case in (l1, linf, l2, penalised, smooth, small):
        case()


def dense(rows, inputs, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, inputs))
    return x, x @ random.normal(size=inputs) + random.standard_t(3, rows)


def skewed(rows, inputs):
    random = np.random.default_rng(1)
    x = random.lognormal(size=(rows, inputs))
    return x, x.sum(axis=1) + (1 + x[:, 0]) * random.exponential(size=rows)


def tied(rows, inputs):
    x, y = dense(rows, inputs)
    return x, np.round(y / 2).clip(min=0)


def wavy(rows, inputs):
    random = np.random.default_rng(2)
    x = random.uniform(size=(rows, inputs))
    x[:2] = [[0], [1]]
    return x, np.sin(6 * x).sum(axis=1) + random.laplace(size=rows)


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


def b_splines(x):
    padded = np.r_[[0] * 3, KNOTS, [1] * 3]
    parts = [BSpline.design_matrix(column, padded, 3).toarray()[:, 1:] for column in x.T]
    return with_ones(np.hstack(parts))


SPLINES = {"kind": "additive", "family": {"kind": "spline", "knots": KNOTS.tolist()}}


def ours(x, y, score, basis="linear", penalty="none", **spec):
    def fit():
        return modelspec.fit(x, y, basis=basis, penalty=penalty, evaluation="none", **spec)

    return timed("modelspec", fit, score)


def plain_cvxpy(design, objective, rules=lambda alpha: []):
    def solve():
        alpha = cp.Variable(design.shape[1])
        return cp.Problem(cp.Minimize(objective(alpha)), rules(alpha)).solve(cp.CLARABEL)

    return timed("cvxpy", solve, float)


def pyqreg(design, y, tau):
    """Its solvers alone, without the standard errors that its `fit` adds."""

    def pinball(alpha):
        return (residuals := y - design @ alpha) @ (tau - (residuals < 0))

    def preprocessed():
        return QuantReg(y, design).fit_preproc_ipm(tau, np.random.default_rng(0))

    return [
        timed("pyqreg2", lambda: QuantReg(y, design).fit_ipm(tau, 1e-6), pinball),
        timed("pyqreg2, preprocessed", preprocessed, pinball),
    ]


def tables(*cases):
    yield from cases
    for name in ("classic/diamonds", "uci/protein"):
        if table := real_table(name):
            yield name, table, "linear", 0.5


def l1():
    ratios = []
    for name, (x, y), basis, tau in tables(
        ("dense", dense(20_000, 50), "linear", 0.5),
        ("dense", dense(200_000, 50), "linear", 0.5),
        ("dense", dense(1_000_000, 20), "linear", 0.5),
        ("dense", dense(100_000, 10), "linear", 0.9),
        ("splines", wavy(100_000, 5), SPLINES, 0.5),
        ("skewed", skewed(200_000, 15), "linear", 0.25),
        ("tied", tied(100_000, 10), "linear", 0.5),
    ):
        design = with_ones(x) if basis == "linear" else b_splines(x)

        def pinball(model, x=x, y=y, tau=tau):
            residuals = y - model.predict(x)
            return residuals @ (tau - (residuals < 0))

        mine = ours(x, y, pinball, basis, loss={"kind": "quantile", "tau": tau})
        peers = [*r.quantreg(design, y, tau), *pyqreg(design, y, tau)]
        ratios.append(compare(f"τ = {tau}, {name} {design.shape}", mine, peers))
    summarise("L1 and quantile", ratios)
    x, y = dense(20_000, 50)
    mine = ours(x, y, lambda model: np.abs(y - model.predict(x)).sum(), loss="l1")
    compare(
        "L1, dense (20000, 51)",
        mine,
        [plain_cvxpy(with_ones(x), lambda a: cp.norm1(y - with_ones(x) @ a))],
    )


def linf():
    ratios = []
    for name, (x, y), basis, _ in tables(
        ("dense", dense(20_000, 50), "linear", 0),
        ("dense", dense(200_000, 10), "linear", 0),
        ("splines", wavy(30_000, 5), SPLINES, 0),
    ):
        ratios.append(_linf(name, x, y, basis))
    summarise("L∞", ratios)


def _linf(name, x, y, basis):
    design = with_ones(x) if basis == "linear" else b_splines(x)

    def highs():
        rows = np.column_stack([np.vstack([design, -design]), -np.ones(2 * len(y))])
        return linprog(np.eye(rows.shape[1])[-1], rows, np.r_[y, -y], bounds=(None, None)).x[:-1]

    peers = [timed("SciPy HiGHS", highs, lambda alpha: np.abs(y - design @ alpha).max())]
    peers.append(plain_cvxpy(design, lambda alpha: cp.norm_inf(y - design @ alpha)))
    mine = ours(x, y, lambda model: np.abs(y - model.predict(x)).max(), basis, loss="linf")
    return compare(f"L∞, {name} {design.shape}", mine, peers)


def l2():
    x, y = dense(200_000, 50)
    design = with_ones(x)

    def squares(model):
        return np.sum((y - model.predict(x)) ** 2)

    peers = [
        timed("numpy lstsq", lambda: np.linalg.lstsq(design, y), lambda fit: fit[1][0]),
        timed("LinearRegression", lambda: linear_model.LinearRegression().fit(x, y), squares),
    ]
    compare("L2, dense (200000, 51)", ours(x, y, squares), peers)
    normal = timed("Ridge(alpha=0), Cholesky", lambda: linear_model.Ridge(0).fit(x, y), squares)
    compare("L2, beside the bare normal equations", ours(x, y, squares), [normal])


def penalised():
    summarise("Penalised or constrained", [_penalised(*pair) for pair in NORMS.items()]
              + [_constrained(*pair) for pair in NORMS.items()])  # fmt: skip


NORMS = {"l1": cp.norm1, "linf": cp.norm_inf}


def _objective(model):
    return model.metrics["objective"]


def _penalised(loss, norm):
    x, y = dense(20_000, 30)
    x, strength = (x - x.mean(axis=0)) / x.std(axis=0), 100 if loss == "l1" else 0.05
    mine = ours(x, y, _objective, loss=loss, penalty={"kind": "lasso", "strength": strength})
    design = with_ones(x)
    peer = plain_cvxpy(design, lambda a: norm(y - design @ a) + strength * cp.norm1(a[1:]))
    return compare(f"{loss} with the lasso {design.shape}", mine, [peer])


def _constrained(loss, norm):
    x, y = wavy(20_000, 3)
    design = b_splines(x)
    mine = ours(x, y, _objective, SPLINES, loss=loss, constraints={"x0": "decreasing"})
    peer = plain_cvxpy(
        design, lambda a: norm(y - design @ a), lambda a: [a[1] <= 0, cp.diff(a[1:12]) <= 0]
    )
    return compare(f"{loss}, decreasing spline {design.shape}", mine, [peer])


def smooth():
    for rows, inputs in ((2_000, 10), (100_000, 50)):
        _smooth(rows, inputs)


def _smooth(rows, inputs):
    x, y = dense(rows, inputs)
    x = x + 0.7 * x[:, :1]  # real inputs are correlated
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    for case in (_lp, _huber, _logistic, _lasso, *[_l1, _l2] * (rows < 10_000)):
        case(x, with_ones(x), y)


def _l1(x, design, y):
    mine = ours(x, y, lambda model: np.abs(y - model.predict(x)).sum() / 2, loss="l1")
    compare(f"L1 {x.shape}", mine, [*r.quantreg(design, y, 0.5), *pyqreg(design, y, 0.5)])


def _l2(x, design, y):
    peers = {"LinearRegression": lambda: linear_model.LinearRegression().fit(x, y)}
    peers["statsmodels OLS"] = lambda: sm.OLS(y, design).fit()
    _contest("L2", x, y, lambda alpha: np.sum((y - design @ alpha) ** 2), {}, peers)


def _flat(fit):
    """The intercept and the slopes, from any contestant."""
    if isinstance(fit, modelspec.Model):
        return np.array(list(fit.coefficients.values()))
    return (
        np.asarray(fit.params) if hasattr(fit, "params") else np.append(fit.intercept_, fit.coef_)
    )


def _contest(name, x, y, objective, spec, peers, **options):
    def score(fit):
        return objective(_flat(fit))

    timings = [timed(peer, call, score) for peer, call in peers.items()]
    compare(f"{name} {x.shape}", ours(x, y, score, **spec), timings, **options)


def _lp(x, design, y):
    if len(y) <= 20_000:  # cvxpy alone solves it, and takes minutes on more rows
        peer = plain_cvxpy(design, lambda a: cp.sum(cp.power(cp.abs(y - design @ a), 1.5)))
        compare(f"Lp, p = 1.5 {x.shape}", ours(x, y, _objective, loss="lp"), [peer])


def _huber(x, design, y):
    def objective(alpha):
        inner = np.clip(y - design @ alpha, -1.5, 1.5)
        return inner @ (2 * (y - design @ alpha) - inner)

    def fixed_scale():
        robust = sm.RLM(y, design, sm.robust.norms.HuberT(1.5))
        return robust.fit(start_scale=1.0, update_scale=False)

    spec = {"loss": {"kind": "huber", "threshold": 1.5}}
    _contest("Huber", x, y, objective, spec, {"statsmodels RLM": fixed_scale})
    own = {"HuberRegressor": lambda: linear_model.HuberRegressor(alpha=0).fit(x, y)}
    _contest("Huber, own threshold", x, y, objective, {"loss": "huber"}, own, tolerance=0.01)


def _logistic(x, design, y):
    labels = 1.0 * (y + 3 * np.random.default_rng(5).logistic(size=len(y)) > 0)

    def objective(alpha):
        return np.logaddexp(0, (1 - 2 * labels) * (design @ alpha)).sum()

    def scikit(solver):
        return lambda: linear_model.LogisticRegression(C=np.inf, solver=solver).fit(x, labels)

    peers = {f"scikit-learn {solver}": scikit(solver) for solver in ("lbfgs", "newton-cholesky")}
    peers["statsmodels Logit"] = lambda: sm.Logit(labels, design).fit(disp=0)
    peers["glum"] = lambda: GeneralizedLinearRegressor(family="binomial", alpha=0).fit(x, labels)
    _contest("Logistic", x, labels, objective, {"loss": "logistic"}, peers)


def _lasso(x, design, y):
    def objective(alpha):
        return np.sum((y - design @ alpha) ** 2) + 0.2 * len(y) * np.abs(alpha[1:]).sum()

    peers = {
        "Lasso": lambda: linear_model.Lasso(0.1).fit(x, y),
        "Lasso, precomputed": lambda: linear_model.Lasso(0.1, precompute=True).fit(x, y),
        "glum": lambda: GeneralizedLinearRegressor(alpha=0.1, l1_ratio=1).fit(x, y),
    }
    # Past 20,000 rows our scales come from a sample, so the two strengths differ slightly.
    spec = {"penalty": {"kind": "lasso", "strength": 0.2 * len(y) / y.std()}}
    _contest("Lasso", x, y, objective, spec, peers, tolerance=1e-4)


def small():
    problems = [dense(100, 3, seed) for seed in range(1000)]

    def total(fits):
        return sum(
            np.abs(y - with_ones(x) @ a).sum() for (x, y), a in zip(problems, fits, strict=True)
        )

    mine = timed(
        "modelspec",
        lambda: [modelspec.fit(x, y, basis="linear", loss="l1") for x, y in problems],
        lambda models: total([list(model.coefficients.values()) for model in models]),
    )
    peer = timed(
        "statsmodels QuantReg",
        lambda: [sm.QuantReg(y, with_ones(x)).fit().params for x, y in problems],
        total,
    )
    compare("1,000 L1 fits of 100 × 3", mine, [peer], tolerance=1e-4)
