"""Analysis and design from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError
from modelspec.core.threads import blas_for
from modelspec.data.roles import Measures
from modelspec.data.sources.known import NOISES
from modelspec.fitting.specification import Specification
from modelspec.tables.frames import Frame
from modelspec.tables.objects import as_cells
from modelspec.theory.analysis import Analysis, Method, analyse
from modelspec.theory.experiment import Experiment, NoiseLaw, noiseless
from modelspec.theory.inputs import Inputs, frame_named
from modelspec.theory.suggestion import Request, Suggestion, plan


class _Asked(Method):
    noise: Literal[*NOISES] = "gaussian"  # type: ignore[valid-type]
    noise_sd: NonNegativeFloat


def analyze(
    X: Any,
    truth: Callable[[Any], Any],
    noise_sd: float,
    *,
    test_inputs: Any = None,
    weights: Any = None,
    **settings: Any,
) -> Analysis:
    """The expected error of learning `truth` from noisy values at the inputs `X`.

    `truth` is called with inputs in the form of X. The error is a mean over `test_inputs`, which
    are X by default. `weights` are the learner's own: every row's noise has the same deviation.

    The settings are those of `fit`'s specification; `noise`, a law of `data=synthetic`; and
    `method` and `repeats`, for Monte Carlo.
    """
    how = _Asked.resolve(_taken(settings, _Asked.model_fields) | {"noise_sd": noise_sd})
    spec = Specification.checked(settings)
    if not callable(truth):
        raise ConfigError(f"truth: got a {type(truth).__name__}; it must be a function of X.")
    frame = frame_named(X, None, "X")
    names = [name for name in frame.columns if name not in frame.origin.index]
    test = frame if test_inputs is None else frame_named(test_inputs, names, "test_inputs")
    schema, rows = noiseless(frame, _values(truth, frame, X), weights, names)
    noise = NoiseLaw(how.noise, how.noise_sd, lambda r, n: how.noise_sd * NOISES[how.noise](r, n))
    experiment = Experiment(schema, rows, schema.encode(test), _values(truth, test, X), noise)
    with blas_for():
        return analyse(spec, experiment, how)


def suggest(
    candidates: Any,
    n: int,
    criterion: str = "error",
    *,
    measured: Any = None,
    y: Any = None,
    weights: Any = None,
    test_inputs: Any = None,
    inputs: Sequence[str] | None = None,
    **settings: Any,
) -> Suggestion:
    """Choose the next `n` runs among the rows of `candidates`, by "error", "d", "a" or "alice",
    or to seek the target's "minimum" or "maximum".

    `measured` has the inputs of the runs so far. Their targets `y` tune the basis and the penalty.
    The error is a mean over `test_inputs`, which are the candidates by default.

    The settings are those of `fit`'s specification; `noise_sd` and `signal`; and the measured
    rows' `counts`, `sigma` or `exposure`.
    """
    asked = _taken(settings, Request.model_fields) | {"n": n, "criterion": criterion}
    measures = _taken(settings, Measures.model_fields)
    request, spec = Request.resolve(asked), Specification.checked(settings)
    with blas_for():
        given = Inputs.given(candidates, measured, y, weights, test_inputs, inputs, **measures)
        return plan(spec, given, request)


def _taken(settings: dict[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings.pop(name) for name in names if name in settings}


def _values(truth: Callable[[Any], Any], frame: Frame, form: Any) -> Floats:
    values = np.asarray(truth(_in_form_of(form, frame)))
    values = np.asarray(as_cells(values if values.ndim else np.full(len(frame), values), "truth"))
    if len(values) != len(frame) or values.dtype.kind not in "biuf":
        raise DataError(
            f"truth: it must give one number for each of the {len(frame)} rows of "
            f"{frame.origin.name}."
        )
    if not (is_finite := np.isfinite(values)).all():
        row = int(is_finite.argmin())
        raise DataError(f"truth: it gives {values[row]} at {frame.place(row)}.")
    return values.astype(float)


def _in_form_of(form: Any, frame: Frame) -> Any:
    """A copy of these inputs as a table, a series or an array, whichever `form` is."""
    columns = {n: np.array(c) for n, c in frame.columns.items() if n not in frame.origin.index}
    if isinstance(form, Mapping):
        return columns
    if hasattr(form, "columns"):
        is_named = any(isinstance(name, str) for name in form.columns)
        return type(form)(columns if is_named else np.column_stack(list(columns.values())))
    array = np.column_stack(list(columns.values()))
    array = array.astype(float) if array.dtype.kind in "iu" else array
    if np.ndim(form) == 2:
        return array
    return type(form)(array[:, 0], name=form.name) if hasattr(form, "name") else array[:, 0]
