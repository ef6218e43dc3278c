"""A saved model as an MLflow model: plain data, and this module to load it.

Every logged run stores this module's dotted name, so the module can never move.
"""

import json
import platform
import shutil
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from modelspec.api.model import Model, load
from modelspec.app import release
from modelspec.app.answers import Question, typed
from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.app.tracking.interface import BLANK_IN_CSV
from modelspec.core.errors import DataError, ModelspecError
from modelspec.explain.marks import as_text
from modelspec.tables.frames import as_frame

# These decide what a request gets. The wheel itself asks for the other packages.
PINNED = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy")
EXAMPLE_FILE, REQUEST_FILE = "input_example.json", "serving_input_example.json"
_PARAM_TYPES = {"number": "double", "integer": "long", "boolean": "boolean", "string": "string"}


class Params(Question):
    warnings: bool = False
    """Whether to answer with a table, though nothing else is asked. A table has the warnings."""


class Served:
    """A model that takes each form of input that MLflow passes on."""

    def __init__(self, model: Model, defaults: Mapping[str, Any]) -> None:
        self.model, self.defaults = model, defaults

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """The predictions. If more is asked, the columns that `task=predict` adds."""
        import pandas as pd
        from mlflow.exceptions import MlflowException

        model, table = self.model, _as_table(model_input)
        asked = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            _refuse_lost_labels(table, model)
            question = Params.resolve({**self.defaults, **asked}, "params")
            if question == Params():
                return model.predict(table)
            frame = typed(as_frame(table, model.schema.columns), model.schema.inputs, model)
            columns, marks = question.answer(model, frame)
        except ModelspecError as error:
            # The server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        columns["warning"] = as_text(marks, len(frame))
        return pd.DataFrame(columns, index=table.index if isinstance(table, pd.DataFrame) else None)

    def get_raw_model(self) -> Model:
        return self.model


def package(
    model_file: Path, interface: Mapping[str, Any], folder: Path, run_id: str, model_id: str | None
) -> None:
    """Fill `folder` with what `mlflow.pyfunc.load_model` reads, and what builds its environment.

    MLflow's own `save_model` would take the environment from a uv project that it finds nearby.
    """
    from mlflow import models

    description = models.Model(run_id=run_id, model_id=model_id).add_flavor(
        "python_function",
        loader_module=__name__,
        data=MODEL_FILE,
        env={"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        python_version=platform.python_version(),
        config=Params().as_dict(),
    )
    files = dict(_environment())
    if interface:
        description.signature = _signature(interface)
        description.saved_input_example_info = {
            "artifact_path": EXAMPLE_FILE,
            "serving_input_path": REQUEST_FILE,
            "type": "dataframe",
            "pandas_orient": "split",
        }
        example = {
            "columns": list(interface["example"]),
            "data": [[*interface["example"].values()]],
        }
        files |= {EXAMPLE_FILE: example, REQUEST_FILE: {"dataframe_split": example}}
    folder.mkdir(exist_ok=True)
    description.save(str(folder / "MLmodel"))
    shutil.copyfile(model_file, folder / MODEL_FILE)
    for name, content in files.items():
        # JSON is YAML too.
        content = content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
        (folder / name).write_bytes(content)


@cache
def _environment() -> dict[str, Any]:
    """modelspec travels with the model: by name, pip would take whatever the index calls so."""
    python, (wheel, code) = platform.python_version(), release.wheel()
    needs = [*(f"{name}=={version(name)}" for name in PINNED), f"./{wheel}"]
    return {
        wheel: code,
        "requirements.txt": "\n".join([*needs, ""]).encode(),
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }


def _signature(interface: Mapping[str, Any]) -> Any:
    from mlflow.models import ModelSignature

    params = [
        {"name": name, "type": _PARAM_TYPES[own.get("anyOf", [own])[0]["type"]], "default": None}
        for name, own in Params.model_json_schema()["properties"].items()
    ]
    parts = {"inputs": interface["inputs"], "outputs": interface["outputs"], "params": params}
    return ModelSignature.from_dict({name: json.dumps(part) for name, part in parts.items()})


def _as_table(given: Any) -> Any:
    import pandas as pd

    is_list = pd.api.types.is_list_like
    if isinstance(given, dict):
        return pd.DataFrame(given, index=None if any(map(is_list, given.values())) else [0])
    if isinstance(given, list) and any(isinstance(row, dict) for row in given):
        return pd.DataFrame(given)
    # MLflow takes a dictionary whose columns all hold text for one row of lists.
    if isinstance(given, pd.DataFrame) and len(given) == 1 and all(map(is_list, given.iloc[0])):
        return pd.DataFrame(given.iloc[0].to_dict())
    return given


def _refuse_lost_labels(table: Any, model: Model) -> None:
    """From CSV, a label such as NA arrives as a NaN among objects. JSON's null does not."""
    for variable in model.schema.inputs:
        if lost := BLANK_IN_CSV.intersection(variable.levels or ()):
            cells = table.get(variable.name) if hasattr(table, "get") else None
            if cells is None or cells.dtype != object:
                continue
            if any(isinstance(cell, float) for cell in cells[cells.isna()]):
                raise DataError(
                    f'"{variable.name}" has a cell that is either empty or the label '
                    f'"{min(lost)}": MLflow reads both alike from CSV. Send JSON, with null for '
                    "an empty cell."
                )


def _load_pyfunc(path: str, model_config: Mapping[str, Any] | None = None) -> Served:
    return Served(load(path), model_config or {})
