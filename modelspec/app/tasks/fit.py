"""`task=fit`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

from modelspec.api.fit import fit_dataset
from modelspec.api.model import Model
from modelspec.app import held_out
from modelspec.app.composing import as_yaml
from modelspec.app.job import Job, Result, Task, digest_of
from modelspec.app.recording import entry_of, listed, write_coefficients, write_report
from modelspec.app.report import commands, report
from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.app.user_configs import RESOLVED_FILE
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.data.sources import File
from modelspec.fitting.metrics import NAMES
from modelspec.model.file import read_model
from modelspec.model.fitted import FittedModel
from modelspec.objective.losses import Loss
from modelspec.pages import Circumstances


class Fit(Task, kind="fit"):
    """Fit a model, measure its held-out error, save it, and log the run."""

    is_logged = True

    def check(self, job: Job) -> None:
        if job.rank_by and job.rank_by not in NAMES:
            raise ConfigError(
                f'rank_by: no metric "{job.rank_by}". {suggestion(job.rank_by, NAMES)}'
            )
        if getattr(job.data, "test_path", None) and job.evaluation.kind != "auto":
            raise ConfigError(
                f"evaluation={job.evaluation.kind} would ignore data.test_path. Drop one."
            )

    def run(self, job: Job) -> Result:
        spec = job.specification
        with blas_for(), job.engine.open(job.data, spec.needs) as dataset:
            model = fit_dataset(spec, dataset)
            metrics = dict(model.metrics)
            loss = spec.for_target(model.schema.target).loss  # labels change the default loss
            digests = held_out.digests(model.assessed, dataset, loss.simplest())
        name = job.name_under(model.config["loss"]["kind"])
        # A loss that adapts to each fit is another loss in each run, and cannot rank them.
        measure = "test_rmse" if loss.adapts and loss.deviance_factor else loss.simplest().measure
        folder = job.tracking.new_folder(name)
        model.save(folder / MODEL_FILE)
        write_atomically(folder / RESOLVED_FILE, _resolved(job, model))
        digest = (
            digest_of(job.data.path) if isinstance(job.data, File) else job.data.digest(dataset)
        )
        entry = entry_of(model, name, folder, job.params(model.config), dataset.name, digest)
        return Result(
            text=report(model.assessed, dataset, folder),
            record=_record(model, dataset, job.shown(model.config), folder) | {"digest": digest},
            entry=replace(entry, tags={**entry.tags, "held_out": digests.get("held_out", "none")}),
            finish=partial(_finish, model, dataset, loss.simplest(), folder),
            draw=partial(_draw, model.assessed, dataset, folder),
            page=partial(_page, model.assessed, dataset, folder),
            measure=measure,
            metrics=metrics,
            digests=digests,
        )

    def illustrate(self, job: Job, folder: Path, record: dict[str, Any]) -> list[Path]:
        model = read_model(folder / MODEL_FILE)
        own = held_out.pictured(folder) | {"worst": record["worst"]}
        model = model.but(assessment=model.assessment and model.assessment.but(**own))
        with job.engine.open(job.data, job.needs) as dataset:
            return [*_draw(model, dataset, folder), _page(model, dataset, folder, "")]


def _resolved(job: Job, model: Model) -> str:
    """The tuned values are remarks: given back, they would flatter the held-out error."""
    recipe = job.recipe()
    chosen = {key: value for key, value in model.config.items() if value != recipe[key]}
    remarks = f"What this fit chose, and a repeat chooses again:\n{as_yaml(chosen)}" * bool(chosen)
    return as_yaml(recipe) + indent(remarks, "# ")


def _record(model: Model, dataset: Dataset, config: dict[str, Any], folder: Path) -> dict[str, Any]:
    account, assessment = model.account, model.assessed.assessment
    assert assessment
    return {
        "model": str(folder / MODEL_FILE),
        "config": config,
        "solver": account.solver,
        "engine": dataset.examples.blocks.runner.usage(),
        "rows": account.rows | {"left_out": account.left_out, "filled": account.filled},
        "inputs": [variable.name for variable in model.schema.inputs],
        "coefficients": listed(model),
        "metrics": dict(model.metrics),
        "generalization_error_is": assessment.meaning,
        "evaluation": assessment.title,
        "worst": assessment.worst,
        "terms": [term.as_dict() for term in account.terms],
        "rank": account.rank,
        "ranking": account.ranking,
        "notes": account.notes,
    }


def _finish(model: Model, dataset: Dataset, loss: Loss, folder: Path) -> None:
    write_coefficients(model, folder)
    with blas_for():
        held_out.save(model.assessed, dataset, loss, folder)


def _draw(model: FittedModel, dataset: Dataset, folder: Path) -> list[Path]:
    from modelspec.pictures import save_pictures

    truth = None if dataset.truth is None else dataset.truth.sample
    return save_pictures(model, dataset.examples.sample, truth, folder)


def _page(model: FittedModel, dataset: Dataset, folder: Path, typed: str) -> Path:
    tables = dataset.name, (dataset.test or dataset).name
    run = Circumstances(*tables, dataset.is_relative, commands(typed, folder))
    return write_report(model, folder, run)
