"""Reading a calibration backwards: the input that gives a measured output.

The interval holds every input whose own prediction interval holds the measurement. All searching
is done in shares of the input's range, and on the target's fitted scale, such as 1/T.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Mask
from modelspec.core.errors import ConfigError, DataError
from modelspec.explain.marks import Marks
from modelspec.formulas.graph import evaluate
from modelspec.formulas.inversion import undoing
from modelspec.model.fitted import FittedModel
from modelspec.model.ranges import column_ranges
from modelspec.tables.frames import as_frame

STEPS = 4_096  # across the training range
MARGIN = STEPS // 4  # beyond each end: noise alone takes a measurement past the last standard
HALVINGS = 42
FLAT = 1e-7  # of the curve's rise: what a solver may leave of a shape constraint


class Calibration:
    """A monotone model of one column."""

    def __init__(self, model: FittedModel) -> None:
        self.model, self.column = model, _only_column(model)
        self.range = column_ranges(model)[self.column]
        shares = np.arange(-MARGIN, STEPS + MARGIN + 1) / STEPS
        with np.errstate(all="ignore"):  # the margins may leave a formula's domain
            inputs, curve = self.range.at(shares), self._curve(shares)
            self.sign = self._direction(inputs[MARGIN:-MARGIN], curve[MARGIN:-MARGIN])
            self.order = np.sign(inputs[-MARGIN - 1] - inputs[MARGIN])
            goes_on = (self.sign * np.diff(curve) > 0) & (self.order * np.diff(inputs) > 0)
        goes_on &= np.isfinite(inputs[:-1]) & np.isfinite(inputs[1:])
        before, after = _leading(goes_on[:MARGIN][::-1]), _leading(goes_on[-MARGIN:])
        self.shares = shares[MARGIN - before : MARGIN + STEPS + after + 1]

    def encode(self, y: Any) -> Floats:
        """Measurements in the units that `predict` gives, on the fitted scale."""
        target = self.model.schema.target
        if undoing(target.expression) is None:
            target = target.but(formula=None)
        return target.values(as_frame({target.columns[0]: y if np.ndim(y) else [y]}))

    def inputs(self, measured: Floats) -> Floats:
        """NaN where a measurement is missing, or the curve does not reach it."""
        shares = self._crossing(self._curve, measured)
        return self.range.at(np.where(np.isfinite(shares), shares, np.nan))

    def interval(self, measured: Floats, level: float) -> tuple[Floats, Floats]:
        """An end is infinite where the calibration sets no bound."""

        def edge(side: int) -> Callable[[Floats], Floats]:
            return lambda shares: self._band(shares, level)[side]

        leading, trailing = (edge(1), edge(0)) if self.sign > 0 else (edge(0), edge(1))
        shares = np.array(
            [self._crossing(leading, measured), self._crossing(trailing, measured, last=True)]
        )
        shares[:, (shares[0] == np.inf) | (shares[1] == -np.inf)] = np.nan
        is_found = np.isfinite(shares)
        ends = np.where(is_found, self.range.at(np.where(is_found, shares, 0)), self.order * shares)
        return np.minimum(*ends), np.maximum(*ends)

    def marks(self, measured: Floats, inputs: Floats) -> Marks:
        name, (low, high) = self.model.schema.target.decoded_name, self.range.ends
        rounding = 1e-9 * (high - low)
        outside = (inputs < low - rounding) | (inputs > high + rounding)
        return {
            f"{name} is missing": np.isnan(measured),
            f"{name} is beyond the calibration": np.isnan(inputs) & ~np.isnan(measured),
            f"{self.column} is outside the training range": outside,
        }

    def _crossing(
        self, curve: Callable[[Floats], Floats], measured: Floats, last: bool = False
    ) -> Floats:
        """The first or last share at which a curve meets each value; ±∞ if beyond the search."""
        flip = -1 if last else 1
        shares, goal = self.shares[::flip], flip * self.sign * measured
        values = flip * self.sign * curve(shares)
        # Outside the range a band may flare faster than the curve moves, which ends the search.
        start = values[: 1 + _leading((shares < 0) | (shares > 1))].argmin()
        shares, reached = shares[start:], np.maximum.accumulate(values[start:])
        place = np.clip(reached.searchsorted(goal), 1, len(shares) - 1)
        short, past = shares[place - 1], shares[place]
        for _ in range(HALVINGS):
            middle = (short + past) / 2
            is_short = flip * self.sign * curve(middle) < goal
            short, past = np.where(is_short, middle, short), np.where(is_short, past, middle)
        rounding = 1e-12 * (reached[-1] - reached[0])
        cases = [np.isnan(goal), goal < reached[0] - rounding, goal > reached[-1] + rounding]
        return np.select(cases, [np.nan, -flip * np.inf, flip * np.inf], past)

    def _encoded(self, shares: Floats) -> Floats:
        columns = {self.column: self.range.at(shares)}
        inputs = self.model.schema.inputs
        return np.column_stack([evaluate(v.expression, columns) for v in inputs])

    def _curve(self, shares: Floats) -> Floats:
        x, predictor = self._encoded(shares), self.model.predictor
        return np.where(np.isfinite(x).all(axis=1), predictor.point(x), np.nan)

    def _band(self, shares: Floats, level: float) -> tuple[Floats, Floats]:
        return self.model.band(self._encoded(shares), level)[:2]

    def _direction(self, inputs: Floats, curve: Floats) -> float:
        name = self.model.schema.target.decoded_name
        refusal = f"The model cannot be read backwards: {name}"
        if not (is_defined := np.isfinite(curve)).all():
            place = inputs[is_defined.argmin()]
            raise DataError(f"{refusal} is undefined at {self.column} = {place:.4g}.")
        if np.ptp(curve) <= 1e-13 * np.abs(curve).max():
            raise DataError(f"{refusal} does not change with {self.column}.")
        for sign in (1.0, -1.0):
            if not _falls_back(sign * curve).any():
                return sign
        turn = max(_falls_back(curve).argmax(), _falls_back(-curve).argmax()) - 1
        raise DataError(
            f"{refusal} is not monotone, and turns near {self.column} = {inputs[turn]:.4g}. "
            f"Fit one side of the turn, or fit with constraints.{self.range.variable.name}"
            "=increasing or decreasing."
        )


def _only_column(model: FittedModel) -> str:
    columns = list(dict.fromkeys(c for variable in model.schema.inputs for c in variable.columns))
    if model.classes or len(columns) > 1 or model.schema.inputs[0].levels is not None:
        raise ConfigError(
            "Only a regression on one numeric column can be read backwards. This model predicts "
            f"{model.schema.target.name} from {', '.join(columns)}."
        )
    if model.schema.exposure:
        raise ConfigError("A model of totals over an exposure cannot be read backwards.")
    if columns[0] not in column_ranges(model):
        raise ConfigError(
            f"The model cannot be read backwards: its inputs, {', '.join(model.inputs)}, do not "
            f"tell the range of {columns[0]}. Fit it with {columns[0]} itself among the inputs."
        )
    return columns[0]


def _falls_back(curve: Floats) -> Mask:
    return np.asarray(curve < np.maximum.accumulate(curve) - FLAT * np.ptp(curve))


def _leading(flags: Mask) -> int:
    """How many are true before the first that is false."""
    return int(np.logical_and.accumulate(flags).sum())
