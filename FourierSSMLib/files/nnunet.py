"""What nnU-Net's dataset.json says of the label maps in the folders beside it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .inputs import read_text, reading

IGNORE = "ignore"


@dataclass(frozen=True)
class Legend:
    names: dict[int, str] = field(default_factory=dict)
    ignored: int | None = None
    """The value of the voxels that nobody labelled."""


def legend_of(label_map: Path) -> Legend:
    """Empty unless the file lies in labelsTr/, or its like, beside a dataset.json."""
    folder = label_map.absolute().parent
    path = folder.parent / "dataset.json"
    if not (folder.name.lower().startswith("labels") and path.is_file()):
        return Legend()
    with reading(path, "nnU-Net's dataset.json", AttributeError, RecursionError, TypeError, ValueError):
        labels = json.loads(read_text(path)).get("labels")
        names = _names(labels) if isinstance(labels, dict) else {}
    ignored = next((value for value, name in names.items() if name.lower() == IGNORE), None)
    return Legend({value: name for value, name in names.items() if value != ignored}, ignored)


def _names(labels: dict[str, Any]) -> dict[int, str]:
    """Version 1 lists names by value, and version 2 values by name. A region of several values names none of them."""
    if all(key.isdecimal() and isinstance(name, str) for key, name in labels.items()):
        return {int(key): str(name).strip() for key, name in labels.items()}
    regions = {name: values if isinstance(values, list) else [values] for name, values in labels.items()}
    return {int(values[0]): name.strip() for name, values in regions.items() if len(values) == 1}
