"""The model that users hold: a thin front over the plain data of `FittedModel`."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from modelspec.core.arrays import Floats
from modelspec.core.limits import require_memory
from modelspec.core.threads import blas_for
from modelspec.data.schema import Label
from modelspec.explain import calculus, effects, intervals, marks, summary
from modelspec.explain.coefficients import Centred, centred, coefficient_table, geometry
from modelspec.explain.contributions import contribution_columns
from modelspec.explain.importance import importance
from modelspec.explain.inversion import Calibration
from modelspec.explain.sensitivity import Sensitivity, sensitivity
from modelspec.export.writing import Exported, export
from modelspec.model.file import read_model, write_model
from modelspec.model.fitted import Account, FittedModel
from modelspec.pages import Report, report_of
from modelspec.tables.frames import Frame, as_frame

if TYPE_CHECKING:
    import pandas as pd

THREADED_ROWS = 1_000  # fewer are predicted in less time than it takes to hand out the cores


class Model:
    """f(x) = Σ αᵢ φᵢ(x), from `modelspec.fit` or `modelspec.load`.

    The held-out evaluation repeats the fit, so it runs only when something first needs it:
    a held-out metric, an interval, a plot, or saving.
    """

    def __init__(self, fitted: FittedModel, *steps: Callable[[FittedModel], FittedModel]) -> None:
        self.schema, self.predictor = fitted.schema, fitted.predictor
        self.inputs: list[str] = fitted.inputs
        self.classes: list[Label] | None = fitted.classes
        self._state = fitted, steps

    @property
    def trained(self) -> FittedModel:
        """With all that the training rows tell."""
        return self._completed(but_for=1)

    @property
    def assessed(self) -> FittedModel:
        """With the held-out evaluation too."""
        return self._completed(but_for=0)

    @property
    def account(self) -> Account:
        return self.trained.account

    @property
    def notes(self) -> list[str]:
        """What was assumed while reading the table, and what to know about the fit."""
        return list(self.account.notes)

    @property
    def metrics(self) -> Mapping[str, float | None]:
        """Errors on the training rows and on held-out ones. An undefined one is None."""
        return _Metrics(self)

    @property
    def config(self) -> dict[str, Any]:
        """The specification with its tuned values: `fit(X, y, **config)` repeats the fit."""
        return self.account.config

    @property
    def coefficients(self) -> dict[str, float]:
        """By name, in the user's units. With several outputs a name ends in `|` and the output."""
        return self.predictor.named()

    def coefficient_table(self) -> list[dict[str, Any]]:
        """A row for each coefficient, with its standard error and the function it multiplies."""
        return coefficient_table(self.trained)

    def centred(self) -> Centred:
        """The coefficients, with polynomials in powers of t(x) = (x − centre) / radius."""
        return centred(self.predictor)

    @property
    def knots(self) -> dict[str, Floats]:
        """Of each one-input spline term, the two ends included."""
        return geometry(self.predictor, "knots")

    @property
    def centres(self) -> dict[str, Floats]:
        """Of each term of bumps, and of each kernel term as centres × inputs."""
        return geometry(self.predictor, "centres")

    @property
    def widths(self) -> dict[str, Floats]:
        """One for each bump, or for each of a kernel's inputs."""
        return geometry(self.predictor, "widths")

    @property
    def warps(self) -> dict[str, list[dict[str, Any]]]:
        """The parts of each warped kernel, with each input's learned positions."""
        found = {t.label: t.warps(self.schema.inputs) for t in self.predictor.expansion.terms}
        return {label: deepcopy(parts) for label, parts in found.items() if parts}

    @property
    def members(self) -> dict[str, "Model"]:
        """Of a blend, by the names of their shares in `coefficients`. Each gives its own scores."""
        return {label: Model(member) for label, member in self.trained.members.items()}

    def effect(
        self,
        name: str,
        values: Any = None,
        level: float = 0.95,
        *,
        given: Mapping[str, Any] | None = None,
    ) -> effects.Effect:
        """How f changes along an input, or how a one-input term does. By default, on a grid.

        It averages over the other inputs, but for those whose values are `given`.
        """
        with blas_for():
            return effects.effect_of(self.trained, name, values, level, given)

    def importance(self) -> dict[str, float]:
        """Each input's share of how far the scores move, the largest first. They add up to 1."""
        with blas_for():
            return importance(self.trained)

    def contributions(self, X: Any) -> "pd.DataFrame":
        """Shapley values: a `baseline`, and a column for each input. A row adds up to its score."""
        import pandas as pd

        with blas_for():
            columns = contribution_columns(self.trained, self.encode(X))
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def sensitivity(self, ranges: Mapping[str, Any] | None = None) -> Sensitivity:
        """Sobol indices of the predictions, when each column varies independently over its range.

        A range is (low, high), one value, a list of labels, or a distribution from `scipy.stats`.
        By default it is the training range, or all the levels.
        """
        with blas_for():
            return sensitivity(self.trained, ranges)

    @property
    def covariance(self) -> Floats:
        """In the order of `coefficients`. Between the outputs of one model it is not known."""
        roots = [np.array(list(own.values())) for own in self.trained.covariance_roots()]
        size = sum(map(len, roots))
        require_memory(32.0 * size**2, f"The covariance of {size:,} coefficients", "")
        blocks = block_diag(*(np.ones((len(root), len(root))) for root in roots))
        covariance = np.where(blocks, block_diag(*(root @ root.T for root in roots)), np.nan)
        covariance[np.diag_indices(size)] += [*self.trained.own_variances().values()] or 0
        return covariance

    @property
    def standard_errors(self) -> dict[str, float]:
        """NaN for a coefficient that the data does not determine."""
        return self.trained.standard_errors()

    @property
    def deviations(self) -> dict[str, float]:
        """With `basis.by`: the standard deviations between the levels' intercepts and slopes."""
        return {t.label: t.deviation for t in self.account.terms if t.deviation is not None}

    def encode(self, X: Any) -> Floats:
        """The inputs as numbers. Columns are matched by name, or by position if they have none."""
        return self.schema.encode(self._frame(X))

    def design_matrix(self, X: Any) -> Floats:
        """Φ, the well-conditioned columns that `predictor.coefficients` multiply."""
        return self.predictor.expansion.design(self.encode(X))

    def scores(self, X: Any) -> Floats:
        """Φα, n × k, before any class is chosen or any transform of the target is undone."""
        if len(x := self.encode(X)) < THREADED_ROWS:
            return self.predictor.scores(x)
        with blas_for():
            return self.predictor.scores(x)

    def predict(self, X: Any, *, exposure: Any = None) -> NDArray[Any]:
        """A value in the target's own units or a label for each row; n × k for k quantiles."""
        frame = self._frame(X)
        values = self.predictor.response.predictions(self.scores(frame), self.schema.target)
        sizes = intervals.exposures(self.schema, frame, exposure)
        return _shaped(values, sizes) if self.schema.exposure else values

    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes`."""
        return self.predictor.response.probabilities(self.scores(X))

    def predict_interval(
        self, X: Any, level: float = 0.9, *, sigma: Any = None, exposure: Any = None
    ) -> tuple[Floats, Floats]:
        """Bounds that hold a new observation with probability `level`."""
        with blas_for():
            return intervals.prediction_interval(
                self.assessed, self._frame(X), level, sigma, exposure
            )

    def confidence_interval(
        self, X: Any, level: float = 0.95, *, exposure: Any = None
    ) -> tuple[Floats, Floats]:
        """Bounds that hold the true curve, or a positive class's true chance, at each row."""
        sizes = intervals.exposures(self.schema, frame := self._frame(X), exposure)
        with blas_for():
            low, high = intervals.confidence_interval(self.trained, self.encode(frame), level)
        return _shaped(low, sizes), _shaped(high, sizes)

    def derivative(self, X: Any, column: str, *, exposure: Any = None) -> tuple[Floats, Floats]:
        """The predictions' slopes in a column, and their standard errors."""
        sizes = intervals.exposures(self.schema, frame := self._frame(X), exposure)
        with blas_for():
            values, errors = calculus.derivative(self.trained, frame, column)
        return _shaped(values, sizes), _shaped(errors, sizes)

    def integral(self, a: Any, b: Any) -> tuple[Any, Any]:
        """For a model of one column: the area under it from a to b, and its standard error."""
        values, errors = calculus.integral(self.trained, a, b)
        return (float(values[0]), float(errors[0])) if len(values) == 1 else (values, errors)

    def warnings(self, X: Any) -> NDArray[Any]:
        """For each row, how it is unlike the training rows, or an empty string."""
        frame = self._frame(X)
        return marks.as_text(marks.marks_of(self.trained, frame), len(frame))

    def invert(self, y: Any) -> Floats:
        """For a monotone model of one column: the input that gives each y, or NaN if none does."""
        calibration = Calibration(self.trained)
        return calibration.inputs(calibration.encode(y))

    def invert_interval(self, y: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Bounds that hold the input behind a measured y with probability `level`."""
        calibration = Calibration(self.assessed)
        return calibration.interval(calibration.encode(y), level)

    def export(self, path: str | PathLike[str], precision: str = "double") -> Exported:
        """Write f as one function with no dependencies: C99 for `.c`, or Python for `.py`."""
        return export(self.assessed, Path(path), precision)

    def plot(self, X: Any = None, y: Any = None, *, sigma: Any = None, exposure: Any = None) -> Any:
        """A matplotlib figure of the fit over these rows, the effects and the held-out errors."""
        from modelspec.pictures import overview

        return overview(self.assessed, X, y, sigma, exposure)

    def report(
        self, X: Any = None, y: Any = None, *, sigma: Any = None, exposure: Any = None
    ) -> Report:
        """A run's report.html, to show in a notebook or to `save`. Its pictures show these rows."""
        return _report(self.assessed, X, y, sigma, exposure)

    def save(self, path: str | PathLike[str]) -> None:
        """As JSON: plain data, which any later release reads."""
        write_model(self.assessed, Path(path))

    def __repr__(self) -> str:
        return summary.as_text(self.trained)

    def _repr_html_(self) -> str:
        """The report, as far as it is known: showing a model does not start its evaluation."""
        return _report(self.trained)._repr_html_()

    def _frame(self, X: Any) -> Frame:
        return as_frame(X, self.schema.columns)

    def _completed(self, but_for: int) -> FittedModel:
        # One assignment a step, so that another thread never sees a step half done.
        while len((state := self._state)[1]) > but_for:
            fitted, (step, *later) = state
            self._state = step(fitted), tuple(later)
        return state[0]


def _report(model: FittedModel, *table: Any) -> Report:
    from modelspec.pictures import draw, rows_of

    sheets = draw(model, rows_of(model, *table))
    with blas_for():
        return report_of(model, {name: sheet._repr_png_() for name, sheet in sheets.items()})


def _shaped(values: Floats, sizes: Floats | float) -> Floats:
    """Times the rows' exposures, and as one vector if there is one output."""
    totals = np.asarray(values.T * sizes).T
    return totals[:, 0] if totals.shape[1:] == (1,) else totals


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or a run wrote. No code from the file is run."""
    return Model(read_model(Path(path)))


class _Metrics(Mapping[str, float | None]):
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, name: str) -> float | None:
        known = self._model.account.metrics
        return known[name] if name in known else self._model.assessed.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.assessed.metrics)

    def __len__(self) -> int:
        return len(self._model.assessed.metrics)

    def __repr__(self) -> str:
        return repr(dict(self))
