"""The whole job on synthetic knees. Importing this module is quick: Slicer's panel reads the file names here."""

from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from ..core.progress import Progress, silent

TRAINING_KNEES = 12
EFFORT = 0.1
"""Synthetic knees are easy: longer training gains nothing on them."""
MODEL_FILE = "demo.fssm"
TRAIN_TABLE = "cases.csv"
TEST_TABLE = "test.csv"
TEST_SCAN = f"knees/knee{TRAINING_KNEES + 1:02}.nrrd"
TEST_LANDMARKS = f"knees/knee{TRAINING_KNEES + 1:02}.mrk.json"
PICTURE = "demo.png"


@dataclass(frozen=True)
class Outcome:
    build_seconds: float
    segment_seconds: float
    status: str
    dice: float
    mean_error_mm: float


def run_demo(folder: Path, overwrite: bool = False, progress: Progress = silent) -> Outcome:
    """Build a femur model from synthetic knees, segment another knee with it, and leave all the files in `folder`."""
    from ..files.cases import read_cases, write_cases
    from ..files.output import atomic, scratch_folder
    from ..files.provenance import publish, refuse_replacing
    from ..files.segmentations import read_reference
    from ..files.writable import check_writable
    from ..model.building import build
    from ..synthetic.knee import write_knees
    from .batch.outputs import save
    from .evaluation.overlap import structure_scores
    from .pictures import overlay

    check_writable(folder, folder=True)
    if not overwrite:
        refuse_replacing(folder / MODEL_FILE, TRAIN_TABLE, TEST_TABLE, PICTURE)
    with scratch_folder(folder) as staged:
        *training, held_out = read_cases(write_knees(staged / "knees", TRAINING_KNEES + 1, progress=progress))
        write_cases(staged / TRAIN_TABLE, training)
        write_cases(staged / TEST_TABLE, [held_out])
        started = perf_counter()
        model = build(training, "distal-femur", {"femur": 1}, effort=EFFORT, progress=progress)
        built = perf_counter()
        result = model.segment(staged / TEST_SCAN, staged / TEST_LANDMARKS)
        found, segmented = result.indexed, perf_counter()
        assert held_out.segmentation is not None
        truth = read_reference(held_out.segmentation, model.structures)
        (scores,) = structure_scores(found, truth, model.template, result.shape)
        model.save(staged / MODEL_FILE)
        save(result, staged / "result.seg.nrrd")
        with atomic(staged / PICTURE) as temporary:
            overlay(result.scan, found, model.structures, 400, truth.labels).save(temporary)
        publish(staged, folder / MODEL_FILE, overwrite)
    return Outcome(built - started, segmented - built, result.review.status, scores["dice"], scores["mean_mm"])
