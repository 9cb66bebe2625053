"""Made-up short-axis stacks like a cine's: only the ventricles are labelled, and breathing has shifted each slice."""

import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from FourierSSMLib.synthetic.heart import write_hearts

STRUCTURES = {"left_ventricle": 1, "right_ventricle": 2, "myocardium": 3}
EPICARDIUM = 5
WALL_MM = 9.5
SMALLEST_CAVITY = 20
"""Pixels. A slice that only grazes the left cavity is left unlabelled."""
LARGEST_SHIFT = 2
"""Pixels each way. Whole pixels move the labels exactly."""
SPARE_SLICES = 2


def write_heart_stacks(folder, count, seed=0):
    """Write the stacks and return their case table. `true_shifts` reads how far each one's slices were moved."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as source:
        with write_hearts(source, count, seed).open(encoding="utf-8-sig") as file:
            hearts = list(csv.DictReader(file))
        rows = [_write_stack(Path(source), heart, folder, random) for heart in hearts]
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "cases.csv"


def true_shifts(folder, case_id):
    """(slices, 2) millimetres along the scan's first two axes."""
    return np.load(Path(folder) / f"{case_id}_shifts.npy")


def _write_stack(source, heart, folder, random):
    scan, chambers = (sitk.ReadImage(source / heart[column]) for column in ("image", "segmentation"))
    labels = _ventricles(chambers)
    labelled = np.flatnonzero(labels.any((1, 2)))
    first, stop = max(int(labelled[0]) - SPARE_SLICES, 0), int(labelled[-1]) + 1 + SPARE_SLICES
    scan, labels = scan[:, :, first:stop], labels[first:stop]
    shifts = random.integers(-LARGEST_SHIFT, LARGEST_SHIFT + 1, (len(labels), 2))
    labels = _shifted(labels, shifts)
    name = heart["id"]
    row = {"id": name, "image": f"{name}.nrrd", "segmentation": f"{name}_labels.nrrd", "landmarks": f"{name}.mrk.json"}
    for column, voxels in ("image", _shifted(sitk.GetArrayFromImage(scan), shifts)), ("segmentation", labels):
        image = sitk.GetImageFromArray(voxels)
        image.CopyInformation(scan)
        sitk.WriteImage(image, folder / row[column], True)
    (folder / row["landmarks"]).write_text(json.dumps(_clicks(labels, scan, random), indent=1), encoding="utf-8")
    np.save(folder / f"{name}_shifts.npy", shifts * scan.GetSpacing()[:2])
    return row


def _ventricles(chambers):
    """The two cavities and the muscle round the left one, on the slices that show the left cavity."""
    voxels = sitk.GetArrayFromImage(chambers)
    labels = np.zeros(voxels.shape, np.uint8)
    for number in np.flatnonzero((voxels == 1).sum((1, 2)) >= SMALLEST_CAVITY).tolist():
        distance = sitk.SignedMaurerDistanceMap(chambers[:, :, number] == 1, False, False, True)
        # A slice through the valves also cuts the atrium, which would leave a gap in the wall.
        wall = (sitk.GetArrayFromImage(distance) <= WALL_MM) & np.isin(voxels[number], (3, EPICARDIUM))
        labels[number] = np.select([voxels[number] == 1, voxels[number] == 2, wall], list(STRUCTURES.values()))
    return labels


def _shifted(voxels, shifts):
    padded = np.pad(voxels, [(0, 0), (LARGEST_SHIFT,) * 2, (LARGEST_SHIFT,) * 2], "edge")
    moved = np.array([np.roll(one, shift, (1, 0)) for one, shift in zip(padded, shifts, strict=True)])
    return moved[:, LARGEST_SHIFT:-LARGEST_SHIFT, LARGEST_SHIFT:-LARGEST_SHIFT]


def _clicks(labels, scan, random):
    """Markups on the labels' end slices and in the right cavity, each a little off centre within its slice."""
    apex, base = np.flatnonzero(labels.any((1, 2)))[[0, -1]].tolist()
    points = []
    for name, number, value in ("base", base, 1), ("apex", apex, 1), ("rv", base - (base - apex) // 3, 2):
        row, column = random.normal(np.argwhere(labels[number] == value).mean(0), 0.5)
        position = scan.TransformContinuousIndexToPhysicalPoint((column, row, number))
        points.append({"label": name, "position": position})
    return {"markups": [{"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}]}
