from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as models
from scipy import stats

from benchmarks.null import STUDIES, design_of, rates
from benchmarks.phantoms import heart_phantom, random_pose
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.shapes.space import ShapeSpace
from FourierSSMLib.shapes.template import Shape
from FourierSSMLib.workflows.statistics.comparison import Displacements, compare
from FourierSSMLib.workflows.statistics.design import Design
from FourierSSMLib.workflows.statistics.permutation import corrected_p, effects_of, overall_test
from FourierSSMLib.workflows.statistics.scores import score_shapes
from FourierSSMLib.workflows.statistics.separation import separation
from FourierSSMLib.workflows.statistics.symmetry import asymmetries
from FourierSSMLib.workflows.statistics.variation import CohortModes


def cases_with(values, subjects=None):
    subjects = range(len(values)) if subjects is None else subjects
    pairs = enumerate(zip(values, subjects, strict=True))
    return [Case(f"c{n}", subject=f"s{subject:03}", covariates={"Arm": str(value)}) for n, (value, subject) in pairs]


@pytest.fixture(scope="module")
def cylinders():
    phantom = heart_phantom(np.random.default_rng(0), 12)
    return phantom.template, Mesh(phantom.shape.points, phantom.template.faces)


def shapes_of(mesh, outwards, seen=None):
    normals, pose = mesh.normals, random_pose(np.random.default_rng(0))
    seen = np.ones(outwards.shape, bool) if seen is None else seen
    return [Shape(mesh.points + normals * move[:, None], own, pose) for move, own in zip(outwards, seen, strict=True)]


def outcome_of(design, data, shuffles=1999):
    """The overall p, then the corrected ones."""
    shuffles = design.shuffles(shuffles, np.random.default_rng(0))
    return overall_test(design, data, np.ones(data.shape[1]), shuffles).p, corrected_p(design, data, shuffles)


def compared(template, shapes, cases, measures=None, adjust=()):
    displacements = Displacements.of(template, shapes)
    design = Design.of(cases, "arm", adjust, {"size": displacements.sizes})
    return compare(displacements, cases, measures or {}, design, np.random.default_rng(0))


def assert_agrees(effects, contrast, oracle):
    assert effects.p[contrast] == pytest.approx(oracle.pvalue)
    assert np.array(effects.interval)[:, contrast] == pytest.approx(np.array(oracle.confidence_interval()))


def test_each_pair_of_groups_gets_welchs_interval_whatever_is_missing():
    random, arms = np.random.default_rng(0), np.repeat(list("abc"), (5, 12, 30))
    data = random.normal(size=(47, 4)) * np.repeat([3, 1, 2], (5, 12, 30))[:, None] * [1, 1e-5, 1e4, 1] + 1
    data[[0, 7, 20, 21], [0, 0, 1, 2]] = np.nan
    effects = effects_of(design_of(arms), data)
    for contrast, (first, second) in enumerate(("ab", "ac", "bc")):
        welch = stats.ttest_ind(data[arms == second], data[arms == first], equal_var=False, nan_policy="omit")
        assert_agrees(effects, contrast, welch)


def test_paired_rows_get_the_paired_t_interval_and_the_exact_p():
    random, subjects = np.random.default_rng(1), np.arange(18) // 2
    data = random.normal(size=(18, 1)) + 20 * random.normal(size=(9, 1))[subjects] + np.arange(18)[:, None] % 2
    design = design_of(np.arange(18) % 2, subjects)
    assert_agrees(effects_of(design, data), 0, stats.ttest_rel(data[1::2], data[::2]))
    exact = stats.permutation_test([(data[1::2] - data[::2]).ravel()], np.mean, permutation_type="samples")
    assert np.hstack([each.ravel() for each in outcome_of(design, data)]) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("grouped", [True, False])
def test_adjusted_effects_are_those_of_statsmodels(grouped):
    random = np.random.default_rng(2)
    table = {"x": np.arange(60) % 2 if grouped else random.normal(size=60), "site": np.array(list("abc") * 20)}
    table["age"] = random.normal(50, 10, 60) + 8 * table["x"]
    table["y"] = 0.4 * table["x"] + table["age"] / 5 + (table["site"] == "b") + random.normal(size=60)
    fit = models.ols("y ~ x + age + site", pd.DataFrame(table)).fit(cov_type="HC2", use_t=True)
    design, data = design_of(table["x"], age=table["age"], site=table["site"]), table["y"][:, None]
    effects = effects_of(design, data)
    assert [effects.value.item(), effects.error.item()] == pytest.approx([fit.params["x"], fit.bse["x"]])
    assert outcome_of(design, data)[1].item() == pytest.approx(fit.pvalues["x"], abs=0.03)


