"""Find, measure and fix label noise in relation extraction datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor.corpus.options import DataOptions, FileOptions
from auditor.errors import AuditorError
from auditor.model.options import ModelOptions, PredictionOptions, TrainingOptions
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.audit import Audit
    from auditor.fixes.rounds import Fixing
    from auditor.functions import apply_patch, check, findings, rank

__version__ = "0.4.0"
__all__ = [
    "Audit",
    "AuditorError",
    "DataOptions",
    "FileOptions",
    "Fixing",
    "ModelOptions",
    "PredictionOptions",
    "Progress",
    "TrainingOptions",
    "apply_patch",
    "check",
    "findings",
    "rank",
]

# So that --help needs no pandas.
_IMPORTED_ON_USE = {
    "Audit": "audit",
    "Fixing": "fixes.rounds",
    "apply_patch": "functions",
    "check": "functions",
    "findings": "functions",
    "rank": "functions",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'auditor' has no attribute {name!r}")
    return getattr(import_module(f"auditor.{_IMPORTED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
