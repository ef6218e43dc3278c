"""`task=analyze`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from modelspec.app.composing import as_yaml
from modelspec.app.job import Job, Result, Task
from modelspec.app.layout import sections, short_path
from modelspec.app.report import commands
from modelspec.app.study import Point, analysis_of, known_source, ladder, variants
from modelspec.app.tracking import Entry
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError
from modelspec.core.threads import blas_for
from modelspec.core.wording import columns, counted, number
from modelspec.pages import Chapter, write_task_page
from modelspec.theory.analysis import QUANTITIES, Analysis, Method
from modelspec.theory.suggestion import Aim

PICTURE = "curves.png"
_BIAS_AND_VARIANCE = (
    "Bias is how far the average fit lies from the truth. Variance is how far single fits scatter "
    "around that average, as the noise changes. The expected error is the squared bias plus the "
    "variance."
)


class Analyze(Task, Method, kind="analyze"):
    """Split the expected error on a known function into bias and variance, and bound it."""

    draws: PositiveInt = 1
    """How many sets of training inputs to average over."""
    design: Aim | None = None
    """A criterion of `task=suggest` that chooses the training inputs. By default, random ones."""
    weights: str | None = None
    """A formula over the inputs, for a weighted learner."""
    over: str | None = None
    """A setting to draw curves over, such as `data.size` or `basis.family.degree`."""
    values: list[int | float | str] | None = Field(default=None, min_length=1)
    """Its values. By default, from an eighth of its present value up to four times it."""
    show: list[Literal[*QUANTITIES]] = Field(  # type: ignore[valid-type]
        default=["expected_error", "bias2", "variance"], min_length=1
    )
    """The quantities in the table and the picture."""
    lines: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Curves to compare: for each one's name, the settings that it changes, by their paths."""
    panels: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Likewise, for panels side by side."""

    is_logged = True
    ignores = ("engine", "evaluation")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.over and (self.values or self.lines or self.panels):
            raise ValueError("curves need task.over, the setting along them, such as data.size.")
        return self

    def run(self, job: Job) -> Result:
        known_source(job)
        with blas_for():
            return self._curves(job, self.over) if self.over else self._single(job)

    def analysis(self, job: Job) -> Analysis:
        return analysis_of(job, self, self.draws, self.design, self.weights)

    def _single(self, job: Job) -> Result:
        analysis = self.analysis(job)
        folder = _folder_for(job)
        matrices: dict[str, Any] = {} if analysis.L is None else {"L": analysis.L}
        np.savez(folder / "matrices.npz", U=analysis.U, **matrices)
        verdicts = {
            "method": "monte_carlo" if analysis.repeats else "closed_form",
            "realizable": analysis.is_realizable,
            "unbiased": analysis.is_unbiased,
        }
        metrics = analysis.metrics | {"generalization_error": analysis.expected_error}
        tags = verdicts | {"generalization_error": "the expectation of J over the noise"}
        parts = self._report(job, analysis)
        return Result(
            text=sections([*parts, ("Files", [short_path(folder)])]),
            page=partial(_page, job, analysis, dict(parts), folder),
            record={"config": job.shown(), "metrics": metrics, "folder": str(folder), **verdicts},
            entry=Entry(job.run_name, folder, job.params(), metrics, tags=tags),
            measure="generalization_error",
            metrics=metrics,
        )

    def _report(self, job: Job, analysis: Analysis) -> list[tuple[str, list[str]]]:
        source, metrics = known_source(job), analysis.metrics
        law = getattr(source, "noise", "gaussian")
        inputs = counted(source.size, "chosen input" if self.design else "random input")
        inputs += f", drawn {self.draws} times" * (self.draws > 1)
        labels = {
            "expected_error": "expected error",
            "bias2": "  squared bias",
            "approximation_error": "    approximation",
            "variance": "  variance",
        }
        errors = columns([
            [label, number(metrics[name]), _plus_minus(metrics.get(f"{name}_se"))]
            for name, label in labels.items()
        ], has_header=False)  # fmt: skip
        method = (
            f"by Monte Carlo, {analysis.repeats} fits" if analysis.repeats else "in closed form"
        )
        reach = "realizable" if analysis.is_realizable else "not realizable in this basis"
        return [
            ("Data", [f"{inputs}; {law} noise of deviation {source.noise_sd:g}"]),
            ("Model", [f"{job.basis.title}, {counted(analysis.terms, 'term')}; {job.loss.title}"]),
            ("Error", [*errors, f"{method}; the target is {reach}"]),
            ("Bound", _bound(analysis, law)),
        ]

    def _curves(self, job: Job, over: str) -> Result:
        values = self.values or ladder(job, over)
        points = [_point(*one) for one in variants(job, self.panels, self.lines, over, values)]
        if all(point.refusal for point in points):
            raise ConfigError(points[0].refusal)
        folder, rows = _folder_for(job), [_flat(point) for point in points]
        refusals = {p.line: f"{over}={p.value}: {p.refusal}" for p in points[::-1] if p.refusal}
        table = self._table(points, over, values)
        text = sections([
            ("Curves", table),
            ("Refused", list(refusals.values())),
            ("Files", [short_path(folder / PICTURE)]),
        ])  # fmt: skip
        histories = _histories(points, values)
        return Result(
            text=text,
            record={
                "config": job.shown(),
                "points": list(map(asdict, points)),
                "folder": str(folder),
            },
            entry=Entry(
                job.run_name, folder, job.params(), curves=histories, tables={"curves": rows}
            ),
            finish=partial(_draw, points, over, self.show, folder),
            page=partial(_curves_page, over, table, list(refusals.values()), folder),
        )

    def _table(self, points: Sequence[Point], over: str, values: Sequence[Any]) -> list[str]:
        rows = [[over, *map(str, values)]]
        for name in self.show:
            for start in range(0, len(points), len(values)):
                curve = points[start : start + len(values)]
                cells = (number(point.metrics.get(name)) for point in curve)
                rows.append([", ".join(_labels(curve[0], name)), *cells])
        return columns(rows)


def _page(
    job: Job, analysis: Analysis, parts: dict[str, list[str]], folder: Path, typed: str
) -> Path:
    names = {"expected_error": "expected error", "bias2": "squared bias", "variance": "variance"}
    values = [number(analysis.metrics[name]) for name in names]
    is_biased = (analysis.metrics["bias2"] or 0) > (analysis.metrics["variance"] or 0)
    cause = (
        "bias, which more rows do little to cure"
        if is_biased
        else "variance, which more rows would lower"
    )
    lead = (
        f"Fitted to noisy examples of a known function, this learner's expected squared distance "
        f"from it is {number(analysis.expected_error)}. Most of that is {cause}."
    )
    bound = "No unbiased learner has a variance below the bound. An efficiency of 1 reaches it."
    chapters = [
        Chapter("Where the error comes from", parts["Error"], _BIAS_AND_VARIANCE),
        Chapter("The best that is possible", parts["Bound"], bound),
        Chapter("What was assumed", parts["Data"] + parts["Model"]),
    ]
    title, figures = (
        f"Bias and variance of {job.basis.title}",
        dict(zip(names.values(), values, strict=True)),
    )
    return write_task_page(
        folder, "Analysis", title, lead, figures, chapters, commands(typed, folder)
    )


def _curves_page(over: str, table: list[str], refused: list[str], folder: Path, typed: str) -> Path:
    lead = f"How a learner's error on a known function changes with {over}."
    chapters = [
        Chapter("The curves", table, _BIAS_AND_VARIANCE),
        Chapter("What was refused", refused),
    ]
    title = f"The error along {over}"
    return write_task_page(folder, "Analysis", title, lead, {}, chapters, commands(typed, folder))


def _point(panel: str, line: str, value: Any, job: Job) -> Point:
    if not isinstance(job.task, Analyze):
        raise ConfigError("task: a curve cannot change the task itself.")
    try:
        return Point(panel, line, value, job.task.analysis(job).metrics)
    except ConfigError as refusal:  # such as a tensor that has grown too large
        return Point(panel, line, value, {}, str(refusal))


def _bound(analysis: Analysis, law: str) -> list[str]:
    if analysis.cramer_rao is None:
        return ["none: these inputs do not determine every term, so no learner is unbiased"]
    lines = [f"Cramér-Rao {number(analysis.cramer_rao)}; efficiency {number(analysis.efficiency)}"]
    if not analysis.is_unbiased:
        lines.append("the learner is biased, so the bound does not bind it")
    else:
        lines.append("no bias shows" if analysis.repeats else "the learner is unbiased")
    if law != "gaussian":
        lines.append("the noise is not Gaussian, so the bound binds linear learners alone")
    return lines


def _plus_minus(standard_error: float | None) -> str:
    return f"± {standard_error:.2g}" if standard_error else ""


def _folder_for(job: Job) -> Path:
    folder = job.tracking.new_folder(job.run_name)
    write_atomically(folder / "resolved.yaml", as_yaml(job.recipe()))
    return folder


def _labels(point: Point, name: str) -> list[str]:
    return [label for label in (name, point.panel, point.line) if label]


def _flat(point: Point) -> dict[str, Any]:
    return {"panel": point.panel, "line": point.line, "value": point.value, **point.metrics}


def _histories(
    points: Sequence[Point], values: Sequence[Any]
) -> dict[str, list[tuple[int, float]]]:
    """A step is the setting's value where all are whole numbers, and else its place."""
    are_whole = all(isinstance(value, int) for value in values)
    histories: dict[str, list[tuple[int, float]]] = {}
    for point in points:
        step = point.value if are_whole else values.index(point.value)
        for name in QUANTITIES:
            if (value := point.metrics.get(name)) is not None:
                key = "/".join(label.replace(",", "") for label in _labels(point, name))
                histories.setdefault(key, []).append((step, value))
    return histories


def _draw(points: Sequence[Point], over: str, show: Sequence[str], folder: Path) -> None:
    from modelspec.app.curves import draw_curves

    draw_curves(points, over, show).write(folder / PICTURE)
