"""Whether labels can be the atlas's structures at all. An unusual case passes; another tissue does not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.cases import Structure
from ...core.errors import InputError
from ...correspondence.fidelity import structure_errors, voxel_size
from ...files.inputs import is_surface
from ...files.label_maps import LabelMap, read_label_map
from ...files.structures import segments_of
from ...shapes.procrustes import aligned
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape
from ...shapes.training_set import LabelledCase
from .atlas import IMPOSSIBLE_VOLUME_RATIO, Atlas, labels_alone, volume_of

FARTHEST_FROM_LABELS = 0.05
"""In radii of a structure, on average. Real cases stay under 0.025; a wall and a cavity exchanged give 0.08 or more."""
SUSPECT_MISFIT = 1.5
"""Times the model's own spread: beyond this, the file's other labels are tried."""
CLEARLY_BETTER = 0.6
"""Of the misfit. The right labels leave under half of what a neighbouring bone does."""
RIVAL_VOLUME_RATIO = 3.0
"""A label further than this from a structure's usual volume is not tried in its place."""
MOST_RIVALS = 3
"""Each costs a matching."""
_UNMATCHABLE = (InputError, LookupError, ValueError)
"""Matching assumes the anatomy, and on anything else may fail anywhere."""


def plausible_shape(atlas: Atlas, labelled: LabelledCase) -> Shape:
    """The case's aligned shape, or an error that says which labels its file has and how they were read."""
    path = Path(str(labelled.case.segmentation))
    try:
        shape = _matched(atlas, labelled)
        if atlas.pca and not is_surface(path) and not labelled.lacking(len(atlas.sought)):
            _check_nesting(atlas, shape, labelled)
            _check_rivals(atlas, atlas.pca, shape, labelled, path)
        return shape
    except _UNMATCHABLE as error:
        cause = str(error).removeprefix(f"{path}: ").rstrip(".")
        cause = cause if isinstance(error, InputError) else "its labels cannot be matched to the expected shape"
        if not is_surface(path):
            found = ", ".join(map(str, read_label_map(path).segments))
            cause += f"; its labels are {found} and were read as {_spelled(atlas.sought)}, which --structure can change"
        raise InputError(f"{path}: {cause}") from error


def _matched(atlas: Atlas, labelled: LabelledCase) -> Shape:
    labels, names = labelled.reference.labels, [each.name for each in atlas.sought]
    absent = labelled.lacking(len(names))
    if absent and not (atlas.template.may_lack(absent) and _is_all_read(atlas, Path(str(labelled.case.segmentation)))):
        raise InputError(f"has no {', '.join(names[one] for one in absent)}")
    volume, usual = volume_of(labels), np.delete(atlas.volumes, absent).sum()
    if max(volume / usual, usual / volume) > IMPOSSIBLE_VOLUME_RATIO:
        raise InputError(
            f"what was read as {', '.join(names)} holds {volume / 1000:.3g} mL where {usual / 1000:.3g} mL is usual, "
            "so its labels or its units are not those expected"
        )
    return aligned(atlas.template, atlas.shape_of(labelled), atlas.mean)


def _is_all_read(atlas: Atlas, path: Path) -> bool:
    """Otherwise a structure that seems absent may be there under another value."""
    if atlas.labels_given or is_surface(path):
        return atlas.labels_given
    label_map = read_label_map(path)
    read = [segment for each in atlas.sought for segment in segments_of(each, label_map.segments, path)]
    return not any(label_map.mask([segment]).any() for segment in label_map.segments if segment not in read)


def _check_nesting(atlas: Atlas, shape: Shape, labelled: LabelledCase) -> None:
    """A shell cannot follow a wall or a cavity that is not one."""
    held = [inner for inners in atlas.template.encloses for inner in inners]
    if not held:
        return
    nested = [bool(inners) or index in held for index, inners in enumerate(atlas.template.encloses)]
    errors = np.array(structure_errors(atlas.template, shape, labelled.reference)) * nested
    excess = errors / (FARTHEST_FROM_LABELS * atlas.radii).clip(voxel_size([labelled.reference]) / 2)
    if excess.max() > 1:
        worst = int(excess.argmax())
        raise InputError(f"the model's {atlas.sought[worst].name} stays {errors[worst]:.2g} mm from its labels")


def _check_rivals(atlas: Atlas, pca: ShapeSpace, shape: Shape, labelled: LabelledCase, path: Path) -> None:
    """A neighbour of the same size is no stranger than a diseased case; but then another label fits far better."""
    misfit, spread = _misfit(atlas, shape), np.einsum("pim,pim,m->p", pca.modes, pca.modes, pca.variances)
    if atlas.labels_given or misfit < SUSPECT_MISFIT * _in_radii(atlas, spread, ~atlas.template.cut_cap):
        return
    for _, rival in zip(range(MOST_RIVALS), _rivals(atlas, read_label_map(path), path), strict=False):
        other = np.inf
        with suppress(*_UNMATCHABLE):
            other = _misfit(atlas, _matched(atlas, labels_alone(replace(labelled.case, side=None), rival)))
        if other < CLEARLY_BETTER * misfit:
            raise InputError(f"it would fit the model far better as {_spelled(rival)}")


def _rivals(atlas: Atlas, label_map: LabelMap, path: Path) -> Iterator[list[Structure]]:
    """The structures with one of them given another label, or two exchanged. A segment's name is believed."""
    own = [segments_of(each, label_map.segments, path) for each in atlas.sought]
    values = [tuple(segment.value for segment in segments) for segments in own]
    volumes = {each: label_map.mask([each]).sum() * label_map.grid.voxel_volume for each in label_map.segments}
    for index, (structure, usual) in enumerate(zip(atlas.sought, atlas.volumes, strict=True)):
        if any(segment.is_called(structure.name) for segment in own[index]):
            continue
        for segment, volume in volumes.items():
            tried = any(segment in segments for segments in own[: index + 1])
            if not tried and max(volume / usual, usual / volume) < RIVAL_VOLUME_RATIO:
                sources = [values[index] if segment.value in each else each for each in values]
                sources[index] = (segment.value,)
                yield [replace(each, sources=new) for each, new in zip(atlas.sought, sources, strict=True)]


def _misfit(atlas: Atlas, shape: Shape) -> float:
    """From the mean, once scaled to its size."""
    seen = shape.seen & ~atlas.template.cut_cap
    ours, usual = (points - points[seen].mean(0) for points in (shape.points, atlas.mean))
    return _in_radii(atlas, np.square(ours * usual[seen].std() / ours[seen].std() - usual).sum(1), seen)


def _in_radii(atlas: Atlas, squares: np.ndarray, counted: np.ndarray) -> float:
    """The root mean square over each structure's points, in its own radii, averaged over the structures."""
    owner, count = atlas.template.owner[counted], len(atlas.sought)
    means = np.bincount(owner, squares[counted], count) / np.bincount(owner, minlength=count).clip(1)
    return float(np.mean(np.sqrt(means) / atlas.radii))


def _spelled(structures: Sequence[Structure]) -> str:
    return " ".join(f"{each.name}={'+'.join(map(str, each.sources or (each.value,)))}" for each in structures)
