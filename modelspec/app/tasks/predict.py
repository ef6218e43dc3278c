"""`task=predict`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from modelspec.api.model import Model, load
from modelspec.app.answers import Answer, Column, Question, typed
from modelspec.app.job import Job, Result, all_but
from modelspec.app.layout import sections, short_path
from modelspec.app.tasks.saved import ModelTask
from modelspec.core.errors import ConfigError
from modelspec.core.threads import blas_for, in_threads
from modelspec.core.wording import counted
from modelspec.data.roles import Measures
from modelspec.data.schema import readings_of
from modelspec.data.sources.file import File
from modelspec.explain.contributions import contribution_columns
from modelspec.explain.inversion import Calibration
from modelspec.explain.marks import Marks, as_text
from modelspec.tables import canonical, read_tables, write_table
from modelspec.tables.frames import Frame

if TYPE_CHECKING:
    import pandas as pd

CHUNK_ROWS = 50_000
# The model knows these. The target and the inputs may be repeated, and are then checked.
_OF_THE_FIT = (*Measures.model_fields, "exclude", "missing", "test_path")


class Predict(Question, ModelTask, kind="predict"):
    """Write the rows of `data.path` again, each with its prediction."""

    output: str = Field("predictions.csv", min_length=1)
    """The table to write: CSV, TSV or Parquet."""
    inverse: bool = False
    """Read a calibration backwards: predict its one input from the measured output."""
    contributions: bool = False
    """Whether to add the baseline and each input's contribution, which add up to the score."""

    ignores = (*all_but("task", "tracking", "report", "data"), *(f"data.{k}" for k in _OF_THE_FIT))

    @model_validator(mode="after")
    def _check(self) -> Self:
        extras = self.probabilities or self.confidence or self.derivative or self.contributions
        if self.inverse and extras:
            raise ValueError(
                "an inverse reading has no probabilities, confidence, derivative or contributions."
            )
        return self

    def answer(self, model: Model, frame: Frame) -> Answer:
        columns, marks = super().answer(model, frame)
        if self.contributions:
            parts = contribution_columns(model.trained, model.encode(frame))
            columns |= {f"contribution[{name}]": part for name, part in parts.items()}
        return columns, marks

    def run(self, job: Job) -> Result:
        if not isinstance(job.data, File):
            raise ConfigError("task=predict needs a table: add data.path=new.csv.")
        source, path = Path(job.data.path), self.model_path(job)
        self.spare(source, "the input")
        model = load(path)
        _check_roles(job.data, model)
        answer: Callable[[Frame], Answer] = partial(self.answer, model)
        read, predicted = model.schema.inputs, model.schema.target.decoded_name
        if self.inverse:
            calibration = Calibration(model.assessed)
            answer = partial(self._backwards, calibration)
            read, predicted = [model.schema.target], calibration.column
        ledger, readings = _Ledger(), readings_of(read)
        # The model's marks also show which rows of the file are data.
        marks = {mark for reading in readings.values() for mark in reading.missing}
        dialect = job.data.but(missing_marks=(*marks, *(job.data.missing_marks or ())))
        chunks = read_tables(source, dialect, mentions=list(readings), rows=CHUNK_ROWS)
        with blas_for():
            pairs = ((chunk, typed(chunk, read, model)) for chunk in chunks)
            answers = in_threads(lambda pair: (pair[0], *answer(pair[1])), pairs)
            write_table(starmap(ledger.extend, answers), Path(self.output))
        record = {
            "model": str(path),
            "output": self.output,
            "predicted": predicted,
            "columns": ledger.columns,
            "rows": {"read": ledger.rows, "marked": ledger.marked},
            "warnings": dict(ledger.reasons),
            "notes": ledger.notes,
        }
        return Result(self._report(ledger, source.name, predicted, model), record)

    def _backwards(self, calibration: Calibration, frame: Frame) -> Answer:
        measured = calibration.model.schema.target.values(frame)
        columns = {"prediction": calibration.inputs(measured)}
        if self.interval:
            columns["lower"], columns["upper"] = calibration.interval(measured, self.interval)
        return columns, calibration.marks(measured, columns["prediction"])

    def _report(self, ledger: "_Ledger", source: str, predicted: str, model: Model) -> str:
        meanings = [f"prediction is {predicted}"]
        if self.interval:
            meanings.append(f"lower and upper bound its {100 * self.interval:g}% interval")
        if self.confidence:
            meanings.append(
                f"curve_lower and curve_upper, the true curve's at {100 * self.confidence:g}%"
            )
        if self.contributions:
            scale = model.predictor.response.scale(model.schema.subject)
            meanings.append(f"the contributions add up to {scale}")
        marked = [f"{ledger.marked:,} of {counted(ledger.rows, 'row')}"]
        marked += [f"{count:,}: {reason}" for reason, count in ledger.reasons.most_common()]
        added = [name for name in ledger.columns if not name.startswith("contribution[")]
        added += ["contribution[…]"] * self.contributions
        written = f"{short_path(Path(self.output))}, with {', '.join(added)}"
        return sections([
            ("Read", [f"{counted(ledger.rows, 'row')} of {source}"]),
            ("Wrote", [written, "; ".join(meanings)]),
            ("Marked", marked),
            ("Note", ledger.notes),
        ])  # fmt: skip


@dataclass
class _Ledger:
    """What has been written so far."""

    rows: int = 0
    marked: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def extend(self, table: Frame, columns: dict[str, Column], marks: Marks) -> "pd.DataFrame":
        """The table's own cells, with the new columns after them."""
        import pandas as pd

        warnings = as_text(marks, len(table))
        cells, added = table.verbatim(), pd.DataFrame(columns | {"warning": warnings})
        self.rows += len(table)
        self.marked += int((warnings != "").sum())
        self.reasons += Counter({reason: int(rows.sum()) for reason, rows in marks.items()})
        self.columns = list(added.columns)
        moved = _out_of_the_way(list(cells.columns), self.columns)
        self.notes = table.origin.notes + [
            f'"{old}" is kept as "{new}"' for old, new in moved.items()
        ]
        return pd.concat([cells.rename(columns=moved), added], axis=1)


def _check_roles(data: File, model: Model) -> None:
    target, inputs = model.schema.target, set(map(canonical, model.inputs))
    if data.target and canonical(data.target) not in map(canonical, [target.name, *target.columns]):
        raise ConfigError(f'data.target: the model predicts "{target.name}". Drop the setting.')
    if data.inputs and set(map(canonical, data.inputs)) != inputs:
        raise ConfigError(
            f"data.inputs: the model takes {', '.join(model.inputs)}. Drop the setting."
        )


def _out_of_the_way(own: list[str], added: list[str]) -> dict[str, str]:
    """New names for the table's columns that have the name of an added one."""
    clashing, taken, moved = set(map(canonical, added)), set(map(canonical, own)), {}
    for name in own:
        if canonical(name) in clashing:
            moved[name] = f"{name}_old"
            while canonical(moved[name]) in taken:
                moved[name] += "_old"
    return moved
