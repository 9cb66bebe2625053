"""The figures of docs/measures.md and docs/analysis.md: `python -m benchmarks.findings --help`."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from FourierSSMLib import analyze, complete, load, segment_cases
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.anatomy.heart.function import add_cardiac_function
from FourierSSMLib.anatomy.heart.measures import WALL_COLUMNS
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.model.building import build, train
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.model import Model
from FourierSSMLib.workflows.statistics.comparison import Displacements, without_phase
from FourierSSMLib.workflows.statistics.findings import Findings, Question, find
from FourierSSMLib.workflows.statistics.permutation import LEVEL, corrected_p, overall_test

from .common import data_folder, output_folder
from .phantoms import femur_phantom, heart_phantom, random_pose

CLICK_ERROR_MM = 2.0
FEWEST_SHUFFLES = 19
"""With which a test can reject at 5 %. Its level does not depend on the count."""
HEART = {"rv": 1, "myocardium": 2, "lv": 3}


def phantoms(given: Path | None) -> None:
    """Each measure's error on ten phantoms of each kind, then on five femur phantoms read from their label maps."""
    for anatomy, make in (("distal-femur", femur_phantom), ("heart", heart_phantom)):
        solids = [make(np.random.default_rng(seed)) for seed in range(10)]
        measured = [
            anatomy_named(anatomy).measure(solid.template, solid.shape, solid.labels).values for solid in solids
        ]
        _print_differences(f"{anatomy} phantoms", [solid.truth for solid in solids], measured)
    solids, folder = [femur_phantom(np.random.default_rng(seed)) for seed in range(5)], output_folder("phantoms")
    cases = []
    for number, solid in enumerate(solids):
        write_scan(path := folder / f"{number}.nrrd", solid.labels)
        cases.append(Case(str(number), segmentation=path, side="left" if solid.shape.pose.mirrored else "right"))
    rows = analyze(_shapes_model(given, cases, "distal-femur", {"femur": 1}), cases, folder, export=()).rows
    _print_differences("femur phantoms, through analyze", [solid.truth for solid in solids], rows)


def sexes(given: Path | None) -> None:
    """The sexes of knee-labels, with and without adjusting for size, and false positives with the sexes shuffled."""
    cases = read_cases(data_folder() / "knee-labels/cases.csv")
    plain = _analysed(given, cases, "sex", anatomy="distal-femur", structures={"femur": (1, 7)})
    adjusted = find(plain.atlas, plain.everyone, Question("sex", ("size",)))
    print(*adjusted.summary, sep="\n")
    for rows in zip(plain.comparison.measures, adjusted.comparison.measures, strict=True):
        if (row := rows[0])["effect"] is not None:
            means = (f"{sex} {row[f'mean_{sex}']:6.1f} ± {row[f'sd_{sex}']:4.1f}" for sex in "MF")
            effects = ("{effect:+6.1f} ({ci_low:+.1f} to {ci_high:+.1f}) p {p_corrected}".format(**one) for one in rows)
            print(f"{row['measure']:28} n {row['subjects']}", *means, *effects, sep="  ")
    _false_positives(plain)


def diagnoses(given: Path | None) -> None:
    """DCM against NOR in heart/test.csv, and false positives with the subjects' diagnoses shuffled."""
    cases = [
        case for case in read_cases(data_folder() / "heart/test.csv") if case.covariates["group"] in ("DCM", "NOR")
    ]
    _false_positives(_analysed(given, cases, "group", anatomy="heart", structures=HEART))


def speed(given: Path | None) -> None:
    """The time of analyze on the 50 whole femurs, with a comparison and the default exports."""
    cases = read_cases(data_folder() / "femur-surfaces/cases.csv")
    model = _shapes_model(given, cases, "distal-femur", None)
    _analysed(model, [replace(case, covariates={"half": "ab"[n % 2]}) for n, case in enumerate(cases)], "half")


