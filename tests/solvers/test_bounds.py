"""Every solver's lower bound, against an optimum that SciPy finds on the raw design matrix."""

import numpy as np
import pytest
from scipy import optimize

import modelspec
from modelspec.core.registry import options
from modelspec.data.given import dataset_from
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.solvers import Answer
from modelspec.solvers.least_squares import LeastSquares

LOSSES = [*options("loss"), {"kind": "quantile", "tau": 0.8}, {"kind": "lp", "p": 3}]
SETTINGS = {
    "free": {"penalty": "none"},
    "ridge": {"penalty": {"kind": "ridge", "strength": 2}},
    "lasso": {"penalty": {"kind": "lasso", "strength": 0.5}},
    "shape": {"penalty": {"kind": "auto", "strength": 1e-3}, "constraints": {"x0": "decreasing"}},
}


def posed(loss, settings, classes):
    random = np.random.default_rng(1)
    x = random.uniform(-2, 2, (60, 2))
    y = np.exp(np.sin(2 * x[:, 0]) / 2 + x[:, 1] / 4) + random.exponential(0.6, 60)
    basis = {"kind": "additive", "family": {"kind": "spline", "size": 4}}
    spec = Specification.checked({"basis": basis, "loss": loss, **settings})
    y = y.argsort().argsort() * classes // 60 if spec.loss.has_classes else y
    y = np.round(y**3) if loss == "negative_binomial" else y
    data = dataset_from(x, y, random.uniform(0.5, 2, 60), None, None, "fill", spec.needs)
    return select(spec, data.schema, data.examples).solved[0].problem


def optimum(problem):
    """By sequential quadratic programming, with a variable that bounds each kink from above."""
    rows, loss, shape = problem.design.whole, problem.loss, problem.null.shape
    phi, size, count = rows.phi.dense(), problem.null.size, len(rows)
    sparse = problem.diagonal.repeat(problem.width) * problem.penalty.is_sparse
    ridge = problem.ridge.repeat(problem.width)

    def objective(v):
        alpha, sizes, tops = np.split(v, [size, 2 * size])
        own = tops[0] if loss.is_worst_case else rows.w @ tops
        own = loss.total(phi @ alpha.reshape(shape), rows.y, rows.w) if loss.is_smooth else own
        return (own + ridge @ alpha**2 + sparse @ sizes) / count

    def slack(v):
        alpha, sizes, tops = np.split(v, [size, 2 * size])
        parts = [
            sizes - alpha,
            sizes + alpha,
            (problem.inequalities @ alpha.reshape(shape)).ravel(),
        ]
        if not loss.is_smooth:
            r = rows.y - phi @ alpha
            sides = (-rows.w, rows.w) if loss.is_worst_case else loss.slopes(rows.y)
            parts += [(tops[0] if loss.is_worst_case else tops) - side * r for side in sides]
        return np.concatenate(parts)

    start = np.concatenate([problem.null.ravel(), np.full(size + count, 9.0)])
    rules, settings = {"type": "ineq", "fun": slack}, {"ftol": 1e-14, "maxiter": 2000}
    found = optimize.minimize(objective, start, method="SLSQP", constraints=rules, options=settings)
    assert slack(found.x).min() > -1e-8
    return found.fun * count


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(
    ("loss", "classes"), [*((loss, 2) for loss in LOSSES), ("logistic", 3)], ids=str
)
def test_each_bound_is_just_below_the_optimum(loss, classes, setting):
    if setting == "shape" and classes > 2:
        pytest.skip("a shape needs two classes")
    problem = posed(loss, SETTINGS[setting], classes)
    expected, solvers = optimum(problem), [kind() for kind in options("solver").values()]
    for solver in (s for s in solvers if not s.objection(problem.loss, problem.penalty)):
        bound = solver.minimise(problem.but(guess=None)).bound
        assert expected * (1 - 2e-6) < bound < expected * (1 + 1e-8), solver.kind


def test_a_bound_above_the_objective_is_a_failed_solve(monkeypatch):
    honest = LeastSquares.minimise

    def boastful(self, problem):
        answer = honest(self, problem)
        return Answer(answer.alpha, 1.001 * answer.bound)

    monkeypatch.setattr(LeastSquares, "minimise", boastful)
    with pytest.raises(modelspec.SolverError, match=r"its gap is 0\.001"):
        modelspec.fit([0, 1, 2, 3], [0, 1, 1, 3], basis="linear", solver="least_squares")
