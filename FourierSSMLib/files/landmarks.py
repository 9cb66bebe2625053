"""Landmarks: Slicer's markups files, and points given in Python."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.cases import Landmarks
from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import RAS_TO_LPS, first_bytes, read_text, reading
from .kinds import kind_by_content, kind_by_name
from .output import write_text

PointSource = str | Path | Mapping[str, ArrayLike] | ArrayLike
Listed = list[tuple[str, np.ndarray | None]]
"""Each point's label and LPS position, or None if it has not been placed."""

SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
SLICER_3_COLUMNS = "label,x,y,z,sel,vis"
FCSV_VERSION = "markups fiducial file version"
FCSV_PLACED = 2
TO_LPS = {"LPS": np.ones(3), "1": np.ones(3), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
MILLIMETRES_PER_UNIT = {"mm": 1.0, "um": 0.001}
DEFAULT_LABEL = re.compile(r"(.*-|[a-z]?_?)(\d{1,9})|")
"""Slicer numbers new points after their list: F-1, F_2-1, Landmarks-1."""
FAULTS = (AttributeError, LookupError, RecursionError, TypeError, ValueError, csv.Error)
COLLINEAR_RATIO = 0.03
CLICK_TOLERANCE_MM = 5.0


def read_points(source: PointSource) -> list[tuple[str, np.ndarray]]:
    """The placed points, in LPS, with their labels."""
    return [(label, position) for label, position in _listed(source) if position is not None]


def read_landmarks(source: PointSource, names: Sequence[str] | None = None) -> Landmarks:
    """The landmarks `names`, in that order: by label in any letter case, or by position if Slicer labelled them.

    Without `names`, all placed points; default labels become f-1, f-2 and so on.
    """
    where = landmarks_name(source)
    listed = [(label.strip().lower(), position) for label, position in _listed(source)]
    if not names:
        names = [label for label, position in listed if position is not None]
        if not names:
            raise InputError(f"{where}: has no placed points")
        if _numbers(names) is not None:
            names = [f"f-{number}" for number in range(1, len(names) + 1)]
    if not set(names) <= {label for label, _ in listed}:
        listed = _named_in_order(listed, names, where)
    landmarks = {}
    for name in names:
        placed = [position for label, position in listed if label == name and position is not None]
        if len(placed) != 1:
            raise InputError(f"{where}: '{name}' {'is given more than once' if placed else 'has not been placed'}")
        landmarks[name] = placed[0]
    if len(landmarks) > 2:
        points = np.array(list(landmarks.values()))
        spread = np.linalg.svd(points - points.mean(0), compute_uv=False)
        if spread[1] <= COLLINEAR_RATIO * spread[0]:
            raise InputError(f"{where}: the landmarks are collinear (they lie on one line), so they fix no direction")
    return landmarks


def landmarks_name(source: PointSource) -> str:
    return str(source) if isinstance(source, str | Path) else "the landmarks"


def check_landmarks_in_scan(landmarks: Landmarks, scan: Volume, name: str) -> None:
    """Raise, under the landmarks' `name`, if any lies outside the scan by more than a careless click."""

    def outside(points: np.ndarray) -> np.ndarray:
        half = np.array(scan.voxels.shape) / 2
        return ((np.abs(scan.to_index(points) + 0.5 - half) - half) * scan.spacing).max(-1) > CLICK_TOLERANCE_MM

    points = np.reshape(list(landmarks.values()), (-1, 3))
    if strays := [f"'{label}'" for label, out in zip(landmarks, outside(points), strict=True) if out]:
        hint = "are they another scan's?" if outside(points * RAS_TO_LPS).any() else "are RAS and LPS mixed up?"
        raise InputError(f"{name}: {', '.join(strays)} {'lie' if strays[1:] else 'lies'} outside the scan; {hint}")


def write_landmarks(path: str | Path, landmarks: Landmarks) -> None:
    """As Slicer's .mrk.json."""
    points = [
        {"label": name, "position": [float(value) for value in position], "positionStatus": "defined"}
        for name, position in landmarks.items()
    ]
    markups = [{"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}]
    write_text(path, json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1))


def _numbers(labels: Sequence[str]) -> list[int] | None:
    """The numbers in default labels of one list; None if a person chose any of them."""
    matches = [match for label in labels if (match := DEFAULT_LABEL.fullmatch(label))]
    if len(matches) < len(labels) or len({match[1] for match in matches if match[2]}) > 1:
        return None
    return [int(match[2]) for match in matches if match[2]]


def _named_in_order(listed: Listed, names: Sequence[str], where: str) -> Listed:
    needed = f"needs {', '.join(names)}, by name or unnamed in that order"
    labels = [label for label, _ in listed]
    count = sum(position is not None for _, position in listed)
    if count < len(names) and len(listed) != len(names):
        raise InputError(f"{where}: too few points ({count} placed); {needed}")
    numbers = _numbers([label for label, name in zip(labels, names, strict=False) if label != name])
    if numbers is None:
        raise InputError(f"{where}: has the points {', '.join(map(repr, labels[:10]))}, but {needed}")
    if count > len(names):
        raise InputError(f"{where}: too many points ({count} placed); {needed}")
    if numbers != sorted(numbers):
        raise InputError(
            f"{where}: {', '.join(labels)} are listed out of order, so which is which is unclear; {needed}"
        )
    return [(name, position) for name, (_, position) in zip(names, listed, strict=False)]


def _listed(source: Any) -> Listed:
    if isinstance(source, str | Path):
        path = Path(source)
        if kind := kind_by_name(path) or kind_by_content(path, first_bytes(path)):
            raise InputError(f"{path}: is {kind}, not a Slicer markups file (.mrk.json or .fcsv)")
        text = read_text(path)
        with reading(path, "a Slicer markups file (.mrk.json or .fcsv)", *FAULTS):
            return _from_fcsv(text, path) if path.suffix.lower() == ".fcsv" else _from_json(text, path)
    where = landmarks_name(source)
    try:
        named = source.items() if isinstance(source, Mapping) else [(f"F-{n}", p) for n, p in enumerate(source, 1)]
        return [(str(label), _position(position, label, where)) for label, position in named]
    except TypeError as error:
        raise InputError(f"{where}: must be a file, a mapping of names to points, or an (n, 3) array") from error


def _position(values: Any, label: str, where: str | Path) -> np.ndarray:
    with suppress(TypeError, ValueError, OverflowError):
        position = np.array(values, float)
        if position.shape == (3,) and np.isfinite(position).all():
            return position
    raise InputError(f"{where}: the position of {label!r} is not three numbers")


def _to_lps(system: Any, path: Path) -> np.ndarray:
    if (signs := TO_LPS.get(str(system).strip().upper())) is None:
        raise InputError(f"{path}: its coordinate system is {system!r}, but must be LPS or RAS")
    return signs


def _from_json(text: str, path: Path) -> Listed:
    listed: Listed = []
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: is not valid JSON, at line {error.lineno}; was it edited or cut short?") from error
    if not (isinstance(content, dict) and "markups" in content):
        raise InputError(f"{path}: is a JSON file without markups; save the points from Slicer as .mrk.json")
    for markup in content["markups"]:
        units = markup.get("coordinateUnits") or "mm"
        scale = MILLIMETRES_PER_UNIT[units if isinstance(units, str) else units[0]]
        to_lps = scale * _to_lps(markup.get("coordinateSystem", "LPS"), path)
        for point in markup.get("controlPoints", []):
            label = str(point.get("label") or "")
            placed = point.get("positionStatus", "defined").strip().lower() == "defined" and point.get("position")
            listed.append((label, to_lps * _position(point["position"], label, path) if placed else None))
    return listed


def _from_fcsv(text: str, path: Path) -> Listed:
    # Some programs leave a carriage return within a line. Only in a file without line feeds does it end one.
    lines = text.replace("\r", "" if "\n" in text.rstrip() else "\n").split("\n")
    lines = [line for line in lines if line.strip(" \t,")]
    header = dict(re.findall(r'^"?#\s*([\w ]+?)\s*=\s*(.*?)[\s,"]*$', "\n".join(lines).lower(), re.MULTILINE))
    # As in Slicer: a file that names no system is LPS, unless it has no version either and so is Slicer 3's.
    to_lps = _to_lps(header.get("coordinatesystem", "LPS" if FCSV_VERSION in header else "RAS"), path)
    is_old = FCSV_VERSION not in header and lines and lines[-1].count(",") == SLICER_3_COLUMNS.count(",")
    columns = [
        name.strip(' "') for name in header.get("columns", SLICER_3_COLUMNS if is_old else FCSV_COLUMNS).split(",")
    ]
    listed: Listed = []
    for cells in csv.reader((line for line in lines if not line.lstrip(' "').startswith("#")), skipinitialspace=True):
        # Slicer 5 adds the position's status in a column that its header does not name.
        row = dict(zip([*columns, "status"], map(str.strip, cells), strict=False))
        if not row.keys() >= {"label", *"xyz"}:
            raise InputError(f"{path}: the line {','.join(cells)[:40]!r} is not a point's columns with commas between")
        label, values = row["label"], [row[axis] for axis in "xyz"]
        placed = float(row.get("status") or FCSV_PLACED) == FCSV_PLACED and any(values)
        listed.append((label, to_lps * _position(values, label, path) if placed else None))
    return listed