def completion(given: Path | None) -> None:
    """Restore the last 10 femurs with a model of the first 40: whole bones, in random poses, with no side given."""
    cases = read_cases(data_folder() / "femur-surfaces/cases.csv")
    model, random = _shapes_model(given, cases[:40], "distal-femur", None), np.random.default_rng(0)
    results: dict[str, list[tuple[float, ...]]] = {}
    for labelled in read_training_set(cases[40:], anatomy="distal-femur", images=False).cases:
        shape, whole = model.shape_of(labelled), read_surface(labelled.case.segmentation)
        whole = whole.in_frame(shape.pose)
        for name, (partial, missing) in _resections(whole, shape.points).items():
            pose = random_pose(random)
            moved = Mesh(pose.to_world(partial.points), partial.faces)
            restored = complete(model, moved.flipped() if pose.mirrored else moved)
            points, uncertainty = pose.to_frame(restored.points), restored.uncertainty
            errors = SurfaceFinder(Mesh(points, model.template.faces)).distance(whole.points[missing])
            back = SurfaceFinder(whole).distance(points)
            within = np.mean((back < uncertainty)[restored.restored])
            side = restored.shape.pose.mirrored == pose.mirrored
            mean = np.average(errors, weights=whole.point_areas[missing])
            results.setdefault(name, []).append((mean, errors.max(), back[restored.shape.seen].mean(), within, side))
    for name, rows in results.items():
        mean, worst, kept, within, side = np.mean(rows, 0)
        print(
            f"{name:18} missing surface {mean:.2f} mm (worst case {np.max(rows, 0)[0]:.2f}), "
            f"worst point {worst:.2f} mm, given surface {kept:.2f} mm, within 1 SD {within:.0%}, side right {side:.0%}"
        )


def ejection(given: Path | None) -> None:
    """Ejection fractions from our segmentations of heart/test.csv against those from the reference labels."""
    cases, folder = read_cases(data_folder() / "heart/test.csv"), output_folder("ejection")
    model = load(given) if given else build(data_folder() / "heart/train.csv", "heart", HEART)
    rows = {row["id"]: row for row in segment_cases(model, cases, folder)}
    voxels = {
        (case.subject, case.phase): np.bincount(read_scan(case.segmentation).voxels.astype(int).ravel())
        for case in cases
    }
    diastoles = [case for case in cases if case.phase == "ED"]
    figure = Figure((9, 3.6), layout="constrained")
    for axes, ventricle in zip(figure.subplots(1, 2, sharey=True), ("lv", "rv"), strict=True):
        ours = np.array([rows[case.id][f"{ventricle}_ejection_fraction_percent"] for case in diastoles], float)
        full, emptied = (
            np.array([voxels[case.subject, phase][HEART[ventricle]] for case in diastoles]) for phase in ("ED", "ES")
        )
        truth = 100 * (1 - emptied / full)
        ours, truth = ours[~np.isnan(ours)], truth[~np.isnan(ours)]
        bias, limit = np.mean(ours - truth), 1.96 * np.std(ours - truth, ddof=1)
        print(
            f"{ventricle}: {len(ours)} of {len(diastoles)} subjects, correlation {np.corrcoef(ours, truth)[0, 1]:.3f}, "
            f"mean absolute error {np.abs(ours - truth).mean():.2f}, bias {bias:+.2f} ± {limit:.2f} points"
        )
        axes.scatter((ours + truth) / 2, ours - truth, s=16)
        for level, style in ((bias, "-"), (bias - limit, "--"), (bias + limit, "--")):
            axes.axhline(level, color="0.4", linestyle=style, linewidth=1)
        axes.set(
            title=f"{ventricle.upper()}: bias {bias:+.1f}, limits ±{limit:.1f}", xlabel="Mean ejection fraction (%)"
        )
    figure.supylabel("Ours minus reference (points)", fontsize=10)
    figure.savefig(folder / "ejection-fraction.png", dpi=110)
    print(f"Bland-Altman plot: {folder / 'ejection-fraction.png'}")


def heart_clicks(given: Path | None) -> None:
    """How the heart's measures move when the landmarks of heart/test.csv are clicked afresh."""
    model = load(given) if given else build(data_folder() / "heart/train.csv", "heart", HEART)
    _reclicked(model, read_cases(data_folder() / "heart/test.csv"), in_plane=True)


def femur_clicks(given: Path | None) -> None:
    """How the femur's measures move when the landmarks of knee-mri are clicked afresh, with a model of those scans."""
    cases = read_cases(data_folder() / "knee-mri/cases.csv")
    _reclicked(load(given) if given else build(cases, "distal-femur", {"femur": 2}), cases * 3, in_plane=False)


def _shapes_model(given: Path | None, cases: Sequence[Case], anatomy: str, structures: dict | None) -> Model:
    if given:
        return load(given)
    return train(read_training_set(cases, structures, anatomy, images=False), Settings(effort=0.001))


