"""Large jobs through the command line, each beside one a tenth of its size: do time and memory grow no faster?"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.provenance import digest
from FourierSSMLib.files.scans import read_frames, write_scan
from FourierSSMLib.geometry.volume import Volume

from .common import data_folder, output_folder, score, table
from .costs import PROGRAM, Cost, run
from .datasets import EXPERIMENTS

SHORT_EFFORT = 0.1
"""For builds whose training does not grow with the job, and would hide what does."""


def gone_round(cases: Sequence[Case], count: int) -> list[Case]:
    """So many rows: the cases, and then the same again as other subjects."""
    rows = [(number // len(cases), cases[number % len(cases)]) for number in range(count)]
    return [
        replace(case, id=f"{case.id}-{turn}", subject=f"{case.subject or case.id}-{turn}") if turn else case
        for turn, case in rows
    ]


def compare(title: str, sizes: Sequence[int], costs: Sequence[Cost]) -> None:
    small, large = costs
    growth = f"{large.seconds / small.seconds:.1f} times the time, {large.megabytes / small.megabytes:.1f} the memory"
    print(f"{title}, {sizes[0]}: {small}; {sizes[1]}: {large} ({growth})", flush=True)


def cohorts(size: float, folder: Path) -> None:
    """Segmented with their pages, and then analysed."""
    hippocampus, random = EXPERIMENTS["hippocampus"], np.random.default_rng(0)
    model, counts = hippocampus.model_file(), (round(100 * size), round(1000 * size))
    cases = [
        replace(case, covariates={"group": "ab"[number % 2], "age": f"{random.uniform(20, 80):.0f}"})
        for number, case in enumerate(gone_round(hippocampus.cases, counts[1]))
    ]
    results = {count: folder / f"batch-{count}" for count in counts}
    batches = [("segment", model, table(cases[:count], folder, "batch"), "-o", results[count]) for count in counts]
    compare("A batch", counts, [run(*words) for words in batches])
    compare("The same again, which only writes its tables and review.html", counts, [run(*one) for one in batches])
    options = "--by", "group", "--adjust", "age"
    analyses = [run("analyze", model, one, *options, "-o", f"{one}-report") for one in results.values()]
    compare("analyze --adjust", counts, analyses)
    resume(batches[0][:-1], counts[0], results[counts[0]], folder / "resumed")


def resume(words: tuple, count: int, whole: Path, resumed: Path) -> None:
    command = [sys.executable, *PROGRAM, *map(str, words), resumed, "--progress", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as batch:
        next(line for line in batch.stdout or () if f'"done": {count // 2},'.encode() in line)
        batch.kill()
    print(f"Killed after {len(list(resumed.glob('*.seg.nrrd')))} cases; the rest: {run(*words, resumed)}")
    one, other = ({file.name: digest(file) for file in each.iterdir() if file.is_file()} for each in (whole, resumed))
    print(f"Its {len(other)} files {'are identical to' if one == other else 'DIFFER from'} the uninterrupted batch's")


def large_scan(size: float, folder: Path) -> None:
    """A thigh CT, resampled into the field of view of a whole-body scan."""
    case = read_cases(data_folder() / "femur-ct" / "cases.csv")[0]
    thigh, shape = sitk.ReadImage(case.images[0]), np.array([512, 512, round(1500 * size)])
    spacing = np.array([400, 400, 1200]) / shape
    origin = thigh.TransformContinuousIndexToPhysicalPoint([n / 2 for n in thigh.GetSize()]) - shape * spacing / 2
    grid = {"size": shape.tolist(), "outputOrigin": origin.tolist(), "outputSpacing": spacing.tolist()}
    body = sitk.Resample(thigh, **grid, defaultPixelValue=-1000, outputPixelType=sitk.sitkInt16)
    sitk.WriteImage(body, folder / "body.nii.gz", True, 1)
    for name, clicks in (("with", ("--landmarks", case.landmarks)), ("without", ())):
        output = folder / name / f"{case.id}.seg.nrrd"
        cost = run("segment", "starter:knee", folder / "body.nii.gz", *clicks, "-o", output)
        dice = score(table([case], folder, "ct"), output.parent, "femur=1")["femur"]["dice"]
        print(f"CT of {' x '.join(map(str, shape))} {name} landmarks: {cost}, Dice {dice:.3f}")


def builds(title: str, sizes: Sequence[int], tables: Sequence[Path], effort: float) -> None:
    compare(title, sizes, [run("build", one, "--effort", effort, "-o", one.with_suffix(".fssm")) for one in tables])


def many_labels(size: float, folder: Path) -> None:
    cases, counts = EXPERIMENTS["hippocampus-large"].training, (max(round(25 * size), 3), round(250 * size))
    builds("Building from labels", counts, [table(gone_round(cases, n), folder, "labels") for n in counts], size)


def many_unlabelled(size: float, folder: Path) -> None:
    (first, *others), counts = EXPERIMENTS["hippocampus-large"].training, (round(100 * size), round(1000 * size))
    pool = [replace(case, segmentation=None) for case in others]
    tables = [table([first, *gone_round(pool, count)], folder, "pool") for count in counts]
    builds("Building from one label and unlabelled scans", counts, tables, SHORT_EFFORT * size)


def bodies(count: int, name: str, folder: Path, random: np.random.Generator) -> Case:
    """A scan of separate ellipsoids on a ring, each with a size and a brightness of its own."""
    grid = Volume.around(np.zeros((1, 3)), 1.5, 75)
    places = grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))
    for number in range(count):
        centre = 50 * np.array([np.cos(0.6 * number), np.sin(0.6 * number), np.cos(2 * number) / 3])
        radii = np.array([9, 11, 14 + number]) * random.normal(1, 0.06, 3)
        grid.voxels[np.linalg.norm((places - random.normal(centre, 1)) / radii, axis=-1) < 1] = number + 1
    grey = random.normal(np.where(grid.voxels, 200 + 10.0 * grid.voxels, 100 + places[..., 0] / 3), 20)
    scan, labels = (folder / f"{name}-{part}.nrrd" for part in ("scan", "labels"))
    write_scan(scan, grid.with_voxels(grey.astype(np.int16)))
    write_scan(labels, grid)
    return Case(name, (scan,), labels)


def many_structures(size: float, folder: Path) -> None:
    counts, random = (1, 10), np.random.default_rng(0)
    cases = {count: [bodies(count, f"{count}-{n}", folder, random) for n in range(7)] for count in counts}
    tables = [table(own[1:], folder, f"bodies{count}") for count, own in cases.items()]
    builds("Building, by structures", counts, tables, SHORT_EFFORT * size)
    costs = [
        run("segment", one.with_suffix(".fssm"), own[0].images[0], "-o", one.with_suffix(".seg.nrrd"))
        for one, own in zip(tables, cases.values(), strict=True)
    ]
    compare("One scan, by structures", counts, costs)


def long_cine(size: float, folder: Path) -> None:
    """A real beat, and the same with each frame held for several."""
    beat, costs = read_frames(data_folder() / "heart-cine/dicom"), []
    counts = len(beat), round(10 * len(beat) * size)
    for count in counts:
        frames = [beat[number * len(beat) // count].to_image() for number in range(count)]
        sitk.WriteImage(sitk.JoinSeries(frames), cine := folder / f"cine-{count}.nii")
        costs.append(run("segment", EXPERIMENTS["heart"].model_file(), cine, "-o", cine.with_suffix(".seg.nrrd")))
    compare("A cine, by frames", counts, costs)


PARTS = {
    "cohorts": cohorts,
    "ct": large_scan,
    "labels": many_labels,
    "unlabelled": many_unlabelled,
    "structures": many_structures,
    "cine": long_cine,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--size", type=float, default=1, help="share of the full sizes and effort, such as 0.2")
    arguments, folder = parser.parse_args(), output_folder("cohort")
    for name in arguments.parts:
        PARTS[name](arguments.size, folder)
    print(f"Files are in {folder}")


if __name__ == "__main__":
    main()
