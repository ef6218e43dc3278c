import runpy

import numpy as np
import pytest
from scipy.stats import qmc

import modelspec


def candidates(model):
    return [entry["model"] for entry in model.account.ranking]


def test_it_finds_the_few_products_of_a_polynomial(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    y = 1 + x[:, 0] ** 3 - 2 * x[:, 1] * x[:, 2] ** 2
    model = modelspec.fit(x, y, basis="chaos", evaluation="none")
    found = {name: value for name, value in model.coefficients.items() if abs(value) > 1e-8}
    assert found == pytest.approx({"intercept": 1, "x0^3": 1, "x1*x2^2": -2})
    assert model.design_matrix(x).shape[1] < 15
    model.save(tmp_path / "model.json")
    assert modelspec.load(tmp_path / "model.json").predict(x) == pytest.approx(y)
    model.export(tmp_path / "curve.py")
    assert runpy.run_path(str(tmp_path / "curve.py"))["curve"](*x[0]) == pytest.approx(y[0])


def test_auto_gives_ishigamis_indices_from_a_hundred_runs():
    x = np.pi * (2 * qmc.LatinHypercube(3, seed=11).random(100) - 1)
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    model = modelspec.fit(x, y, basis="auto")
    found = model.sensitivity(dict.fromkeys(model.inputs, (-np.pi, np.pi)))
    assert list(found.first.values()) == pytest.approx([0.3139, 0.4424, 0], abs=0.01)
    assert list(found.total.values()) == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.01)
    assert "sparse polynomial" in candidates(model)


def test_auto_does_not_try_it_on_noisy_rows():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (60, 3))
    model = modelspec.fit(x, x[:, 0] * x[:, 1] + random.normal(0, 0.1, 60), basis="auto")
    assert "sparse polynomial" not in candidates(model)