def _analysed(model: Model | Path | None, cases: Sequence[Case], by: str, **options: object) -> Findings:
    folder, start, start_cpu = output_folder("findings"), time.perf_counter(), time.process_time()
    findings = analyze(model, cases, folder, by, **options)
    print(*findings.summary, sep="\n")
    print(f"{time.perf_counter() - start:.1f} s ({time.process_time() - start_cpu:.1f} s of CPU): {folder}")
    return findings


def _false_positives(findings: Findings, repeats: int = 400) -> None:
    """Give whole subjects each other's groups, and test afresh."""
    design, random = findings.comparison.design, np.random.default_rng(1)
    displacements = Displacements.of(findings.atlas.template, findings.shapes)
    for name, data in (("with size", displacements.with_size), ("without size", displacements.without_size)):
        data, found = without_phase(data, findings.cases, design), []
        for _ in range(repeats):
            shuffled = replace(design, values=random.permutation(design.values))
            shuffles = shuffled.shuffles(FEWEST_SHUFFLES, random)
            overall = overall_test(shuffled, data, displacements.mean.point_areas, shuffles)
            found.append((overall.p.min() <= LEVEL, corrected_p(shuffled, data, shuffles).min() <= LEVEL))
        overall, anywhere = np.mean(found, 0)
        print(f"False positives {name}, {repeats} shuffles: overall {overall:.1%}, anywhere on the map {anywhere:.1%}")


def _resections(whole: Mesh, modelled: np.ndarray) -> dict[str, tuple[Mesh, np.ndarray]]:
    """Partial bones in the frame, each with the points of `whole` that it lacks."""
    x, y, z = whole.points.T
    low = z < z.min() + 55
    notch = np.median(x[low & (y > y[low].max() - 20)].clip(*np.percentile(x[low], [48, 52])))
    resections = {}
    for name, side in (("medial condyle", x > notch), ("lateral condyle", x < notch)):
        level = y[low & side].max() - 20
        missing = low & side & (y > level)
        # Pressing the condyle flat leaves the face that a saw would, and spares the other condyle.
        resections[name] = Mesh(np.c_[x, np.where(missing, level, y), z], whole.faces), missing
    top = z.min() + 45
    resections["short scan, 45 mm"] = (
        Mesh(whole.points, whole.faces[(z[whole.faces] < top).all(1)]),
        (z > top) & (z < modelled[:, 2].max() - 3),
    )
    return resections


def _reclicked(model: Model, cases: Sequence[Case], in_plane: bool) -> None:
    """Each measure's change when every click is moved by a further Gaussian error."""
    random, rounds = np.random.default_rng(0), ([], [])
    for case in cases:
        scan, clicks = read_scan(case.images[0]), read_landmarks(case.landmarks, list(model.landmarks))
        across = scan.slice_normal(scan.thick_axis) if in_plane and scan.thick_axis is not None else np.zeros(3)
        errors = random.normal(0, CLICK_ERROR_MM, (len(clicks), 3))
        moved = {
            name: point + error - error @ across * across
            for (name, point), error in zip(clicks.items(), errors, strict=True)
        }
        for rows, landmarks in zip(rounds, (clicks, moved), strict=True):
            values = model.segment(scan, landmarks, side=case.side).measures
            rows.append({"id": case.id, "subject": case.subject, "phase": case.phase, **values})
    for rows in rounds:
        add_cardiac_function(rows)
    _print_differences("fresh clicks", *rounds)


def _print_differences(title: str, before: Sequence[dict], after: Sequence[dict]) -> None:
    differences: dict[str, list[float]] = {}
    for first, second in zip(before, after, strict=True):
        for column, value in first.items():
            if isinstance(value, float) and second[column] is not None:
                name = "wall_mm" if column in WALL_COLUMNS else column
                differences.setdefault(name, []).append(abs(second[column] - value))
    print(title)
    for column, own in differences.items():
        print(f"  {column:32} n {len(own):4}  mean {np.mean(own):7.2f}  largest {max(own):7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for figure in (phantoms, sexes, diagnoses, speed, completion, ejection, heart_clicks, femur_clicks):
        command = commands.add_parser(figure.__name__.replace("_", "-"), help=figure.__doc__)
        command.add_argument("--model", type=Path, help="use this model instead of building one")
        command.set_defaults(run=figure)
    arguments = parser.parse_args()
    arguments.run(arguments.model)


if __name__ == "__main__":
    main()
