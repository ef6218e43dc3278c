"""`task=fit`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modelspec.api.fit import fit_dataset
from modelspec.api.model import Model
from modelspec.app.composing import as_yaml
from modelspec.app.job import Job, Result, Task
from modelspec.app.recording import MODEL_FILE, entry_of, write_coefficients
from modelspec.app.report import RESOLVED_FILE, report
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Dataset
from modelspec.fitting.metrics import NAMES
from modelspec.model.file import read_model
from modelspec.model.fitted import FittedModel

HELD_OUT_FILE, HELD_OUT = "held_out.npz", ("observed", "predicted", "scores", "x", "w")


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
        name = job.run_name.replace(f"-{job.loss.kind}", f"-{model.config['loss']['kind']}", 1)
        # A loss that adapts to each fit is another loss in each run, and cannot rank them.
        measure = "test_rmse" if loss.adapts and loss.deviance_factor else loss.simplest().measure
        folder = job.tracking.new_folder(name)
        model.save(folder / MODEL_FILE)
        config = job.shown(model.config)
        write_atomically(folder / RESOLVED_FILE, as_yaml(job.recipe(model.config)))
        params, digest = job.params(model.config), job.data.digest(dataset)
        return Result(
            text=report(model.assessed, dataset, folder),
            record=_record(model, dataset, config, folder) | {"digest": digest},
            entry=entry_of(model, name, folder, params, dataset.name, digest),
            finish=partial(_finish, model, folder),
            draw=partial(_draw, model.assessed, dataset, folder),
            measure=measure,
            metrics=metrics,
        )

    def illustrate(self, job: Job, folder: Path) -> list[Path]:
        model = read_model(folder / MODEL_FILE)
        with (
            job.engine.open(job.data, job.needs) as dataset,
            np.load(folder / HELD_OUT_FILE) as rows,
        ):
            assessment = model.assessment and model.assessment.but(**rows)
            return _draw(model.but(assessment=assessment), dataset, folder)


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
        "coefficients": model.coefficients,
        "metrics": dict(model.metrics),
        "generalization_error_is": assessment.meaning,
        "evaluation": assessment.title,
        "worst": assessment.worst,
        "terms": [term.as_dict() for term in account.terms],
        "rank": account.rank,
        "ranking": account.ranking,
        "notes": account.notes,
    }


def _finish(model: Model, folder: Path) -> None:
    write_coefficients(model, folder)
    if held_out := model.assessed.assessment:  # the model's own file has none of these rows
        np.savez(folder / HELD_OUT_FILE, **{name: getattr(held_out, name) for name in HELD_OUT})


def _draw(model: FittedModel, dataset: Dataset, folder: Path) -> list[Path]:
    from modelspec.pictures import save_pictures

    truth = None if dataset.truth is None else dataset.truth.sample
    return save_pictures(model, dataset.examples.sample, truth, folder)
