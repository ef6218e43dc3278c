import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import modelspec
from modelspec.core.registry import options
from modelspec.terms.radial import PROFILES
from modelspec.tuning.evidence import Evidence, Hyperparameters

# The others need settings, or take a single input.
EVERY_BASIS = [kind for kind in options("basis") if kind not in ("sum", "formula", "rational")]


def family(kind, composition="additive", **settings):
    return {"kind": composition, "family": {"kind": kind, **settings}}


def smooth(seed, rows=120):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 2))
    return x, np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1] + 0.1 * random.normal(size=rows)


def test_a_tensor_polynomial_is_read_in_the_users_powers():
    a, b = np.random.default_rng(0).uniform(5, 9, (2, 60))
    basis = family("polynomial", "tensor", degree=3) | {"total_degree": 3}
    model = modelspec.fit({"a": a, "b": b}, 2 - a + 0.5 * a * b**2, basis=basis)
    expected = dict.fromkeys(["a^2", "a^3", "b", "b^2", "b^3", "a*b", "a^2*b"], 0)
    assert model.coefficients == pytest.approx(
        expected | {"intercept": 2, "a": -1, "a*b^2": 0.5}, abs=1e-8
    )


@pytest.mark.parametrize(("interactions", "size"), [(1, 7), (2, 19), (None, 27)])
def test_interactions_limit_a_tensor(interactions, size):
    x = np.random.default_rng(0).normal(size=(80, 3))
    basis = family("polynomial", "tensor", degree=2) | {"interactions": interactions}
    assert len(modelspec.fit(x, x[:, 0], basis=basis).coefficients) == size


def test_each_input_can_have_its_own_degree():
    x, y = smooth(0)
    model = modelspec.fit(x, y, basis=family("polynomial", "tensor", degree={"x0": 4, "x1": 1}))
    assert len(model.coefficients) == 10
    assert "x0^4*x1" in model.coefficients


def test_harmonics_have_the_users_period():
    x = np.linspace(1990, 2020, 100)
    y = 3 * np.cos(4 * np.pi * x / 12)
    model = modelspec.fit(x, y, basis=family("trigonometric", degree=2, period=12))
    assert model.coefficients["cos(4*pi*x0/12)"] == pytest.approx(3)


def test_a_periodic_spline_repeats():
    x = np.random.default_rng(0).uniform(0, 72, 200)
    model = modelspec.fit(x, np.sin(np.pi * x / 12), basis=family("spline", period=24))
    far = np.linspace(-240, -200, 50)
    assert model.predict(far) == pytest.approx(np.sin(np.pi * far / 12), abs=1e-3)


@pytest.mark.parametrize("basis", ["linear", "additive", family("polynomial")])
def test_with_no_intercept_the_curve_passes_through_the_origin(basis):
    x = np.linspace(1, 2, 30)
    model = modelspec.fit(x, 3 * x + 1, basis=basis, intercept=False)
    assert "intercept" not in model.coefficients
    assert model.predict([0]) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("basis", EVERY_BASIS)
def test_text_is_a_category(basis):
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=150), "cut": random.choice(["Fair", "Good", "Ideal"], 150)}
    model = modelspec.fit(
        X, X["x"] + 2 * (X["cut"] == "Good") + 0.01 * random.normal(size=150), basis=basis
    )
    predicted = model.predict({"x": [0, 0, 0], "cut": ["Fair", " good", "never seen"]})
    assert predicted[:2] == pytest.approx([0, 2], abs=0.05)
    assert 0 < predicted[2] < 2
    if basis in ("linear", "additive"):
        assert model.coefficients["cut[Good]"] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    "spec", [{"intercept": False}, {"penalty": {"kind": "lasso", "strength": 1e-9}}]
)
def test_an_unseen_level_gets_the_average_effect(spec):
    model = modelspec.fit({"c": list("aaab")}, [10, 10, 10, 14], basis="linear", **spec)
    assert model.predict({"c": ["z"]}) == pytest.approx(11)


@pytest.mark.parametrize("loss", ["l2", "l1", "linf"])
@pytest.mark.parametrize("basis", [*EVERY_BASIS[1:], family("polynomial"), family("rbf")], ids=str)
def test_redundant_inputs_never_break_a_fit(basis, loss):
    x = np.random.default_rng(0).normal(size=60)
    X = np.column_stack([x, 3 * x + 1, np.full(60, 0.1)])
    model = modelspec.fit(X, 2 * x + 5, basis=basis, loss=loss)
    assert model.metrics["train_mae"] < 0.05
    if basis == "linear":
        assert model.account.rank == 2


