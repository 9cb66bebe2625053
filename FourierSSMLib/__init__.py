"""Statistical shape models from a few labelled scans. Everything is in LPS millimetres."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `fourierssm --help` does not wait for numpy, VTK and SimpleITK.
_PUBLIC = {
    "End": "model.moving",
    "InputError": "core.errors",
    "Model": "model.model",
    "Result": "model.result",
    "accept": "workflows.batch.accepting",
    "analyze": "workflows.analysis",
    "build": "model.building",
    "complete": "workflows.completion",
    "evaluate": "workflows.evaluation.segmentation",
    "evaluate_shapes": "workflows.evaluation.shapes",
    "load": "model.model",
    "segment_cases": "workflows.batch.cohort",
    "suggest": "workflows.suggestion",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
