"""What an anatomy must say about itself."""

from collections.abc import Sequence
from typing import Protocol

from ..cases import Landmarks, Reference, Structure
from ..geometry.pose import Pose
from ..geometry.volume import Volume


class Anatomy(Protocol):
    name: str
    hints: dict[str, str]
    """Its landmarks in their documented order, each with where to click. Empty if the user names them."""
    sided: bool
    """Whether there is always a left and a right one, so that a side must be found when none is given."""
    shifted_slices: bool
    """Whether thick slices are taken one at a time, and so may be shifted against each other."""

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        """Each labelled case's canonical frame, and its landmarks in LPS: the user's, or else found from the labels."""

    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        """The frame in a new scan, from clicks. `usual` holds the training set's mean landmarks in the frame."""

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        """Whether the scan's orientation says that these clicks are on a left-sided structure."""
