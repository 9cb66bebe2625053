"""The Slicer module on a real knee MRI: does it agree with the command line, and how long does each feature take?

It runs on Slicer's libraries with the tests' stand-in widgets, and draws both views in software.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import slicer

from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan
from Testing.slicer_harness import application, user, views

from .common import data_folder, output_folder


def timed(name: str, action: Callable[[], Any], repeats: int = 1) -> Any:
    """Print the median wall time, and this process's CPU time, which leaves out a child's. Returns the last result."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = action()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(f"{name:<46}{1000 * statistics.median(walls):>9.0f}{1000 * statistics.median(cpus):>9.0f}", flush=True)
    return result


def time_panel(model: Path, case: Case) -> None:
    widget = timed("Open the module", user.open_module)
    panel = widget.panel
    with views.SliceView() as slices, views.ThreeDView() as space:
        volume, landmarks = user.load_case(case)
        timed("Choose the model", lambda: user.enter_path(panel.modelEdit, model))
        panel.segment.chooseScan(volume)
        user.choose(panel.segment.landmarksBox, landmarks)
        slices.picture(), space.picture()

        def apply() -> None:
            user.apply(panel.segment)
            slices.picture(), space.picture()

        timed("Apply to both views drawn, first time", apply)
        timed("Apply to both views drawn", apply, 5)
        result = panel.segment.result
        user.press(result.correctButton)
        point = user.beside_surface(widget.logic.surfaces(result.node())[0], 1.0)
        timed("Correction click to new surface", lambda: user.click_in_view(point))

        user.open_tab(panel, "Explore")
        user.press(panel.explore.modes.meanButton)
        positions = cycle(range(-20, 21))

        def step() -> None:
            panel.explore.modes.sliders[0].value = next(positions) / 10
            user.settle()

        timed("Slider step", step, 40)
        timed("Slider step, with the 3D view drawn", lambda: (step(), space.picture()), 40)

    widget.cleanup()
    slicer.mrmlScene.Clear()


def time_logic(logic: Any, model: Path, case: Case, table: Path, folder: Path) -> None:
    volume, landmarks = user.load_case(case)
    timed("segment, no landmarks", lambda: logic.segment(model, volume))
    node = timed("segment", lambda: logic.segment(model, volume, landmarks), 3)
    logic.corrections(node).AddControlPoint(user.beside_surface(logic.surfaces(node)[0], 1.0).tolist())
    timed("correct", lambda: logic.correct(node))
    timed("showContours", lambda: logic.showContours(node))
    timed("showMeasure", lambda: logic.showMeasure(node, "epicondylar_width_mm"))
    timed("addToTrainingSet", lambda: logic.addToTrainingSet(node, folder / "added.csv"))
    timed("showShape", lambda: logic.showShape(model, [1.0]), 5)
    timed("plotVariance", lambda: logic.plotVariance(model))
    timed("structuresIn", lambda: logic.structuresIn(table))
    timed("startCompletion", lambda: logic.startCompletion(model, node, case.side).wait())

    results = folder / "batch"
    running = logic.startBatch(model, table, results)
    user.wait_until(lambda: not running.poll() or running.status.total)
    timed("cancel", running.cancel)
    timed(f"startBatch, {len(read_cases(table))} knees", lambda: logic.startBatch(model, table, results).wait())
    opened = timed("openCase", lambda: logic.openCase(model, results, case.id))
    timed("saveCase", lambda: logic.saveCase(opened))
    timed("startAnalysis", lambda: logic.startAnalysis(model, results / "cases.csv", folder / "analysis").wait())
    slicer.mrmlScene.Clear()


def print_agreement(logic: Any, model: Path, case: Case, folder: Path) -> None:
    from FourierSSMSlicer.scene.frame import scanOf

    output = folder / "command.seg.nrrd"
    command = ["segment", model, case.images[0], "--landmarks", case.landmarks, "-o", output]
    subprocess.run([sys.executable, "-m", "FourierSSMLib", *command], check=True, capture_output=True)

    def report(name: str, node: Any, volume: Any) -> None:
        expected = read_scan(output).resampled(scanOf(volume)).voxels > 0
        print(f"{name:<46}{user.dice(user.mask_of(node, volume), expected):>9.5f}")

    print(f"\n{'Against the command line':<46}{'Dice':>9}")
    volume, landmarks = user.load_case(case)
    report("As loaded", logic.segment(model, volume, landmarks), volume)
    user.transform(volume, landmarks, matrix=user.turned_and_shifted())
    landmarks.HardenTransform()
    report("Under a parent transform", logic.segment(model, volume, landmarks), volume)
    volume.SetName("scan"), landmarks.SetName("clicks")
    user.reopen_scene(folder / "scene.mrb")
    volume, landmarks = map(slicer.mrmlScene.GetFirstNodeByName, ("scan", "clicks"))
    report("That result, after an .mrb round trip", logic.resultFor(volume), volume)
    report("Segmented again after the round trip", logic.segment(model, volume, landmarks), volume)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a femur model (default: build one from the other knees)")
    parser.add_argument("--long", action="store_true", help="also time cross-validation and the demo")
    arguments = parser.parse_args()
    application.start()
    from FourierSSM import FourierSSMLogic

    logic, folder, table = FourierSSMLogic(), output_folder("slicer"), data_folder() / "knee-mri" / "cases.csv"
    case, *others = read_cases(table)
    print(f"{'Milliseconds':<46}{'wall':>9}{'CPU':>9}")
    model, femur = arguments.model, {"femur": 2}
    if model is None:
        write_cases(folder / "others.csv", others)
        building = logic.startBuild(folder / "others.csv", folder / "femur.fssm", femur)
        model = timed(f"startBuild, {len(others)} knees", building.wait).model
    time_panel(model, case)
    time_logic(logic, model, case, table, folder)
    if arguments.long:
        timed("startEvaluation", logic.startEvaluation(table, folder / "test", femur, no_learning_curve=True).wait)
        timed("startDemo", logic.startDemo().wait)
    print_agreement(logic, model, case, folder)


if __name__ == "__main__":
    main()
