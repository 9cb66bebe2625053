"""The learned search on thick short-axis stacks whose slices breathing has shifted against each other."""

import csv
from dataclasses import dataclass

import numpy as np
import pytest
import SimpleITK as sitk
from heart_stacks import STRUCTURES, true_shifts, write_heart_stacks

import FourierSSMLib

LEFT = STRUCTURES["left_ventricle"]
with_and_without_clicks = pytest.mark.parametrize("clicked", [True, False], ids=["clicks", "no clicks"])


@dataclass(frozen=True)
class Segmented:
    result: FourierSSMLib.Result
    truth: np.ndarray
    shifts: np.ndarray

    @property
    def labels(self):
        return sitk.GetArrayFromImage(self.result.labels)

    @property
    def slices(self):
        return labelled_slices(self.truth)

    def in_stack(self, points):
        """(n, 3): millimetres along the scan's first two axes, and the slice number."""
        grid = self.result.labels
        index = np.array([grid.TransformPhysicalPointToContinuousIndex(point) for point in points.tolist()])
        return index * (*grid.GetSpacing()[:2], 1)

    def cavity_centre(self, labels, number):
        return np.argwhere(labels[number].T == LEFT).mean(0) * self.result.labels.GetSpacing()[:2]


def labelled_slices(labels):
    return np.flatnonzero(labels.any((1, 2))).tolist()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table = write_heart_stacks(tmp_path_factory.mktemp("training"), 6)
    return FourierSSMLib.build(
        table, "heart", STRUCTURES, correspondence="fourier", descriptors=8, modes=8, effort=0.25
    )


@pytest.fixture(scope="module")
def segmented(model, tmp_path_factory):
    """Unseen stacks, by whether they were clicked."""
    folder, found = tmp_path_factory.mktemp("unseen"), {True: [], False: []}
    with write_heart_stacks(folder, 3, seed=1).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            truth = sitk.GetArrayFromImage(sitk.ReadImage(folder / row["segmentation"]))
            for clicked, stacks in found.items():
                result = model.segment(folder / row["image"], folder / row["landmarks"] if clicked else None)
                stacks.append(Segmented(result, truth, true_shifts(folder, row["id"])))
    return found


@pytest.mark.parametrize(
    ("clicked", "name", "lowest"),
    [
        (True, "left_ventricle", 0.96),
        (True, "right_ventricle", 0.85),
        (True, "myocardium", 0.9),
        (False, "left_ventricle", 0.9),
        (False, "right_ventricle", 0.85),
        (False, "myocardium", 0.76),
    ],
)
def test_each_structure_overlaps_the_truth(segmented, clicked, name, lowest):
    for stack in segmented[clicked]:
        found, true = stack.labels == STRUCTURES[name], stack.truth == STRUCTURES[name]
        assert 2 * (found & true).sum() / (found.sum() + true.sum()) > lowest


def assert_follows_the_shifts(stack, centres, share):
    """The centres, by slice, miss by less than `share` of what a perfect fit blind to the shifts would."""
    numbers = list(centres)
    assert len(numbers) >= len(stack.slices) / 2
    errors = [centres[number] - stack.cavity_centre(stack.truth, number) for number in numbers]
    # A smooth shape can still move and lean with the shifts, so only what is left after that counts.
    line = np.vander(numbers, 2)
    blind = stack.shifts[numbers] - line @ np.linalg.lstsq(line, stack.shifts[numbers], rcond=None)[0]
    error, blind_error = (np.linalg.norm(gaps, axis=1).mean() for gaps in (errors, blind))
    assert blind_error > 2
    assert error < share * blind_error


@with_and_without_clicks
def test_labels_follow_each_slices_own_shift(segmented, clicked):
    for stack in segmented[clicked]:
        assert_follows_the_shifts(stack, {n: stack.cavity_centre(stack.labels, n) for n in stack.slices}, 0.2)


def test_contours_follow_each_slices_own_shift(segmented):
    for stack in segmented[True]:
        centres = stack.in_stack(stack.result.contours["left_ventricle"].mean(1))
        # Contours between two slices belong to neither, and those at the ends close the surface.
        nearest = {n: centres[np.abs(centres[:, 2] - n).argmin(), :2] for n in stack.slices[1:-1]}
        assert_follows_the_shifts(stack, nearest, 0.45)


@with_and_without_clicks
def test_points_follow_each_slices_own_shift(segmented, clicked):
    for stack in segmented[clicked]:
        points = stack.in_stack(stack.result.fitted_points)
        # All the points together are lopsided towards the right ventricle, so take the left cavity's.
        cavity = {tuple(point) for point in stack.result.contours["left_ventricle"].reshape(-1, 3)}
        points = points[[tuple(point) in cavity for point in stack.result.fitted_points]]
        centres = {n: points[points[:, 2].round() == n, :2].mean(0) for n in stack.slices[1:-1]}
        assert_follows_the_shifts(stack, centres, 0.8)


def test_clicks_decide_the_first_and_last_labelled_slice(segmented):
    for stack in segmented[True]:
        # The slices beyond show the atria and the tip's muscle, which tempt the search.
        assert 0 < stack.slices[0] < stack.slices[-1] < len(stack.truth) - 1
        assert labelled_slices(stack.labels) == stack.slices
        assert labelled_slices(stack.labels == LEFT) == stack.slices


def test_the_clicked_cavitys_contours_end_at_the_outer_faces_of_the_end_slices(segmented):
    gaps = []
    for stack in segmented[True]:
        heights = stack.in_stack(stack.result.contours["left_ventricle"].mean(1))[:, 2]
        gaps += [abs(heights.min() - (stack.slices[0] - 0.5)), abs(heights.max() - (stack.slices[-1] + 0.5))]
    # So small a model is now and then unsure of an end slice, and its cap is then drawn into that slice.
    assert np.median(gaps) < 0.4 and max(gaps) < 1


def test_without_clicks_the_cavity_reaches_both_ends_and_little_spills_beyond(segmented):
    for stack in segmented[False]:
        assert set(stack.slices) <= set(labelled_slices(stack.labels == LEFT))
        assert np.count_nonzero(np.delete(stack.labels, stack.slices, 0)) < 0.15 * np.count_nonzero(stack.truth)
