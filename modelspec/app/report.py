"""The report of a fit, for the console."""

import shlex
from pathlib import Path

from modelspec.app.layout import sections, short_path
from modelspec.core.wording import counted, number
from modelspec.data.dataset import Dataset
from modelspec.explain import findings
from modelspec.explain.summary import describe
from modelspec.explain.verdict import weakness
from modelspec.model.fitted import FittedModel

RESOLVED_FILE = "resolved.yaml"


def report(model: FittedModel, dataset: Dataset, folder: Path) -> str:
    account = model.account
    size = sum(term.size for term in account.terms)
    solved = f"{account.solver}, gap {model.metrics['gap']:.1g}; rank {account.rank} of {size}"
    errors = findings.errors(model, dataset.is_relative)
    return sections([
        ("Read", [_reading(model, dataset)]),
        ("Model", [account.title, *describe(model)]),
        ("Inputs", findings.leading_inputs(model)),
        ("Choice", findings.candidates(model)),
        ("Error", [*errors, *_generalization(model), *weakness(model)]),
        ("Worst", _worst(model, dataset) if dataset.truth is None else []),
        ("Solver", [solved]),
        ("Note", [note for note in account.notes if note not in dataset.notes]),
        ("Files", [short_path(folder)]),
        ("Repeat", [repeating(folder)] if account.ranking else []),
    ])  # fmt: skip


def repeating(folder: Path) -> str:
    """The command that repeats a run."""
    return f"python -m modelspec -cn {shlex.quote(short_path(folder / RESOLVED_FILE))}"


def commands(typed: str, folder: Path) -> list[str]:
    """Those that repeat a run: the one that was typed for it alone, if any, and its folder's."""
    return [*filter(None, [typed]), repeating(folder)]


def _reading(model: FittedModel, dataset: Dataset) -> str:
    rows, used = f"{counted(dataset.read, 'row')} of {dataset.name}", findings.used_inputs(model)
    subject = f"{rows}: {model.schema.target.name} from {findings.named(used)}"
    return "; ".join([subject, *findings.handling(model), *dataset.notes])


def _generalization(model: FittedModel) -> list[str]:
    if not (model.assessment and model.assessment.meaning):
        return []
    standard_error = model.metrics["generalization_error_se"]
    value = number(model.metrics["generalization_error"])
    value += f" ± {number(float(f'{standard_error:.2g}'))}" if standard_error else ""
    return [f"generalization_error = {value} ({model.assessment.meaning})"]


def _worst(model: FittedModel, dataset: Dataset) -> list[str]:
    rows = ["{}: observed {}, predicted {}".format(*row) for row in findings.worst_rows(model)]
    which = (
        "some held-out rows with a wrong label" if model.classes else "the largest held-out errors"
    )
    return [f"{which}, in {(dataset.test or dataset).name}:", *rows] if rows else []