def test_a_trend_within_subjects_is_the_slope_with_an_intercept_for_each():
    random, subjects = np.random.default_rng(3), np.repeat(np.arange(8), [2, 3, 4, 2, 3, 4, 2, 3])
    table = {"subject": subjects, "years": random.uniform(0, 5, 23)}
    table["y"] = 10 * subjects + table["years"] + random.normal(size=23)
    slope = effects_of(design_of(table["years"], subjects), table["y"][:, None]).value.item()
    assert slope == pytest.approx(models.ols("y ~ years + C(subject)", pd.DataFrame(table)).fit().params["years"])


def test_a_covariate_that_never_changes_within_a_subject_changes_nothing_within_them():
    random, subjects = np.random.default_rng(5), np.arange(24) // 3
    years, data = random.uniform(0, 5, 24), random.normal(size=(24, 3))
    plain, adjusted = (design_of(years, subjects, **more) for more in ({}, {"age": random.normal(50, 9, 8)[subjects]}))
    assert outcome_of(adjusted, data)[1] == pytest.approx(outcome_of(plain, data)[1])


def test_a_column_means_the_same_whichever_rows_are_left_out():
    cases = cases_with([0, 0, 1, 1, 2, 2])
    assert Design.of(cases[:4], "arm", others=cases[4:]).groups == Design.of(cases[:5], "arm", others=cases[5:]).groups


