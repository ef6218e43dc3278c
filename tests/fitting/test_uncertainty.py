import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from benchmarks.surrogates import branin, design

QUADRATIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 2}}


def holds(bounds, y):
    return (bounds[0] <= y) & (y <= bounds[1])


def widths(bounds):
    return bounds[1] - bounds[0]


def textbook(design, y):
    """Least squares: the coefficients, their covariance, and the noise's variance."""
    beta, (squares,), *_ = np.linalg.lstsq(design, y)
    variance = squares / (len(y) - len(beta))
    return beta, variance * np.linalg.inv(design.T @ design), variance


@pytest.fixture(scope="module")
def parabola():
    x = np.linspace(1, 5, 15)
    y = 2 - x + 0.5 * x**2 + np.random.default_rng(0).normal(0, 0.2, 15)
    return modelspec.fit({"x": x}, y, basis=QUADRATIC), *textbook(np.vander(x, 3), y)


def test_few_rows_give_the_textbooks_intervals(parabola):
    model, beta, covariance, noise = parabola
    at = np.array([3.0, 20.0])
    rows, t = np.vander(at, 3), stats.t.ppf(0.975, 12) * np.array([[-1], [1]])
    curve = np.sum(rows @ covariance * rows, axis=1)
    assert np.allclose(model.confidence_interval(at), rows @ beta + t * np.sqrt(curve))
    assert np.allclose(model.predict_interval(at, 0.95), rows @ beta + t * np.sqrt(curve + noise))


def test_a_derivative_and_an_integral_have_their_exact_errors(parabola):
    model, beta, covariance, _ = parabola
    for found, row in [
        (np.ravel(model.derivative([4.0], "x")), np.array([8, 1, 0])),
        (model.integral(0, 3), np.array([9, 4.5, 3])),
    ]:
        assert np.allclose(found, [row @ beta, np.sqrt(row @ covariance @ row)])


def test_a_derivative_goes_through_the_formulas_of_both_sides():
    x = np.linspace(1, 9, 20)
    table = {"x": x, "y": 3 * x**2}
    model = modelspec.fit(table, "log(y)", inputs=["log(x)"], basis="linear")
    assert model.derivative({"x": [2.0]}, "x")[0] == pytest.approx([12])
    assert model.integral(1, 2)[0] == pytest.approx(7)


def test_a_small_model_prints_its_standard_errors(parabola):
    model, _, covariance, _ = parabola
    (line,) = (line for line in str(model).splitlines() if line.startswith("x^2"))
    assert float(line.split()[2]) == pytest.approx(covariance[0, 0] ** 0.5, rel=5e-3)


def test_the_worst_case_loss_says_that_it_has_no_variance():
    x = np.linspace(0, 1, 30)
    model = modelspec.fit(x, x + np.sin(90 * x), basis="linear", loss="linf")
    assert "no standard errors" in str(model)
    with pytest.raises(modelspec.ConfigError, match="no honest variance"):
        model.confidence_interval([0.5])
    assert np.isnan(model.derivative([0.5], "x0")[1]).all()


@pytest.mark.parametrize("loss", ["l2", "l1", "huber", "logistic", "poisson"])
def test_confidence_intervals_cover_the_curve(loss):
    grid, shares = np.linspace(0.05, 0.95, 19), []
    for seed in range(40):
        random = np.random.default_rng(seed)
        x, truth = random.random(200), np.sin(5 * grid)
        y = np.sin(5 * x) + 0.5 * random.standard_t(5, 200)
        if loss == "logistic":
            y, truth = random.logistic(size=200) < 2 * np.sin(5 * x), stats.logistic.cdf(2 * truth)
        elif loss == "poisson":
            y, truth = random.poisson(3 * np.exp(np.sin(5 * x))), 3 * np.exp(truth)
        shares.append(holds(modelspec.fit(x, y, loss=loss).confidence_interval(grid), truth))
    assert 0.9 < np.mean(shares) < 0.99


def test_the_median_has_the_error_of_its_sandwich():
    random = np.random.default_rng(0)
    x = random.normal(size=4_000)
    model = modelspec.fit(x, x + random.normal(size=4_000), basis="linear", loss="l1")
    assert model.standard_errors["x0"] == pytest.approx((np.pi / 2 / 4_000) ** 0.5, rel=0.15)


def test_errors_allow_for_groups():
    random = np.random.default_rng(0)
    group, dose = np.arange(40).repeat(15), random.normal(size=40)
    y = (dose + random.normal(size=40))[group] + random.normal(0, 0.3, 600)
    table, grouped = {"dose": dose[group], "batch": group}, {"kind": "auto", "groups": "batch"}
    model = modelspec.fit(table, y, basis="linear", evaluation=grouped)
    by_group = textbook(np.vander(dose, 2), y.reshape(40, 15).mean(axis=1))[1][0, 0] ** 0.5
    assert model.standard_errors["dose"] == pytest.approx(by_group, rel=0.25)


