"""The heart's slicing plan: thick short-axis slices are taken a breath apart, so each contour keeps to its own."""

from collections.abc import Callable

from ...correspondence.plan import SlicingPlan, Survey, Tube, whole_tube
from ...correspondence.stack_plain import sliced_tube
from ...correspondence.stack_tube import CAP
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.template import Template


class HeartPlan(SlicingPlan):
    separate_slices = True
    most_contours = 20

    def contours(self, structure: int, survey: Callable[[], Survey]) -> tuple[int, float]:
        return self.whole_contours(survey()), 0.0

    def tube(self, template: Template, structure: int, mask: Volume, exact: Mesh | None, pose: Pose) -> Tube:
        if mask.thick_axis is None:
            return super().tube(template, structure, mask, exact, pose)
        count, n = template.contours_of(structure).shape
        return whole_tube(sliced_tube(mask, pose, count - 2 * CAP, n), None)

    def edge_cuts(self, labels: Volume) -> bool:
        """A stack of thick slices is planned to end where the ventricles do."""
        return labels.thick_axis is None
