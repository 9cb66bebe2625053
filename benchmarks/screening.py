"""How often `build` names a training case that does not belong, and how often one that does.

python -m benchmarks.screening [SET ...]

Only training tables are read. Each is put into correspondence once, and the draws reuse those shapes, which screening
asks only how much of each case was seen. The draws with another anatomy are put into correspondence afresh.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.settings import Settings
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.screening import misfits
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.shapes.training_set import LabelledCase, TrainingSet

from .common import data_folder

TUNED_ON = ("heart", "hippocampus", "head-neck", "left-atrium")
HELD_OUT = ("abdomen", "knee-mri")
KNEE = {"femur": 2, "tibia": 1, "patella": 3}
CASES, DRAWS, FOREIGN_DRAWS = 5, 40, 3


def relabelled(case: LabelledCase, values: Sequence[int]) -> LabelledCase:
    labels = case.reference.labels
    labels = labels.with_voxels(np.array(values, np.uint8)[labels.voxels])
    return replace(case, reference=replace(case.reference, labels=labels))


def turned(case: LabelledCase, random: np.random.Generator) -> LabelledCase:
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
    labels, *scans = (Volume(each.voxels, motion @ each.affine) for each in (case.reference.labels, *case.scans))
    return replace(case, reference=replace(case.reference, labels=labels), scans=tuple(scans))


def exchanged(training: TrainingSet, one: LabelledCase, other: LabelledCase) -> tuple[LabelledCase, ...]:
    """Read as from a table with the two label files in each other's rows; nothing if reading refuses that."""
    rows = [replace(ours.case, segmentation=theirs.case.segmentation) for ours, theirs in ((one, other), (other, one))]
    try:
        return read_training_set(rows, training.structures, training.anatomy).cases
    except InputError:
        return ()


def measure(name: str) -> dict[str, list[bool]]:
    table, structures = ("cases.csv", KNEE) if name == "knee-mri" else ("train.csv", None)
    training = read_training_set(data_folder() / name / table, structures)
    found, _ = training_shapes(training, Settings())
    shapes = {case.case.id: shape for case, shape in zip(training.cases, found.shapes, strict=True)}
    count, random, tally = len(training.structures), np.random.default_rng(0), defaultdict(list)

    def lines(cases: Sequence[LabelledCase]) -> list[str]:
        said = misfits(replace(training, cases=tuple(cases)), [shapes[case.case.id] for case in cases], found.template)
        return ["".join(line for line in said if line.startswith(f"Case {case.case.id} ")) for case in cases]

    def swap(cases: Sequence[LabelledCase], kind: str) -> None:
        pair, values = np.sort(random.choice(count, 2, replace=False)), np.arange(count + 1)
        values[pair + 1] = pair[::-1] + 1
        first, *others = lines([relabelled(cases[0], values.tolist()), *cases[1:]])
        tally[kind].append(" and ".join(training.structures[number].name for number in pair) in first)
        tally["clean beside a spoilt one"] += map(bool, others)

    tally["clean, whole table"] += map(bool, lines(training.cases))
    for _ in range(DRAWS):
        cases = [training.cases[number] for number in random.choice(len(training.cases), CASES, replace=False)]
        posed = [turned(case, random) for case in cases]
        tally["clean"] += map(bool, lines(cases))
        tally["clean, of three"] += map(bool, lines(cases[:3]))
        tally["clean, in random poses"] += map(bool, lines(posed))
        if count > 1:
            swap(cases, "swapped, and the pair named")
            swap(cases[:3], "swapped, of three")
            swap(posed, "swapped, in random poses")
        pair = exchanged(training, *cases[:2])
        tally["exchanges refused on reading"].append(not pair)
        if pair:
            said = lines([*pair, *cases[2:]])
            tally["exchanged, of those read"] += map(bool, said[:2])
            tally["and the right scan named"] += [pair[1].case.id in said[0], pair[0].case.id in said[1]]
            tally["clean beside a spoilt one"] += map(bool, said[2:])
    for one, other in zip(training.cases, training.cases[1:], strict=False):
        if one.case.phase and one.case.subject == other.case.subject:
            rest = [case for case in training.cases if case.case.subject != one.case.subject][: CASES - 2]
            tally["one person's phases exchanged"] += map(bool, lines([*exchanged(training, one, other), *rest])[:2])
    if count > 1:
        tally["another anatomy"] += [is_foreigner_named(training, random) for _ in range(FOREIGN_DRAWS)]
    return tally


def is_foreigner_named(training: TrainingSet, random: np.random.Generator) -> bool:
    """In a model of one structure, the first case marks another. What correspondence says of it counts too."""
    usual, foreign = random.choice(len(training.structures), 2, replace=False) + 1
    values = np.arange(len(training.structures) + 1)
    drawn = [training.cases[number] for number in random.choice(len(training.cases), CASES, replace=False)]
    cases = [
        replace(relabelled(case, (values == (usual if place else foreign)).tolist()), landmarks=None)
        for place, case in enumerate(drawn)
    ]
    single = TrainingSet("generic", training.structures[usual - 1 : usual], tuple(cases))
    found, _ = training_shapes(single, Settings())
    said = misfits(single, found.shapes, found.template, found.notes[1:])
    return any(line.startswith(f"Case {cases[0].case.id} ") for line in said)


def main() -> None:
    for name in sys.argv[1:] or (*TUNED_ON, *HELD_OUT):
        print(f"{name} ({'thresholds were chosen on it' if name in TUNED_ON else 'held out'})")
        for kind, named in measure(name).items():
            print(f"  {kind:32}{sum(named):4} of {len(named)}", flush=True)


if __name__ == "__main__":
    main()
