"""A model on disk, as docs/model-format.md describes it. Reading it runs no code from it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from modelspec.core.disk import write_atomically
from modelspec.core.errors import DataError
from modelspec.core.registry import Record
from modelspec.data.schema import Schema, columns_of
from modelspec.model import blend  # noqa: F401  (its term and its posterior register)
from modelspec.model.fitted import Account, Assessment, FittedModel
from modelspec.model.migration import from_format_1
from modelspec.model.noise import Noise
from modelspec.model.posterior import Posterior
from modelspec.model.predictor import Predictor

FORMAT = 2
SECTIONS: dict[str, type[Record]] = {
    "schema": Schema,
    "predictor": Predictor,
    "posterior": Posterior,
    "noise": Noise,
    "account": Account,
    "assessment": Assessment,
}


def write_model(model: FittedModel, path: Path) -> None:
    sections = {name: (part := getattr(model, name)) and part.as_dict() for name in SECTIONS}
    write_atomically(path, json.dumps({"format": FORMAT} | sections, ensure_ascii=False))


def read_model(path: Path) -> FittedModel:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        raise DataError(f"{path} is damaged, or is not a model: it is not JSON.") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise DataError(
            f"{path} has model format {version}, and this release reads up to {FORMAT}. "
            "Upgrade modelspec."
        )
    try:
        return _checked(from_format_1(content) if version == 1 else content)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise DataError(f"{path} is damaged, or is not a model. {cause}") from None


@np.errstate(all="ignore")
def _checked(content: dict[str, Any]) -> FittedModel:
    sections: dict[str, Any] = {
        name: content[name] and kind.resolve(content[name], name) for name, kind in SECTIONS.items()
    }
    model = FittedModel(**sections)
    # Parts that do not fit together fail here, rather than at some later use.
    inputs, expansion, x = model.schema.inputs, model.predictor.expansion, model.account.low[None]
    if not len(inputs) == len(expansion.fill) == x.shape[1] == len(model.account.high):
        raise ValueError("Its parts disagree on the number of inputs.")
    if model.background.shape[1:] != x.shape[1:] or not len(model.background):
        raise ValueError("Its background does not match its inputs.")
    if set(columns_of(inputs)) - set(model.schema.columns) or not model.schema.target.columns:
        raise ValueError("An input reads a column that it does not list.")
    response = model.predictor.response
    if bool(model.classes) != response.has_classes or len(model.classes or "ab") < 2:
        raise ValueError("Its target and its response disagree.")
    response.predictions(
        model.predictor.scores(x) + 1e9 * np.eye(len(response.outputs)), model.schema.target
    )
    model.predictor.named()
    if model.posterior:
        model.posterior.check_sizes(expansion)
    if model.noise:
        model.noise.check_sizes(x)
    return model
