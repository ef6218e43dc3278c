"""A table with its columns given their roles, and its usable rows encoded."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.errors import DataError
from modelspec.data.rows import Examples, Rows
from modelspec.data.scan import Scan
from modelspec.data.schema import Schema, Variable, readings_of, refuse_infinite
from modelspec.data.shards import NoRows, Shards
from modelspec.tables.frames import Frame
from modelspec.tables.labels import Label, find_levels
from modelspec.tables.origin import Origin

Missing = Literal["fill", "drop", "error"]

_SINGULAR = {"weights": "weight", "counts": "count"}

MAX_CLASSES = 100
LARGEST_VALUE = 1e150  # squares must not overflow


@dataclass(frozen=True)
class Needs:
    """What the rest of a specification asks of the data."""

    seed: int = 0
    classes: bool = False
    groups: str | None = None
    order: str | bool | None = None
    """A column of times, or True for the rows' own order."""
    loss_degree: float = 2.0
    """An error s times as large costs s to this power."""
    worst_case: bool = False
    """Whether the largest error alone counts."""
    has_variance: bool = False
    """Whether the loss itself says how the noise varies, as a likelihood does."""
    intercept: bool = True
    """Without one, a constant column is an input like any other."""
    numbers: Sequence[str] = ()
    """Inputs that must stay numbers, however much they look like labels."""
    categories: Sequence[str] = ()
    """Inputs that must be categories."""
    named: Callable[[Sequence[str], str], Sequence[str]] = lambda columns, target: ()
    """Given the columns and the target, those that a law names: inputs, however they look."""
    takes_others: bool = True
    """Whether the other columns are default inputs too."""


@dataclass(frozen=True)
class Roles:
    """Which column is what. It turns a frame into rows."""

    schema: Schema
    measures: Mapping[str, Variable] = field(default_factory=dict)
    groups: Variable | None = None
    order: Variable | None = None
    is_ordered: bool = False
    """With no `order`, the rows' own order is that of time."""
    missing: Missing = "fill"
    loss_degree: float = 2.0

    @property
    def variables(self) -> list[Variable]:
        others = filter(None, (*self.measures.values(), self.groups, self.order))
        return [self.schema.target, *self.schema.inputs, *others]

    @property
    def counted(self) -> list[Variable]:
        """The variables that decide which rows are used, and which levels there are."""
        inputs = [v for v in self.schema.inputs if v.levels is not None or self.missing != "fill"]
        return [v for v in (self.schema.target, *inputs, *self.measures.values(), self.groups) if v]

    def map(self, change: Callable[[Variable], Variable]) -> "Roles":
        """With every variable changed."""
        inputs, target = list(map(change, self.schema.inputs)), change(self.schema.target)
        return replace(
            self,
            schema=self.schema.but(inputs=inputs, target=target),
            measures={role: change(variable) for role, variable in self.measures.items()},
            groups=self.groups and change(self.groups),
            order=self.order and change(self.order),
        )

    def left_out(self, frame: Frame) -> dict[str, Mask]:
        """The rows that are not used, each under its first reason."""
        unusable = np.isnan(self.schema.target.values(frame))
        reasons = {"no target": unusable}
        for role in self.measures:
            is_zero = (self._measure(role, frame, unusable) == 0) & ~unusable
            reasons[f"zero {_SINGULAR.get(role, role)}"], unusable = is_zero, unusable | is_zero
        if self.missing != "fill":
            gaps = np.isnan([v.values(frame) for v in self.schema.inputs]) & ~unusable
            if self.missing == "error" and gaps.any():
                row, place = np.argwhere(gaps.T)[0]
                raise DataError(
                    f'{frame.place(row)}, column "{self.schema.inputs[place].name}": the value is '
                    "missing, and data.missing=error. Use data.missing=fill or data.missing=drop."
                )
            reasons["a missing input"] = np.asarray(gaps.any(axis=0))
        return reasons

    def usable(self, frame: Frame) -> Frame:
        unusable = np.any(list(self.left_out(frame).values()), axis=0)
        return frame[~unusable] if unusable.any() else frame

    def encode(self, frame: Frame) -> Rows:
        frame = self.usable(frame)
        y = np.array(self.schema.target.encode(frame))
        refuse_infinite(y, frame, [self.schema.target.name])
        _refuse_huge(self.schema.target.name, np.abs(y).max(initial=0))
        own = {role: np.array(variable.values(frame)) for role, variable in self.measures.items()}
        if "sigma" in own:  # the loss is then that of the residuals in standard uncertainties
            own["sigma"] = self.schema.target.deviations(own["sigma"], y) ** -self.loss_degree
        w = reduce(np.multiply, own.values()) if own else np.ones(len(frame))
        y = y / own["exposure"] if "exposure" in own else y
        group, time = (
            _complete(role, frame) if role else None for role in (self.groups, self.order)
        )
        time = frame.index * 1.0 if self.is_ordered and time is None else time
        return Rows(
            self.schema.encode(frame),
            y,
            w,
            frame.index,
            group,
            time,
            own.get("counts"),
            own.get("exposure"),
        )

    def _measure(self, role: str, frame: Frame, ignored: Mask) -> Floats:
        values, allowed = self.measures[role].values(frame), "0 or more"
        is_valid = np.isfinite(values) & (values >= 0)
        if role == "sigma":
            is_valid, allowed = is_valid & (values > 0), "above 0"
        elif role == "exposure":  # leaving such a row out would lose a part of the total
            is_valid &= (values > 0) | (self.schema.target.values(frame) == 0)
            allowed = "above 0, or 0 where the target is 0 too"
        if (is_bad := ~is_valid & ~ignored).any():
            row, name = int(is_bad.argmax()), _SINGULAR.get(role, role)
            raise DataError(
                f"{frame.place(row)}: the {name} is {values[row]:g}; it must be {allowed}."
            )
        return values


