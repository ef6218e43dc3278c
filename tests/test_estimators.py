import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import modelspec
from modelspec import Classifier, Regressor


@parametrize_with_checks([Regressor(), Classifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [Regressor("linear"), Classifier("linear")])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.fixture(scope="module")
def data():
    """A table with text and gaps, and a target with a name."""
    random = np.random.default_rng(0)
    size, cut = random.uniform(0, 6, 120), random.choice(["fair", "good"], 120)
    y = np.sin(size) + (cut == "good") + random.normal(0, 0.1, 120)
    size[:3] = np.nan
    return pd.DataFrame({"size": size, "cut": cut}), pd.Series(y, name="price")


def test_a_regressor_is_fit_under_another_name(data):
    weights = np.arange(120) % 3 + 0.5
    settings = {"basis": "linear", "loss": "l1", "constraints": {"size": "increasing"}}
    regressor = Regressor(**settings).fit(*data, sample_weight=weights)
    model = modelspec.fit(*data, weights=weights, **settings)
    assert regressor.model_.coefficients == model.coefficients
    assert regressor.model_.schema.target.name == "price"


def test_a_search_finds_the_curve_in_a_table_with_text_and_gaps(data):
    search = GridSearchCV(Regressor(), {"basis": ["linear", {"kind": "additive"}]}, cv=3)
    search.fit(*data, sample_weight=np.ones(120))
    assert search.best_params_ == {"basis": {"kind": "additive"}}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_classifier_is_scored_in_a_pipeline(data, loss):
    X, y = data[0][["size"]].assign(y=data[1]), data[0].cut
    pipeline = make_pipeline(StandardScaler(), Classifier(loss=loss))
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.9
    assert hasattr(pipeline, "predict_proba") == (loss == "logistic")


def test_a_table_without_names_matches_by_position(data):
    X, y = data
    regressor = Regressor().fit(X.set_axis([0, 1], axis=1), y)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert regressor.score(X, y) > 0.9


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_can_still_evaluate_itself(data, duplicate):
    regressor = Regressor("linear").fit(*data)
    twin = duplicate(regressor)
    assert twin.model_.trained.assessment is None
    assert np.array_equal(twin.predict_interval(data[0]), regressor.predict_interval(data[0]))


@pytest.mark.parametrize("estimator", [Regressor(loss="logistic"), Classifier(loss="l1")])
def test_a_loss_of_the_other_kind_is_refused(estimator):
    with pytest.raises(modelspec.ConfigError, match=r"^loss: "):
        estimator.fit(np.arange(10.0)[:, None], np.arange(10) % 2)


def test_fitting_and_printing_import_no_heavy_library():
    program = (
        "import sys, modelspec; str(modelspec.fit(range(20), [k % 3 for k in range(20)]));"
        "print(*{'sklearn', 'matplotlib', 'mlflow'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()
