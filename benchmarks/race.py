"""Us against multi-atlas registration, on the same cases and cores; then the time that each feature takes."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import FourierSSMLib
from FourierSSMLib.files.cases import write_cases
from FourierSSMLib.files.landmarks import write_landmarks

from .cohort import repeated
from .common import data_folder, output_folder, score, tool
from .costs import run
from .datasets import EXPERIMENTS, Experiment

RACES = ("heart", "hippocampus", "knee-mri")
SMALLEST_BATCH = 60
"""A shorter table is gone round again, lest our start-up be most of what is timed."""


def race(experiment: Experiment, limit: int, folder: Path) -> None:
    """Our time is a whole batch's, from process start, over its cases. The peer's leaves out its start and reading."""
    cases, models = experiment.cases, experiment.models()
    with (folder / "peer.log").open("w") as log:
        words = data_folder() / experiment.train, experiment.table, folder / "peer", "--limit", limit
        peer = run(*words, program=(sys.executable, tool("multi_atlas.py")), output=log)
    lines = [line.split() for line in (folder / "peer.log").read_text().splitlines()]
    peer_seconds = float(np.mean([float(line[-2]) for line in lines[1:]]))  # the first also loads ITK
    raced = [case for case in cases if case.id in {line[0] for line in lines}]
    # Any fold's model takes as long as the others; accuracy comes from each case's own.
    model = experiment.model_file(cases[0] if experiment.train == experiment.test else None)
    count = max(len(cases), SMALLEST_BATCH)
    ours = run("segment", model, repeated(experiment.table, count, folder), "-o", folder / "timed")
    FourierSSMLib.segment_cases(models, raced, folder / "ours")
    write_cases(folder / "raced.csv", raced)
    each = ours.seconds / count
    print(
        f"{experiment.name}: {each:.3f} s a case against {peer_seconds:.1f} s, {peer_seconds / each:.0f} times faster"
    )
    print(f"  peak memory {ours.megabytes:,.0f} MB against {peer.megabytes:,.0f} MB; Dice on {len(raced)} cases:")
    scores = [score(folder / "raced.csv", folder / name, *experiment.specs) for name in ("ours", "peer")]
    for name in experiment.values:
        print(f"  {name:11} {scores[0][name]['dice']:.3f} against {scores[1][name]['dice']:.3f}", flush=True)


def timed(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def features(experiment: Experiment, folder: Path) -> None:
    """One scan's jobs, through the command line from a cold start and through the Python API."""
    case = experiment.cases[0]
    path, scan = experiment.model_file(case if experiment.train == experiment.test else None), case.images[0]
    model = FourierSSMLib.load(path)
    result = model.segment(scan, case.landmarks)
    write_landmarks(fix := folder / "fix.mrk.json", {"fix": result.fitted_points[result.shape.seen][0] + 0.5})
    jobs = {"no landmarks": (None, {}), "snake": (case.landmarks, {"search": "snake"})}
    if case.landmarks:
        jobs = {"landmarks": (case.landmarks, {}), "corrected": (case.landmarks, {"corrections": fix}), **jobs}
    if model.profiles:
        jobs["nmi"] = case.landmarks, {"search": "nmi"}
    print(f"{experiment.name}, a scan of {' x '.join(map(str, result.scan.voxels.shape[::-1]))}:")
    for title, (clicks, options) in jobs.items():
        words = [
            word for name, value in {"landmarks": clicks, **options}.items() if value for word in (f"--{name}", value)
        ]
        cold = run("segment", path, scan, *words, "-o", folder / f"{title}.seg.nrrd")
        warm = timed(lambda clicks=clicks, options=options: model.segment(scan, clicks, **options).measures)
        print(f"  segment, {title:13} command line {cold}; Python {warm:.2f} s", flush=True)
    write_cases(table := folder / "some.csv", experiment.cases[:10])
    for words in (
        ("info", path),
        ("sample", path, "-o", folder / "new"),
        ("analyze", path, table, "-o", folder / "report"),
    ):
        print(f"  {words[0]:22} command line {run(*words)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=14, help="cases that the peer segments, at least 2")
    parser.add_argument("--only", choices=(*RACES, "features"))
    arguments = parser.parse_args()
    for name in RACES:
        if arguments.only in (None, name):
            race(EXPERIMENTS[name], max(2, arguments.limit), output_folder(f"race-{name}"))
    if arguments.only in (None, "features"):
        print(f"--help: {run('--help')}")
        for name in ("hippocampus", "heart", "knee-mri", "femur-ct"):
            features(EXPERIMENTS[name], output_folder(f"features-{name}"))
        knees = EXPERIMENTS["knee-mri"]
        words = "benchmarks.slicer_module", "--model", knees.model_file(knees.cases[0])
        run(*words, program=(sys.executable, "-m"), output=None)


if __name__ == "__main__":
    main()
