"""Fitting from Python."""

from collections.abc import Sequence
from typing import Any

from modelspec.api.model import Model
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset, Missing
from modelspec.data.given import dataset_from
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
    **specification: Any,
) -> Model:
    """Learn y as a function of X.

    `X` is a DataFrame, a dictionary of columns or an array, whose columns are then `x0`, `x1`, ….
    `y` and `weights` are arrays, or name a column of X or a formula over its columns.
    `inputs` lists columns and formulas, and `target` is a formula over y, such as `log(y)`.

    The specification has the keys of the YAML config: `basis`, `loss`, `penalty`, `solver` and
    `evaluation`, each a name or a dictionary with a `kind`; `constraints`, `intercept` and `seed`.
    """
    spec = Specification.checked(specification)
    with blas_for():
        return fit_dataset(spec, dataset_from(X, y, weights, inputs, target, missing, spec.needs))


def fit_dataset(spec: Specification, dataset: Dataset) -> Model:
    return Model(*pipeline.fit(spec, dataset))
