import numpy as np
import pytest

import modelspec
from modelspec.data.given import dataset_from
from modelspec.fitting import learning
from modelspec.fitting.search import select
from modelspec.fitting.specification import Specification
from modelspec.tuning.validation import leave_one_out_residuals

TRUTHS = {
    "linear": lambda x: 2 * x[:, 0] - x[:, 1],
    "additive": lambda x: np.abs(x[:, 0]) + np.sin(7 * x[:, 1]),
    "kernel": lambda x: np.sin(3 * x.sum(axis=1)),
}


def noisy(truth, rows=200, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 3))
    return x, truth(x) + 0.1 * random.normal(size=rows)


@pytest.mark.parametrize("kind", TRUTHS)
def test_auto_takes_the_simplest_model_that_fits(kind):
    model = modelspec.fit(*noisy(TRUTHS[kind]), basis="auto")
    assert model.config["basis"]["kind"] == kind
    assert sum(entry["chosen"] for entry in model.account.ranking) == 1


@pytest.mark.parametrize("loss", ["l2", "l1", "huber"])
def test_the_winners_config_repeats_the_fit_without_the_search(loss):
    x, y = noisy(TRUTHS["kernel"], 100)
    model = modelspec.fit(x, y, basis="auto", loss=loss)
    again = modelspec.fit(x, y, **model.config)
    assert not again.account.ranking
    assert again.predict(x) == pytest.approx(model.predict(x), abs=1e-6)


def test_the_error_on_pure_noise_is_no_better_than_the_means():
    ratios = []
    for seed in range(4):
        metrics = modelspec.fit(*noisy(lambda x: 0, 100, seed), basis="auto").metrics
        ratios.append(metrics["test_rmse"] / metrics["constant_rmse"])
    assert 0.99 < np.mean(ratios) < 1.1


def test_a_kernel_that_interpolates_still_has_a_leave_one_out_error():
    x, y = noisy(TRUTHS["kernel"], 40)
    basis = {"kind": "kernel", "function": "exponential", "width": 1}
    spec = Specification.checked({"basis": basis, "penalty": {"kind": "auto", "strength": 1e-13}})
    data = dataset_from(x, y, None, None, None, "fill", spec.needs)
    (solved,) = select(spec, data.schema, data.examples).solved
    residuals = leave_one_out_residuals(solved.problem) * solved.posed.back[0]
    refit = modelspec.fit(x[1:], y[1:], **spec.as_dict())
    assert residuals[0] == pytest.approx(y[0] - refit.predict(x[:1])[0], abs=1e-3)


def test_the_budget_limits_the_candidates():
    model = modelspec.fit(*noisy(TRUTHS["kernel"]), basis={"kind": "auto", "budget": 1e-5})
    assert {entry["model"] for entry in model.account.ranking} == {"linear", "additive spline"}


@pytest.mark.parametrize(
    ("family", "truth", "loss", "rows"),
    [
        ("polynomial", lambda x: x**4 - x, "l2", 150),
        ("polynomial", lambda x: x**4 - x, "l2", 6000),
        ("polynomial", lambda x: x**4 - x, "l1", 150),
        ("trigonometric", lambda x: np.sin(4 * x), "l2", 150),
    ],
)
def test_the_degree_is_found(family, truth, loss, rows):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, rows)
    basis = {"kind": "additive", "family": {"kind": family, "degree": "auto"}}
    model = modelspec.fit(x, truth(x) + 0.1 * random.normal(size=rows), basis=basis, loss=loss)
    assert model.config["basis"]["family"]["degree"] == 4


def test_a_tolerance_binds_every_row_and_not_a_sample():
    x = np.linspace(0, 1, 100_000)
    family = {"kind": "polynomial", "degree": "auto", "tolerance": 0.3}
    basis, y = {"kind": "additive", "family": family}, x + 0.5 * (x == 1)
    assert modelspec.fit(x, y, basis=basis, loss="linf").metrics["train_max"] <= 0.3


def test_autos_tensor_starts_from_the_additive_fit(monkeypatch):
    bases, expand = [], learning.expand
    monkeypatch.setattr(
        learning, "expand", lambda spec, *rest: bases.append(spec.basis) or expand(spec, *rest)
    )
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (300, 6))
    modelspec.fit(x, 3 * x[:, 0] * x[:, 1] + random.normal(0, 0.3, 300), basis="auto")
    tensors = [basis for basis in bases if basis.kind == "tensor"]
    assert tensors
    assert all(["x0", "x1"] in basis.products for basis in tensors)
