"""Learn a function from examples: declare a basis, a loss and a solver."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelspec.core.errors import ConfigError, DataError, ModelspecError, SolverError

if TYPE_CHECKING:
    from modelspec.api.estimators import Classifier, Regressor
    from modelspec.api.fit import fit
    from modelspec.api.model import Model, load
    from modelspec.api.theory import analyze, suggest
    from modelspec.app.recording import log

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
    "Classifier": "api.estimators",
    "Regressor": "api.estimators",
    "fit": "api.fit",
    "Model": "api.model",
    "load": "api.model",
    "log": "app.recording",
    "analyze": "api.theory",
    "suggest": "api.theory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelspec' has no attribute {name!r}")
    return getattr(import_module(f"modelspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
