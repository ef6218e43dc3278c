"""A saved model as an MLflow model: plain data, and this module to load it.

Every logged run stores this module's dotted name, so the module can never move.
"""

import json
import platform
import shutil
from pathlib import Path
from typing import Any

from modelspec.app.tracking.entry import MODEL_FILE
from modelspec.core.errors import DataError


def package(model_file: Path, folder: Path, run_id: str, model_id: str) -> None:
    """Fill `folder` with what `mlflow.pyfunc.load_model` reads."""
    python = platform.python_version()
    flavor = {
        "loader_module": __name__,
        "data": MODEL_FILE,
        "env": {"virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    # No signature: one of doubles would refuse integer columns, and the model checks its inputs.
    description = {"flavors": {"python_function": flavor}, "run_id": run_id, "model_id": model_id}
    python_env = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    shutil.copyfile(model_file, folder / MODEL_FILE)
    # JSON is YAML too.
    (folder / "MLmodel").write_text(json.dumps(description, indent=2))
    (folder / "python_env.yaml").write_text(json.dumps(python_env, indent=2))
    # Listing modelspec would install whichever package has that name on the index.
    (folder / "requirements.txt").write_text("# Install modelspec as well.\nmlflow>=3\n")


class Served:
    """A model that takes each form of input that MLflow passes on."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        import pandas as pd
        from mlflow.exceptions import MlflowException

        is_records = isinstance(model_input, list) and any(isinstance(r, dict) for r in model_input)
        if isinstance(model_input, dict):
            is_one_row = not any(pd.api.types.is_list_like(v) for v in model_input.values())
            model_input = pd.DataFrame(model_input, index=[0] if is_one_row else None)
        elif is_records:
            model_input = pd.DataFrame(model_input)
        try:
            return self.model.predict(model_input)
        except DataError as error:
            # The server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def get_raw_model(self) -> Any:
        return self.model


def _load_pyfunc(path: str) -> Served:
    from modelspec.api.model import load

    return Served(load(path))