def test_an_interval_follows_the_local_noise_and_its_skew():
    random = np.random.default_rng(0)
    x = random.random(22_000)
    y = x + (0.1 + x) * (random.exponential(size=len(x)) - 1)
    model = modelspec.fit(x[:2_000], y[:2_000], basis="linear")
    low, high = model.predict_interval(x, 0.9)
    for part in np.array_split(x.argsort(), 4):
        assert 0.86 < holds((low, high), y)[part].mean() < 0.94
    assert 0.03 < np.mean(y < low) < 0.07
    assert 0.03 < np.mean(y > high) < 0.07


def test_even_noise_with_heavy_tails_gives_an_even_band():
    random = np.random.default_rng(0)
    x = random.random(3_000)
    y = x + random.normal(size=3_000) * np.where(random.random(3_000) < 0.1, 2, 0.1)
    found = widths(modelspec.fit(x, y, basis="linear", loss="l1").predict_interval(x, 0.95))
    assert found.max() < 1.3 * found.min()


def test_an_interval_stays_within_the_targets_ends_and_holds_ties_there():
    random = np.random.default_rng(0)
    x = random.random(1_000)
    y = np.clip(140 * x - 20 + random.normal(0, 15, 1_000), 0, 100)
    low, high = bounds = modelspec.fit(x, y).predict_interval(x)
    assert (low.min(), high.max()) == (0, 100)
    assert holds(bounds, y)[(y == 0) | (y == 100)].mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_an_unseen_level_may_be_like_any_known_one(seed):
    random = np.random.default_rng(seed)
    offsets, code = np.array([0, 5, -3, 2, 8]), random.integers(5, size=150)
    table = {"x": random.normal(size=150), "site": np.array(list("abcde"))[code]}
    model = modelspec.fit(table, offsets[code] + random.normal(0, 0.3, 150), basis="linear")
    known, new = widths(model.predict_interval({"x": [0, 0], "site": ["a", "z"]}))
    assert known < 2
    assert new > 0.95 * 2 * stats.norm.ppf(0.95) * offsets.std()


def test_a_kernels_band_closes_at_exact_runs_and_opens_away_from_them():
    x = np.linspace(0, 1, 12)
    model, far = modelspec.fit(x, np.sin(7 * x), basis="kernel"), np.array([1.3, 2.0])
    assert widths(model.predict_interval(x, 0.95)).max() < 0.01
    assert holds(model.predict_interval(far, 0.95), np.sin(7 * far)).all()


def test_a_forecast_widens_with_its_horizon():
    time, in_order, found = np.arange(200.0), {"kind": "auto", "order": "time"}, []
    for walk in np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=1):
        model = modelspec.fit({"time": time}, walk, evaluation=in_order)
        found.append(widths(model.predict_interval([200, 240])))
    near, far = np.mean(found, axis=0)
    assert far > 2 * near


def test_an_inverse_reading_has_fiellers_interval():
    x = np.arange(8.0)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.3, 8)
    (slope, offset), covariance, noise = textbook(np.vander(x, 2), y)
    line = np.poly1d([slope, offset - 12])
    variance = np.poly1d([covariance[0, 0], 2 * covariance[0, 1], covariance[1, 1] + noise])
    ends = np.sort((line**2 - stats.t.ppf(0.95, 6) ** 2 * variance).roots)
    assert np.allclose(np.ravel(modelspec.fit(x, y, basis="linear").invert_interval(12)), ends)


def test_a_saved_model_keeps_its_uncertainty(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(200), "years": random.uniform(1, 3, 200)})
    claims = random.poisson(table.years * np.exp(1 + table.x))
    model = modelspec.fit(table, claims, exposure="years", loss="poisson")
    model.save(tmp_path / "model.json")
    again = modelspec.load(tmp_path / "model.json")
    for method in ("predict_interval", "confidence_interval"):
        assert np.allclose(getattr(again, method)(table), getattr(model, method)(table))


def test_a_series_is_forecast_honestly_though_no_order_is_stated():
    year, inside = np.arange(1900.0, 2030), []
    for seed in range(12):
        y = np.random.default_rng(seed).normal(size=130).cumsum()
        model = modelspec.fit(year[:120], y[:120])
        inside.append(holds(model.predict_interval(year[120:], 0.9), y[120:]))
    assert np.mean(inside) > 0.85


def test_faint_noise_in_few_runs_is_not_taken_for_none():
    inside = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        y = branin(x := design(80, 2, seed))
        first, again = y + 0.003 * y.std() * random.normal(size=(2, 80))
        inside.append(
            holds(modelspec.fit(x, first, basis="kernel").predict_interval(x, 0.95), again)
        )
    assert np.mean(inside) > 0.85


@pytest.mark.parametrize("launch", [35, 50])
def test_a_series_that_starts_flat_has_a_forecast_of_sensible_width(launch):
    month = np.arange(60.0)
    model = modelspec.fit(month, np.maximum(month - launch, 0), loss="l2")
    low, high = model.predict_interval([60])
    assert low <= 60 - launch <= high < low + 10
