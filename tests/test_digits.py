"""The digits that the certified reference problems guard, on seeded data with exact answers.

Each problem is as ill-conditioned as its model in NIST's collection. The answers are worked out in
rational arithmetic, from the very numbers that the fit is given.
"""

from fractions import Fraction

import numpy as np
import pytest

import modelspec


def exact_fit(columns, y):
    """The coefficients and their standard errors, by Gauss-Jordan on the normal equations."""
    phi = np.array(columns, dtype=object).T
    y, size = np.array([Fraction(value) for value in y]), len(columns)
    table = np.column_stack([phi.T @ phi, np.eye(size, dtype=int).astype(object), phi.T @ y])
    for k in range(size):
        table[k] = table[k] / Fraction(table[k, k])
        for row in {*range(size)} - {k}:
            table[row] = table[row] - table[row, k] * table[k]
    residuals = y - phi @ table[:, -1]
    variances = table[:, size:-1].diagonal() * (residuals @ residuals) / (len(y) - size)
    return table[:, -1].astype(float), np.sqrt(variances.astype(float))


def digits(found, expected):
    return -np.log10(np.max(np.abs(np.array(list(found.values())) / expected - 1)) + 1e-16)


@pytest.mark.parametrize(
    ("low", "high", "degree", "noise", "least"),
    [
        pytest.param(0, 1000, 1, 1, 12, id="a calibration line"),
        pytest.param(1.5e5, 3e6, 2, 1e-4, 11, id="a load cell"),
        pytest.param(-9, -3, 10, 1e-2, 10, id="degree 10 away from zero"),
        pytest.param(0, 20, 5, 1e3, 10, id="a quintic with large residuals"),
        pytest.param(0, 20, 5, 1e7, 8, id="a quintic that noise drowns"),
    ],
)
def test_polynomials(low, high, degree, noise, least):
    random = np.random.default_rng(degree)
    x = np.sort(random.uniform(low, high, 40))
    t = x / max(1, high / 20) if low >= 0 else (x - low) / (high - low) * 2 - 1
    y = np.polyval(np.ones(degree + 1), t) + noise * random.normal(size=40)
    basis = {"kind": "additive", "family": {"kind": "polynomial", "degree": degree}}
    model = modelspec.fit(x, y, basis=basis)
    values, errors = exact_fit([[Fraction(v) ** k for v in x] for k in range(degree + 1)], y)
    assert digits(model.coefficients, values) > least
    assert digits(model.standard_errors, errors) > 9


def test_nearly_collinear_series():
    random = np.random.default_rng(0)
    years = np.arange(1947.0, 1963)
    x = np.outer(years, [3, 2e4, 100, 70, 1500, 1]) + random.normal(size=(16, 6)) * [
        1,
        9e3,
        600,
        500,
        500,
        0,
    ]
    y = x @ [15, -0.04, -2, -1, -0.05, 1800] + random.normal(0, 300, 16)
    model = modelspec.fit(x, y, basis="linear")
    values, errors = exact_fit([[Fraction(v) for v in c] for c in (np.ones(16), *x.T)], y)
    assert digits(model.coefficients, values) > 11
    assert digits(model.standard_errors, errors) > 9


def test_a_line_through_the_origin():
    x = np.arange(60.0, 71)
    model = modelspec.fit(x, x + 70, basis="linear", intercept=False)
    values, errors = exact_fit([[Fraction(v) for v in x]], x + 70)
    assert min(digits(model.coefficients, values), digits(model.standard_errors, errors)) > 13


@pytest.mark.parametrize(("loss", "objective"), [("l1", 40), ("linf", 1), ("quantile", 20)])
def test_a_known_optimum_of_a_linear_programme(loss, objective):
    # At each x, one row lies 1 above the plane, one on it and one 1 below, so no other does better.
    x = np.random.default_rng(0).integers(-50, 50, (20, 3)).repeat(3, axis=0)
    model = modelspec.fit(
        x, 7 + x @ [2, -3, 5] + np.tile([1, 0, -1], 20), basis="linear", loss=loss
    )
    assert model.metrics["objective"] == pytest.approx(objective, rel=1e-9)
    assert list(model.coefficients.values()) == pytest.approx([7, 2, -3, 5], rel=1e-8)
