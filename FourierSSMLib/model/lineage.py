"""What a model was built from, as digests, so that a later build can tell whether it may carry on from it."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.cases import Case
from ..geometry.pose import Pose
from ..shapes.training_set import LabelledCase, TrainingSet

SAMPLE_BYTES = 2**16
"""From the middle of a scan's file: with its length, enough to tell one scan from another."""
DIGEST_LETTERS = 16
MOST_GROWTH, MOST_ADDED = 2, 3
"""A model's voxel sizes, grey mapping and reaches come from its first cases. They serve for so many times as many, and
so many more."""


@dataclass(frozen=True)
class Lineage:
    labelled: tuple[str, ...]
    """A digest of each labelled case."""
    scans: tuple[str, ...]
    """And of each scan that was learned from, labelled or not."""
    anchor: Pose
    """The frame of the first labelled case."""
    founders: int
    """The labelled cases of the last build that started from nothing."""

    @classmethod
    def of(cls, training: TrainingSet, pool: Sequence[Case], anchor: Pose, earlier: "Lineage | None") -> "Lineage":
        scans = _scan_digests([*(labelled.case for labelled in training.cases), *pool])
        founders = earlier.founders if earlier else len(training.cases)
        scans |= set(earlier.scans if earlier else ())
        return cls(tuple(map(_case_digest, training.cases)), tuple(sorted(scans)), anchor, founders)

    def anchor_case(self, training: TrainingSet) -> int | None:
        """The number of the anchor's case, if the training set only adds labelled cases to this one.

        Networks do not forget, so a case that has been taken out or changed means starting from nothing.
        """
        digests = list(map(_case_digest, training.cases))
        if not set(self.labelled) < set(digests) or len(digests) > MOST_GROWTH * self.founders + MOST_ADDED:
            return None
        scans = _scan_digests([*(labelled.case for labelled in training.cases), *training.unlabelled])
        return digests.index(self.labelled[0]) if scans.issuperset(self.scans) else None


def _case_digest(labelled: LabelledCase) -> str:
    labels, case = labelled.reference.labels, labelled.case
    facts = labels.voxels.shape, labels.affine.round(2).tolist(), case.side, sorted(_scan_digests([case]))
    return _digest(repr(facts).encode() + np.ascontiguousarray(labels.voxels).tobytes())


def _scan_digests(cases: Iterable[Case]) -> set[str]:
    return {_digest(_sample(case.images[0])) for case in cases if case.images and case.images[0].exists()}


def _sample(path: Path) -> bytes:
    """A DICOM folder is known by its largest file."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return _sample(max(files, key=lambda file: file.stat().st_size)) if files else b""
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        return str(size).encode() + file.read(SAMPLE_BYTES)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LETTERS]
