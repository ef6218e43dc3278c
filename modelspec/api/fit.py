"""Fitting from Python."""

from collections.abc import Sequence
from typing import Any

from modelspec.api.model import Model
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset, Missing
from modelspec.data.given import DATA_SETTINGS, dataset_from
from modelspec.fitting import pipeline
from modelspec.fitting.specification import Specification


def fit(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    inputs: Sequence[str] | None = None,
    target: str | None = None,
    missing: Missing = "fill",
    **settings: Any,
) -> Model:
    """Learn y as a function of X.

    `X` is a table of pandas, Arrow or Polars, a dictionary of columns, or an array, whose columns
    are then `x0`, `x1`, ….
    `y` and `weights` are arrays, or name a column of X or a formula over its columns.
    `inputs` lists columns and formulas, and `target` is a formula over y, such as `log(y)`.
    `categories`, `numbers`, `missing_marks`, `decimal`, `thousands` and `date_order` say how to
    read columns, as they do for a file.

    The specification has the keys of the YAML config: `basis`, `loss`, `penalty`, `solver` and
    `evaluation`, each a name or a dictionary with a `kind`; `constraints`, `intercept` and `seed`.
    """
    said = {key: settings.pop(key) for key in DATA_SETTINGS if key in settings}
    spec = Specification.checked(settings)
    with blas_for():
        dataset = dataset_from(X, y, weights, inputs, target, missing, spec.needs, **said)
        return fit_dataset(spec, dataset)


def fit_dataset(spec: Specification, dataset: Dataset) -> Model:
    return Model(*pipeline.fit(spec, dataset))
