import numpy as np
import pytest

import modelspec

LABELS = np.array(["inner", "middle", "outer"])


def rings(seed, rows=300):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 2))
    return x, LABELS[np.digitize((x**2).sum(axis=1) + 0.03 * random.normal(size=rows), [0.4, 0.85])]


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.parametrize("basis", ["additive", "tensor", "kernel", "network"])
def test_any_basis_classifies_with_the_users_labels(basis, loss):
    model = modelspec.fit(*rings(0, 200), basis=basis, loss=loss)
    x, labels = rings(1, 1000)
    assert np.mean(model.predict(x) != labels) < 0.15


def test_a_boolean_target_makes_a_classifier():
    x = np.linspace(-1, 1, 40)
    model = modelspec.fit(x, x > 0.2, basis="linear")
    assert model.config["loss"]["kind"] == "logistic"
    assert model.predict([-1, 1]).tolist() == [False, True]
    assert model.assessed.assessment.meaning == "held-out 0/1 error"
    assert model.metrics["generalization_error"] <= 2 / 40


@pytest.mark.parametrize("overlap", [0, 1], ids=["separable", "one class separable"])
def test_logistic_stays_finite_on_separable_data(overlap):
    x = np.array([0, 1, 2, 5, 6, 7 + 3 * overlap, 9, 10, 11.0])
    model = modelspec.fit(x, LABELS.repeat(3), basis="linear")
    shares = model.predict_proba([1, 11])
    assert np.isfinite(list(model.coefficients.values())).all()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares.argmax(axis=1).tolist() == [0, 2]


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    x, grid = random.uniform(-3, 3, 3000), np.linspace(-2.5, 2.5, 30)
    model = modelspec.fit(x, random.random(3000) < 0.5 + 0.4 * np.sin(x))
    assert model.predict_proba(grid)[:, 1] == pytest.approx(0.5 + 0.4 * np.sin(grid), abs=0.06)


def test_labels_are_refused_by_a_loss_for_numbers():
    with pytest.raises(modelspec.ConfigError, match=r"loss=l1 needs numbers.*loss=logistic"):
        modelspec.fit([1, 2, 3], ["a", "b", "a"], loss="l1")
