"""How a table's columns become a model's inputs and target, when fitting and when predicting."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from pydantic import Field

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError, suggestion
from modelspec.core.registry import Record
from modelspec.formulas.derivatives import derivative
from modelspec.formulas.graph import Expression, evaluate, names_in
from modelspec.formulas.inversion import invert
from modelspec.formulas.parsing import parse, spell_out
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.labels import Label as Label
from modelspec.tables.labels import Labels
from modelspec.tables.reading import Reading

UNSEEN = -1.0


class Variable(Record):
    """A column, or a formula over columns. With `levels` it is a category, coded by position."""

    name: str
    formula: str | None = None
    levels: list[Label | None] | None = None
    is_date: bool = False
    readings: dict[str, Reading] = Field(default_factory=dict)

    @classmethod
    def find(cls, text: str, names: Collection[str], setting: str, origin: str) -> "Variable":
        """What a user means by `text`. A column's name wins over a formula."""
        if (column := match_name(text, names)) is not None:
            return cls(name=column)
        unknown, detail = text, ""
        try:
            formula = spell_out(text, names)
            used = names_in(parse(formula))
            absent = [name for name in used if match_name(name, names) is None]
            if used and not absent:
                for name in used:
                    formula = formula.replace(f"`{name}`", f"`{match_name(name, names)}`")
                return cls(name=text, formula=formula)
            unknown = absent[0] if absent else text
        except ConfigError as error:
            detail = f" {error}" if set(text) & set("()+*/^") else ""
        raise ConfigError(
            f'{setting}: no column "{unknown}" in {origin}. {suggestion(unknown, names)}{detail}'
        )

    @property
    def expression(self) -> Expression:
        return parse(self.formula) if self.formula else self.name

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(names_in(self.expression))) if self.formula else [self.name]

    def read_as(self, readings: Mapping[str, Reading]) -> "Variable":
        """With the types of its columns. A category's levels are still to be found."""
        own = {name: readings[name] for name in self.columns}
        is_category = not self.formula and own[self.name].is_category
        is_date = any(reading.kind == "date" and not reading.start for reading in own.values())
        return self.but(readings=own, levels=[] if is_category else None, is_date=is_date)

    def values(self, frame: Frame) -> Floats:
        """Numbers, with NaN where one is missing. A category's only tell its labels apart."""
        frame = frame.read(self.readings if frame.is_read else readings_of([self]))
        if self.levels is not None:
            codes = frame.columns[self.name].codes
            return np.where(codes < 0, np.nan, codes)
        columns = {name: _numbers(frame, name) for name in self.columns}
        if not self.formula:
            return columns[self.name]
        values = evaluate(self.expression, columns)
        undefined = ~np.isfinite(values) & ~np.isnan(list(columns.values())).any(axis=0)
        if undefined.any():
            row = int(undefined.argmax())
            given = ", ".join(f"{name} = {column[row]:g}" for name, column in columns.items())
            raise DataError(f"{frame.place(row)}: {self.name} is undefined at {given}.")
        return values

    def encode(self, frame: Frame) -> Floats:
        if self.levels is None:
            return self.values(frame)
        labels: Labels = frame.read(readings_of([self])).columns[self.name]
        return labels.positions(self.levels).astype(float)

    @property
    def decoded_name(self) -> str:
        """The name of what `decode` gives: `price` for `log(price)`."""
        return self.name if self._inverse(np.ones(1)) is None else self.columns[0]

    def decode(self, values: Floats) -> Floats:
        """Back to the column's own units, where the formula can be undone."""
        undone = self._inverse(values)
        return values if undone is None else undone

    def decode_range(self, low: Floats, high: Floats, inside: Floats) -> tuple[Floats, Floats]:
        """`decode` for intervals. One that reaches across the pole of 1/y has no end there."""
        if not self.formula:
            return low, high
        inside = np.clip(inside, low, high)
        centre, step = self.decode(inside), 1e-9 * (high - low)
        rising = np.sign(self.decode(inside + step) - self.decode(inside - step))
        ends = []
        for end, side in ((self.decode(low), -rising), (self.decode(high), rising)):
            ends.append(np.where((end - centre) * side < 0, np.copysign(np.inf, side), end))
        return np.minimum(*ends), np.maximum(*ends)

    def deviations(self, sigma: Floats, values: Floats) -> Floats:
        """Standard uncertainties of the column as those of its formula, where that has `values`."""
        if not self.formula or (column := self._inverse(values)) is None:
            return sigma
        name = self.columns[0]
        return np.abs(sigma * evaluate(derivative(self.expression, name), {name: column}))

    def _inverse(self, values: Floats) -> Floats | None:
        return invert(self.expression, values)


class Schema(Record):
    """`columns` are those that the inputs read, in the order that an unnamed array has them."""

    columns: list[str]
    inputs: list[Variable]
    target: Variable
    weights: Variable | None = None
    sigma: Variable | None = None
    exposure: Variable | None = None

    @property
    def subject(self) -> Variable:
        """What the scores are of: the target, or with an exposure its rate."""
        target, exposure = self.target, self.exposure
        return target.but(name=f"{target.name} / {exposure.name}") if exposure else target

    def encode(self, frame: Frame) -> Floats:
        """The n × d matrix of inputs."""
        frame = frame.read(readings_of(self.inputs))
        x = np.empty((len(frame), len(self.inputs)), order="F")
        for place, variable in enumerate(self.inputs):
            x[:, place] = variable.encode(frame)
        refuse_infinite(x, frame, [variable.name for variable in self.inputs])
        return x


def columns_of(variables: Iterable[Variable | None]) -> list[str]:
    return list(dict.fromkeys(column for v in variables if v for column in v.columns))


def readings_of(variables: Iterable[Variable]) -> dict[str, Reading]:
    """How these variables read their columns. One from a format 1 model may not know."""
    return {
        name: v.readings.get(name) or Reading(kind="unknown", is_category=v.levels is not None)
        for v in variables
        for name in v.columns
    }


def refuse_infinite(values: Floats, frame: Frame, names: list[str]) -> None:
    # A sum makes no copy. It is finite unless a value is missing, huge or infinite.
    with np.errstate(over="ignore", invalid="ignore"):
        is_finite = np.isfinite(values.sum())
    if not is_finite and np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values.reshape(len(frame), -1)))[0]
        raise DataError(
            f'{frame.place(row)}, column "{names[place]}": the value is infinite. '
            "Mend it, or leave it empty."
        )


def _numbers(frame: Frame, name: str) -> Floats:
    """A formula may also use a category, such as the classes, if its labels are numbers."""
    if not isinstance(column := frame.columns[name], Labels):
        return np.asarray(column)
    try:
        return np.array([*column.labels, np.nan], dtype=float)[column.codes]
    except ValueError as error:
        raise frame.origin.error(f'column "{name}" must hold numbers: {error}.') from None
