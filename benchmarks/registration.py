"""One registered template of femur, tibia and patella: its distance from the labels, its folds and its speed."""

import argparse
import time

import numpy as np

from FourierSSMLib.core.settings import Settings
from FourierSSMLib.correspondence.fidelity import structure_errors
from FourierSSMLib.correspondence.registration_spheres import folded_faces
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.geometry.distance import SurfaceFinder
from FourierSSMLib.geometry.isosurface import mask_surface
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.labelled import read_training_set
from FourierSSMLib.model.shaping import training_shapes
from FourierSSMLib.shapes.template import Shape, Template

from .common import data_folder

BONES = {"femur": (1, 7), "tibia": (3, 8), "patella": (5, 9)}


def distances_to_labels(template: Template, shape: Shape, labels: Volume) -> list[float]:
    """For each bone, the mean distance to its label's surface from the centres of the triangles that the scan shows."""
    faces = template.faces[shape.seen[template.faces].all(1)][::5]
    centres, owner = shape.pose.to_world(shape.points[faces].mean(1)), template.owner[faces[:, 0]]
    surfaces = [mask_surface(labels.with_voxels(labels.voxels == bone + 1)) for bone in range(len(BONES))]
    return [SurfaceFinder(surface).distance(centres[owner == bone]).mean() for bone, surface in enumerate(surfaces)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="use only the first cases")
    parser.add_argument("--anatomy", default="generic")
    arguments = parser.parse_args()
    cases = read_cases(data_folder() / "knee-labels" / "cases.csv")[: arguments.limit]
    training = read_training_set(cases, BONES, arguments.anatomy, images=False)
    wall, processor = time.perf_counter(), time.process_time()
    found, _ = training_shapes(training, Settings(correspondence="registration"))
    wall, processor = time.perf_counter() - wall, time.process_time() - processor

    template, pairs = found.template, list(zip(found.shapes, training.cases, strict=True))
    print(*found.notes, sep="\n")
    print(f"{len(cases)} knees, {len(template.owner)} points")
    print(f"Seconds a case: {wall / len(cases):.2f} by the clock, {processor / len(cases):.2f} of processor time")
    print("Folded triangles:", sum(folded_faces(Mesh(shape.points, template.faces)).sum() for shape in found.shapes))
    directions = {
        "label to template": [structure_errors(template, shape, case.reference, 3000) for shape, case in pairs],
        "template to label": [distances_to_labels(template, shape, case.reference.labels) for shape, case in pairs],
    }
    for direction, errors in directions.items():
        for bone, column in zip(BONES, np.transpose(errors), strict=True):
            print(f"{bone}, {direction}: {column.mean():.2f} mm on average, {column.max():.2f} mm in the worst knee")


if __name__ == "__main__":
    main()
