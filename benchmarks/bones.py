"""Models that saw no real scan, on real ones, with no clicks and no side. Expected Dice is in brackets."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from FourierSSMLib import InputError, load, segment_cases
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.geometry.volume import Volume, dice
from FourierSSMLib.workflows.pictures import overlay

from . import spoiling
from .common import data_folder, output_folder, score
from .datasets import EXPERIMENTS

STARTER = "starter:knee"
CT, MRI = {"femur": "1"}, {"femur": "2:1", "tibia": "1:2", "patella": "3"}
"""As the scorer takes them: the reference's value, then ours."""
END_MM, BEYOND_MM = 150, 40
"""Of a crop: the bone that it keeps, and the room beyond the bone's end."""
SPOILERS = spoiling.half_cropped, spoiling.noisy, spoiling.inverted, spoiling.streaked, spoiling.spacing_doubled
POOR_DICE = 0.9


def cases_of(table: str) -> list[Case]:
    return read_cases(data_folder() / table)


def run(model: str | Path, title: str, cases: Sequence[Case], values: dict[str, str]) -> None:
    folder = output_folder("bones")
    rows = segment_cases(model, [replace(case, landmarks=None, side=None) for case in cases], folder / "results")
    specs, figures = [f"{name}={value}" for name, value in values.items()], []
    print(f"{title}; results in {folder}")
    for case, row in zip(cases, rows, strict=True):
        write_cases(folder / "scored.csv", [case])
        figures.append(score(folder / "scored.csv", folder / "results", *specs))
        scores = (f"{name} {figures[-1][name]['dice']:.3f} ({row.get(f'{name}_expected_dice')})" for name in values)
        side = "" if row["side"] == case.side else " on the wrong side"
        print(f"  {case.id}: {', '.join(scores)}; {row['status']}{side} {row['reason'] or ''}")
    for name in values:
        found, gaps = np.array([[one[name]["dice"], one[name]["assd"]] for one in figures]).T
        expected = np.mean([row.get(f"{name}_expected_dice") or 0 for row in rows])
        print(f"  {name}: dice {found.mean():.4f} ({expected:.3f}), worst {found.min():.4f}, assd {gaps.mean():.2f}")


def on_knees(model: str | Path) -> None:
    loaded = load(model)
    run(model, "femur-ct", cases_of("femur-ct/cases.csv"), CT)
    run(model, "knee-mri", cases_of("knee-mri/cases.csv"), {one.name: MRI[one.name] for one in loaded.structures})
    result, picture = loaded.segment(data_folder() / "knee-dicom"), output_folder("bones") / "knee-dicom.png"
    overlay(result.scan, result.indexed, loaded.structures, 500).save(picture)
    print(f"knee-dicom: {result.side}, {result}, expected {result.expected_dice}; see {picture}")


def one_end(case: Case, is_hip: bool) -> Case:
    """Cropped along z to the top or the bottom of the reference."""
    folder = output_folder("bones")
    scan, truth = (read_scan(path).ordered_like() for path in (case.images[0], case.segmentation))
    bone = np.flatnonzero(truth.voxels.any((1, 2)))
    kept, beyond = (round(length / truth.spacing[0]) for length in (END_MM, BEYOND_MM))
    planes = slice(bone[-1] - kept, bone[-1] + beyond) if is_hip else slice(max(bone[0] - beyond, 0), bone[0] + kept)
    for name, volume in (("scan", scan), ("truth", truth)):
        write_scan(folder / f"{name}.nrrd", volume.cropped(np.s_[planes, 0:, 0:]))
    return replace(case, images=(folder / "scan.nrrd",), segmentation=folder / "truth.nrrd")


def whole() -> None:
    model, cases = EXPERIMENTS["femur-whole"].model_file(), cases_of("femur-ct/whole.csv")
    run(model, "whole thigh", cases, CT)
    for title, is_hip in (("hip alone", True), ("knee alone", False)):
        run(model, title, [one_end(case, is_hip) for case in cases], CT)


def spoilt_scans() -> Iterator[tuple[str, Volume, Volume]]:
    """With a mask of the femur: knees spoilt in each way, and scans that hold no knee."""
    random = np.random.default_rng(0)
    for case in cases_of("knee-mri/cases.csv")[::2]:
        scan, truth = read_scan(case.images[0]), read_scan(case.segmentation)
        for spoil in SPOILERS:
            yield spoil.__name__, *spoil(scan, truth.with_voxels((truth.voxels == 2).astype(np.uint8)), random)
    hips = [one_end(case, is_hip=True) for case in cases_of("femur-ct/whole.csv")]
    for case in [*hips, *(cases_of(f"{name}/train.csv")[0] for name in ("abdomen", "head-neck", "heart"))]:
        scan = read_scan(case.images[0])
        yield "no knee", scan, scan.with_voxels(np.zeros(scan.voxels.shape, np.uint8))


def spoilt() -> None:
    model, flagged = load(STARTER), []
    for title, scan, truth in spoilt_scans():
        try:
            result = model.segment(scan)
            found = dice(result.indexed.voxels == 1, truth.resampled(result.indexed).voxels == 1)
            outcome = f"{found:.3f} ({result.expected_dice['femur']:.2f}) {result.review.status}"
        except InputError:
            found, outcome = 0, "refused"
        print(f"  {title:16} {outcome}", flush=True)
        flagged += [not outcome.endswith("ok")] * (found < POOR_DICE)
    print(f"{sum(flagged)} of {len(flagged)} results with a femur's Dice under {POOR_DICE} are flagged or refused")


RUNS: dict[str, Callable[[], None]] = {
    "starter": lambda: on_knees(STARTER),
    "spoilt": spoilt,
    "distal": lambda: on_knees(EXPERIMENTS["femur-ct"].model_file()),
    "whole": whole,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    for name in parser.parse_args().runs:
        RUNS[name]()


if __name__ == "__main__":
    main()
