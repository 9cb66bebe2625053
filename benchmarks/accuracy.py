"""How accurate is a segmentation at default settings, by the independent scorer?"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from FourierSSMLib import segment_cases
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.landmarks import read_landmarks, write_landmarks
from FourierSSMLib.files.scans import read_scan, write_scan

from .common import output_folder, score, table
from .datasets import EXPERIMENTS, Experiment
from .spoiling import random_turn, resampled_turned

Change = Callable[[Case, Path, np.random.Generator, bool], Case]
"""From a case to a harder one whose files are in a folder. The flag says that changes must stay within slices."""


def as_given(case: Case, folder: Path, random: np.random.Generator, flat: bool) -> Case:
    return case


def unclicked(case: Case, folder: Path, random: np.random.Generator, flat: bool) -> Case:
    return replace(case, landmarks=None, side=None)


def careless(case: Case, folder: Path, random: np.random.Generator, flat: bool) -> Case:
    """A further Gaussian error of 5 mm per axis, kept within the scan."""
    scan, clicks = read_scan(case.images[0]), {}
    for name, click in read_landmarks(case.landmarks).items():
        error = random.normal(0, 5, 3) / scan.spacing * ~(flat & (np.arange(3) == scan.thick_axis))
        clicks[name] = scan.to_world((scan.to_index(click) + error).clip(0, np.array(scan.voxels.shape) - 1))
    write_landmarks(folder / f"{case.id}.mrk.json", clicks)
    return replace(case, landmarks=folder / f"{case.id}.mrk.json")


def turned(case: Case, folder: Path, random: np.random.Generator, flat: bool) -> Case:
    """Scan and reference turned by 30 degrees, with no clicks."""
    scan, paths = read_scan(case.images[0]), [folder / f"{case.id}-{part}.nrrd" for part in ("scan", "truth")]
    motion = random_turn(scan, 30, flat, random)
    write_scan(paths[0], resampled_turned(scan, motion, 1 if flat else None))
    write_scan(paths[1], resampled_turned(read_scan(case.segmentation), motion, 0 if flat else None))
    return replace(case, images=(paths[0],), segmentation=paths[1], landmarks=None, side=None)


def darkened(case: Case, folder: Path, random: np.random.Generator, flat: bool) -> Case:
    """The first and the last structure at a fifth of their brightness, as iron leaves the liver and the spleen."""
    scan, truth, path = read_scan(case.images[0]), read_scan(case.segmentation).voxels, folder / f"{case.id}.nrrd"
    write_scan(path, scan.with_voxels(np.where(np.isin(truth, (1, truth.max())), scan.voxels / 5, scan.voxels)))
    return replace(case, images=(path,))


VARIANTS: dict[str, tuple[Change, str | None]] = {
    "default": (as_given, None),
    "no-landmarks": (unclicked, None),
    "landmarks-off": (careless, None),
    "turned": (turned, None),
    "darkened": (darkened, None),
    "snake": (as_given, "snake"),
    "nmi": (as_given, "nmi"),
}
FIGURES = ("dice", "worst_dice", "mean", "assd", "contour", "hd95", "max")


def report(experiment: Experiment, title: str, cases: Sequence[Case], folder: Path) -> None:
    """Print the scorer's figures for some of the results in `folder`/results."""
    figures = score(table(cases, folder, "scored"), folder / "results", *experiment.specs)
    for name, found in figures.items():
        print(f"{title:32} {name:11}", "  ".join(f"{figure} {found[figure]:.4f}" for figure in FIGURES), flush=True)
    if len(figures) > 1:
        print(f"{title:32} {'all':11} dice {np.mean([found['dice'] for found in figures.values()]):.4f}", flush=True)


def report_function(cases: Sequence[Case], rows: Sequence[dict]) -> None:
    """Each ventricle's ejection fraction against that of the reference labels."""
    truths = {(case.subject, case.phase): read_scan(case.segmentation).voxels for case in cases}
    for ventricle, value in (("lv", 3), ("rv", 1)):
        errors = [
            found
            - 100 * (1 - (truths[case.subject, "ES"] == value).sum() / (truths[case.subject, "ED"] == value).sum())
            for case, row in zip(cases, rows, strict=True)
            if case.phase == "ED" and (found := row.get(f"{ventricle}_ejection_fraction_percent")) is not None
        ]
        error, bias = np.abs(errors).mean(), np.mean(errors)
        print(f"  {ventricle} ejection fraction of {len(errors)}: off by {error:.1f}, bias {bias:+.1f}")


def run(experiment: Experiment, variant: str, by: str | None) -> None:
    (change, search), models = VARIANTS[variant], experiment.models()
    folder, random = output_folder(f"{experiment.name}-{variant}"), np.random.default_rng(0)
    cases = [change(case, folder, random, models[case.id].template.separate_slices) for case in experiment.cases]
    rows = segment_cases(models, cases, folder / "results", search=search)
    report(experiment, f"{experiment.name} {variant}", cases, folder)
    for group in sorted({case.covariates[by] for case in cases}) if by and variant == "default" else ():
        report(experiment, f"  {group}", [case for case in cases if case.covariates[by] == group], folder)
    wrong = sum(
        bool(case.side) and row.get("side") != case.side for case, row in zip(experiment.cases, rows, strict=True)
    )
    if experiment.name.startswith("heart"):
        report_function(cases, rows)
    flagged = sum(row["status"] != "ok" for row in rows)
    print(f"  {flagged} of {len(rows)} not ok, {wrong} on the wrong side; results in {folder}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("variants", nargs="*", metavar="variant", help=f"any of {', '.join(VARIANTS)}")
    parser.add_argument("--by", metavar="COLUMN", help="also score each group of this column on its own")
    arguments = parser.parse_args()
    for variant in arguments.variants or ["default"]:
        run(EXPERIMENTS[arguments.experiment], variant, arguments.by)


if __name__ == "__main__":
    main()
