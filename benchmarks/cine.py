"""A real study as it left the scanner, through the command line: its ejection fractions, its curve and its time."""

import argparse
from pathlib import Path

import numpy as np

from FourierSSMLib.files.tables import read_table

from .common import data_folder, output_folder
from .costs import CHECKOUT, run
from .datasets import EXPERIMENTS


def describe(title: str, volumes: np.ndarray, own_frames: bool = False) -> None:
    """`volumes` are (frames, 2) millilitres, left then right. Results take both phases from the left ventricle."""
    full, emptied = volumes[volumes[:, 0].argmax()], volumes[volumes[:, 0].argmin()]
    if own_frames:
        full, emptied = volumes.max(0), volumes.min(0)
    jump = abs(np.diff(volumes, 2, axis=0)).max(0) / 2
    print(f"{title}: full {full.round()} mL, EF {(100 - 100 * emptied / full).round(1)} %, jump {jump.round()} mL")


def segment(title: str, checkout: Path, model: Path, *options: str) -> None:
    folder = output_folder("cine")
    words = "segment", model, data_folder() / "heart-cine/dicom", "-o", folder / "a.seg.nrrd", *options
    print(f"{title}: {run(*words, checkout=checkout)}; results in {folder}")
    rows = read_table(folder / "a.frames/volume_curve.csv")
    describe(title, np.array([[row[f"{side}_cavity_volume_ml"] for side in ("lv", "rv")] for row in rows], float))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", nargs=3, metavar=("CHECKOUT", "MODEL", "SERIES"), help="also run another version")
    against, reference = parser.parse_args().against, read_table(data_folder() / "heart-cine/reference.csv")
    describe("reference", np.array([[row["lv_ml"], row["rv_ml"]] for row in reference], float), own_frames=True)
    segment("this version", CHECKOUT, EXPERIMENTS["heart"].model_file())
    if against:
        segment("the other", Path(against[0]), Path(against[1]).resolve(), "--series", against[2])


if __name__ == "__main__":
    main()
