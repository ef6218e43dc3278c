"""What a model says of new rows, in a file from `task=predict` and from a server alike."""

from typing import Any

from numpy.typing import NDArray
from pydantic import Field

from modelspec.api.model import Model
from modelspec.core.registry import Record
from modelspec.data.roles import Text
from modelspec.data.schema import Variable, readings_of
from modelspec.explain.marks import Marks, marks_of
from modelspec.tables.frames import Frame, match_name

Column = NDArray[Any]
Answer = tuple[dict[str, Column], Marks]


class Question(Record):
    """What is wanted beside the prediction.

    A field here is a setting of `task=predict`, and a parameter of a served model.
    """

    interval: float | None = Field(default=None, gt=0, lt=1)
    """The chance that an interval holds a new observation, such as 0.9. By default, none."""
    confidence: float | None = Field(default=None, gt=0, lt=1)
    """The chance that an interval holds the true curve, such as 0.95. By default, none."""
    derivative: Text | None = None
    """A column: add the prediction's slope in it, with its standard error."""
    probabilities: bool = False
    """Whether to add each class's probability."""

    def answer(self, model: Model, frame: Frame) -> Answer:
        values = model.predict(frame)
        columns = {"prediction": values}
        if values.ndim == 2:
            columns = {"prediction": model.predictor.response.point(values)}
            taus = [name.removeprefix("q") for name in model.predictor.response.outputs]
            columns |= _each("quantile", taus, values)
        if self.interval:
            columns["lower"], columns["upper"] = model.predict_interval(frame, self.interval)
        if self.confidence:
            low, high = model.confidence_interval(frame, self.confidence)
            columns |= _outputs("curve_lower", low, model) | _outputs("curve_upper", high, model)
        if self.derivative:
            slopes, errors = model.derivative(frame, self.derivative)
            columns |= _outputs("derivative", slopes, model)
            columns |= _outputs("derivative_se", errors, model)
        if self.probabilities:
            columns |= _each("probability", model.classes or [], model.predict_proba(frame))
        return columns, marks_of(model.trained, frame)


def typed(frame: Frame, needed: list[Variable], model: Model) -> Frame:
    """With the columns of the rows' weights, sigma and exposure too, as far as it has them."""
    roles = filter(None, (model.schema.weights, model.schema.sigma, model.schema.exposure))
    present = [role for role in roles if all(match_name(c, frame.columns) for c in role.columns)]
    return frame.read(readings_of([*needed, *present]))


def _outputs(kind: str, values: Column, model: Model) -> dict[str, Column]:
    return (
        _each(kind, model.predictor.response.outputs, values) if values.ndim > 1 else {kind: values}
    )


def _each(kind: str, labels: list[Any], values: Column) -> dict[str, Column]:
    return {f"{kind}[{label}]": column for label, column in zip(labels, values.T, strict=True)}
