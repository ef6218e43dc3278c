"""A fitted model: what users predict with, read, save and load."""

from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.arrays import Floats
from modelspec.data.frames import as_frame
from modelspec.data.schema import Label, Schema
from modelspec.errors import ConfigError
from modelspec.explain import centring, effects, functions, summary
from modelspec.export import Exported, export
from modelspec.fitting.account import Account
from modelspec.fitting.assessment import Assessment
from modelspec.fitting.intervals import Intervals
from modelspec.fitting.predictor import Predictor
from modelspec.machine.cores import blas_for
from modelspec.model_file import FORMAT, ModelFile
from modelspec.prediction import marks
from modelspec.prediction.inversion import Calibration


class Model:
    """f(x) = Σ αᵢ φᵢ(x), from `modelspec.fit` or `modelspec.load`.

    The held-out evaluation repeats the fit, so it runs only when something first needs it:
    a held-out metric, an interval, a plot, or saving.
    """

    def __init__(
        self,
        schema: Schema,
        predictor: Predictor,
        account: Account | Callable[[], Account],
        assessment: Assessment | Callable[[], Assessment],
    ) -> None:
        self.schema, self.predictor = schema, predictor
        self._account, self._assessment = account, assessment

    @property
    def account(self) -> Account:
        if not isinstance(self._account, Account):
            self._account = self._account()
        return self._account

    @property
    def is_assessed(self) -> bool:
        return isinstance(self._assessment, Assessment)

    @property
    def assessment(self) -> Assessment:
        if not isinstance(self._assessment, Assessment):
            self._assessment = self._assessment()
        return self._assessment

    @property
    def metrics(self) -> Mapping[str, float | None]:
        """Errors on the training rows and on held-out ones. An undefined one is None."""
        return _Metrics(self)

    @property
    def config(self) -> dict[str, Any]:
        """The specification with its tuned values: `fit(X, y, **config)` repeats the fit."""
        return self.account.config

    @property
    def inputs(self) -> list[str]:
        return [variable.name for variable in self.schema.inputs]

    @property
    def classes(self) -> list[Label] | None:
        levels = self.schema.target.levels
        return [level for level in levels if level is not None] if levels else None

    @property
    def coefficients(self) -> dict[str, float]:
        """By name, in the user's units. With several outputs a name ends in `|` and the output."""
        return self._named(self._readable(self.predictor.coefficients))

    def coefficient_table(self) -> list[dict[str, Any]]:
        """A row for each coefficient, with its standard error and the function it multiplies."""
        return functions.coefficient_table(self)

    def centred(self) -> centring.Centred:
        """The coefficients, with polynomials in powers of t(x) = (x − centre) / radius."""
        expansion = self.predictor.expansion
        table = centring.centre_polynomials(expansion).readable(self.predictor.coefficients)
        return centring.Centred(centring.scales_of(expansion), self._named(table))

    @property
    def knots(self) -> dict[str, Floats]:
        """Of each one-input spline term, the two ends included."""
        return functions.knots_of(self)

    @property
    def centres(self) -> dict[str, Floats]:
        """Of each term of bumps, and of each kernel term as centres × inputs."""
        return functions.centres_of(self)

    @property
    def widths(self) -> dict[str, Floats]:
        """One for each bump, or for each of a kernel's inputs."""
        return functions.widths_of(self)

    def effect(self, name: str, values: Any = None, level: float = 0.95) -> effects.Effect:
        """How f changes along an input, or how a one-input term does. By default, on a grid."""
        return effects.effect_of(self, name, values, level)

    @property
    def covariance(self) -> Floats:
        """Of least squares coefficients, in the order of `coefficients`."""
        root = np.array(list(self._readable(self.covariance_root).values()))
        return np.asarray(root @ root.T)

    @property
    def standard_errors(self) -> dict[str, float]:
        table = self._readable(self.covariance_root)
        return {name: float(np.linalg.norm(row)) for name, row in table.items()}

    @property
    def covariance_root(self) -> Floats:
        """R such that R Rᵀ is the covariance of the coefficients of `design_matrix`."""
        account, config = self.account, self.config
        is_plain = config["penalty"]["kind"] != "lasso" and not config["constraints"]
        if account.noise is None or account.root is None or not is_plain:
            raise ConfigError(
                "Standard errors need loss=l2 with no lasso or constraint, at most 500 terms, "
                "and more rows than terms."
            )
        return account.noise * account.root

    def encode(self, X: Any) -> Floats:
        """The inputs as numbers. Columns are matched by name, or by position if they have none."""
        return self.schema.encode(as_frame(X, self.schema.columns))

    def design_matrix(self, X: Any) -> Floats:
        """Φ, the well-conditioned columns that `predictor.coefficients` multiply."""
        return self.predictor.expansion.design(self.encode(X))

    def scores(self, X: Any) -> Floats:
        """Φα, n × k, before any class is chosen or any transform of the target is undone."""
        return self._scores(self.encode(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """A value in the target's own units or a label for each row; n × k for k quantiles."""
        scores = self.scores(X)
        if classes := self.classes:
            return np.asarray(np.array(classes)[self.predictor.classes(scores)])
        values = self.schema.target.decode(scores)
        return values[:, 0] if scores.shape[1] == 1 else np.sort(values)

    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes`."""
        if self.predictor.link != "softmax":
            raise ConfigError("Probabilities need loss=logistic.")
        return self.predictor.probabilities(self.scores(X))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Bounds that hold a new observation with probability `level`."""
        intervals, x = self.intervals_at(level), self.encode(X)
        centre = self.predictor.centre(self._scores(x))
        return self.schema.target.decode_range(*intervals.around(x, centre, level), centre)

    def intervals_at(self, level: float) -> Intervals:
        """What intervals are made from, if this model has any and this level is valid."""
        if not 0 < level < 1:
            raise ConfigError(f"level: got {level!r}; it must lie between 0 and 1, such as 0.9.")
        if self.classes or (intervals := self.assessment.intervals) is None:
            raise ConfigError("Intervals need a regression with enough rows to hold some out.")
        return intervals

    def warnings(self, X: Any) -> NDArray[Any]:
        """For each row, how it is unlike the training rows, or an empty string."""
        frame = as_frame(X, self.schema.columns)
        return marks.as_text(marks.marks_of(self, frame), len(frame))

    def invert(self, y: Any) -> Floats:
        """For a monotone model of one column: the input that gives each y, or NaN if none does."""
        calibration = Calibration(self)
        return calibration.inputs(calibration.encode(y))

    def invert_interval(self, y: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Bounds that hold the input behind a measured y with probability `level`."""
        calibration = Calibration(self)
        return calibration.interval(calibration.encode(y), level)

    def export(self, path: str | PathLike[str], precision: str = "double") -> Exported:
        """Write f as one function with no dependencies: C99 for `.c`, or Python for `.py`."""
        return export(self, Path(path), precision)

    def plot(self, X: Any = None, y: Any = None) -> Any:
        """A matplotlib figure of the fit over these rows, the effects and the held-out errors."""
        from modelspec.app.pictures import overview

        return overview(self, X, y)

    def save(self, path: str | PathLike[str]) -> None:
        """As JSON: plain data, which any later release reads."""
        ModelFile(
            format=FORMAT,
            table=self.schema,
            predictor=self.predictor,
            account=self.account,
            assessment=self.assessment,
        ).write(Path(path))

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def _scores(self, x: Floats) -> Floats:
        if len(x) < 1_000:
            return self.predictor.scores(x)
        with blas_for():
            return self.predictor.scores(x)

    def _readable(self, matrix: Floats) -> dict[str, Floats]:
        return self.predictor.expansion.readable(matrix)

    def _named(self, table: dict[str, Floats]) -> dict[str, float]:
        outputs = self.predictor.outputs
        return {
            name if len(outputs) == 1 else f"{name}|{output}": float(row[place]) + 0.0
            for place, output in enumerate(outputs)
            for name, row in table.items()
        }


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or a run wrote. No code from the file is run."""
    saved = ModelFile.read(Path(path))
    return Model(saved.table, saved.predictor, saved.account, saved.assessment)


class _Metrics(Mapping[str, float | None]):
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, name: str) -> float | None:
        known = self._model.account.metrics
        return known[name] if name in known else self._model.assessment.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.assessment.metrics | self._model.account.metrics)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))
