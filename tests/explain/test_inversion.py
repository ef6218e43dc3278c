import numpy as np
import pytest

import modelspec
from modelspec import ConfigError, DataError

X = np.linspace(1, 3, 60)
QUADRATIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 2}}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "settings",
    [{}, {"inputs": ["1/x0"]}, {"inputs": ["log(x0)"], "target": "1/y"}],
    ids=["plain", "falling input", "falling target"],
)
def test_the_input_comes_back_and_its_interval_holds_the_truth(sign, settings):
    random = np.random.default_rng(0)
    x = random.uniform(1, 3, 2_500)
    y = 30 + sign * (4 * x - 0.3 * x**2) + random.normal(0, 0.03 * x)
    model = modelspec.fit(x[:500], y[:500], **settings)
    np.testing.assert_allclose(model.invert(model.predict(x)), x, rtol=1e-11)
    lower, upper = model.invert_interval(y[500:], 0.9)
    assert ((lower <= x[500:]) & (x[500:] <= upper)).mean() == pytest.approx(0.9, abs=0.035)
    assert np.median(upper - lower) < 0.1


def test_a_measurement_is_followed_a_little_past_the_range_and_never_around_a_turn():
    model = modelspec.fit(X, -((X - 3.1) ** 2), basis=QUADRATIC)
    found = model.invert([-(2.3**2), -(0.05**2), 1.0, -100.0, np.nan])
    np.testing.assert_allclose(found, [0.8, 3.05, np.nan, np.nan, np.nan])


def test_where_the_curve_levels_off_the_interval_is_open():
    x = np.linspace(0, 10, 200)
    y = np.minimum(x, 5) + np.random.default_rng(0).normal(0, 0.1, 200)
    model = modelspec.fit(x, y, constraints={"x0": "increasing"})
    lower, upper = model.invert_interval([2.0, 5.0, 9.0])
    assert 1.7 < lower[0] < 2 < upper[0] < 2.3
    assert (lower[1], upper[1]) == (pytest.approx(5, abs=0.5), np.inf)
    assert np.isnan([lower[2], upper[2]]).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_curve_that_turns_is_refused_with_the_place(sign):
    model = modelspec.fit(X, sign * (X - 2.5) ** 2, basis=QUADRATIC)
    with pytest.raises(DataError, match=r"not monotone, and turns near x0 = 2\.5"):
        model.invert(0.1)


def test_other_models_are_refused():
    with pytest.raises(DataError, match="does not change"):
        modelspec.fit(X, np.ones(60), basis="linear").invert(1)
    with pytest.raises(ConfigError, match="one numeric column"):
        modelspec.fit({"a": X, "b": X**2}, X, basis="linear").invert(1)
    with pytest.raises(ConfigError, match="do not tell the range"):
        modelspec.fit(X, X, inputs=["x0^2"], basis="linear").invert(1)