@pytest.mark.parametrize("basis", EVERY_BASIS)
def test_no_basis_depends_on_units(basis):
    x, y = smooth(0)
    scale, offset = np.array([1e6, 1e-6]), np.array([3e7, -1e-4])
    plain = modelspec.fit(x, y, basis=basis).predict(x)
    moved = modelspec.fit(x * scale + offset, 1e-5 * y + 1, basis=basis).predict(x * scale + offset)
    assert (moved - 1) / 1e-5 == pytest.approx(plain, abs=0.02 if basis == "network" else 2e-3)


@given(
    basis=st.sampled_from(["linear", "additive", "tensor", {"kind": "kernel", "width": 0.7}]),
    loss=st.sampled_from([("l2", 2), ("l1", 1), ("linf", 1), ("lp", 1.5)]),
    seed=st.integers(0, 1000),
    unit=st.sampled_from([1e-8, 1.0, 3e7]),
)
def test_the_objective_survives_order_and_follows_units(basis, loss, seed, unit):
    (x, y), (loss, degree) = smooth(seed, 70), loss
    spec = {"basis": basis, "loss": loss, "penalty": {"kind": "auto", "strength": 0.01}}
    order = np.random.default_rng(seed).permutation(70)
    before = modelspec.fit(x, y, **spec).metrics["objective"]
    after = modelspec.fit(x[order, ::-1], unit * y[order], **spec).metrics["objective"]
    assert after == pytest.approx(before * unit**degree, rel=1e-7)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        ("gaussian", lambda r: np.exp(-(r**2) / 2)),
        ("exponential", lambda r: np.exp(-r)),
        ("matern32", lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
        ("matern", lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)),
    ],
)
def test_a_kernel_fit_is_kernel_ridge_regression(function, formula):
    x, y = smooth(0)
    gram = formula(np.linalg.norm(x[:, None] - x, axis=2) / 0.8)
    model = modelspec.fit(
        x,
        y,
        basis={"kind": "kernel", "function": function, "width": 0.8},
        penalty={"kind": "auto", "strength": 0.1},
        intercept=False,
    )
    assert model.predict(x) == pytest.approx(
        gram @ np.linalg.solve(gram + 0.1 * np.eye(120), y), abs=1e-7
    )


def test_the_polynomial_kernel_spans_its_degree():
    x, _ = smooth(0)
    model = modelspec.fit(x, x[:, 0] * x[:, 1], basis={"kind": "kernel", "function": "polynomial"})
    assert model.predict([[3, 4]]) == pytest.approx(12, rel=1e-5)


@pytest.mark.parametrize("function", [name for name in PROFILES if name != "product"])
def test_the_evidence_has_the_right_gradient(function):
    x, y = smooth(0, 40)
    logs = np.array([0.3, -0.2, -1.0, -2.0, -3.0])
    prior = Hyperparameters(function, np.zeros(5), np.ones(5, dtype=bool), joint=1.0)
    evidence = Evidence(x, np.zeros(2, dtype=bool), np.c_[y, y**2], np.linspace(1, 2, 40), prior)

    def cost(logs):
        return evidence.cost(Hyperparameters(function, logs, prior.is_free, 1.0))

    differences = [(cost(logs + h)[0] - cost(logs - h)[0]) / 2e-6 for h in 1e-6 * np.eye(5)]
    assert cost(logs)[1] == pytest.approx(differences, rel=1e-5)


def test_an_idle_input_gets_a_wide_kernel():
    x, _ = smooth(0)
    y = np.sin(4 * x[:, 0]) + 0.05 * np.random.default_rng(1).normal(size=120)
    widths = modelspec.fit(x, y, basis="kernel").config["basis"]["width"]
    assert widths["x1"] > 10 * widths["x0"]


def test_nystrom_centres_take_over_and_say_so():
    x, y = smooth(0, 3500)
    model = modelspec.fit(x, y, basis={"kind": "kernel", "width": 1.0}, loss="l1")
    assert model.account.notes == ["The kernel's centres are 400 of the 3,500 rows."]
    assert model.metrics["train_rmse"] == pytest.approx(0.1, rel=0.05)