def test_few_subjects_get_the_exact_p_and_its_true_floor():
    data = np.random.default_rng(4).normal(size=(10, 1))
    exact = stats.permutation_test(tuple(data.reshape(5, 2).T), lambda a, b: a.mean() - b.mean(), vectorized=False)
    assert outcome_of(design_of("ab" * 5), data)[0].item() == pytest.approx(exact.pvalue)
    for design, floor in [
        (design_of("aaabbb"), 2 / 20),
        (design_of("aaabbbb"), 1 / 35),
        (design_of("aabbbbb"), 1 / 21),
        (design_of("aabbcc"), 6 / 90),
        (design_of([1, 2, 3, 4]), 2 / 24),
        (design_of("ab" * 5, np.arange(10) // 2), 2 / 32),
    ]:
        assert design.shuffles(1999, np.random.default_rng(0)).floor == pytest.approx(floor)
        strong = 100 * design.case_values[:, None] + data[: design.rows.shape[1]]
        assert min(each.min() for each in outcome_of(design, strong)) == pytest.approx(floor)


@pytest.mark.parametrize("study", STUDIES)
def test_false_positives_and_coverage_are_nominal(study):
    """A short run, with bounds to match: benchmarks/null.py has the long one."""
    *false_positives, coverage = rates(STUDIES[study], 200, 39)
    assert 0.01 <= min(false_positives) <= max(false_positives) <= 0.1
    assert 0.93 <= coverage <= 0.97


def test_a_real_effect_in_a_small_group_is_still_found():
    study = STUDIES["5 against 40, SDs 3 to 1"](np.random.default_rng(0))
    overall, points = outcome_of(study.design, study.data + 20 * (np.arange(45) < 5)[:, None])
    assert overall.item() < 0.01
    assert points.min() < 0.05


def test_a_variable_that_one_group_lacks_or_that_never_varies_is_no_finding():
    data = np.c_[np.random.default_rng(0).normal(size=12), np.full(12, 0.1), np.arange(12.0)]
    data[1:6, 2] = np.nan
    design = design_of("a" * 6 + "b" * 6)
    assert list(outcome_of(design, data)[1][0, 1:]) == [1, 1]
    assert np.isnan(effects_of(design, data).value[0, 2])
    assert effects_of(design, data).p[0, 1] == 1


@pytest.mark.parametrize("gap", ["missing", "n.a.", "N/A", "Not recorded", "--", "#DIV/0!", "#WERT!", "#NV", "Err:502"])
def test_a_cell_that_says_missing_is_neither_a_group_nor_the_end_of_a_trend(gap):
    groups, trend = (Design.of(cases_with([*cells, gap, gap]), "arm") for cells in ("aabb", [1, 2, 3, 4]))
    assert (groups.groups, trend.groups, list(trend.values)) == (("a", "b"), (), [1, 2, 3, 4])
    assert repr(gap) in groups.notes[0]


@pytest.mark.parametrize(
    ("cells", "column", "groups"),
    [
        (["M", "male", "F", "Female", "F", "M"], "arm", ("F", "M")),
        (["none", "none", "drug", "drug", "Drug."], "arm", ("drug", "none")),
        (["ND", "ND", "empty", "empty", "n.d.", "n.d."], "arm", ("empty", "ND")),
        (["M", "M", "F", "F", "None", "None"], "arm", ("F", "M")),
        ([1, 2, 3, 4, "ND", "pending"], "arm", ()),
        (list("♀♀♂♂"), "arm", ("♀", "♂")),
        ([0, 3, 9] * 4, "arm", ()),
        (list("++--"), "arm", ("+", "-")),
        (["-2", "-2", "-1", "-1.0"], "arm", ("-2", "-1")),
        ([1, 1, 2, 2, 10, 10], "arm:groups", ("1", "2", "10")),
        (["sham", "sham", 10, 10], "Arm:Groups", ("10", "sham")),
        ([0, 0, 0, 1, 1, 1, 9], "arm:numbers", ()),
        ([-1, -1, 0, 0, 1, 1], "arm", ()),
        ([71, 85, 60, 99, 78], "arm", ()),
        ([f"{kg} kg" for kg in range(60, 70)], "arm", ()),
    ],
)
def test_a_column_is_read_as_it_was_meant(cells, column, groups):
    assert Design.of(cases_with(cells), column).groups == groups


def test_covariates_that_cannot_be_used_are_explained():
    with pytest.raises(InputError, match="--adjust site: leaves nothing of by"):
        design_of("aaabbb", site="xxxyyy")
    with pytest.raises(InputError, match="--adjust age: 999 is unlike"):
        design_of("aaabbb", age=[50, 61, 999, 47, 70, 66])
    assert "they have no age" in design_of("aaabbbb", age=[50, 61, 58, 47, 70, 66, ""]).notes[0]
    assert "already allows for sex" in design_of("ab" * 4, np.arange(8) // 2, sex="MMMMFFFF").notes[0]


def test_three_groups_get_a_signed_map_for_each_pair(cylinders):
    (template, mesh), arms = cylinders, np.arange(24) % 3
    bump = np.linalg.norm(mesh.points - [86, 0, 0], axis=1) < 10
    outwards = np.random.default_rng(0).normal(0, 0.1, (24, len(bump))) - np.outer(arms == 2, bump)
    measures = {"depth_mm": outwards[:, bump].mean(1)}
    comparison = compared(template, shapes_of(mesh, outwards), cases_with(np.array(list("abc"))[arms]), measures)
    pairs = comparison.with_size.pairs
    assert {name: own.p < 0.05 for name, own in pairs.items()} == {"b minus a": 0, "c minus a": 1, "c minus b": 1}
    assert pairs["c minus a"].difference[bump].mean() == pytest.approx(-1, abs=0.1)
    assert (pairs["c minus a"].interval[1][bump] < 0).all()
    assert [round(row["effect"]) for row in comparison.measure_pairs] == [0, -1, -1]


def test_adjusting_for_size_removes_a_difference_that_is_only_size(cylinders):
    (template, mesh), random, arms = cylinders, np.random.default_rng(0), np.arange(24) % 2
    sizes, shapes = random.normal(1 + 0.06 * arms, 0.03), shapes_of(mesh, random.normal(0, 0.1, (24, len(mesh.points))))
    shapes = [replace(shape, points=shape.points * size) for shape, size in zip(shapes, sizes, strict=True)]
    plain, adjusted = (compared(template, shapes, cases_with(arms), adjust=own).with_size for own in ((), ["size"]))
    assert plain.p < 0.01 < 0.05 < adjusted.p
    assert plain.separation > 0.8 > adjusted.separation


def test_separation_is_chance_when_only_a_subjects_own_rows_are_alike():
    random, subjects = np.random.default_rng(0), np.arange(40) // 2
    design = design_of(subjects % 2, subjects)
    areas = [separation(design, random.normal(size=(20, 60))[subjects], np.ones(60), random) for _ in range(20)]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.08)


def test_there_is_no_separation_where_the_covariates_use_up_the_training_folds():
    random, arms = np.random.default_rng(0), list("ababab")
    data, (age, height, weight) = random.normal(size=(6, 60)), random.uniform(50, 90, (3, 6)).round(1)
    few, many = design_of(arms, age=age), design_of(arms, age=age, height=height, weight=weight)
    assert 0 <= separation(few, data, np.ones(60), random) <= 1
    assert separation(many, data, np.ones(60), random) is None


def test_the_cohorts_own_modes_ignore_the_cases_that_are_left_out(cylinders):
    (template, mesh), amounts = cylinders, np.r_[np.random.default_rng(0).normal(size=9), 50]
    modes = CohortModes.of(template, shapes_of(mesh, np.outer(amounts, mesh.points[:, 2] > 40)), np.arange(10) < 9)
    assert abs(modes.standard[:9, 0]) == pytest.approx(abs(stats.zscore(amounts[:9], ddof=1)))
    assert (modes.pca.rank, np.isnan(modes.standard[9, 0])) == (1, True)


def test_missing_values_and_lone_groups_are_left_out_and_said_so():
    design = Design.of(cases_with(["M", "m ", "M", "F", "F", "", "NA", "other"]), "ARM")
    assert (design.column, design.groups, design.subject_count) == ("Arm", ("F", "M"), 5)
    assert [note[:6] for note in design.notes] == ["2 of 8", "1 of 8"]


def test_one_subject_seen_twice_does_not_make_the_test_paired():
    design = Design.of(cases_with(["40", "42", "50", "60,5", "70"], [0, 0, 1, 2, 3]), "arm")
    assert (design.within, design.groups, list(design.values)) == (False, (), [41, 50, 60.5, 70])


@pytest.mark.parametrize(
    ("values", "column", "message"),
    [
        ("aabb", "sex", "they have Arm"),
        ("aaaa", "arm", "two different"),
        ([*range(7), ">90"], "arm", "'>90'"),
        ([1, 2, 3, 3, "lost", "lost"], "arm", "'lost'"),
        ([0, 0, 0, 1, 1, 1, 9], "arm", "9 is unlike"),
        ([*[1, 2] * 6, 9, 9, 9], "arm", "9 is unlike"),
        ([50, 61, 47, 70, 66, 58, -1], "arm", "-1 is unlike"),
        (["1,234", "1,500", "2,100", "980"], "arm", "either of two numbers"),
    ],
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
    test = compared(template, shapes, cases).with_size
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
    usual = shapes_of(mesh, random.uniform(-1, 1, (30, 5)) * [3, 2, 0.3, 0.3, 0.3] @ fields.T)
    odd = shapes_of(mesh, np.array([12 * fields[:, 0], 8.0 * (mesh.points[:, 2] > 40)]))
    scores = score_shapes(ShapeSpace.from_shapes(np.array([shape.points for shape in usual])), template, usual + odd)
    assert scores.standard[:30].std(0, ddof=1) == pytest.approx(1, abs=0.02)
    assert list(filter(None, scores.outliers[:30])) == []
    assert "mode 1" in scores.outliers[30]
    assert "mm from the model's shapes" in scores.outliers[31]


def test_a_tiny_structure_has_the_scores_of_a_large_one(cylinders):
    template, mesh = cylinders
    shapes = shapes_of(mesh, np.outer(np.arange(5), mesh.points[:, 2] > 40))
    tiny = [replace(shape, points=shape.points / 1000) for shape in shapes]
    scores = score_shapes(ShapeSpace.from_shapes(np.array([shape.points for shape in tiny])), template, tiny)
    assert scores.standard.std(ddof=1) == pytest.approx(1, abs=0.01)


def test_left_is_compared_with_the_same_subjects_right(cylinders):
    template, mesh = cylinders
    shapes = shapes_of(mesh, np.outer([0, 3, 0.5], np.ones(len(mesh.points))))
    cases = [Case(name, side=side, subject=name[0]) for name, side in (("a1", "right"), ("b", "left"), ("a2", "left"))]
    (pair,) = asymmetries(template, cases, shapes)
    assert (pair.left, pair.right) == (2, 0)
    assert pair.figures["left_minus_right_mm"] == pytest.approx(0.5, abs=0.03)
