"""Berg et al.'s leave-one-out experiments (figs. 4 to 6, table 1): python -m benchmarks.berg"""

import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from FourierSSMLib.anatomy.femur import DistalFemur
from FourierSSMLib.anatomy.femur.plan import KneePlan
from FourierSSMLib.core.cases import Landmarks
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.stack import stack_shape
from FourierSSMLib.correspondence.stack_template import stack_template
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.tables import write_table
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.geometry.resampling import resized
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.search.simulation import scan_of
from FourierSSMLib.search.simulation.scanner import Acquisition
from FourierSSMLib.search.simulation.tissues import Body
from FourierSSMLib.search.snake import finished, solve
from FourierSSMLib.search.snake_contours import Snakes
from FourierSSMLib.shapes.enlargement import shape_space
from FourierSSMLib.shapes.missing import fill_unseen
from FourierSSMLib.shapes.modes import mode_count
from FourierSSMLib.shapes.procrustes import mutually_aligned
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.shapes.template import Shape, Template
from FourierSSMLib.workflows.evaluation.report import Row, as_text

from .common import data_folder, output_folder, tool

ANATOMY = DistalFemur()
PAPER_VOXEL = np.array([3.0, 0.75, 0.75])
MODES = (1, 2, 3, 4, 5, 8, 11, 12, 14, 17)
CLICK_ERROR = 2.0
PASSES = {"projected": False, "free": True}


@dataclass(frozen=True)
class Subject:
    shape: Shape
    landmarks: Landmarks
    """As they are known in training."""
    clicks: Landmarks
    """As they are given when this subject is left out."""
    scan: Volume
    labels: Volume


def subjects_of(folder: str, structures: dict[str, int] | None, count: int) -> tuple[Template, list[Subject]]:
    training = read_training_set(read_cases(data_folder() / folder / "cases.csv")[:count], structures, ANATOMY.name)
    cases, random = training.cases, np.random.default_rng(0)
    references = [case.reference for case in cases]
    clicked, sides = [case.landmarks for case in cases], [case.case.side for case in cases]
    frames = ANATOMY.frames(references, training.structures, clicked, sides)
    plan = KneePlan(training.structures, Settings())
    template = stack_template([()], references, [pose for pose, _ in frames], plan)
    subjects = []
    for case, (pose, landmarks) in zip(cases, frames, strict=True):
        shape = stack_shape(template, case.reference, pose, plan)
        if case.scans:
            subjects.append(Subject(shape, landmarks, landmarks, case.scans[0], case.reference.labels))
        else:
            clicks = {name: point + random.normal(0, CLICK_ERROR, 3) for name, point in landmarks.items()}
            scan = simulated_on_paper_grid(template, shape, random)
            labels = scan.with_voxels(case.reference.surface.inside(scan))
            subjects.append(Subject(shape, landmarks, clicks, scan, labels))
    return template, subjects


def simulated_on_paper_grid(template: Template, shape: Shape, random: np.random.Generator) -> Volume:
    """Slices across the frame's z, from a little below the condyles to the top of the modelled shaft."""
    drawn, surroundings = Volume.around(shape.points, 1, 20), ANATOMY.surroundings(template, shape.points, random)
    body = Body.of(template, shape.points, Pose.identity(), surroundings, drawn, random)
    fine = resized(scan_of(body, "ct", Acquisition(drawn, 0, 1, is_mri=False), random), PAPER_VOXEL)
    low, high = shape.points.min(0) - 15, shape.points.max(0) + np.array([15, 15, -1.5])
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = np.eye(3)[:, ::-1] * PAPER_VOXEL, low
    grid = Volume(np.zeros(((high - low)[::-1] / PAPER_VOXEL).astype(int) + 1), affine)
    placing = np.eye(4)
    placing[:3, :3], placing[:3, 3] = shape.pose.axes.T, shape.pose.origin
    return Volume(fine.resampled(grid, 1, None).voxels, placing @ affine)


