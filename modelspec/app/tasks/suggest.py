"""`task=suggest`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from modelspec.app.composing import as_yaml
from modelspec.app.job import Job, Result, Task
from modelspec.app.layout import sections, short_path
from modelspec.app.pools import Pool, pool_in_file, pool_in_range, pool_of_source, refined
from modelspec.app.report import commands
from modelspec.app.study import KnownSource
from modelspec.app.tasks.saved import refuse_overwriting
from modelspec.app.tracking import Entry
from modelspec.core.arrays import Floats
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.core.threads import blas_for
from modelspec.core.wording import alike, columns, counted, number
from modelspec.data.given import READING_SETTINGS
from modelspec.data.roles import Text
from modelspec.data.schema import Variable, columns_of, readings_of
from modelspec.data.sources import File
from modelspec.pages import Chapter, write_task_page
from modelspec.tables import Dialect, read_table, write_table
from modelspec.tables.frames import Frame, match_name
from modelspec.tables.relevance import is_index
from modelspec.theory.inputs import Inputs
from modelspec.theory.suggestion import SIGNS, Request, Suggestion, plan

MOST_SHOWN = 12
BEST_ROWS = 5  # around which a range is searched more finely


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"got {list(ends)}; a range is [low, high], with low below high.")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_rising)]


class Suggest(Task, Request, kind="suggest"):
    """Write the next inputs to measure as a table. `data=file` holds the rows measured so far."""

    candidates: Text | None = None
    """A table of the inputs that can be measured."""
    range: dict[str, Range] | Range | None = None
    """In place of that table: [low, high] for each input by name, or one pair for one input."""
    test_path: Text | None = None
    """A table of the inputs at which the error counts. By default, the candidates."""
    output: Text | None = None
    """The table to write. By default `suggested.csv` in the run's folder."""

    is_logged = True
    ignores = ("engine", "evaluation", "rank_by", "resume")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.candidates and self.range:
            raise ValueError("give task.candidates or task.range, not both.")
        return self

    def anchored(self, folder: Path) -> Self:
        paths = {name: getattr(self, name) for name in ("candidates", "test_path", "output")}
        return self.but(**{k: str(folder / Path(p).expanduser()) for k, p in paths.items() if p})

    def run(self, job: Job) -> Result:
        data = job.data if isinstance(job.data, File) else None
        self._protect_inputs(data)
        with blas_for():
            pool, inputs, notes = self._read(job, data)
            suggestion = plan(job.specification, inputs, self)
        table = pool.written(inputs.schema).iloc[suggestion.rows].reset_index(drop=True)
        if self.criterion == "alice" and suggestion.terms:
            name = "weight"
            while name in table:
                name += "_"
            table[name] = suggestion.weights
            notes.append(f"Fit these runs with data.weights={name}.")
        folder = job.tracking.new_folder(job.run_name)
        output = Path(self.output) if self.output else folder / "suggested.csv"
        write_table([table], output)
        write_atomically(folder / "resolved.yaml", as_yaml(job.recipe()))
        notes, terms = notes + suggestion.notes, suggestion.terms
        names = ", ".join(variable.name for variable in inputs.schema.inputs)
        reading = f"{counted(len(inputs.candidates), 'candidate')} for {names}"
        parts = {
            "Read": [f"{reading}; {counted(len(inputs.measured), 'row')} measured"],
            "Model": [f"{job.basis.title}, {counted(terms, 'term')}"] if terms else [],
            "Measure": _runs(table[pool.inputs], suggestion),
            "Error": self._errors(suggestion),
            "Gain": _gain(suggestion, inputs.schema.subject.name),
            "Note": notes,
            "Table": [short_path(output)],
        }
        metrics = suggestion.metrics
        record = {"config": job.shown(), "output": str(output), "metrics": metrics, "notes": notes}
        return Result(
            text=sections(list(parts.items())),
            record=record,
            entry=Entry(job.run_name, folder, job.params(), metrics),
            page=partial(self._page, suggestion, parts, folder),
        )

    def _page(
        self, suggestion: Suggestion, parts: dict[str, list[str]], folder: Path, typed: str
    ) -> Path:
        runs, figures = counted(len(suggestion.rows), "run"), {}
        lead = f"This plan has {runs}, chosen by criterion={self.criterion}."
        if suggestion.error_after and suggestion.error_random:
            errors = alike([suggestion.error_after, suggestion.error_random])
            lead += (
                " After it the expected squared error is {}, against {} for random runs.".format(
                    *errors
                )
            )
            figures = dict(
                zip(["expected error after them", "after random runs"], errors, strict=True)
            )
        chapters = [
            Chapter(
                "What to measure", [*parts["Measure"], f"The whole table is {parts['Table'][0]}."]
            ),
            Chapter("What they will teach", parts["Error"], "The model's expected squared error."),
            Chapter("What they may gain", parts["Gain"], "Against the best that is known so far."),
            Chapter("What was read and assumed", parts["Read"] + parts["Model"] + parts["Note"]),
        ]
        figures, title = (
            {"runs to measure": f"{len(suggestion.rows):,}"} | figures,
            "Where to measure next",
        )
        return write_task_page(
            folder, "Plan", title, lead, figures, chapters, commands(typed, folder)
        )

    def _protect_inputs(self, data: File | None) -> None:
        inputs = {"the candidates": self.candidates, "the test inputs": self.test_path}
        if data:
            inputs |= {"the measured rows": data.path, "the test rows": data.test_path}
        for what, path in inputs.items():
            if path and self.output:
                refuse_overwriting(Path(self.output), Path(path), what)

    def _read(self, job: Job, data: File | None) -> tuple[Pool, Inputs, list[str]]:
        measured = data and read_table(Path(data.path), data, mentions=data.mentions)
        # The settings that concern columns hold for every table.
        dialect = Dialect().but(**{key: getattr(data, key, None) for key in READING_SETTINGS})
        pool = self._pool(
            job, dialect, _input_columns(data, measured) if data and measured else None
        )
        test = pool.test
        if self.test_path:
            test = read_table(Path(self.test_path), dialect, mentions=pool.inputs)
        if data and measured:
            roles: dict[str, Any] = data.measures | {"y": data.target, "test_inputs": test}
            roles |= {"formulas": data.inputs, "missing": data.missing}
            inputs = Inputs.given(pool.frame, measured, **roles)
            if self.range and self.criterion in SIGNS and inputs.has_targets:
                pool = refined(pool, self._best(inputs, measured, pool.inputs))
                inputs = Inputs.given(pool.frame, measured, **roles)
        else:
            inputs = Inputs.given(pool.frame, test_inputs=test)
        origins = [table.origin for table in (measured, pool.table) if table]
        return pool, inputs, [f"In {o.name}: {note}." for o in origins for note in o.notes]

    def _best(self, inputs: Inputs, measured: Frame, names: list[str]) -> Floats:
        """These columns of the best measured rows, with NaN where the model reads none such."""
        rows, readings = inputs.measured, readings_of(inputs.schema.inputs)
        best = rows.index[np.argsort(-SIGNS[self.criterion] * rows.y)[:BEST_ROWS]]
        read, blank = measured.read(readings).columns, np.full(len(measured), np.nan)
        return np.column_stack(
            [read.get(match_name(name, read) or "", blank)[best] for name in names]
        )

    def _pool(self, job: Job, dialect: Dialect, names: list[str] | None) -> Pool:
        if self.candidates:
            return pool_in_file(Path(self.candidates), dialect, names)
        if self.range:
            ranges = self.range
            if isinstance(ranges, tuple):
                if names and len(names) > 1:
                    raise ConfigError(
                        f"task.range: give one by name for each of {', '.join(names)}."
                    )
                ranges = {names[0] if names else "x0": ranges}
            return pool_in_range(ranges, are_test_inputs=self.criterion == "alice")
        if isinstance(job.data, KnownSource):
            return pool_of_source(job.data)
        raise ConfigError(
            "task.candidates: name a table of the inputs that can be measured, or give each "
            "input a range, as in 'task.range.speed=[5,30]'."
        )

    def _errors(self, suggestion: Suggestion) -> list[str]:
        if suggestion.efficiency is None:
            return []
        errors = {
            "before": suggestion.error_before,
            "after these runs": suggestion.error_after,
            "after random runs": suggestion.error_random,
        }
        rows = [[k, "undetermined" if e is None else number(e)] for k, e in errors.items()]
        noise = suggestion.noise_sd
        units = f"for noise of deviation {number(noise)}" if noise else "in noise variances"
        efficiency = np.floor(1000 * suggestion.efficiency + 1e-6) / 1000
        criterion = self.criterion.replace("alice", "error")
        return [
            *columns(rows, has_header=False),
            f"expected if the model is right, {units}",
            f"efficiency by criterion={criterion}: at least {efficiency:g}",
        ]


