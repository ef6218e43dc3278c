"""Which column is what, and how each is read. Every table passes through `dataset_of`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from modelspec.core.arrays import Floats, Mask
from modelspec.core.errors import ConfigError, DataError
from modelspec.core.registry import Record
from modelspec.data.dataset import Dataset, Missing, Needs, Roles, build
from modelspec.data.rows import SAMPLE_ROWS, lottery
from modelspec.data.scan import Scan
from modelspec.data.schema import Schema, Variable, columns_of, readings_of
from modelspec.tables.dialect import Texts
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.origin import Origin
from modelspec.tables.reading import Reading
from modelspec.tables.relevance import examine, is_index, measured, varied, why_labels

BLANK = ("constant", "empty")

Readings = dict[str, Reading]
# YAML reads a column named 2020 as a number.
Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


class Measures(Record):
    """The roles that give each row a number of its own.

    A field here is a setting of `data=file`, a keyword of `fit` and a key of `Roles.measures`.
    """

    weights: Text | None = None
    """A column or a formula. Weights only compare the rows: their scale changes nothing."""
    counts: Text | None = None
    """How many observations each row stands for, exactly as if they were written out."""
    sigma: Text | None = None
    """Each row's known standard uncertainty, in the units of the target's column."""
    exposure: Text | None = None
    """The time or size that the target is a total over. The rate is fitted, weighted by it."""


class Choices(Measures):
    """The columns that the user chose for each role."""

    target: Text | None = None
    """The column to predict, or a formula such as `log(price)`."""
    inputs: Texts | None = None
    """Columns and formulas. By default, every other column that can tell something."""
    exclude: Texts | None = None
    """Columns to leave out of those default inputs."""
    missing: Missing = "fill"
    """For a missing input: `fill` in the median and fit an offset, `drop` the row, or `error`."""

    @property
    def measures(self) -> dict[str, str]:
        return {role: text for role in Measures.model_fields if (text := getattr(self, role))}

    @property
    def mentions(self) -> list[str]:
        return [*filter(None, [self.target]), *(self.inputs or ()), *self.measures.values()]


def dataset_of(scan: Scan, choices: Choices, needs: Needs) -> Dataset:
    origin, roles = scan.head.origin, _cast(scan.head, choices, needs)
    roles, named = _with_named(scan.head, roles, choices, needs)
    needs = replace(needs, numbers=[*needs.numbers, *named])
    readings, reasons, sample = _learn(scan, roles, needs)
    reasons = {name: reason for name, reason in reasons.items() if name not in named}
    if choices.inputs is None and not origin.is_array:
        roles = _informative(roles, reasons, origin)
    if sample is not None:
        readings |= _groups(roles, readings, sample, needs, _share(scan))
    roles = roles.map(lambda variable: variable.read_as(readings))
    if roles.order and roles.order.levels is not None:
        raise ConfigError(f'evaluation.order: "{roles.order.name}" must hold numbers or dates.')
    columns = columns_of(roles.schema.inputs)
    if origin.is_array:  # it comes back for prediction with the columns it has now, used or not
        others = set(columns_of([roles.schema.target, *roles.measures.values()])) - set(columns)
        columns = [name for name in scan.head.columns if name not in others]
    if roles.schema.target.levels is not None and (
        own := {"sigma", "exposure"} & set(roles.measures)
    ):
        raise ConfigError(f"{origin.setting(own.pop())}: it goes with numbers, not with classes.")
    # A new row's weight can be read only if it does not depend on that row's target.
    stated = {
        role: variable
        for role, variable in roles.measures.items()
        if role in ("sigma", "exposure")
        or (role == "weights" and not set(variable.columns) & set(roles.schema.target.columns))
    }
    roles = replace(roles, schema=roles.schema.but(columns=columns, **stated))
    readings = readings_of(roles.variables)
    origin.note(*(note for name, reading in readings.items() for note in reading.notes(name)))
    frames = scan.frames(readings)
    narrow = frames if frames.is_kept else scan.frames(readings_of(roles.counted))
    return build(roles, frames, origin, needs.seed, narrow).but(lines=scan.lines)


def _cast(head: Frame, choices: Choices, needs: Needs) -> Roles:
    """With no `inputs`, they are the columns that no other role uses. Nothing has a type yet."""
    origin, setting = head.origin, head.origin.setting

    def find(text: str, where: str) -> Variable:
        return Variable.find(text, head.columns, where, origin.name)

    if not choices.target:
        known = ", ".join(filter(None, head.columns))
        raise ConfigError(f"data.target: name the column to predict. {origin.name} has: {known}.")
    target = find(choices.target, setting("target"))
    measures = {role: find(text, setting(role)) for role, text in choices.measures.items()}
    groups = find(needs.groups, "evaluation") if needs.groups else None
    order = find(needs.order, "evaluation") if isinstance(needs.order, str) else None
    for key in ("categories", "numbers"):
        for name in getattr(origin.dialect, key) or ():
            find(name, setting(key))
    excluded = [find(text, setting("exclude")) for text in choices.exclude or ()]
    if choices.inputs is None:
        taken = set(columns_of([target, groups, *measures.values(), *excluded]))
        taken -= {match_name(name, head.columns) for name in needs.categories} - {target.name}
        free = [name for name in head.columns if name not in taken]
        inputs = [Variable(name=name) for name in free if not is_index(head, name)]
        if len(inputs) < len(free):
            origin.note("the index is left out")
    else:
        inputs = [v for t in choices.inputs if (v := find(t, setting("inputs"))) not in excluded]
    if not inputs:
        raise ConfigError(f"{setting('inputs')}: no column of {origin.name} is left as an input.")
    ((name, uses),) = Counter(variable.name for variable in (*inputs, target)).most_common(1)
    if uses > 1:
        raise ConfigError(f'{setting("inputs")}: "{name}" is named twice, or is the target too.')
    if "sigma" in measures and (clash := {"weights", "exposure"} & set(measures)):
        raise ConfigError(f"{origin.setting('sigma')}: it sets the weights, so drop {clash.pop()}.")
    if "sigma" in measures and needs.has_variance:
        raise ConfigError(
            f"{setting('sigma')}: a loss with a link has a variance of its own. Use loss=l2, or "
            f"{setting('weights')}."
        )
    if "exposure" in measures and target.formula:
        raise ConfigError(
            f"{origin.setting('exposure')}: the target must be a total, not a formula."
        )
    schema = Schema(columns=[], inputs=inputs, target=target)
    return Roles(
        schema, measures, groups, order, bool(needs.order), choices.missing, needs.loss_degree
    )


def _with_named(
    head: Frame, roles: Roles, choices: Choices, needs: Needs
) -> tuple[Roles, Sequence[str]]:
    """With the columns that a law names among the inputs, and those columns."""
    schema, inputs = roles.schema, roles.schema.inputs
    # A law may have a parameter `sigma`, though the rows' uncertainties bear that name too.
    hidden = [role for role, variable in roles.measures.items() if variable.name == role]
    columns = [name for name in head.columns if name not in hidden]
    if not (named := needs.named(columns, schema.target.decoded_name)):
        return roles, named
    by = (Variable.find(name, columns, "basis.by", head.origin.name) for name in needs.categories)
    named = [*named, *(variable.name for variable in by)]
    if roles.missing == "fill" and not needs.takes_others:
        roles = replace(roles, missing="drop")  # a value that is filled in does not obey the law
    if choices.inputs is None and not needs.takes_others:
        inputs = [variable for variable in inputs if variable.name in named]
    known = {variable.name for variable in inputs}
    inputs = [*inputs, *(Variable(name=name) for name in named if name not in known)]
    return replace(roles, schema=schema.but(inputs=inputs)), named


def _learn(scan: Scan, roles: Roles, needs: Needs) -> tuple[Readings, dict[str, str], Frame | None]:
    """Each column's reading, why some can be no input, and the sample that showed it."""
    head, target = scan.selected(names := columns_of(roles.variables)), roles.schema.target
    declared = {match_name(name, names) for name in head.origin.dialect.categories or ()}
    declared |= {match_name(name, names) for name in needs.categories}
    declared |= {target.name} if needs.classes else set()
    readings = {n: found for n in names if n not in declared and (found := measured(head, n))}
    if not (doubtful := [name for name in names if name not in readings]):
        return readings, {}, None
    wanted = [*doubtful, *columns_of([target, *roles.measures.values()])]
    share = _share(scan)
    sample, reasons = scan.picked(wanted, partial(_drawn, share)), {}
    for name in doubtful:
        readings[name], reason = examine(sample, name, name in declared, share)
        if reason in BLANK and len(sample) < scan.count:  # the sample may have missed rare values
            readings[name], reason = examine(scan.picked([name], varied), name, name in declared)
            reason = reason if reason in BLANK else None
        if reason and (needs.intercept or reason != "constant"):
            reasons[name] = reason
    if not target.formula and readings[target.name].kind == "boolean":
        readings[target.name] = readings[target.name].but(is_category=True)
    for name in columns_of(variable for variable in roles.variables if variable.formula):
        readings[name] = readings[name].but(start=None)  # in a formula, a date is always years
    return readings, reasons, sample


