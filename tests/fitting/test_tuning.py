import numpy as np
import pytest

import modelspec

NOISE = 0.1


def truth(x):
    return np.sin(3 * x[:, 0]) + np.cos(2 * x[:, 1])


def error_in_deviations(noise, seeds=3, **spec):
    errors = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        x, fresh = random.uniform(-1, 1, (400, 2)), random.uniform(-1, 1, (1000, 2))
        model = modelspec.fit(x, truth(x) + NOISE * noise(random), **spec)
        errors.append(np.mean((model.predict(fresh) - truth(fresh)) ** 2))
    return np.sqrt(np.mean(errors)) / NOISE


def test_linf_does_not_interpolate_bounded_noise():
    def uniform(random):
        return random.uniform(-(3**0.5), 3**0.5, 400)

    assert error_in_deviations(uniform, basis="kernel", loss="linf") < 0.5


@pytest.mark.parametrize("size", [30, 1e6])
@pytest.mark.parametrize("basis", ["kernel", "additive", "tensor"])
def test_outliers_do_not_steer_l1(basis, size):
    def outliers(random):
        return random.normal(size=400) + size * (random.random(400) < 0.1)

    assert error_in_deviations(outliers, basis=basis, loss="l1") < 0.7


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_an_idle_term_shrinks_to_nothing(loss):
    freedom = []
    for seed in range(9):
        random = np.random.default_rng(seed)
        x = random.uniform(-1, 1, (400, 3))
        y = np.sin(4 * x[:, 0]) + x[:, 1] + 0.2 * random.normal(size=400)
        freedom.append([term.freedom for term in modelspec.fit(x, y, loss=loss).account.terms])
    _, curved, straight, idle = np.median(freedom, axis=0)
    assert curved > 5
    assert straight == pytest.approx(1, abs=0.6)
    assert idle < 0.7


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(0, 2, 500),
        lambda random: np.where(random.random(500) < 0.8, 1, random.uniform(1, 50, 500)),
        lambda random: random.choice([1, 3, 28], 500),
    ],
    ids=["skewed", "tied", "few-valued"],
)
def test_knots_suit_the_input(draw):
    random = np.random.default_rng(0)
    x = draw(random)
    model = modelspec.fit(x, np.log(x) + NOISE * random.normal(size=500))
    assert np.sqrt(np.mean((model.predict(x) - np.log(x)) ** 2)) < NOISE


@pytest.mark.parametrize("basis", ["additive", "kernel", "auto"])
def test_copied_rows_do_not_pass_for_noiseless_measurements(basis):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (60, 2))
    y = truth(x) + 0.3 * random.normal(size=60)
    model = modelspec.fit(x.repeat(3, axis=0), y.repeat(3), basis=basis)
    assert model.metrics["freedom"] < 20
    assert np.std(model.predict(x) - truth(x)) < 0.17


def test_leave_one_out_is_a_criterion_too():
    random = np.random.default_rng(0)
    x = random.normal(size=(25, 10))
    y = x @ random.normal(size=10) + 2 * random.normal(size=25)
    phi = np.c_[np.ones(25), (x - x.mean(axis=0)) / x.std(axis=0)]

    def left_out(strength):
        hat = phi @ np.linalg.solve(phi.T @ phi + strength * np.diag([0] + [1] * 10), phi.T)
        return np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2)

    model = modelspec.fit(x, y, basis="linear", penalty={"kind": "ridge", "criterion": "loo"})
    best = min(map(left_out, np.geomspace(1e-3, 1e3, 200)))
    assert left_out(model.config["penalty"]["strength"]) < 1.01 * best


def test_a_tuned_config_survives_a_fold_that_lacks_one_of_its_terms():
    x = np.linspace(0, 1, 30)
    y = np.sin(5 * x)
    x[3] = np.nan
    model = modelspec.fit(x, y)
    assert "x0[missing]" in model.config["penalty"]["strength"]
    assert modelspec.fit(x, y, **model.config).metrics["test_rmse"] < 0.1


def test_strengths_can_be_given_by_term():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    penalty = {"kind": "auto", "strength": {"x0": 1e9}}
    _, stiff, free = modelspec.fit(x, truth(x), penalty=penalty).account.terms
    assert stiff.freedom == pytest.approx(1, abs=0.01)
    assert free.freedom > 3
    with pytest.raises(modelspec.ConfigError, match=r'penalty\.strength: no term "x2"'):
        modelspec.fit(x, truth(x), penalty={"kind": "auto", "strength": {"x2": 1}})
