"""2D contours from 3D shapes, like the paper's contours from one long-axis image."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import InputError
from ...geometry.distance import SurfaceFinder
from ...geometry.sections import Sections
from ...shapes.fourier import evenly_spaced
from ...shapes.template import Template

POINTS_PER_CONTOUR = 72


@dataclass(frozen=True)
class LongSection:
    """The places on the surfaces at which the frame's x-z plane through the centre cuts the mean shape."""

    template: Template
    """One contour for each structure that the plane meets, and no faces."""
    corners: np.ndarray
    """(q, 3) the face that each contour point lies on."""
    weights: np.ndarray
    """(q, 3) its barycentric coordinates."""

    @classmethod
    def through(cls, template: Template, mean: np.ndarray) -> "LongSection":
        owners, faces, places = [], [], []
        for structure in range(len(template.structures)):
            shell = template.surface(mean, structure)
            for curve in Sections(shell, shell.points[:, 1]).curves(mean[:, 1].mean())[:1]:
                on_shell, face = SurfaceFinder(shell).closest(evenly_spaced(curve, POINTS_PER_CONTOUR))
                owners.append(structure)
                faces.append(template.members(structure)[shell.faces[face]])
                places.append(on_shell)
        if not owners:
            raise InputError("section: the plane through the shapes' centre meets none of the structures")
        corners = np.concatenate(faces)
        edges = mean[corners[:, 1:]] - mean[corners[:, :1]]
        along = np.einsum("qi,qie->qe", np.concatenate(places) - mean[corners[:, 0]], np.linalg.pinv(edges))
        flat = replace(
            template,
            faces=np.zeros((0, 3), int),
            owner=np.repeat(owners, POINTS_PER_CONTOUR),
            cut_cap=template.cut_cap[corners].all(1),
            contours=np.arange(len(corners)).reshape(len(owners), -1),
        )
        return cls(flat, corners, np.c_[1 - along.sum(1), along])

    def contours(self, shapes: np.ndarray) -> np.ndarray:
        """(n, q, 2) of shapes (n, p, 3)."""
        return np.einsum("qc,nqci->nqi", self.weights, shapes[:, self.corners])[..., ::2]
