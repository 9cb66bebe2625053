"""A small body in a large group is looked at again by itself, as finely as if it were modelled alone."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.resampling import interpolated
from ...geometry.volume import Volume, indices_in
from ..slices import slices_of
from .labelling import decided, favoured, likeliest, predict
from .network import Network
from .point_features import PointFeatures
from .pyramid import Pyramid
from .voxels import Band, VoxelClassifier, Window, band_grid

MARGIN = 14
"""In units of its resolution: as far as a window reaches."""


@dataclass(frozen=True)
class CloseUp:
    structures: tuple[int, ...]
    window: Window

    def band(self, group: Band, point_features: PointFeatures) -> Band | None:
        """The part of the group's second band that lies round this body, on a grid of its own. None if none does."""
        template, resolution, encoding = point_features.template, self.window.resolution, group.pyramid.encoding
        own, scan = template.points_of(self.structures), group.pyramid.scan
        index = indices_in(np.isin(group.painted.voxels, np.add(self.structures, 1), kind="table"))
        if not len(index):
            return None
        places, points = (
            group.painted.to_world(np.array([index.min(0), index.max(0)])),
            group.pose.to_world(group.points[own]),
        )
        slices = slices_of(scan.cropped(scan.window(places, MARGIN * resolution)), template)
        pyramid = Pyramid.of(slices, points, resolution, encoding, group.pyramid.ends)
        grid = band_grid(pyramid, places, resolution)
        shares = [interpolated(share, grid) for share in group.shares]
        background = grid.with_voxels(255 - np.sum([share.voxels for share in shares], 0))
        painted = likeliest([background, *shares])
        doubtful = interpolated(group.mask, grid).voxels > 0 if encoding.sure_enough else True
        band = Band.round(pyramid, point_features, group.points, group.pose, resolution, grid, painted, doubtful)
        return replace(band, shares=group.shares).only(own)

    def refined(self, labels: Volume, group: Band, network: Network, point_features: PointFeatures) -> Volume:
        """A scan's labels with this body decided afresh. It takes nothing from the others."""
        band = self.band(group, point_features)
        if band is None:
            return labels
        maps = predict(VoxelClassifier(self.window, network), band, point_features)
        window, own = labels.window(maps[0].corners, 0), np.add(self.structures, 1)
        close = decided(favoured(maps, band.pyramid.encoding.generosity), labels.cropped(window), band.pyramid.slices)
        voxels = np.where(np.isin(labels.voxels, own, kind="table"), 0, labels.voxels)
        taken = np.isin(close.voxels, own) & (voxels[window] == 0)
        voxels[window][taken] = close.voxels[taken]
        return labels.with_voxels(voxels)
