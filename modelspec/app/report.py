"""The report of a fit, for people."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelspec.app.layout import columns, counted, number, sections, short_path
from modelspec.data.dataset import Dataset
from modelspec.explain.summary import describe, goodness, has_other_scale
from modelspec.model.fitted import FittedModel

MOST_CANDIDATES = 6
RESOLVED_FILE = "resolved.yaml"


def report(model: FittedModel, dataset: Dataset, folder: Path) -> str:
    account = model.account
    size = sum(term.size for term in account.terms)
    solved = f"{account.solver}, gap {model.metrics['gap']:.1g}; rank {account.rank} of {size}"
    repeat = f"python -m modelspec -cn {shlex.quote(short_path(folder / RESOLVED_FILE))}"
    return sections([
        ("Read", [_reading(model, dataset)]),
        ("Model", [account.title, *describe(model)]),
        ("Choice", _ranking(account.ranking)),
        ("Error", _errors(model, dataset.is_relative)),
        ("Worst", _worst(model, dataset) if dataset.truth is None else []),
        ("Solver", [solved]),
        ("Note", [note for note in account.notes if note not in dataset.notes]),
        ("Files", [short_path(folder)]),
        ("Repeat", [repeat] if account.ranking else []),
    ])  # fmt: skip


def _reading(model: FittedModel, dataset: Dataset) -> str:
    account, schema = model.account, model.schema
    places = {place for term in model.predictor.expansion.terms for place in term.columns}
    used = [name for place, name in enumerate(model.inputs) if place in places]
    rows = f"{counted(dataset.read, 'row')} of {dataset.name}"
    parts = [f"{rows}: {schema.target.name} from {_named(used)}"]
    if unused := [name for name in model.inputs if name not in used]:
        parts.append(f"no term uses {_named(unused)}")
    parts += [f"left out {counted(n, 'row')} with {why}" for why, n in account.left_out.items()]
    if account.filled:
        each = ", ".join(f"{name} {count:,}" for name, count in list(account.filled.items())[:5])
        parts.append(f"filled {counted(sum(account.filled.values()), 'missing input')} ({each})")
    if dates := [variable.name for variable in schema.inputs if variable.is_date]:
        parts.append(f"{', '.join(dates)} in years")
    return "; ".join(parts + dataset.notes)


def _named(inputs: list[str]) -> str:
    return ", ".join(inputs) if 0 < len(inputs) <= 4 else counted(len(inputs), "input")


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


def _errors(model: FittedModel, is_relative: bool) -> list[str]:
    metrics, assessment = model.metrics, model.assessment
    assert assessment
    loss = model.account.config["loss"]["kind"]
    measures = {"rmse": "RMSE", "mae": "mean absolute error", "max": "largest error"}
    if model.classes:
        measures = (
            {"loss": "log loss", "auc": "AUC", "brier": "Brier score"}
            if "train_brier" in metrics
            else {}
        )
        measures = measures | {"auc": "AUC", "error": "share of wrong labels"}
    elif "deviance" in metrics or loss == "quantile":
        measures["loss"] = "mean deviance" if "deviance" in metrics else "mean loss"
    if has_other_scale(model):
        measures["total_ratio"] = "predicted / observed total"
    if model.schema.target.formula:
        measures["relative_mean"] = "mean relative error"
    if is_relative:
        measures["relative_max"] = "largest relative error"
    sides = {"test": "held out", "constant": "constant model"} if assessment.title else {}
    sides["train"] = "training"
    rows = [["", *sides.values()]]
    for measure, label in measures.items():
        rows.append([label, *(number(metrics.get(f"{side}_{measure}")) for side in sides)])
    lines = columns(rows)
    if assessment.title:
        units = "" if model.classes else f", in the units of {model.schema.target.decoded_name}"
        lines.append(f"held out: {assessment.title}{units}")
    lines += goodness(model)
    if assessment.meaning:
        standard_error = metrics["generalization_error_se"]
        value = number(metrics["generalization_error"])
        value += f" ± {number(float(f'{standard_error:.2g}'))}" if standard_error else ""
        lines.append(f"generalization_error = {value} ({assessment.meaning})")
    return lines


def _worst(model: FittedModel, dataset: Dataset) -> list[str]:
    rows = [_row(row) for row in model.assessment.worst] if model.assessment else []
    which = (
        "some held-out rows with a wrong label" if model.classes else "the largest held-out errors"
    )
    return [f"{which}, in {(dataset.test or dataset).name}:", *rows] if rows else []


def _row(row: Mapping[str, Any]) -> str:
    place = f"line {row['line']}" if "line" in row else f"row {row['row']}"
    observed, predicted = (
        f"{value:.6g}" if isinstance(value, float) else value
        for value in (row["observed"], row["predicted"])
    )
    return f"{place}: observed {observed}, predicted {predicted}"