@dataclass(frozen=True)
class Dataset:
    """`test` holds rows set apart by their source, and `truth` noiseless ones that integrate J."""

    roles: Roles
    examples: Examples
    name: str
    read: int
    left_out: Mapping[str, int]
    notes: list[str] = field(default_factory=list)
    lines: Integers | range | None = None
    test: "Dataset | None" = None
    truth: Examples | None = None
    is_relative: bool = False
    """Whether the weights make the fit minimise relative error."""

    @property
    def schema(self) -> Schema:
        return self.roles.schema

    def but(self, **changes: Any) -> "Dataset":
        return replace(self, **changes)

    def binary(self) -> "Dataset":
        """With its target of 0 and 1 as two classes, whose codes they are already."""
        target = self.schema.target
        readings = {name: own.but(is_category=True) for name, own in target.readings.items()}
        schema = self.schema.but(target=target.but(levels=[0, 1], readings=readings))
        return self.but(roles=replace(self.roles, schema=schema))

    def alike(self, scan: Scan) -> "Dataset":
        """Another table, read with this one's roles and categories."""
        roles = replace(self.roles, groups=None, order=None, is_ordered=False)
        frames, name = scan.frames(readings_of(roles.variables)), scan.head.origin.name
        other = _gather(roles, frames, name, self.examples.seed, _census(roles, frames, name)[0])
        self.notes.extend(f"in {name}, {note}" for note in scan.head.origin.notes)
        return other.but(lines=scan.lines)


def build(
    roles: Roles, frames: Shards[Frame], origin: Origin, seed: int, narrow: Shards[Frame]
) -> Dataset:
    """Find each category's levels in one pass, and encode the rows.

    `narrow` has the same rows, with no more columns than `roles.counted` read.
    """
    counts, labels = _census(roles, narrow, origin.name)
    found: dict[str, dict[Label | None, int]] = {}
    for (name, label), count in labels.items():
        found.setdefault(name, {})[label] = count

    def leveled(variable: Variable) -> Variable:
        if variable.levels is None:
            return variable
        levels, remarks = find_levels(found[variable.name], variable.readings[variable.name])
        origin.note(*(f'in "{variable.name}", {remark}' for remark in remarks))
        return variable.but(levels=levels)

    if labels:
        roles = roles.map(leveled)
        _check_classes(roles.schema.target)
    return _gather(roles, frames, origin.name, seed, counts).but(notes=list(origin.notes))


Census = tuple[Counter[str], Counter[tuple[str, Label | None]]]


def _census(roles: Roles, frames: Shards[Frame], name: str) -> Census:
    try:
        return frames.reduce(partial(_count, roles))
    except NoRows:
        raise DataError(f"There are no rows in {name}.") from None


def _count(roles: Roles, frame: Frame) -> Census:
    counts = Counter({reason: int(rows.sum()) for reason, rows in roles.left_out(frame).items()})
    counts["read"] = len(frame)
    names = {variable.name for variable in roles.variables if variable.levels is not None}
    usable = roles.usable(frame) if names else frame
    found = {(n, label): k for n in names for label, k in usable.columns[n].counts().items()}
    return counts, Counter(found)


def _gather(
    roles: Roles, frames: Shards[Frame], name: str, seed: int, counts: Counter[str]
) -> Dataset:
    read = counts.pop("read")
    left_out = {reason: count for reason, count in counts.items() if count}
    if read == sum(left_out.values()):
        raise DataError(f"No row of {name} can be used: each has {' or '.join(left_out)}.")
    nbytes = 8.0 * read * (len(roles.schema.inputs) + 4)
    examples = Examples(frames.map(roles.encode).kept(nbytes), seed)
    sizes = np.fmax(-examples.extent.low, examples.extent.high)
    for variable, size in zip(roles.schema.inputs, sizes.tolist(), strict=True):
        _refuse_huge(variable.name, size)
    return Dataset(roles, examples, name, read, left_out)


def _complete(variable: Variable, frame: Frame) -> Floats:
    values = np.array(variable.encode(frame), dtype=float)
    if np.isnan(values).any():
        place = frame.place(int(np.isnan(values).argmax()))
        raise DataError(f'{place}, column "{variable.name}": the evaluation needs this value.')
    return values


def _refuse_huge(name: str, size: float) -> None:
    if size > LARGEST_VALUE:
        raise DataError(f'Column "{name}" has values beyond {LARGEST_VALUE:g}. Rescale it.')


def _check_classes(target: Variable) -> None:
    if target.levels is None or 2 <= len(target.levels) <= MAX_CLASSES:
        return
    raise DataError(
        f'The target "{target.name}" is read as classes, and has {len(target.levels)} of them, '
        f"such as {target.levels[0]!r}. A classifier takes 2 to {MAX_CLASSES} classes; "
        "a regression takes numbers."
    )
