"""Small inputs on which regression tools are known to fail."""

import tracemalloc

import numpy as np
import pytest
from numpy.polynomial.chebyshev import Chebyshev

import modelspec
from modelspec.data.given import dataset_from
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.tuning.validation import leave_one_out_residuals

REGRESSION_LOSSES = ["l2", "l1", "linf", "lp", "huber", "quantile"]
SOLVERS = ["auto", "cvxpy"]
FIVE = np.arange(5.0)


def family(kind, **settings):
    return {"kind": "additive", "family": {"kind": kind, **settings}}


def line(model):
    return list(model.coefficients.values())


def reloaded(model, folder):
    model.save(folder / "model.json")
    return modelspec.load(folder / "model.json")


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
@pytest.mark.parametrize("basis", ["linear", family("polynomial", degree=1)])
def test_large_offset(basis, loss):
    k = np.arange(10)
    model = modelspec.fit(4e9 + 200 * k, 3 + 2 * k, basis=basis, loss=loss)
    assert model.coefficients["x0"] == pytest.approx(0.01, rel=1e-12)
    assert model.metrics["train_max"] < 1e-12


@pytest.mark.parametrize("loss", ["l2", "l1", "linf"])
def test_high_degree(loss, tmp_path):
    truth, x = Chebyshev.basis(10, domain=[-9, -3]), np.linspace(-9, -3, 40)
    model = modelspec.fit(x, truth(x), basis=family("polynomial", degree=10), loss=loss)
    assert model.account.rank == len(model.coefficients) == 11
    fine = np.linspace(-9, -3, 500)
    for each in (model, reloaded(model, tmp_path)):
        assert np.abs(each.predict(fine) - truth(fine)).max() < 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_zero_weight(loss, solver):
    y, w = [1, 3, 5, 1e6, -1e6], [1, 1, 1, 0, 0]
    model = modelspec.fit(FIVE, y, weights=w, basis="linear", loss=loss, solver=solver)
    assert line(model) == pytest.approx([1, 2])
    assert model.account.rows == {"read": 5, "used": 3}
    assert model.account.high == [2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("p", [1, 1.1, 1.5, 3, np.inf])
def test_zero_residuals(p, solver, tmp_path):
    loss = {"kind": "lp", "p": p}
    model = modelspec.fit(FIVE, 1 + 2 * FIVE, basis="linear", loss=loss, solver=solver)
    assert line(reloaded(model, tmp_path)) == pytest.approx([1, 2], rel=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("loss", "expected"), [("l1", [1, 2]), ("l2", [-17.2, 20.2]), ("linf", [-33.125, 24.75])]
)
def test_units(loss, expected, unit, solver):
    y = unit * np.array([1, 3, 5, 7, 100])
    model = modelspec.fit(FIVE, y, basis="linear", loss=loss, solver=solver)
    assert np.divide(line(model), unit) == pytest.approx(expected, rel=1e-7)


def test_memory_is_linear_in_the_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=200_000)
    y = x + random.laplace(size=len(x))
    tracemalloc.start()
    model = modelspec.fit(x, y, basis="linear", loss="l1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * x.nbytes
    assert model.coefficients["x0"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("penalty", ["none", "auto"])
def test_outside_the_range(penalty, tmp_path):
    x = np.linspace(0, 1, 20)
    model = modelspec.fit(x, 2 * x, basis=family("spline", size=10), penalty=penalty)
    for each in (model, reloaded(model, tmp_path)):
        assert each.predict([1, 1.5]) == pytest.approx([2, 3], rel=1e-9)
        assert [each.predict([at])[0] for at in (1, 1.5)] == pytest.approx([2, 3], rel=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("unit", [1, 1e9])
@pytest.mark.parametrize(("loss", "objective"), [("l2", 0.5), ("l1", 1), ("linf", 0.5)])
def test_monotone_fit(loss, objective, unit, solver):
    model = modelspec.fit(
        FIVE[:4],
        unit * np.array([0, 2, 1, 3]),
        basis=family("spline", degree=1, knots=[0, 1, 2, 3]),
        constraints={"x0": "increasing"},
        penalty="none",
        loss=loss,
        solver=solver,
    )
    assert model.metrics["objective"] == pytest.approx(objective * unit ** (1 + (loss == "l2")))
    assert np.diff(model.predict(np.linspace(-2, 5, 2001))).min() >= -1e-15 * unit
    if loss == "l2":
        assert model.predict(FIVE[:4]) / unit == pytest.approx([0, 1.5, 1.5, 3], abs=1e-7)


def test_leave_one_out_at_the_limit():
    model = modelspec.fit(FIVE[:4], [0, 1, 1, 3], basis=family("polynomial", degree="auto"))
    assert line(model) == pytest.approx([-0.1, 0.9])
    scores = {entry["model"][-1]: entry["score"] for entry in model.account.ranking}
    assert scores["1"] == pytest.approx(0.742630, abs=1e-6)
    assert scores["3"] is None


def test_weights_in_scores():
    x, y, w = FIVE[:4], [0, 1, 1, 3], [1, 1, 1, 4]
    assert line(modelspec.fit(x, y, weights=w, basis="linear")) == pytest.approx(
        [-11 / 62, 63 / 62]
    )
    spec = Specification.checked({"basis": "linear"})
    data = dataset_from(x, y, w, None, None, "fill", spec.needs)
    (solved,) = select(spec, data.schema, data.examples).solved
    residuals = leave_one_out_residuals(solved.problem) * solved.posed.back[0]
    assert residuals == pytest.approx([11 / 21, 5 / 22, -1, 4 / 3])


@pytest.mark.parametrize(
    "ten", [{"kind": "spline", "size": 10}, {"kind": "polynomial", "degree": 9}]
)
def test_tensor_explosion(ten):
    X = np.random.default_rng(0).normal(size=(50, 20))
    with pytest.raises(modelspec.ConfigError, match=r"20 inputs has 10\^20 terms.*basis=kernel"):
        modelspec.fit(X, X[:, 0], basis={"kind": "tensor", "family": ten})


def test_crossing_quantiles():
    x, y = [0, 0, 0, 1, 1, 1], [-2, 0, 2, -1, 0, 1]
    model = modelspec.fit(x, y, basis="linear", loss={"kind": "quantile", "tau": [0.1, 0.9]})
    expected = {"intercept|q0.1": -2, "x0|q0.1": 1, "intercept|q0.9": 2, "x0|q0.9": -1}
    assert model.coefficients == pytest.approx(expected)
    assert model.predict([3]) == pytest.approx(np.array([[-1, 1]]))
