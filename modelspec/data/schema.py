"""How a table's columns become a model's inputs and target, when fitting and when predicting."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, DataError, suggestion
from modelspec.core.registry import Record
from modelspec.formulas.graph import Expression, evaluate, names_in
from modelspec.formulas.inversion import invert
from modelspec.formulas.parsing import parse, spell_out
from modelspec.tables import canonical
from modelspec.tables.frames import Column, Frame, match_name

Label = bool | int | float | str
UNSEEN = -1.0


class Variable(Record):
    """A column, or a formula over columns. With `levels` it is a category, coded by position."""

    name: str
    formula: str | None = None
    levels: list[Label | None] | None = None
    is_date: bool = False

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
        return list(dict.fromkeys(names_in(self.expression)))

    def values(self, frame: Frame) -> Column:
        """Labels for a category, else numbers with NaN where one is missing."""
        if not self.formula:
            column = _column(frame, self.name)
            return column if self.levels is not None else self._numbers(frame, self.name)
        columns = {name: self._numbers(frame, name) for name in self.columns}
        values = evaluate(self.expression, columns)
        undefined = ~np.isfinite(values) & ~np.isnan(list(columns.values())).any(axis=0)
        if undefined.any():
            row = int(undefined.argmax())
            given = ", ".join(f"{name} = {column[row]:g}" for name, column in columns.items())
            raise DataError(f"{frame.place(row)}: {self.name} is undefined at {given}.")
        return values

    def encode(self, frame: Frame) -> Floats:
        values = self.values(frame)
        return values if self.levels is None else _codes(values, self.levels)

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

    def _inverse(self, values: Floats) -> Floats | None:
        return invert(self.expression, values)

    def _numbers(self, frame: Frame, name: str) -> Floats:
        column = _column(frame, name)
        if column.dtype.kind == "M":
            return decimal_years(column)
        if column.dtype.kind != "O":
            return column.astype(float, copy=False)
        numbers = np.empty(len(column))
        for row, value in enumerate(column):
            try:
                is_date = self.is_date and isinstance(value, str)
                numbers[row] = decimal_years(np.array(value, "M8[ms]")) if is_date else value
            except (ValueError, TypeError):
                expected = "a date such as 2024-01-31" if self.is_date else "a number"
                raise DataError(
                    f'{frame.place(row)}, column "{name}": got {value!r}; it must be {expected}.'
                ) from None
        return numbers


class Schema(Record):
    """`columns` are those that the inputs read, in the order that an unnamed array has them."""

    columns: list[str]
    inputs: list[Variable]
    target: Variable

    def encode(self, frame: Frame) -> Floats:
        """The n × d matrix of inputs."""
        x = np.empty((len(frame), len(self.inputs)), order="F")
        for place, variable in enumerate(self.inputs):
            x[:, place] = variable.encode(frame)
        refuse_infinite(x, frame, [variable.name for variable in self.inputs])
        return x


def columns_of(variables: Sequence[Variable | None]) -> list[str]:
    return list(dict.fromkeys(column for v in variables if v for column in v.columns))


def refuse_infinite(values: Floats, frame: Frame, names: list[str]) -> None:
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values.reshape(len(frame), -1)))[0]
        raise DataError(
            f'{frame.place(row)}, column "{names[place]}": the value is infinite. '
            "Mend it, or leave it empty."
        )


def decimal_years(dates: Column) -> Floats:
    """Dates as 2024.5 and the like, so that a year's season has the period 1."""
    years = dates.astype("M8[Y]")
    start, end = years.astype("M8[D]"), (years + 1).astype("M8[D]")
    return np.asarray(1970 + years.astype(float) + (dates - start) / (end - start))


def distinct_labels(column: Column) -> set[Label | None]:
    import pandas as pd

    return {None if pd.isna(label) else _plain_label(label) for label in pd.unique(column)}


def _plain_label(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, Label) else str(label)


def _column(frame: Frame, name: str) -> Column:
    if (found := match_name(name, frame.columns)) is None:
        raise DataError(
            f'The model needs a column "{name}", and {frame.origin} has none. '
            f"Its columns are: {', '.join(list(frame.columns)[:30])}."
        )
    return frame.columns[found]


def _codes(labels: Column, levels: list[Label | None]) -> Floats:
    import pandas as pd

    exact = {str(level): code for code, level in enumerate(levels) if level is not None}
    loose = {canonical(text): code for text, code in exact.items()}
    positions, distinct = pd.factorize(labels)
    texts = [str(_plain_label(label)) for label in distinct]
    codes = [exact.get(text, loose.get(canonical(text), UNSEEN)) for text in texts]
    missing = levels.index(None) if None in levels else UNSEEN
    return np.asarray(np.array([*codes, missing], dtype=float)[positions])
