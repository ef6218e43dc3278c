import numpy as np
import pytest

import modelspec
from modelspec.data.given import dataset_from
from modelspec.fitting import assessment
from modelspec.fitting.specification import Specification


def splits(X, y, **settings):
    spec = Specification.checked(settings)
    dataset = dataset_from(X, y, None, None, None, "fill", spec.needs)
    return [(s.train.sample, s.test.sample) for s in spec.evaluation.plan(dataset).splits]


def test_folds_give_the_errors_of_fits_that_left_the_rows_out():
    x, y = np.arange(4.0), [0, 1, 1, 3]
    metrics = modelspec.fit(x, y, basis="linear", evaluation={"kind": "kfold", "folds": 4}).metrics
    assert metrics["generalization_error"] == pytest.approx(0.742630, abs=1e-6)
    assert metrics["test_max"] == pytest.approx(4 / 3)
    assert metrics["generalization_error_se"] == pytest.approx(
        np.std(np.array([1 / 3, 2 / 7, 1, 4 / 3]) ** 2, ddof=1) / 2
    )


def test_nothing_that_is_learned_sees_the_held_out_rows(monkeypatch):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, 2)), random.normal(size=60)
    x[::7, 1] = np.nan
    ((train, test),) = splits(x, y, evaluation="holdout")
    fits, select = [], assessment.select
    monkeypatch.setattr(assessment, "select", lambda *a: fits.append(select(*a)) or fits[-1])
    for factor in (1, 1000):
        x[test.index] *= factor
        y[test.index] *= factor
        assert modelspec.fit(x, y, basis="auto", evaluation="holdout").metrics["test_rmse"]
    assert fits[0].predictor.as_dict() == fits[1].predictor.as_dict()
    assert len(train) == 48


@pytest.mark.parametrize("rows", [103, 30_000])
def test_folds_test_each_row_once_and_follow_the_seed(rows):
    x = np.arange(rows, dtype=float)
    first, same, other = (splits(x, x, evaluation="kfold", seed=seed) for seed in (0, 0, 1))
    assert sorted(np.concatenate([test.index for _, test in first])) == list(range(rows))
    assert not any(set(train.index) & set(test.index) for train, test in first)
    assert np.array_equal(first[0][1].index, same[0][1].index)
    assert not np.array_equal(first[0][1].index, other[0][1].index)


def test_groups_stay_together():
    X = {"x": np.arange(60.0), "batch": [f"b{row % 12}" for row in range(60)]}
    for train, test in splits(X, X["x"], evaluation={"kind": "kfold", "groups": "batch"}):
        assert not set(train.index % 12) & set(test.index % 12)
        assert train.x.shape[1] == 1


def test_later_rows_test_the_earlier():
    X = {"time": np.random.default_rng(0).permutation(100) // 2}
    found = splits(X, X["time"] * 2.0, evaluation={"kind": "kfold", "order": "time"})
    assert [(train.x.max(), test.x.min()) for train, test in found] == [
        (last, last + 1) for last in range(24, 49, 5)
    ]


def test_folds_are_stratified():
    labels = np.array(["rare"] * 10 + ["common"] * 190)
    assert [test.y.sum() for _, test in splits(np.arange(200.0), labels)] == [2] * 5


@pytest.mark.parametrize("loss", ["l1", "l2", "linf"])
def test_intervals_cover_new_observations_and_follow_the_noise(loss):
    shares = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        x = random.uniform(0, 1, 2300)
        y = np.sin(5 * x) + (0.05 + 0.3 * x) * random.normal(size=2300)
        low, high = modelspec.fit(x[:300], y[:300], loss=loss).predict_interval(x[300:], 0.9)
        inside = (low <= y[300:]) & (y[300:] <= high)
        shares.append([inside.mean(), inside[x[300:] < 0.3].mean(), inside[x[300:] > 0.7].mean()])
    overall, quiet, loud = np.mean(shares, axis=0)
    assert 0.87 < overall < 0.94
    assert min(quiet, loud) > 0.8
    # The loud rows alone decide an L∞ fit, so its own error outweighs the noise of the quiet ones.
    if loss != "linf":
        assert abs(quiet - loud) < 0.1


def test_with_no_evaluation_there_are_still_intervals():
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    model = modelspec.fit(x, x + random.normal(size=1000), basis="linear", evaluation="none")
    assert model.metrics["generalization_error"] is None
    assert np.ravel(model.predict_interval([0])) == pytest.approx([-1.645, 1.645], abs=0.3)


@pytest.mark.parametrize("kind", ["kfold", "holdout"])
@pytest.mark.parametrize("rows", [120, 30_000])
@pytest.mark.parametrize("is_panel", [True, False])
def test_groups_and_time_order_combine(is_panel, rows, kind):
    time = np.arange(rows)
    X = {"time": time, "unit": time % 12 if is_panel else time * 12 // rows}
    found = splits(X, time * 2.0, evaluation={"kind": kind, "groups": "unit", "order": "time"})
    assert len(found) == (5 if kind == "kfold" else 1)
    for train, test in found:
        assert train.time.max() < test.time.min()
        assert not set(train.group) & set(test.group)


def subjects(signal, seed):
    random = np.random.default_rng(seed)
    subject = np.arange(30).repeat(20)
    x = random.normal(size=(30, 3))[subject] + random.normal(0, 0.01, (600, 3))
    y = signal * x[:, 0] + random.normal(size=30)[subject] + random.normal(0, 0.1, 600)
    return {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "subject": subject}, y


@pytest.mark.parametrize("basis", ["additive", "kernel", "auto"])
@pytest.mark.parametrize("signal", [0, 2])
def test_what_a_group_shares_is_not_tuned_into_the_model(basis, signal):
    fresh = dict(zip("abc", np.random.default_rng(9).normal(size=(3, 500)), strict=True))
    evaluation = {"kind": "none", "groups": "subject"}
    model = modelspec.fit(*subjects(signal, 0), basis=basis, evaluation=evaluation)
    assert (
        np.sqrt(1 + np.mean((model.predict(fresh) - signal * fresh["a"]) ** 2)) < 1.2 + signal / 20
    )


def test_in_time_order_a_wandering_level_is_not_tuned_into_the_trend():
    def freedom(criterion):
        y = np.arange(300) + np.convolve(
            np.random.default_rng(0).normal(size=309), [3] * 10, "valid"
        )
        penalty, evaluation = (
            {"kind": "auto", "criterion": criterion},
            {"kind": "none", "order": True},
        )
        return modelspec.fit(np.arange(300), y, penalty=penalty, evaluation=evaluation).metrics[
            "freedom"
        ]

    assert freedom("auto") < 6 < 15 < freedom("reml")


def test_a_criterion_that_cannot_judge_says_why():
    with pytest.raises(modelspec.ConfigError, match="criterion=reml: loss=linf has no quadratic"):
        modelspec.fit(
            range(9), range(9), loss="linf", penalty={"kind": "auto", "criterion": "reml"}
        )
