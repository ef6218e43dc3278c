"""Learn a function from examples: declare a basis, a loss and a solver."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelspec.errors import ConfigError, DataError, ModelspecError, SolverError

if TYPE_CHECKING:
    from modelspec.api import fit
    from modelspec.app.recording import log
    from modelspec.estimators import Classifier, Regressor
    from modelspec.model import Model, load
    from modelspec.theory.api import analyze, suggest

__all__ = [
    "Classifier",
    "ConfigError",
    "DataError",
    "Model",
    "ModelspecError",
    "Regressor",
    "SolverError",
    "analyze",
    "fit",
    "load",
    "log",
    "suggest",
]

# Each is imported when first used, so that nobody waits for a library that they do not need.
_HOMES = {
    "Classifier": "estimators",
    "Regressor": "estimators",
    "fit": "api",
    "Model": "model",
    "load": "model",
    "log": "app.recording",
    "analyze": "theory.api",
    "suggest": "theory.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelspec' has no attribute {name!r}")
    return getattr(import_module(f"modelspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
