"""Slicer's markups files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..cases import Landmarks
from ..errors import InputError
from ..geometry.volume import Volume
from .inputs import read_text
from .output import atomic


def read_points(source: Any) -> list[tuple[str, np.ndarray]]:
    if isinstance(source, str | Path):
        markup = json.loads(read_text(Path(source)))["markups"][0]
        signs = np.array([-1.0, -1, 1]) if markup.get("coordinateSystem") == "RAS" else np.ones(3)
        return [(point["label"], signs * point["position"]) for point in markup["controlPoints"]]
    named = source.items() if isinstance(source, Mapping) else [(f"F-{n}", p) for n, p in enumerate(source, 1)]
    return [(name, np.array(position, float)) for name, position in named]


def read_landmarks(source: Any, names: Sequence[str] | None = None) -> Landmarks:
    points = {name.lower(): position for name, position in read_points(source)}
    if not names:
        return points
    return {n: points[n] for n in names} if set(names) <= set(points) else dict(zip(names, points.values(), strict=True))


def check_landmarks_in_scan(landmarks: Landmarks, scan: Volume, name: str) -> None:
    if outside := [label for label, position in landmarks.items() if not scan.contains(position)]:
        raise InputError(f"{name}: {', '.join(outside)} outside the scan")


def write_landmarks(path: str | Path, landmarks: Landmarks) -> None:
    points = [{"label": name, "position": list(map(float, position))} for name, position in landmarks.items()]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    with atomic(path) as temporary:
        temporary.write_text(json.dumps({"markups": [markup]}, indent=1), encoding="utf-8")
