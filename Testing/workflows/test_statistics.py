import numpy as np
import pytest
from scipy import stats

from benchmarks.phantoms import heart_phantom, random_pose
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.shapes.template import Shape
from FourierSSMLib.workflows.statistics.comparison import Displacements, compare
from FourierSSMLib.workflows.statistics.design import Design
from FourierSSMLib.workflows.statistics.permutation import permutation_test
from FourierSSMLib.workflows.statistics.scores import score_shapes
from FourierSSMLib.workflows.statistics.symmetry import asymmetries


def cases_with(values, subjects=None):
    subjects = range(len(values)) if subjects is None else subjects
    pairs = enumerate(zip(values, subjects, strict=True))
    return [Case(f"c{n}", subject=f"s{subject:03}", covariates={"Arm": str(value)}) for n, (value, subject) in pairs]


def outcome_of(design, data, random, shuffles=99):
    return permutation_test(design, design.unit_means(data), np.ones(data.shape[1]), random, shuffles)


@pytest.fixture(scope="module")
def cylinders():
    phantom = heart_phantom(np.random.default_rng(0), 12)
    return phantom.template, Mesh(phantom.shape.points, phantom.template.faces)


def shapes_of(mesh, outwards, seen=None):
    normals, pose = mesh.normals, random_pose(np.random.default_rng(0))
    seen = np.ones(outwards.shape, bool) if seen is None else seen
    return [Shape(mesh.points + normals * move[:, None], own, pose) for move, own in zip(outwards, seen, strict=True)]


@pytest.mark.parametrize("kind", ["groups", "trend", "paired"])
def test_one_variable_gives_the_textbook_p(kind):
    random = np.random.default_rng(3)
    values = random.normal(size=36).round(3) if kind == "trend" else np.arange(36) % (2 if kind == "paired" else 3)
    data = random.normal(size=36) + 0.3 * values
    if kind == "groups":
        design, expected = (
            Design.of(cases_with(["abc"[v] for v in values]), "arm"),
            stats.f_oneway(*data.reshape(-1, 3).T),
        )
    elif kind == "trend":
        design, expected = Design.of(cases_with(values), "arm"), stats.linregress(values, data)
    else:
        data += np.repeat(random.normal(0, 20, 18), 2)
        design, expected = (
            Design.of(cases_with(values, np.arange(36) // 2), "arm"),
            stats.ttest_rel(*data.reshape(-1, 2).T),
        )
    outcome = outcome_of(design, data[:, None], random, 9999)
    assert design.within == (kind == "paired")
    assert [outcome.p, outcome.p_corrected[0]] == pytest.approx([expected.pvalue] * 2, abs=0.02)
    if kind != "groups":
        assert outcome.effect[0] == pytest.approx(np.polyfit(values, data, 1)[0])


@pytest.mark.parametrize("kind", ["groups", "trend", "within"])
def test_false_positives_stay_at_the_nominal_rate_with_repeated_rows_and_gaps(kind):
    random, subjects, found = np.random.default_rng(0), np.repeat(np.arange(12), 4), []
    values = {"groups": subjects % 2, "trend": subjects, "within": np.arange(48) % 2}[kind]
    design = Design.of(cases_with(values, subjects), "arm")
    for _ in range(600):
        data = random.normal(size=(12, 30))[subjects] + 0.1 * random.normal(size=(48, 30))
        data[(random.random((12, 30)) < 0.15)[subjects]] = np.nan
        outcome = outcome_of(design, data, random)
        found.append((outcome.p <= 0.05, outcome.p_corrected.min() <= 0.05))
    assert np.mean(found, 0) == pytest.approx([0.05, 0.05], abs=0.025)


def test_missing_values_and_lone_groups_are_left_out_and_said_so():
    design = Design.of(cases_with(["M", "m ", "M", "F", "F", "", "NA", "other"]), "ARM")
    assert (design.column, design.groups, design.subject_count) == ("Arm", ("F", "M"), 5)
    assert [note[:6] for note in design.notes] == ["2 of 8", "1 of 8"]


def test_one_subject_seen_twice_does_not_make_the_test_paired():
    design = Design.of(cases_with(["40", "42", "50", "60,5", "70"], [0, 0, 1, 2, 3]), "arm")
    assert (design.within, design.groups, list(design.values)) == (False, (), [41, 50, 60.5, 70])


@pytest.mark.parametrize(
    ("values", "column", "message"),
    [("aabb", "sex", "they have Arm"), ("aaaa", "arm", "two different"), ([*range(7), ">90"], "arm", "'>90'")],
)
def test_a_column_that_cannot_be_compared_is_refused(values, column, message):
    with pytest.raises(InputError, match=message):
        Design.of(cases_with(values), column)


def test_a_local_bump_is_found_where_it_is_and_unseen_points_do_not_count(cylinders):
    (template, mesh), random = cylinders, np.random.default_rng(0)
    bump, hidden = np.linalg.norm(mesh.points - [86, 0, 0], axis=1) < 10, mesh.points[:, 2] > 50
    second = np.arange(16)[:, None] % 2
    outwards = random.normal(0, 0.1, (16, len(bump))) + second * bump
    seen = ~(hidden & np.isin(np.arange(16), [1, 3, 5])[:, None])
    cases = cases_with(second[:, 0])
    shapes = shapes_of(mesh, outwards + 5 * ~seen, seen)
    test = compare(template, shapes, cases, {}, Design.of(cases, "arm"), random).with_size
    assert test.p < 0.01
    assert (test.p_corrected[bump] < 0.05).all()
    assert (test.p_corrected[~bump] < 0.05).mean() < 0.001
    assert test.difference[bump].mean() == pytest.approx(1, abs=0.1)


def test_growth_is_no_difference_without_size(cylinders):
    template, mesh = cylinders
    shape = shapes_of(mesh, np.zeros((1, len(mesh.points))))[0]
    found = Displacements.of(
        template, [Shape(shape.points * size + size, shape.seen, shape.pose) for size in (0.9, 1.1)]
    )
    assert np.abs(found.with_size).mean() > 2
    assert np.abs(found.without_size).max() < 0.01


def test_scores_are_in_standard_deviations_and_outliers_are_named(cylinders):
    (template, mesh), random = cylinders, np.random.default_rng(0)
    fields = np.cos(mesh.points @ random.normal(0, 0.05, (3, 5)))
    usual = shapes_of(mesh, random.uniform(-1, 1, (30, 5)) * [3, 2, 1, 0.3, 0.3] @ fields.T)
    odd = shapes_of(mesh, np.array([12 * fields[:, 0], 8.0 * (mesh.points[:, 2] > 40)]))
    scores = score_shapes(ShapeSpace.from_shapes(np.array([shape.points for shape in usual])), template, usual + odd)
    assert scores.standard[:30].std(0, ddof=1) == pytest.approx(1, abs=0.02)
    assert not any(scores.outliers[:30])
    assert "mode 1" in scores.outliers[30]
    assert "mm from the model's shapes" in scores.outliers[31]


def test_left_is_compared_with_the_same_subjects_right(cylinders):
    template, mesh = cylinders
    shapes = shapes_of(mesh, np.outer([0, 3, 0.5], np.ones(len(mesh.points))))
    cases = [Case(name, side=side, subject=name[0]) for name, side in (("a1", "right"), ("b", "left"), ("a2", "left"))]
    (pair,) = asymmetries(template, cases, shapes)
    assert (pair.left, pair.right) == (2, 0)
    assert pair.figures["left_minus_right_mm"] == pytest.approx(0.5, abs=0.03)
