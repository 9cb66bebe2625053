"""Freeze models and results that later versions must still read: python freeze.py OUT_DIR [MODELS_DIR]

Run it with the commit to freeze on PYTHONPATH. It uses only the public API, so that it runs on any version.
With MODELS_DIR, an earlier OUT_DIR of the same commit, its models are kept and only what they give is made afresh.
"""

import csv
import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import FourierSSMLib
from FourierSSMLib.synthetic.knee import write_knees

sys.path.append(str(Path(__file__).resolve().parents[1]))
from heart_stacks import STRUCTURES, write_heart_stacks

TRAINING, UNSEEN = 6, 2
SMALL = {"modes": 8, "effort": 0.1}
PATELLA, PATELLA_MARGIN = 3, 10
CLICKED_SEARCHES = {"clicks": "learned", "snake": "snake", "nmi": "nmi"}
LOWEST_DICE = 0.8
SCANS = {"femur": (TRAINING + UNSEEN, 0), "heart": (1, 35), "generic": (1, 5)}
"""A count and a seed; the last of those scans is frozen. On most, rounding tips some fit. Choose one whose labels, but
for nmi's, stay the same with 1 and 2 threads and with OPENBLAS_CORETYPE unset, Haswell, Sandybridge and Nehalem."""


def knees(folder, count, seed):
    return reduced(write_knees(folder / "whole", count, seed), folder / "halved", halved)


def patellas(folder, count, seed):
    return reduced(write_knees(folder / "whole", count, seed), folder / "cropped", round_patella, clicks=False)


FIXTURES = {
    "femur": (knees, "distal-femur", {"femur": 1}, "fourier", {"descriptors": 8, "slices": 12, "slice_spacing": 8}),
    "heart": (write_heart_stacks, "heart", STRUCTURES, "fourier", {"descriptors": 8, "slices": 6}),
    "generic": (patellas, "generic", {"patella": PATELLA}, "registration", {}),
}


def main(out, models=None):
    out.mkdir(parents=True)  # Frozen files are never written over.
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        for name, (write, anatomy, structures, correspondence, options) in FIXTURES.items():
            (out / name).mkdir()
            if models:
                shutil.copy(models / name / "model.fssm", out / name)
            else:
                table = write(work / name, TRAINING, 0)
                model = FourierSSMLib.build(
                    table, anatomy, structures, correspondence=correspondence, **SMALL, **options
                )
                model.save(out / name / "model.fssm")
            freeze(write(work / f"unseen-{name}", *SCANS[name]), out / name, structures)
        freeze_batch(patellas(work / "batch", TRAINING + UNSEEN, 0), out)


def reduced(table, folder, reduce, clicks=True):
    """A copy of a study with smaller scans, stored as bytes."""
    folder.mkdir()
    rows = read_rows(table)
    for row in rows:
        scan, labels = reduce(*(sitk.ReadImage(table.parent / row[column]) for column in ("image", "segmentation")))
        row["segmentation"] = f"{row['id']}_labels.nrrd"
        sitk.WriteImage(sitk.Clamp(scan // 5, sitk.sitkUInt8), folder / row["image"], True)
        sitk.WriteImage(labels, folder / row["segmentation"], True)
        if clicks:
            shutil.copy(table.parent / row["landmarks"], folder)
        else:
            del row["landmarks"]
    return write_rows(folder / "cases.csv", rows)


def halved(scan, labels):
    return scan[::2, ::2, ::2], labels[::2, ::2, ::2]


def round_patella(scan, labels):
    index = np.argwhere(sitk.GetArrayFromImage(labels).T == PATELLA)
    starts, stops = (index.min(0) - PATELLA_MARGIN).clip(0), index.max(0) + 1 + PATELLA_MARGIN
    window = tuple(map(slice, starts.tolist(), stops.tolist()))
    return halved(scan[window], labels[window])


def freeze(table, folder, structures):
    """The table's last scan, which the folder's model has not seen, and what the model makes of it."""
    unseen = read_rows(table)[-1]
    model = FourierSSMLib.load(folder / "model.fssm")
    scan = shutil.copy(table.parent / unseen["image"], folder / "scan.nrrd")
    results = {"default": model.segment(scan)}
    if "landmarks" in unseen:
        clicks = shutil.copy(table.parent / unseen["landmarks"], folder / "clicks.mrk.json")
        results |= {name: model.segment(scan, clicks, search=search) for name, search in CLICKED_SEARCHES.items()}
    truth, expected = sitk.GetArrayFromImage(sitk.ReadImage(table.parent / unseen["segmentation"])), {}
    for variant, result in results.items():
        labels = sitk.GetArrayFromImage(result.labels)
        scores = [dice(labels == one.value, truth == structures[one.name]) for one in model.structures]
        print(folder.name, variant, result.review.status, "Dice", np.round(scores, 3), flush=True)
        if variant in ("default", "clicks") and min(scores) < LOWEST_DICE:
            sys.exit(f"The {variant} result in {folder} is too poor to freeze.")
        result.save(folder / f"expected-{variant}.seg.nrrd")
        expected[variant] = {"measures": result.measures, "side": result.side, "status": result.review.status}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")


def freeze_batch(table, out):
    """The generic model's results for the unseen cases. Their table and scans lie beside the results folder."""
    (out / "scans").mkdir()
    cohort = []
    for row in read_rows(table)[TRAINING:]:
        shutil.copy(table.parent / row["image"], out / "scans")
        cohort.append({"id": row["id"], "image": f"scans/{row['image']}"})
    write_rows(out / "cohort.csv", cohort)
    with chdir(out):
        rows = FourierSSMLib.segment_cases("generic/model.fssm", "cohort.csv", "results", workers=1)
    if any(row["status"] == "failed" for row in rows):
        sys.exit(f"The batch failed: {rows}")


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