def _gain(suggestion: Suggestion, target: str) -> list[str]:
    if not (found := suggestion.prospects):
        return []
    rows = [
        [f"best fitted {target} so far", number(found.best)],
        ["predicted for the first run", number(found.predicted[0])],
        ["its expected improvement", number(found.improvement[0])],
    ]
    return columns(rows, has_header=False)


def _input_columns(data: File, table: Frame) -> list[str]:
    """The measured table's columns that are inputs, or may be."""

    def used(texts: Iterable[str]) -> list[str]:
        return columns_of(Variable.find(t, table.columns, "data", table.origin.name) for t in texts)

    if data.inputs:
        return used(data.inputs)
    taken = used([*data.mentions, *(data.exclude or ())])
    return [name for name in table.columns if name not in taken and not is_index(table, name)]


def _runs(table: Any, suggestion: Suggestion) -> list[str]:
    """The distinct runs, if they are few enough to read."""
    _, firsts, counts = np.unique(suggestion.rows, return_index=True, return_counts=True)
    firsts, counts = np.sort(firsts), counts[firsts.argsort()]  # in the table's order
    if len(firsts) > MOST_SHOWN or table.shape[1] > 6:
        return [f"{counted(len(table), 'run')} at {counted(len(firsts), 'distinct input')}"]
    rows = [
        [str(count), *(f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)]
        for count, cells in zip(counts, table.iloc[firsts].itertuples(index=False), strict=True)
    ]
    return columns([["runs", *table.columns], *rows])
