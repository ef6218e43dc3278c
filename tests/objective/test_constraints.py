import numpy as np
import pytest

import modelspec

SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


@pytest.fixture(scope="module")
def wavy():
    random = np.random.default_rng(0)
    X = {"a": random.lognormal(size=150), "b": random.normal(size=150)}
    return X, np.sin(2 * X["a"]) + X["b"] + 0.2 * random.normal(size=150)


@pytest.mark.parametrize("basis", ["linear", "additive"])
@pytest.mark.parametrize("loss", ["l2", "l1", "linf", "lp", "huber", "quantile"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_holds_everywhere(wavy, shape, loss, basis):
    model = modelspec.fit(*wavy, basis=basis, loss=loss, constraints={"a": shape})
    order, sign = SHAPES[shape]
    curve = model.predict({"a": np.linspace(-5, 25, 3000), "b": np.zeros(3000)})
    assert (sign * np.diff(curve, order)).min() > -1e-12


def test_a_shape_that_the_data_has_costs_nothing():
    x = np.linspace(0, 1, 50)
    model = modelspec.fit(x, x**2, penalty="none", constraints={"x0": "convex"})
    assert model.metrics["train_max"] < 1e-7


@pytest.mark.parametrize(
    "basis", ["kernel", "tensor", {"kind": "additive", "family": "polynomial"}]
)
def test_a_basis_that_cannot_guarantee_it_is_refused(wavy, basis):
    with pytest.raises(modelspec.ConfigError, match=r"constraints\.a: .* cannot guarantee"):
        modelspec.fit(*wavy, basis=basis, constraints={"a": "increasing"})


def test_auto_chooses_among_the_bases_that_can(wavy):
    model = modelspec.fit(*wavy, basis="auto", constraints={"a": "decreasing"})
    assert {entry["model"] for entry in model.account.ranking} == {"linear", "additive spline"}
