"""Training cases that do not belong: swapped labels, another row's label file, or another anatomy."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from ..shapes.training_set import TrainingSet
from .screening_edges import Borders
from .screening_layout import Layout, pairs

FEWEST_CASES = 3
"""Of two that differ, nothing says which is wrong."""
MOST_PEERS, MOST_SUSPECTS = 12, 10
"""The cases that each is compared with, and those whose labels are tried on other scans: so the cost is linear."""
DISSENT = 0.25
"""The share of the peers that may disagree with a finding, since they may be wrong themselves."""
MOST_VOXELS_ACROSS = 80
"""Finer label maps are thinned."""
CLEAR_GAIN = 0.4
"""Of a swap. Rightly labelled hearts, hippocampi and necks stay under 0.3 in any pose."""
POOR_FIT, FAIR_FIT, BETTER_FIT = 0.3, 0.4, 0.05
"""Of labels to edges. Those sets and atria reach 0.35 or more on their own scans, and mostly 0.2 or less on others."""
UNLIKE, UNLIKE_RATIO = 1.0, 3.0
"""A build is another anatomy's when it is over both: outright, and against that between the other cases."""
WHOLE_SHARE = 0.9
"""Of a shape's points, those that must be seen for its build to say what it is."""

Findings = Iterator[tuple[int, str]]
"""A case's index, and what is wrong with it."""


def misfits(
    training: TrainingSet, shapes: Sequence[Shape] = (), template: Template | None = None, doubts: Sequence[str] = ()
) -> list[str]:
    """A line for each case that does not belong, with the likeliest cause.

    Mix-ups show without `shapes` and `template`, so also where correspondence has failed. `doubts` are its own
    lines about cases, which are kept for those with no known cause.
    """
    count = len(training.structures)
    labels = [_thinned(case.reference.labels, count) for case in training.cases]
    layouts = [Layout.of(own, count, case.case.side) for own, case in zip(labels, training.cases, strict=True)]
    # A bone that the model cuts may be labelled to any length.
    is_cut = template is None or template.cut_cap.any()
    whole = [] if is_cut else [case for case, shape in enumerate(shapes) if shape.seen.mean() >= WHOLE_SHARE]
    faults: dict[int, str] = {}
    for case, fault in (*_off_their_scans(training, labels), *_swapped(training, layouts), *_unlike(layouts, whole)):
        faults.setdefault(case, fault)
    named = {f"Case {training.cases[case].case.id} ": fault for case, fault in sorted(faults.items())}
    lines = [f"{name}does not belong: {fault}" for name, fault in named.items()]
    return lines + [doubt for doubt in doubts if not doubt.startswith(tuple(f"{name}corresponds" for name in named))]


def _off_their_scans(training: TrainingSet, labels: Sequence[Volume]) -> Findings:
    scans = {number: case.scans[0] for number, case in enumerate(training.cases) if case.scans}
    borders = {case: found for case in scans if (found := Borders.of(labels[case]))}
    own = {case: border.fit(scans[case]) for case, border in borders.items()}
    if len(own) < 2:
        return
    # Where few cases' labels follow an edge, the structure has none.
    shows_edges = np.quantile(list(own.values()), 1 - DISSENT) > FAIR_FIT + BETTER_FIT
    suspects = sorted(own, key=own.__getitem__)[:MOST_SUSPECTS]
    for case in own:
        # An exchange spoils both rows, and a column that has slipped gives each the labels of the next.
        tried = {*suspects, case - 1, case + 1} & own.keys() if case in suspects else {case}
        fit, best = max((borders[case].fit(scans[other]), other) for other in tried)
        fits_another = fit > max(FAIR_FIT, own[case] + BETTER_FIT, own[best] - BETTER_FIT)
        # Two scans of one person may rightly share labels, which then fit the crisper better, but only as its own do.
        is_that_scans = fits_another and fit > own[best] + BETTER_FIT
        if is_that_scans or (shows_edges and own[case] < POOR_FIT):
            other = f", but they fit the scan of case {training.cases[best].case.id}" if fits_another else ""
            yield case, f"its labels do not fit its scan{other}. Check that its row names the right files."


def _swapped(training: TrainingSet, layouts: Sequence[Layout]) -> Findings:
    candidates = pairs(len(training.structures))
    if len(layouts) < FEWEST_CASES or not len(candidates):
        return
    peers = _spread(range(len(layouts)))
    for case, layout in enumerate(layouts):
        gains = np.quantile([layout.swap_gains(layouts[peer]) for peer in peers if peer != case], DISSENT, axis=0)
        if gains.max() > CLEAR_GAIN:
            first, second = (training.structures[number].name for number in candidates[gains.argmax()])
            yield case, f"its labels {first} and {second} look swapped. Check their values, and the case's side."


def _unlike(layouts: Sequence[Layout], whole: Sequence[int]) -> Findings:
    if len(whole) < FEWEST_CASES:
        return
    peers = _spread(whole)
    between = {pair: layouts[pair[0]].unlikeness(layouts[pair[1]]) for pair in combinations(peers, 2)}
    for case in whole:
        usual = np.median([unlikeness for pair, unlikeness in between.items() if case not in pair])
        own = np.quantile([layouts[case].unlikeness(layouts[peer]) for peer in peers if peer != case], DISSENT)
        if own > max(UNLIKE, UNLIKE_RATIO * float(usual)):
            yield case, "its labels are shaped unlike the other cases'. Check that they mark the same anatomy."


def _spread(cases: Sequence[int]) -> list[int]:
    return [cases[place] for place in np.linspace(0, len(cases) - 1, min(MOST_PEERS, len(cases))).round().astype(int)]


def _thinned(labels: Volume, count: int) -> Volume:
    """Every nth voxel, unless that loses one of the `count` structures."""
    width = np.cbrt(labels.voxels.size * labels.voxel_volume)
    strides = np.maximum(width / MOST_VOXELS_ACROSS // labels.spacing, 1).astype(int)
    voxels = labels.voxels[tuple(slice(None, None, stride) for stride in strides)]
    if np.count_nonzero(np.bincount(voxels.ravel())[1:]) < count:
        return labels
    return Volume(voxels, labels.affine @ np.diag([*strides, 1]))
