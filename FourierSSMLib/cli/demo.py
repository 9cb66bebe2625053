"""Make synthetic knees, build a femur model from them, and segment one that it has not seen. Needs no download."""

import argparse
from pathlib import Path

from ..core.progress import Progress
from ..workflows.demo import MODEL_FILE, PICTURE, TEST_TABLE, TRAIN_TABLE, TRAINING_KNEES, run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="fourierssm-demo", metavar="DIR", help="default: %(default)s")
    add("--overwrite", action="store_true", help="also replace files there that you made or edited")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    folder = arguments.output
    print("These knees are synthetic: they show how the program works, not how well it does on real scans.", flush=True)
    outcome = run_demo(folder, arguments.overwrite, progress)
    print(
        f"Built {folder / MODEL_FILE} from {TRAINING_KNEES} knees in {outcome.build_seconds:.0f} s.\n"
        f"Segmented another from three clicks in {outcome.segment_seconds:.1f} s (status: {outcome.status}).\n"
        f"\nTo go on, in {folder}:\n"
        f"  fourierssm segment {MODEL_FILE} {TEST_TABLE} -o results\n"
        f"  fourierssm analyze {MODEL_FILE} {TRAIN_TABLE} -o report --by sex\n"
        f"\nDice over the modelled length: {outcome.dice:.3f}; mean error {outcome.mean_error_mm:.2f} mm\n"
        f"Picture, with the true outline dotted in blue: {folder / PICTURE}"
    )
    return 0
