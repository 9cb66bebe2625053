"""A scan, with what its file said beyond the voxels."""

from dataclasses import dataclass

import numpy as np

from ..geometry.volume import Volume


@dataclass(frozen=True)
class Scan(Volume):
    """A volume that has been read and checked. Reading it again changes and costs nothing."""

    name: str
    """What messages call it: its file, if it came from one."""
    other_blocks: tuple[Volume, ...] = ()
    """Where a series leaves out wide stretches, as between hip, knee and ankle: all but the longest block."""
    nifti_placement: tuple[tuple[int, bytes], ...] = ()
    """The parts of its NIfTI header that place it, each with its offset. Programs differ in which they believe."""
    note: str = ""
    """Which series of a study it is, if the reader chose."""
    views: tuple[Volume, ...] = ()
    """Of a cine's frame: the same moment in the study's single slices that cross it, such as long-axis views."""

    @property
    def blocks(self) -> list["Scan"]:
        """Each stretch that was scanned, as a scan of its own. Nearly always there is one."""
        if not self.other_blocks:
            return [self]
        return [Scan(block.voxels, block.affine, self.name) for block in (self, *self.other_blocks)]

    def block_at(self, points: np.ndarray) -> "Scan":
        """The block that holds most of `points` (n, 3), or else lies nearest to them."""

        def remoteness(block: Scan) -> tuple[float, float]:
            nearest = block.to_world(np.clip(block.to_index(points), 0, np.array(block.voxels.shape) - 1))
            return -block.contains(points).sum(), np.linalg.norm(nearest - points, axis=1).mean()

        return min(self.blocks, key=remoteness)
