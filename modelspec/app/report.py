"""The report of a fit, for people."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelspec.app.layout import columns, counted, number, sections, short_path
from modelspec.data.dataset import Dataset
from modelspec.explain.summary import describe
from modelspec.model import Model

MOST_CANDIDATES = 6


def report(model: Model, dataset: Dataset, folder: Path) -> str:
    account = model.account
    size = sum(term.size for term in account.terms)
    solved = f"{account.solver}, gap {model.metrics['gap']:.0e}; rank {account.rank} of {size}"
    return sections([
        ("Read", [_reading(model, dataset)]),
        ("Model", [account.title, *describe(model)]),
        ("Choice", _ranking(account.ranking)),
        ("Error", _errors(model, dataset.is_relative)),
        ("Worst", [_row(row) for row in model.assessment.worst] if dataset.truth is None else []),
        ("Solver", [solved]),
        ("Note", account.notes),
        ("Files", [short_path(folder)]),
    ])  # fmt: skip


def _reading(model: Model, dataset: Dataset) -> str:
    account, schema = model.account, model.schema
    inputs = [variable.name for variable in schema.inputs]
    named = ", ".join(inputs) if len(inputs) <= 4 else counted(len(inputs), "input")
    parts = [f"{counted(dataset.read, 'row')} of {dataset.name}: {schema.target.name} from {named}"]
    parts += [f"left out {counted(n, 'row')} with {why}" for why, n in account.left_out.items()]
    if account.filled:
        each = ", ".join(f"{name} {count:,}" for name, count in list(account.filled.items())[:5])
        parts.append(f"filled {counted(sum(account.filled.values()), 'missing input')} ({each})")
    if dates := [variable.name for variable in schema.inputs if variable.is_date]:
        parts.append(f"{', '.join(dates)} in years")
    return "; ".join(parts + dataset.notes)


def _ranking(ranking: list[dict[str, Any]]) -> list[str]:
    shown = [e for place, e in enumerate(ranking) if place < MOST_CANDIDATES or e["chosen"]]
    rows = [
        [
            e["model"],
            number(e["score"]),
            f"{e['rows']:,}",
            f"{e['freedom']:.1f}",
            "chosen" * e["chosen"],
        ]
        for e in shown
    ]
    return columns([["", "held-out loss", "rows", "freedom", ""], *rows]) if ranking else []


def _errors(model: Model, is_relative: bool) -> list[str]:
    metrics, assessment = model.metrics, model.assessment
    measures = (
        {"error": "wrong labels"}
        if model.classes
        else {"rmse": "RMSE", "mae": "mean", "max": "largest"}
    )
    if model.config["loss"]["kind"] in ("quantile", "logistic"):
        measures["loss"] = "mean loss"
    if model.schema.target.formula:
        measures["relative_mean"] = "mean relative"
    if is_relative:
        measures["relative_max"] = "largest relative"
    sides = {"test": "held out", "constant": "constant model"} if assessment.title else {}
    sides["train"] = "training"
    rows = [["", *sides.values()]]
    for measure, label in measures.items():
        rows.append([label, *(number(metrics.get(f"{side}_{measure}")) for side in sides)])
    lines = columns(rows)
    if assessment.title:
        units = "" if model.classes else f", in the units of {model.schema.target.decoded_name}"
        lines.append(f"held out: {assessment.title}{units}")
    if assessment.meaning:
        doubt = metrics["generalization_error_se"]
        value = number(metrics["generalization_error"]) + (f" ± {doubt:.2g}" if doubt else "")
        lines.append(f"generalization_error = {value} ({assessment.meaning})")
    return lines


def _row(row: Mapping[str, Any]) -> str:
    place = f"line {row['line']}" if "line" in row else f"row {row['row']}"
    observed, predicted = (
        f"{value:.6g}" if isinstance(value, float) else value
        for value in (row["observed"], row["predicted"])
    )
    return f"{place}: {observed}, predicted {predicted}"
