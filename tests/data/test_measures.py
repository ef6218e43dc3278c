"""The roles that give each row a number: weights, counts, sigma and exposure."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec

RANDOM = np.random.default_rng(0)
X, AT = np.linspace(0, 100, 30), np.array([2.0, 40.0, 98.0])
Y = np.round(5 + 0.5 * X + 3 * np.sin(X / 12) + RANDOM.normal(size=30))
COUNTS, WEIGHTS, SIGMA = RANDOM.integers(1, 4, 30), RANDOM.uniform(0.5, 2, 30), 0.02 + 0.01 * X
LOSSES = ["l2", "l1", "huber", "poisson", "gamma", "negative_binomial"]


@pytest.mark.parametrize("basis", ["linear", "additive"])
@pytest.mark.parametrize("loss", LOSSES)
def test_counts_are_rows_written_out(loss, basis):
    counted = modelspec.fit(X, Y, counts=COUNTS, basis=basis, loss=loss)
    written = modelspec.fit(X.repeat(COUNTS), Y.repeat(COUNTS), basis=basis, loss=loss)
    assert np.allclose(counted.confidence_interval(AT), written.confidence_interval(AT), rtol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_scale_of_the_weights_changes_nothing(loss):
    one, other = (modelspec.fit(X, Y, weights=f * WEIGHTS, loss=loss) for f in (1, 1_000))
    for method in ("predict", "confidence_interval", "predict_interval"):
        assert np.allclose(getattr(one, method)(AT), getattr(other, method)(AT), rtol=1e-3)


def test_whole_weights_are_no_counts_but_an_estimators_are():
    def error(model):
        return model.standard_errors["x0"]

    weighted = np.polyfit(X, Y, 1, w=np.sqrt(COUNTS), cov=True)[1][0, 0] ** 0.5
    repeated = np.polyfit(X.repeat(COUNTS), Y.repeat(COUNTS), 1, cov=True)[1][0, 0] ** 0.5
    assert error(modelspec.fit(X, Y, weights=COUNTS, basis="linear")) == pytest.approx(weighted)
    for weights, expected in ((COUNTS, repeated), (COUNTS / 7, weighted)):
        estimator = modelspec.Regressor("linear").fit(X[:, None], Y, weights)
        assert error(estimator.model_) == pytest.approx(expected)


def test_the_error_of_a_held_out_mean_is_weighed_as_the_mean_is():
    model = modelspec.fit(X, Y, weights=np.where(X < 50, 1, 1e-6), basis="linear")
    held_out = model.assessed.assessment
    squares = (held_out.observed - held_out.predicted)[held_out.x[:, 0] < 50] ** 2
    assert model.metrics["generalization_error_se"] == pytest.approx(stats.sem(squares), rel=1e-3)


def test_sigma_gives_absolute_errors_and_chi_squared():
    y = 1 + 0.5 * X + SIGMA * np.random.default_rng(1).normal(size=30)
    model = modelspec.fit(X, y, sigma=SIGMA, basis="linear")
    beta, covariance = np.polyfit(X, y, 1, w=1 / SIGMA, cov="unscaled")
    chi2 = np.sum(((y - np.polyval(beta, X)) / SIGMA) ** 2)
    assert model.standard_errors["x0"] == pytest.approx(covariance[0, 0] ** 0.5)
    assert model.metrics["chi2"] == pytest.approx(chi2)
    assert model.metrics["chi2_probability"] == pytest.approx(stats.chi2.sf(chi2, 28))
    assert not model.notes
    assert "sigma is too small" in modelspec.fit(X, y, sigma=SIGMA / 3, basis="linear").notes[0]


def test_an_interval_has_the_new_rows_own_sigma():
    table, own = pd.DataFrame({"x": X, "u": SIGMA}), 0.02 + 0.01 * AT
    model = modelspec.fit(table, 1 + 0.5 * X + SIGMA * np.sin(X), sigma="u", basis="linear")
    curve = np.ptp(model.confidence_interval({"x": AT}), axis=0)
    expected = np.hypot(curve, 2 * stats.norm.ppf(0.975) * own)
    assert model.inputs == ["x"]
    for bounds, tolerance in [
        (model.predict_interval({"x": AT, "u": own}, 0.95), 1e-9),
        (model.predict_interval({"x": AT}, 0.95, sigma=own), 1e-9),
        (model.predict_interval({"x": AT}, 0.95), 0.05),  # like the training rows near it
    ]:
        assert np.ptp(bounds, axis=0) == pytest.approx(expected, rel=tolerance)


def test_an_exposure_fits_rates_and_predicts_totals():
    table = pd.DataFrame({"zone": list("aabb"), "years": [1, 3, 2, 8], "claims": [2, 6, 1, 4]})
    model = modelspec.fit(table, "claims", exposure="years", basis="linear", loss="poisson")
    assert model.predict(table) == pytest.approx([2, 6, 1, 4])
    assert model.predict(table[["zone"]], exposure=1) == pytest.approx([2, 2, 0.5, 0.5])
    with pytest.raises(modelspec.DataError, match='needs "years"'):
        model.predict(table[["zone"]])
    with pytest.raises(modelspec.ConfigError, match="over an exposure"):
        modelspec.fit(X, Y, exposure=WEIGHTS, basis="linear").invert(20)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"sigma": X}, "row 0: the sigma is 0"),
        ({"exposure": X}, "row 0: the exposure is 0"),
        ({"counts": -COUNTS}, "row 0"),
        ({"sigma": SIGMA, "weights": WEIGHTS}, "drop weights"),
        ({"sigma": SIGMA, "loss": "poisson"}, "a variance of its own"),
        ({"exposure": WEIGHTS, "target": "log(y)"}, "must be a total"),
    ],
)
def test_mistakes_are_named(roles, message):
    with pytest.raises(modelspec.ModelspecError, match=message):
        modelspec.fit(X, Y, **roles)
