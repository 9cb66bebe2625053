"""The drafts that `suggest` writes. Until someone has corrected or accepted one, it is no label."""

from pathlib import Path

from .provenance import Provenance, Standing

FOLDER = "suggested"
TRAINING_TABLE = "training.csv"
"""Beside the drafts: the user's cases, with the drafts as those rows' segmentations."""


def is_unchecked_draft(segmentation: Path) -> bool:
    if not Provenance.of(segmentation.parent / TRAINING_TABLE).written:
        return False
    standing = Standing(segmentation)
    return standing.exists and not standing.edited and not standing.is_accepted