def left_out_figures(template: Template, others: list[Subject], subject: Subject) -> Iterator[Row]:
    """A row for each number of modes of standard PCA, then one for the default enlargement."""
    compare = runpy.run_path(str(tool("score.py")))["compare"]
    shapes = fill_unseen(template, mutually_aligned(template, [other.shape for other in others]))
    points, pairs = np.array([shape.points for shape in shapes]), list(zip(shapes, others, strict=True))
    usual = {
        name: np.mean([shape.pose.to_frame(other.landmarks[name]) for shape, other in pairs], 0)
        for name in ANATOMY.hints
    }
    plain, truth = ShapeSpace.from_shapes(points), subject.labels.voxels > 0
    start = ANATOMY.place(subject.clicks, usual, subject.scan, subject.shape.pose.mirrored)
    snakes = Snakes.on(subject.scan, template, plain.mean, start)
    spaces = [plain.truncate(count) for count in MODES if count <= plain.rank]
    for space in [*spaces, shape_space(points, template, None, None, np.random.default_rng(0))]:
        share = min(space.variances.sum() / plain.variances.sum(), 1)
        row: Row = {"modes": space.rank, "variance_percent": 100 * share}
        solution = solve(snakes, space, start)
        for name, final_pass in PASSES.items():
            shape = finished(snakes, space, solution, final_pass)
            found = template.labels(shape.pose.to_world(shape.points), subject.labels).voxels > 0
            figures = compare(found, truth, np.ones_like(truth), subject.labels.spacing)
            row |= {f"{figure}_{name}": figures[figure] for figure in ("mean", "max", "contour", "dice")}
        yield row | {"modes_for_98_percent": mode_count(plain.variances, 0.98)}


def experiment(template: Template, subjects: list[Subject]) -> list[Row]:
    folds = [
        list(left_out_figures(template, subjects[:index] + subjects[index + 1 :], subject))
        for index, subject in enumerate(subjects)
    ]
    return [{name: np.mean([row[name] for row in rows]) for name in rows[0]} for rows in zip(*folds, strict=True)]


def draw(path: Path, results: dict[str, list[Row]]) -> None:
    figure = Figure((11, 3.3), layout="constrained")
    mean, worst, variance = figure.subplots(1, 3)
    for colour, (name, rows) in zip(("C0", "C1"), results.items(), strict=True):
        column = {key: [row[key] for row in rows[:-1]] for key in rows[0]}
        for axes, measure in ((mean, "mean"), (worst, "max")):
            axes.plot(column["modes"], column[f"{measure}_free"], colour + "-", label=f"{name}, final pass")
            axes.plot(column["modes"], column[f"{measure}_projected"], colour + "--", label=f"{name}, without")
        variance.plot(column["modes"], column["variance_percent"], colour)
    titles = "Mean distance, mm (fig. 4)", "Worst distance, mm (fig. 5)", "Cumulative variance, % (fig. 6)"
    for axes, title, paper in zip(figure.axes, titles, ((12, 0.28), (13, 3.35), (11, 98)), strict=True):
        axes.plot(*paper, "k*", label="the paper")
        axes.set(title=title, xlabel="Modes", xticks=range(1, 18, 2))
    mean.set_ylim(0)
    worst.set_ylim(0)
    variance.legend(*mean.get_legend_handles_labels(), fontsize="small", loc="lower right")
    figure.savefig(path, dpi=100)


def main() -> None:
    folder, results = output_folder("berg"), {}
    for name, source, structures in (("knee-mri", "knee-mri", {"femur": 2}), ("simulated CT", "femur-surfaces", None)):
        rows = results[name] = experiment(*subjects_of(source, structures, 19))
        write_table(folder / f"{source}.csv", rows)
        print(f"\n{name}; the last row is with the default enlargement\n{as_text(rows)}", flush=True)
    draw(folder / "berg.png", results)
    print(f"\nTables and the plot are in {folder}")


if __name__ == "__main__":
    main()
