"""Large jobs through the command line: a killed and resumed batch, a whole-body CT, and a large training set."""

import argparse
import subprocess
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.provenance import digest

from .common import data_folder, output_folder, score
from .costs import PROGRAM, run


def repeated(table: Path, count: int, folder: Path) -> Path:
    """A table of `count` rows that goes round another's under new ids."""
    rows = zip(range(count), cycle(read_cases(table)))
    path = folder / f"{table.stem}-{count}.csv"
    write_cases(path, [replace(case, id=f"case{number}", subject=f"case{number}") for number, case in rows])
    return path


def resuming(size: float, folder: Path, model: Path | None) -> None:
    hippocampus, count = data_folder() / "hippocampus", round(1000 * size)
    if model is None:
        run("build", hippocampus / "train.csv", "--effort", size, "-o", model := folder / "hippocampus.fssm")
    few, many = (repeated(hippocampus / "test.csv", rows, folder) for rows in (count // 10, count))
    small, whole = run("segment", model, few, "-o", folder / "few"), run("segment", model, many, "-o", folder / "whole")
    print(f"Batch of {count // 10}: {small}\nBatch of {count}: {whole} ({whole.megabytes / small.megabytes:.2f} times)")
    words = ("segment", model, many, "-o", folder / "resumed")
    with subprocess.Popen([*PROGRAM, *map(str, words), "--progress", "json"], stdout=subprocess.PIPE) as batch:
        next(line for line in batch.stdout or () if f'"done": {count // 2},'.encode() in line)
        batch.kill()
    print(f"Killed after {len(list((folder / 'resumed').glob('*.seg.nrrd')))} cases; the rest: {run(*words)}")
    one, other = (
        {file.name: digest(file) for file in (folder / name).iterdir() if file.is_file()}
        for name in ("whole", "resumed")
    )
    print(f"Its {len(other)} files {'are identical to' if one == other else 'DIFFER from'} the uninterrupted batch's")
    print(f"Running it again with nothing to do: {run(*words)}")


def large_scan(size: float, folder: Path, model: Path | None) -> None:
    """A thigh CT, resampled into the field of view of a whole-body scan."""
    if model is None:
        surfaces, model = data_folder() / "femur-surfaces" / "cases.csv", folder / "femur.fssm"
        run("build", surfaces, "--anatomy", "distal-femur", "--effort", size, "-o", model)
    case = read_cases(data_folder() / "femur-ct" / "cases.csv")[0]
    write_cases(folder / "ct.csv", [case])
    thigh, shape = sitk.ReadImage(case.images[0]), np.array([512, 512, round(1500 * size)])
    spacing = np.array([400, 400, 1200]) / shape
    origin = thigh.TransformContinuousIndexToPhysicalPoint([n / 2 for n in thigh.GetSize()]) - shape * spacing / 2
    grid = {"size": shape.tolist(), "outputOrigin": origin.tolist(), "outputSpacing": spacing.tolist()}
    body = sitk.Resample(thigh, **grid, defaultPixelValue=-1000, outputPixelType=sitk.sitkInt16)
    sitk.WriteImage(body, folder / "body.nii.gz", True, 1)
    for name, clicks in (("with", ("--landmarks", case.landmarks)), ("without", ())):
        output = folder / name / f"{case.id}.seg.nrrd"
        cost = run("segment", model, folder / "body.nii.gz", *clicks, "-o", output)
        dice = score(folder / "ct.csv", output.parent, "femur=1")["femur"]["dice"]
        print(f"CT of {' x '.join(map(str, shape))} {name} landmarks: {cost}, Dice {dice:.3f}")


def large_training_set(size: float, folder: Path, model: Path | None) -> None:
    counts = max(round(25 * size), 3), round(250 * size)
    tables = (repeated(data_folder() / "hippocampus" / "train-large.csv", count, folder) for count in counts)
    few, many = (run("build", table, "--effort", size, "-o", table.with_suffix(".fssm")) for table in tables)
    print(f"Build from {counts[0]}: {few}\nBuild from {counts[1]}: {many} ({many.seconds / few.seconds:.1f} times)")


PARTS = {"resume": resuming, "ct": large_scan, "build": large_training_set}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument(
        "--size", type=float, default=1, help="share of the full sizes and training effort, such as 0.1"
    )
    parser.add_argument("--model", type=Path, help="with --only resume or ct: use this model rather than build one")
    arguments = parser.parse_args()
    folder = output_folder("cohort")
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.size, folder, arguments.model)
    print(f"Files are in {folder}")


if __name__ == "__main__":
    main()
