"""Every fast solver against cvxpy, on every basis, loss and penalty that is registered."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelspec
from modelspec.core.registry import options
from modelspec.fitting.specification import Specification
from modelspec.solvers import Answer, Problem
from modelspec.solvers.piecewise import InteriorPoint

BASES = {
    **{kind: {"kind": kind, "inputs": ["a", "b"]} for kind in options("basis") if kind != "auto"},
    "linear": "linear",
    **{name: {"kind": "additive", "family": name} for name in options("family")},
    "tensor": {"kind": "tensor", "family": {"kind": "spline", "size": 4}},
    "kernel": {"kind": "kernel", "function": "matern", "width": 1.0, "centers": 25},
    "network": {"kind": "network", "units": 3},
    "rational": {"kind": "rational", "inputs": ["b"], "degree": [1, 0]},
    "formula": {"kind": "formula", "expression": "c0+c1*sin(a)+c2*b^k", "start": {"k": 1}},
    "sum": {
        "kind": "sum",
        "terms": {"a": {"kind": "additive", "inputs": ["a"]}, "rest": "linear"},
    },
}
LOSSES = [*(kind for kind in options("loss") if kind != "auto")]
LOSSES += [{"kind": "lp", "p": 3.5}, {"kind": "quantile", "tau": 0.85}]


def examples(seed, loss, rows=150):
    random = np.random.default_rng(seed)
    X = {"a": random.uniform(-3, 3, rows), "b": random.lognormal(0, 0.5, rows)}
    X["c"] = random.choice(["p", "q", "r"], rows)
    y = np.sin(X["a"]) + X["b"] + (X["c"] == "q") + 0.4 * random.standard_t(4, rows)
    if (checked := Specification.checked({"loss": loss}).loss).has_classes:
        y = np.digitize(y + random.normal(size=rows), [0.5, 2][: 1 + seed % 2])
    elif not checked.is_residual:
        scatter = random.gamma(2, 0.5, rows) if loss == "negative_binomial" else 1
        y = random.poisson(np.exp(y.clip(max=4) / 2) * scatter) + (loss == "gamma")
    return X, y, random.uniform(0.5, 2, rows)


def assert_agree(X, y, **spec):
    reference = modelspec.fit(X, y, solver="cvxpy", **spec)
    checked = Specification.checked({k: spec[k] for k in ("loss", "penalty") if k in spec})
    solvers = [
        kind
        for kind, solver in options("solver").items()
        if kind not in ("auto", "cvxpy") and not solver().objection(checked.loss, checked.penalty)
    ]
    assert solvers or not (checked.loss.is_smooth or checked.loss.is_piecewise)
    for solver in solvers:
        model = modelspec.fit(X, y, solver=solver, **spec)
        assert model.account.solver == solver
        expected = reference.metrics["objective"]
        assert model.metrics["objective"] == pytest.approx(expected, rel=2e-7, abs=1e-8)


def assert_case_agrees(basis, loss, penalty, seed, strength):
    if loss in ("logistic", "hinge") and penalty == "none":
        basis = "linear"  # a flexible basis nearly separates the classes, and then has no optimum
    if loss in ("logistic", "hinge") and basis == "formula":
        basis = "linear"  # it fits numbers alone
    if basis == "rational" and not Specification.checked({"loss": loss}).loss.is_residual:
        basis = "linear"
    X, y, w = examples(seed, loss)
    penalty = {"kind": penalty} | ({} if penalty == "none" else {"strength": strength})
    assert_agree(X, y, weights=w, basis=BASES[basis], loss=loss, penalty=penalty)


@pytest.mark.parametrize("penalty", options("penalty"))
@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize(
    "basis", [basis for basis in BASES if basis not in ("formula", "rational")]
)
def test_solvers_agree(basis, loss, penalty):
    assert_case_agrees(basis, loss, penalty, seed=len(f"{basis}{loss}{penalty}"), strength=0.05)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_solvers_agree_on_a_law_which_has_no_penalty(loss):
    assert_case_agrees("formula", loss, "none", seed=0, strength=0)


@settings(max_examples=60)
@given(
    basis=st.sampled_from(list(BASES)),
    loss=st.sampled_from(LOSSES),
    penalty=st.sampled_from(list(options("penalty"))),
    seed=st.integers(0, 1000),
    strength=st.floats(-3, 1).map(lambda power: 10**power),
)
def test_solvers_agree_on_any_data(basis, loss, penalty, seed, strength):
    assert_case_agrees(basis, loss, penalty, seed, strength)


@pytest.mark.parametrize("shape", ["increasing", "decreasing", "convex", "concave"])
@pytest.mark.parametrize("loss", ["l2", "l1", "linf", "lp", "huber", "quantile"])
def test_solvers_agree_under_a_shape(loss, shape):
    X, y, w = examples(3, loss)
    penalty = {"kind": "auto", "strength": 1e-4}
    assert_agree(X, y, weights=w, loss=loss, penalty=penalty, constraints={"a": shape})


@pytest.mark.parametrize("penalty", ["none", "ridge", "lasso"])
@pytest.mark.parametrize(
    "loss", ["l1", "linf", {"kind": "quantile", "tau": 0.95}, "hinge"], ids=str
)
def test_working_sets_reach_the_optimum_of_all_the_rows(loss, penalty):
    X, y, w = examples(4, loss, rows=3000)
    X["c"][:3] = "rare"
    strength = {} if penalty == "none" else {"strength": 0.05}
    assert_agree(X, y, weights=w, basis="linear", loss=loss, penalty={"kind": penalty, **strength})


def test_tied_targets_are_solved():
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (4000, 3))
    assert_agree(X, random.poisson(0.3 * X[:, 0]), basis="linear", loss="l1")


@pytest.mark.parametrize("seed", range(8))
def test_a_degenerate_minimax_fit_is_proven(seed):
    random = np.random.default_rng(seed)
    X = {"a": random.lognormal(size=8000), "b": random.integers(0, 5, 8000)}
    y = (np.log(X["a"]) + X["b"]) * (random.random(8000) < 0.3)
    model = modelspec.fit(X, y, loss="linf", penalty="none", solver="working_set")
    assert model.metrics["objective"] == pytest.approx(np.abs(y - model.predict(X)).max())
    assert model.metrics["objective"] <= np.ptp(y) / 2


def test_an_unproven_answer_is_never_a_success(monkeypatch):
    def give_up(self, problem: Problem):
        return Answer(problem.null, 0.0)

    monkeypatch.setattr(InteriorPoint, "minimise", give_up)
    X, y, _ = examples(0, "l1")
    with pytest.raises(modelspec.SolverError, match="did not converge"):
        modelspec.fit(X, y, basis="linear", loss="l1", solver="interior_point")
    assert modelspec.fit(X, y, basis="linear", loss="l1").account.solver == "cvxpy"


def test_a_named_solver_is_never_swapped():
    with pytest.raises(modelspec.ConfigError, match="solver=newton cannot fit loss=l1"):
        modelspec.fit([1, 2, 3], [1, 2, 4], loss="l1", solver="newton")


@pytest.mark.parametrize("shape", [(40, 120), (200, 30)])
@pytest.mark.parametrize("strength", [0.01, 1.0, 30.0])
def test_the_active_set_finds_the_lasso_alone(shape, strength, monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    y = x[:, :5].sum(axis=1) + random.normal(size=len(x))
    settings = {"basis": "linear", "penalty": {"kind": "lasso", "strength": strength}}
    expected = modelspec.fit(x, y, solver="cvxpy", **settings).metrics["objective"]
    monkeypatch.delattr("modelspec.solvers.least_squares._with_kinks")
    found = modelspec.fit(x, y, solver="least_squares", **settings).metrics["objective"]
    assert found == pytest.approx(expected, rel=1e-6)
