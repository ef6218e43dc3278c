"""`fit` as scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from modelspec.api.fit import fit
from modelspec.api.model import Model
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError
from modelspec.tables.objects import named_columns

Setting = str | dict[str, Any]


@dataclass(repr=False, eq=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `modelspec.fit`, and `model_` is the model that it returned."""

    basis: Setting = "additive"
    _: KW_ONLY
    penalty: Setting = "auto"
    solver: Setting = "auto"
    evaluation: Setting = "auto"
    intercept: bool = True
    seed: int = 0
    model_: Model = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _fit(self, X: Any, y: Any, weights: Any, **changes: Any) -> Model:
        settings = {k: v for k, v in (self.get_params() | changes).items() if v is not None}
        weights = weights if weights is None else _paired(X, weights, weights, "sample_weight")
        if weights is not None:
            # scikit-learn has one argument for both, and its checks take whole numbers for repeats.
            given = np.asarray(weights, dtype=float)
            are_counts = given.any() and np.array_equal(given, np.rint(given))
            settings["counts" if are_counts else "weights"] = weights
        return fit(self._table(X, reset=True), y, **settings)

    def _table(self, X: Any, reset: bool = False) -> Any:
        """A table keeps its text, dates and names. Anything else is an array of numbers."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [column for _, column in named_columns(X) or ()]
        else:
            columns = validate_data(
                self, _unmasked(X), reset=reset, ensure_all_finite="allow-nan"
            ).T
        # Columns match by position, and scikit-learn has checked any names.
        names = getattr(self, "feature_names_in_", range(len(columns)))
        return dict(zip(names, columns, strict=True))

    def _column(self, y: Any, dtype: Any) -> NDArray[Any]:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        checked = check_array(_unmasked(y), ensure_2d=False, dtype=dtype, input_name="y")
        return np.asarray(column_or_1d(checked, warn=True))


@dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A regression with any basis and loss. See `modelspec.fit` for the parameters."""

    loss: Setting = "auto"
    constraints: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        loss = {"kind": "auto", "classes": False} if self.loss == "auto" else self.loss
        model = self._fit(X, _paired(X, y, self._column(y, float), "y"), sample_weight, loss=loss)
        if model.classes:
            raise ConfigError("loss: it is one for classes. Use modelspec.Classifier.")
        self.model_ = model
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return self.model_.predict(table)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        table = self._table(X)
        return self.model_.predict_interval(table, level)


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier with `loss="logistic"` or `"hinge"`. See `modelspec.fit` for the parameters."""

    loss: Setting = "logistic"
    constraints: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels = self._column(y, None)
        check_classification_targets(labels)
        if (labels == labels[0]).all():
            raise DataError(f"y: it has one class, {labels[0]}; a classifier needs two or more.")
        model = self._fit(X, _paired(X, y, labels, "y"), sample_weight)
        if not model.classes:
            raise ConfigError('loss: a classifier takes "logistic" or "hinge".')
        self.model_, self.classes_ = model, np.array(model.classes, dtype=labels.dtype)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return self.model_.predict(table).astype(self.classes_.dtype)

    def decision_function(self, X: Any) -> Floats:
        """A score for each class, or for the second of two."""
        table = self._table(X)
        scores = self.model_.scores(table)
        if len(self.classes_) == 2:
            return scores[:, 0]
        # Log odds are measured from the first class, which has no column of its own.
        return np.pad(scores, [(0, 0), (len(self.classes_) - scores.shape[1], 0)])

    def _has_probabilities(self) -> bool:
        return (self.loss.get("kind") if isinstance(self.loss, dict) else self.loss) != "hinge"

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        table = self._table(X)
        return self.model_.predict_proba(table)


def _unmasked(values: Any) -> Any:
    """scikit-learn's checks would drop a mask, and keep what it hides."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def _paired(X: Any, given: Any, values: Any, name: str) -> Any:
    """Rows pair by position, as everywhere in scikit-learn. A Series keeps its name."""
    if not (hasattr(given, "iloc") and given.ndim == 1):
        return values
    index = X.index if hasattr(X, "iloc") else given.index
    if not index.equals(given.index) and set(index) == set(given.index):
        raise DataError(
            f"{name}: its index has the labels of X in another order. Pass `{name}.loc[X.index]`, "
            "or its `.to_numpy()` to pair the rows by position."
        )
    return type(given)(np.asarray(values), name=given.name)
