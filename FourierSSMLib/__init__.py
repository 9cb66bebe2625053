"""Statistical shape models from a few labelled scans. Everything is in LPS millimetres."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `fourierssm --help` does not wait for numpy, VTK and SimpleITK.
_PUBLIC = {
    "InputError": "errors",
    "Model": "model",
    "Result": "result",
    "analyze": "analysis.cohort",
    "build": "building",
    "complete": "analysis.completion",
    "evaluate": "evaluation.segmentation",
    "evaluate_shapes": "evaluation.shapes",
    "load": "model",
    "segment_cases": "batch",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
