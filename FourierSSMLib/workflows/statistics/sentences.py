"""A comparison's results and methods in words."""

from collections.abc import Sequence

from ... import __version__
from .atlas import Atlas
from .comparison import LEAST_SHARE_SEEN, Comparison
from .design import Design
from .members import Member
from .permutation import LEVEL
from .regression import CONFIDENCE
from .separation import FOLDS, REPEATS

ONE_CASE = "The model has one labelled case, and mode scores need more, so there are none."


def p_text(p: float) -> str:
    return f"{p:.2f}" if p >= 0.1 else f"{p:.3f}" if p >= 0.001 else f"{p:.4f}" if p >= 0.0001 else "< 0.0001"


def design_text(design: Design) -> str:
    """How the columns were read, so that a misreading shows."""
    if design.groups:
        sizes = ", ".join(f"{size} in {group}" for group, size in design.group_sizes.items())
        text = f"{design.column} as groups (subjects: {sizes})"
    else:
        text = f"{design.column} as a linear trend from {design.values.min():g} to {design.values.max():g}"
        text += f" ({design.subject_count} subjects)"
    adjusted = [
        f"{each.name} ({f'{len(each.groups)} groups' if each.groups else 'linear'})" for each in design.adjusted
    ]
    return text + ", within subjects" * design.within + (f", adjusted for {', '.join(adjusted)}" if adjusted else "")


def comparison_summary(comparison: Comparison) -> list[str]:
    design = comparison.design
    claim = f"difference between {' and '.join(design.groups)}" if design.groups else f"trend with {design.column}"
    if len(design.groups) > 2:
        claim = f"difference among the {len(design.groups)} values of {design.column}"
    lines = [f"Compared by {design_text(design)}."]
    for name, test in comparison.variants.items():
        line = (
            f"Shape {name}: {'a' if test.p <= LEVEL else 'no'} significant {claim} (p = {p_text(test.p)}, "
            f"{test.explained:.0%} of the {'remaining ' * bool(design.adjusted)}variance). "
            f"Point by point, it is significant on {test.significant_share:.1%} of the surface."
        )
        if test.separation is not None:
            line += f" Cross-validated AUC: {test.separation:.2f}."
        if differing := [f"{pair} (p = {p_text(own.p)})" for pair, own in test.pairs.items() if own.p <= LEVEL]:
            line += f" Pairs that differ: {'; '.join(differing)}."
        lines.append(line)
    if (floor := comparison.shuffles.floor) > LEVEL:
        lines.append(f"With so few subjects the smallest possible p is {p_text(floor)}, so nothing can be significant.")
    return [*lines, *design.notes]


def methods(
    atlas: Atlas, everyone: Sequence[Member], used: Sequence[Member], comparison: Comparison | None, seed: int
) -> str:
    template, subjects = atlas.template, {member.case.subject or member.case.id for member in used}
    kept = {member.case.id for member in used}
    awaiting = sum(member.flagged and member.case.id not in kept for member in everyone)
    counts = {
        "left out as flagged by automatic quality control": awaiting,
        "left out for want of a usable segmentation": len(everyone) - len(used) - awaiting,
        "kept although flagged by automatic quality control": sum(member.flagged for member in used),
    }
    how = "registration of a template mesh"
    if template.contours.size:
        how = f"{len(template.contours)} contours of {template.descriptors} Fourier descriptors each"
    source = (
        f"a shape model of {atlas.case_count} cases" if atlas.pca else f"a template from {atlas.case_count} of them"
    )
    sentences = [
        f"Shapes ({atlas.title}) were analysed with FourierSSM {__version__}.",
        f"Of {len(everyone)} cases, {len(used)} from {len(subjects)} subjects were analysed"
        + "".join(f"; {count} {what}" for what, count in counts.items() if count)
        + ".",
        f"Each segmentation was matched to {source}, giving {len(template.owner):,} corresponding points by {how}"
        + (
            "; left sides were mirrored."
            if any(member.shape and member.shape.pose.mirrored for member in used)
            else "."
        ),
        "The cohort's modes of variation are the principal components of the rigidly aligned points.",
        *([ONE_CASE] if atlas.pca and not atlas.pca.rank else []),
        "Shape outliers were not removed.",
    ]
    return " ".join([*sentences, *(_test_methods(comparison, seed) if comparison else ())])


def _test_methods(comparison: Comparison, seed: int) -> list[str]:
    design, shuffles = comparison.design, comparison.shuffles
    family = "points and pairs of groups" if len(design.groups) > 2 else "points"
    moves = "sign flips of each subject's own change" if design.within else "permutations of whole subjects"
    count = f"all {len(shuffles):,}" if shuffles.exhaustive else f"{len(shuffles) - 1:,} random"
    balanced = design.regressions[0].is_balanced
    scheme = "Freedman-Lane" if balanced else "ter Braak, with residuals rescaled to the spread of the group they join"
    sentences = [
        "Displacements along the mean surface's normals were taken after Procrustes alignment, rigid (with size) and "
        f"scaled (without size), at the points that at least {LEAST_SHARE_SEEN:.0%} of the scans covered.",
        f"They and the measures were regressed on {design_text(design)}.",
        *(["A subject's rows with the same value were averaged."] if design.rows.sum(1).max() > 1 else []),
        *design.notes,
        f"Effects have {CONFIDENCE:.0%} confidence intervals from heteroscedasticity-consistent (HC2) standard errors "
        "with Satterthwaite's degrees of freedom, not corrected for multiplicity.",
        f"Significance at {LEVEL} was judged by {count} {moves} ({scheme}; seed {seed}), "
        f"so the smallest possible p is {p_text(shuffles.floor)}.",
        "The overall statistic was the area-weighted sum of squared effects over that of squared standard errors.",
        f"The family-wise error rate was controlled by the largest studentised statistic (Westfall-Young), over the "
        f"{family} and, separately, over the {len(comparison.measures)} measures.",
    ]
    if comparison.with_size.separation is not None:
        sentences.append(
            "Separation is the area under the ROC curve (AUC) of a ridge classifier, in "
            f"{min(FOLDS, *design.group_sizes.values())}-fold cross-validation by subject, repeated {REPEATS} times."
        )
    return sentences
