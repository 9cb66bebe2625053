"""One scan's segmentation, in all the forms that users want it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree
from vtkmodules.vtkCommonDataModel import vtkPolyData

from ..anatomy.measures import Measures
from ..anatomy.size import overhang_doubts
from ..anatomy.specimen import Specimen
from ..anatomy.stability import Perturbations
from ..core.errors import InputError
from ..core.parallel import one_blas_thread
from ..files.inputs import SURFACE_SUFFIXES, suffix_among
from ..files.landmarks import read_points
from ..files.scan_record import Scan
from ..files.segmentations import write_segmentation
from ..files.surfaces import write_surface
from ..geometry.isosurface import label_surfaces, mask_surface
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..geometry.standard import StandardLabels
from ..geometry.tidying import bounds, tidied
from ..geometry.volume import Volume
from ..search.corrections import corrected_labels, corrected_points
from ..search.ends import OUTWARDS, Ends, ended, slice_heights, spanning
from ..search.quality.review import Review
from ..search.slices import level_axes
from ..shapes.template import Shape
from .checking import check_shape
from .schema import SHAPE_FILE, FittedShape
from .shaping import reference_shape
from .trained import TrainedModel

SETTLED_BY_CLICK = 0.95
"""The share of the variance at a correction point that it removes: a click is not exact either."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    model: TrainedModel
    scan: Scan
    shape: Shape
    """The model's points as fitted; `seen` is True within the scan."""
    indexed: Volume
    """On the scan's grid: n for the nth structure."""
    uncertainty: np.ndarray
    """(p,) each point's standard deviation along its normal, in millimetres."""
    assessment: Review
    """Of the labels and surfaces alone."""
    probabilities: tuple[Volume, ...] = ()
    """Round the structures, the learned search's probability of background and then of each."""
    ends: Ends | None = None
    """What a stack of separate slices says of where its structures end."""

    def __repr__(self) -> str:
        return f"<Result: {', '.join(one.name for one in self.model.structures)}; {self.review.reason or 'ok'}>"

    @property
    def review(self) -> Review:
        return self.assessment.doubting(*self.measurements.concerns)

    @property
    def expected_dice(self) -> dict[str, float]:
        """By structure: the Dice that it would probably score against labels drawn like the training ones."""
        return dict(self.assessment.expected_dice)

    @property
    def absent(self) -> tuple[str, ...]:
        """The structures that were not found. They have no labels, and their surfaces are empty."""
        return self.assessment.absent

    @property
    def side(self) -> str | None:
        """left or right, for a model whose structures come in pairs."""
        return self.shape.pose.side if self.model.sided else None

    @property
    def points(self) -> np.ndarray:
        """(p, 3) in LPS, corresponding between all results of one model: what `analyze` finds on the saved labels.

        Labels that the model cannot hold have no such points, and get the search's own.
        """
        try:
            return self._matched.pose.to_world(self._matched.points)
        except InputError:
            return self.fitted_points

    @property
    def fitted_points(self) -> np.ndarray:
        """(p, 3) in LPS, as the search left them: those of `surfaces`, `contours` and `uncertainty`."""
        return self.shape.pose.to_world(self.shape.points)

    @cached_property
    def labels(self) -> sitk.Image:
        """Each structure's label value, on the scan's grid."""
        return self._values().to_image()

    @cached_property
    def surfaces(self) -> dict[str, vtkPolyData]:
        """Each structure's closed surface in LPS, with the point array `uncertainty_mm`."""
        template, points, mirrored = self.model.template, self.fitted_points, self.shape.pose.mirrored
        return {
            structure.name: template.surface(points, number, True, mirrored).to_polydata(
                uncertainty_mm=self.uncertainty[template.members(number, True)]
            )
            if structure.name not in self.absent
            else Mesh(points[:0], template.faces[:0]).to_polydata(uncertainty_mm=self.uncertainty[:0])
            for number, structure in enumerate(template.structures)
        }

    @cached_property
    def label_surfaces(self) -> dict[str, vtkPolyData]:
        """The closed surface in LPS of each structure that has labels. Unlike `surfaces`, it ends where they do."""
        meshes = label_surfaces(self._reference.labels)
        return {self.model.structures[index].name: mesh.to_polydata() for index, mesh in meshes.items()}

    @property
    def contours(self) -> dict[str, np.ndarray]:
        """Each structure's stack of closed contours, (c, n, 3) in LPS. Empty for a model made by registration."""
        template = self.model.template
        if not template.contours.size:
            return {}
        points = self.fitted_points
        return {one.name: points[template.contours_of(number)] for number, one in enumerate(template.structures)}

    @cached_property
    def measurements(self) -> Measures:
        """The measures, with the points that each was taken between and why any is missing or in doubt."""
        template, labels = self.model.template, StandardLabels.of(self._reference.labels)
        deviation = self.uncertainty * self.model.calibration.typical_error[template.owner]
        moves = Perturbations(labels.placement.to_frame(self.fitted_points), template.owner, deviation)
        anatomy = self.model.anatomy
        with one_blas_thread():
            measures = anatomy.examine(Specimen(template, labels, self.side == "left", lambda: self._matched, moves))
        for structure in range(len(template.structures)):
            if not anatomy.is_cut(template, structure):
                measures = measures.doubting(overhang_doubts(template, self.shape, structure, measures))
        return measures

    @property
    def measures(self) -> dict[str, float | None]:
        return self.measurements.values

    def corrected(self, points: Any) -> "Result":
        """This result with its surface drawn through `points`: a markups file, or (n, 3) positions in LPS."""
        clicks = np.array([position for _, position in read_points(points)]).reshape(-1, 3)
        if not len(clicks):
            return self
        template, before = self.model.template, self.fitted_points
        name = points if isinstance(points, str | Path) else "The corrections"
        if not self.scan.contains(clicks).all():
            raise InputError(f"{name}: a correction point lies outside the scan.")
        if KDTree(before).query(clicks)[0].max() > self.model.radius:
            raise InputError(f"{name}: a correction point is too far from the surface. Segment again with landmarks.")
        after, pull = corrected_points(template, before, clicks)
        return replace(
            self,
            shape=replace(self.shape, points=self.shape.pose.to_frame(after)),
            indexed=corrected_labels(template, self.indexed, self.probabilities, clicks, self.model.radius),
            uncertainty=self.uncertainty * np.sqrt(1 - SETTLED_BY_CLICK * pull**2),
        )

    @property
    def stack_axis(self) -> int:
        """The array axis that counts the scan's slices: thick ones, or else those most nearly across the frame's z."""
        cosines = [abs(self.scan.slice_normal(axis) @ self.shape.pose.axes[2]) for axis in range(3)]
        return int(np.argmax(cosines)) if self.scan.thick_axis is None else self.scan.thick_axis

    @property
    def stack_pose(self) -> Pose:
        """The shape's pose, with its z exactly across those slices."""
        return Pose(level_axes(self.shape.pose.axes, self.scan.slice_normal(self.stack_axis)), self.shape.pose.origin)

    def ended(self, structure: str, slice: int) -> "Result":
        """This result with a structure's nearer end on a slice, which is counted from 1 as the review picture does."""
        number, side, face = self.end_face(structure, slice)
        template, ends = self.model.template, np.full((len(self.model.structures), 2), np.nan)
        # A cavity cannot outlast its wall.
        walls = template.walls_of(number)
        tied = self.ends.ties[:, side] == self.ends.ties[number, side] if self.ends else [number]
        ends[tied, side] = face
        filled = ~np.isnan(ends)
        for wall in (wall for wall in walls if OUTWARDS[side] * (face - self._extent(wall)[side]) > 0):
            ends[wall, side], filled[wall, side] = face, True
        return self.with_ends(ends, filled)

    def end_face(self, structure: str, slice: int) -> tuple[int, int, float]:
        """The structure's number, whether the slice is nearer its upper end, and the slice's outer face's height."""
        names, heights = (
            [one.name for one in self.model.structures],
            slice_heights(self.scan, self.stack_pose, self.stack_axis),
        )
        if structure not in names:
            raise InputError(f"{structure!r} is not one of this model's structures: {', '.join(names)}.")
        if not 1 <= slice <= len(heights):
            raise InputError(f"There is no slice {slice}: the scan has {len(heights)}.")
        number = names.index(structure)
        side = int(heights[slice - 1] > self._extent(number).mean())
        return number, side, float(heights[slice - 1] + OUTWARDS[side] * abs(np.diff(heights)).mean() / 2)

    def _extent(self, structure: int) -> np.ndarray:
        own = self.model.template.owner == structure
        return np.quantile(self.stack_pose.to_frame(self.fitted_points[own])[:, 2], [0, 1])

    def with_ends(self, ends: np.ndarray, filled: np.ndarray) -> "Result":
        """As `search.ends.ended` takes them, in `stack_pose`."""
        template, pose, labels = self.model.template, self.stack_pose, self.indexed.ordered_like()
        axis = int(np.argmax([abs(labels.slice_normal(axis) @ pose.axes[2]) for axis in range(3)]))
        labels = ended(labels, self.probabilities, template, pose, axis, ends, filled)
        points = spanning(template, pose.to_frame(self.fitted_points), pose, labels, axis, ~np.isnan(ends))
        shape = replace(self.shape, points=self.shape.pose.to_frame(pose.to_world(points)))
        indexed = self.indexed.with_voxels(np.ascontiguousarray(labels.ordered_like(self.indexed.affine).voxels))
        return replace(self, shape=shape, indexed=indexed)

    def save(self, path: str | Path) -> None:
        """Write the labels; a .seg.nrrd also keeps the structures' names and colours.

        A name such as bone.stl gets their surface, with all the structures as one solid.
        """
        if not suffix_among(Path(path), SURFACE_SUFFIXES):
            write_segmentation(path, self._values(), self.model.structures, self.scan)
        elif self.indexed.voxels.any():
            write_surface(path, mask_surface(self._reference.labels).to_polydata())
        else:
            raise InputError(f"{path}: nothing was found in the scan, so there is no surface to write")

    def save_surfaces(self, folder: str | Path, stem: str) -> None:
        for name, surface in self.surfaces.items():
            write_surface(Path(folder) / f"{stem}_{name}.vtp", surface)

    def save_shape(self, path: str | Path) -> None:
        """Keep the fitted points."""
        SHAPE_FILE.write(path, FittedShape(_fingerprint(self.model), self.shape))

    @cached_property
    def _reference(self) -> Reference:
        """The labels as they would be read back from a file."""
        labels = self.indexed
        return Reference(tidied(labels.cropped(bounds(labels.voxels, 1))) if labels.voxels.any() else labels)

    @cached_property
    def _matched(self) -> Shape:
        model = self.model
        return reference_shape(model.template, model.pca.mean, model.settings, self._reference, self.side)

    def _values(self) -> Volume:
        values = np.array([0, *(structure.value for structure in self.model.structures)])
        if np.array_equal(values, np.arange(len(values))):
            return self.indexed
        return self.indexed.with_voxels(values.astype(np.min_scalar_type(values.max()))[self.indexed.voxels])


def read_shape(path: str | Path, model: TrainedModel) -> Shape | None:
    """What `Result.save_shape` wrote, or None if another model made it."""
    saved = SHAPE_FILE.read(path)
    if saved.model != _fingerprint(model):
        return None
    check_shape(saved.shape, model.template, path)
    return saved.shape


def _fingerprint(model: TrainedModel) -> str:
    return hashlib.sha256(model.pca.mean.tobytes()).hexdigest()
