"""A fitted model as an MLflow run, from the command line and from Python alike."""

import getpass
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from modelspec.api.model import Model
from modelspec.app import outcomes, release
from modelspec.app.outcomes import TEXT_FILE, Outcome
from modelspec.app.tracking import Entry, Tracking, TrackingError
from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.app.tracking.interface import interface_of
from modelspec.core.disk import write_atomically
from modelspec.core.threads import blas_for
from modelspec.model.fitted import FittedModel
from modelspec.pages import PAGE_FILE, Circumstances, report_of
from modelspec.tables import write_table

MOST_LISTED = 20_000  # only a kernel on many rows has more


def log(model: Model, name: str | None = None, **tracking: Any) -> str:
    """Log a fitted model to the store that the command line uses, and return the run's id.

    `tracking` has the keys of the config: `dir`, `uri` and `experiment`.
    """
    from modelspec.pictures import save_pictures

    store = Tracking.resolve(tracking, "tracking")
    store = store.but(dir=str(Path(store.dir).expanduser().resolve()))
    name = name or f"{model.config['basis']['kind']}-{model.config['loss']['kind']}"
    folder = store.new_folder(name)
    model.save(folder / MODEL_FILE)
    write_atomically(folder / TEXT_FILE, f"{model}\n")
    write_coefficients(model, folder)
    save_pictures(model.assessed, None, None, folder)
    write_report(model.assessed, folder, Circumstances())
    entry = entry_of(model, name, folder, model.config)
    # A script's arguments are its own, and may be secret.
    tags = {**entry.tags, **provenance(f"python {Path(sys.argv[0]).name}".strip())}
    entry = replace(entry, tags=tags, identity=uuid4().hex, end_time=time.time())
    record = {"model": str(folder / MODEL_FILE), "config": model.config, "metrics": entry.metrics}
    outcome = Outcome(name, record=record, entry=entry, experiment=store.experiment_name)
    outcomes.save(outcome, store)
    if run_id := (outcome := outcomes.send(outcome, store)).run_id:
        return run_id
    raise TrackingError(f"{outcome.refusal}\nThe run is kept in {folder}, and task=log sends it.")


def provenance(command: str) -> dict[str, str]:
    """The tags that say who made a run, and how."""
    user = "unknown"
    with suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    return {
        "command": command,
        "mlflow.user": user,
        "mlflow.source.name": "modelspec",
        "mlflow.source.type": "LOCAL",
        "modelspec.version": release.version(),
    }


def entry_of(
    model: Model,
    name: str,
    folder: Path,
    params: dict[str, Any],
    dataset: str = "",
    digest: str = "",
) -> Entry:
    account, assessment = model.account, model.assessed.assessment
    tables = {
        "coefficients": [{"term": k, "coefficient": v} for k, v in listed(model).items()],
        "terms": [term.as_dict() for term in account.terms],
        "candidates": account.ranking,
    }
    return Entry(
        name,
        folder,
        params=params,
        metrics=dict(model.metrics),
        curves=account.curves,
        tags={
            "generalization_error": (assessment and assessment.meaning) or "not measured",
            "model": account.title,
            "solver": account.solver,
            "target": model.schema.target.name,
        },
        tables={title: rows for title, rows in tables.items() if rows},
        dataset=dataset,
        digest=digest,
        interface=interface_of(model.assessed),
    )


def write_report(model: FittedModel, folder: Path, circumstances: Circumstances) -> Path:
    """With the pictures that the folder has."""
    pictures = {file.stem: file.read_bytes() for file in folder.glob("*.png")}
    with blas_for():
        return report_of(model, pictures, circumstances).save(folder / PAGE_FILE)


def listed(model: Model) -> dict[str, float]:
    """The coefficients, unless they are too many to read. The model's file has them all."""
    return model.coefficients if model.predictor.expansion.size <= MOST_LISTED else {}


def write_coefficients(model: Model, folder: Path) -> None:
    import pandas as pd

    if not listed(model):
        return
    rows = [row | {"factors": _product(row["factors"])} for row in model.coefficient_table()]
    write_table([pd.DataFrame(rows)], folder / "coefficients.csv")


def _product(factors: list[dict[str, Any]]) -> str:
    """As in `power(input=speed, power=2) * level(input=cut, level=Good)`."""

    def spelled(factor: dict[str, Any]) -> str:
        settings = (f"{key}={value}" for key, value in factor.items() if key != "kind")
        return f"{factor['kind']}({', '.join(settings)})"

    return " * ".join(map(spelled, factors)) or "1"
