"""Unsupervised domain adaptation by subspace alignment."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subalign.api import adapt, extend
    from subalign.core.errors import SubalignError
    from subalign.estimators import AdaptiveClassifier, MultiSubspaceAlignment, SubspaceAlignment
    from subalign.model import load

__all__ = [
    "AdaptiveClassifier",
    "MultiSubspaceAlignment",
    "SubalignError",
    "SubspaceAlignment",
    "adapt",
    "extend",
    "load",
]

# Imported on first use, so that a stage loads only the modules that dvc.yaml lists for it.
_HOMES = {
    "adapt": "api",
    "extend": "api",
    "load": "model",
    "SubalignError": "core.errors",
    "AdaptiveClassifier": "estimators",
    "MultiSubspaceAlignment": "estimators",
    "SubspaceAlignment": "estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'subalign' has no attribute {name!r}")
    return getattr(import_module(f"subalign.{_HOMES[name]}"), name)
