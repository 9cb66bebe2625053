"""One click within a structure, which tells a model where to look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.template import Template

SLACK = 2
"""In a scan's longest voxel sides: a click this near to a structure's labels counts as within it."""


@dataclass(frozen=True)
class Pointer:
    place: np.ndarray
    """LPS."""
    structure: int | None
    """None if the user has not said which it lies in."""

    def candidates(self, template: Template) -> list[int]:
        return list(range(len(template.structures))) if self.structure is None else [self.structure]

    def gaps(self, template: Template, points: np.ndarray, pose: Pose) -> dict[int, float]:
        """Millimetres outside each shell that it may be meant for, of a shape in the frame; 0 within."""
        place = pose.to_frame(self.place)
        return {one: _gap(template.surface(points, one), place) for one in self.candidates(template)}

    def settled(self, template: Template, points: np.ndarray, pose: Pose) -> "Pointer":
        """Taken to mean the nearest structure."""
        gaps = self.gaps(template, points, pose)
        return Pointer(self.place, min(gaps, key=gaps.__getitem__))


def _gap(shell: Mesh, place: np.ndarray) -> float:
    distances = np.linalg.norm(place - shell.points, axis=1)
    nearest = distances.argmin()
    return float(distances[nearest] * ((place - shell.points[nearest]) @ shell.normals[nearest] > 0))


def centred_on(pointers: Sequence[Pointer], template: Template, points: np.ndarray, pose: Pose) -> np.ndarray | None:
    """A fit's points with each body that misses its click moved onto it, or None if none does."""
    moved = None
    for pointer in pointers:
        [(structure, gap)] = pointer.settled(template, points, pose).gaps(template, points, pose).items()
        if gap:
            body = next((body for body in template.separate_bodies if structure in body), template.owner)
            shell, moved = points[template.owner == structure], points.copy() if moved is None else moved
            place = pose.to_frame(pointer.place)
            # Halfway from the nearest edge to the middle, since the click may be at either.
            anchor = (shell[np.linalg.norm(shell - place, axis=1).argmin()] + shell.mean(0)) / 2
            moved[template.points_of(body)] += place - anchor
    return moved


def missed(pointers: Sequence[Pointer], template: Template, labels: Volume) -> Iterator[str]:
    """A doubt for each click that the labels do not hold."""
    for pointer in pointers:
        near = labels.voxels[labels.window(pointer.place[None], SLACK * labels.spacing.max())]
        if not np.isin(near - 1, pointer.candidates(template)).any():
            name = "result" if pointer.structure is None else template.structures[pointer.structure].name
            yield f"the {name} does not reach the point that was clicked"
