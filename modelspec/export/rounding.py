"""How far a program strays from its model by rounding, and whether that can be allowed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.export.program import Program
from modelspec.export.steps import operations
from modelspec.formulas.graph import evaluate
from modelspec.model.fitted import FittedModel
from modelspec.model.ranges import column_ranges

FEWEST_PROBES, MOST_PROBES = 500, 20_000
WORK = 1e8  # operations for all the probes together, which take about a second
ON_THE_ENDS = 0.01  # the share of the probes at each end of an input's range
USELESS = 0.01  # of the largest result
HARMLESS = {"float": 1e-6, "double": 1e-13}  # likewise: a few roundings of the result itself


@dataclass(frozen=True)
class Rounding:
    """The largest distance at so many `probes`: outright, and in the terms of any tolerance."""

    precision: str
    probes: int
    error: float
    weighted: float
    largest_result: float

    def is_harmless(self, model: FittedModel) -> bool:
        """Whether no costlier program is worth trying."""
        if (tolerance := model.account.tolerance) and self.precision == "float":
            return tolerance.error + self.weighted <= tolerance.limit
        return self.error <= HARMLESS[self.precision] * self.largest_result

    def check(self, model: FittedModel) -> None:
        precision, tolerance = self.precision, model.account.tolerance
        remedy = "Export as double" if precision == "float" else "Fit a lower degree, or splines"
        if not self.error <= USELESS * self.largest_result:
            harm = f"loses up to {self.error:.2g} to rounding"
            harm = harm if np.isfinite(self.error) else "overflows"
            raise ConfigError(f"Cannot export this model: it {harm} in {precision}. {remedy}.")
        if tolerance and not tolerance.error + self.weighted <= tolerance.limit:
            if max(tolerance.error, self.weighted) < tolerance.limit:
                remedy = f"Fit to a tolerance of {0.9 * (tolerance.limit - self.weighted):.2g}"
            elif tolerance.error > tolerance.limit:
                remedy = "Fit to a smaller tolerance, or on more points"
            raise ConfigError(
                f"Cannot export this model within its tolerance of {tolerance.limit:g}: it errs by "
                f"{tolerance.error:.4g}, and rounding in {precision} adds {self.weighted:.2g}. "
                f"{remedy}."
            )


@np.errstate(all="ignore")
def rounding_of(model: FittedModel, program: Program, precision: str) -> Rounding:
    """By running the program at this precision, over the model's range."""
    count = int(np.clip(WORK / (1 + operations(program.steps).total()), FEWEST_PROBES, MOST_PROBES))
    x, given = _probes(model, program, count)
    exact = model.predictor.response.readout_values(model.predictor.scores(x), model.schema.target)
    is_defined = np.isfinite(x).all(axis=1) & np.isfinite(exact).all(axis=1)
    computed = program.run(given, np.float32 if precision == "float" else np.float64)
    errors, sizes = np.abs(computed - exact)[is_defined], np.abs(exact[is_defined])
    tolerance = model.account.tolerance
    weighted = errors * tolerance.weights(sizes) if tolerance else errors
    return Rounding(precision, count, *(float(v.max(initial=0)) for v in (errors, weighted, sizes)))


def _probes(model: FittedModel, program: Program, count: int) -> tuple[Floats, dict[str, Any]]:
    """Random inputs, as the model takes them and as the program does."""
    random, ranges = np.random.default_rng(0), column_ranges(model)
    names = {argument.column: argument.name for argument in program.arguments}
    labels = {argument.column: argument.labels for argument in program.arguments}

    def shares() -> Any:
        return np.clip(random.uniform(-ON_THE_ENDS, 1 + ON_THE_ENDS, count), 0, 1)

    columns = {column: known.at(shares()) for column, known in ranges.items()}
    # A column of unknown range is never read for its value, as its formulas are drawn instead.
    given = {name: columns.get(column, np.zeros(count)) for column, name in names.items()}
    x = np.empty((count, len(model.inputs)))
    for place, variable in enumerate(model.schema.inputs):
        low, high = model.account.low[place], model.account.high[place]
        if variable.levels is not None:
            x[:, place] = codes = random.integers(len(variable.levels), size=count)
            given[names[variable.name]] = np.array(labels[variable.name], object)[codes]
        elif set(variable.columns) <= set(ranges):
            x[:, place] = evaluate(variable.expression, columns)
        else:
            x[:, place] = given[program.formulas[place]] = low + (high - low) * shares()
    return x, given