def _share(scan: Scan) -> float:
    """Of the rows, that decide how the columns are read."""
    return min(SAMPLE_ROWS / max(scan.count, 1), 1.0)


def _drawn(share: float, block: Frame) -> Mask:
    return lottery(block.index, 0) < share if share < 1 else np.ones(len(block), dtype=bool)


def _informative(roles: Roles, reasons: dict[str, str], origin: Origin) -> Roles:
    """Where nothing else is left, blank columns stay, and give the constant model."""
    names = [variable.name for variable in roles.schema.inputs]
    dropped = {name: reasons[name] for name in names if name in reasons}
    if len(dropped) == len(names):
        dropped = {name: reason for name, reason in dropped.items() if reason not in BLANK}
    if not dropped:
        return roles
    left_out = "left out " + ", ".join(f'"{name}" ({reason})' for name, reason in dropped.items())
    if len(dropped) == len(names):
        advice = f"Name any that you want in {origin.setting('inputs')}."
        raise origin.error(f"no column can serve as an input; {left_out}. {advice}")
    origin.note(left_out)
    inputs = [variable for variable in roles.schema.inputs if variable.name not in dropped]
    return replace(roles, schema=roles.schema.but(inputs=inputs))


def _groups(
    roles: Roles, readings: Readings, sample: Frame, needs: Needs, share: float
) -> Readings:
    """New readings for the inputs whose whole numbers label groups."""
    origin, found = sample.origin, {}
    computed = [roles.order, *roles.measures.values(), *(v for v in roles.variables if v.formula)]
    numbers = [*columns_of(computed), *needs.numbers, *(origin.dialect.numbers or ())]
    names = [n for n in columns_of(roles.schema.inputs) if n in sample.columns]
    with suppress(DataError):  # it comes again from the whole table, with the first row at fault
        target = cache(lambda: _outcome(roles.map(lambda v: v.read_as(readings)), sample))
        for name in (name for name in names if not match_name(name, numbers)):
            if why := why_labels(sample, name, readings[name], target, share):
                found[name] = readings[name].but(is_category=True)
                way_out = origin.setting("numbers", [name])
                origin.note(f'"{name}" is a category, by {why} ({way_out} overrules)')
    return found


def _outcome(roles: Roles, sample: Frame) -> Floats:
    """The target, with NaN in rows that are not used. Of classes, whether it is the commonest."""
    target = roles.schema.target
    frame = sample.read(readings_of([target, *roles.measures.values()]))
    values = target.values(frame)
    if target.levels is not None and len(frame):
        values = values == np.bincount(frame.columns[target.name].codes + 1).argmax() - 1
    unused = np.any(list(replace(roles, missing="fill").left_out(frame).values()), axis=0)
    return np.where(unused, np.nan, values)
