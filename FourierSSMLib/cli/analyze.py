"""Measure segmented cases, score them in the shape model, compare groups, and write a report."""

import argparse
import sys
from pathlib import Path

from ..anatomy import ANATOMIES
from ..core.errors import InputError
from ..core.progress import Progress
from ..core.settings import DEFAULT_EXPORTS, EXPORTS
from .options import add_structure_option, structures_of, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="[MODEL]", help="without one, the cases are put into correspondence by themselves")
    cases = add("cases", type=Path, metavar="CASES", help="a table or folder of segmentations, such as segment's")
    # With nargs="?", argparse would not let an option come between the two.
    cases.required = False
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--by", metavar="COLUMN", help="compare this column's groups, or test the trend with its numbers")
    add(
        "--adjust", nargs="+", action="extend", default=[], metavar="COLUMN", help="allow for columns, measures or size"
    )
    add("--include-review", action="store_true", help="also test the results that segment flagged")
    add_structure_option(add, "the label values or segment names of a structure in these files, as in femur=1+7")
    add("--anatomy", choices=ANATOMIES, help="with no model: sets the frame and the measures")
    add(
        "--export",
        nargs="+",
        choices=(*EXPORTS, "none"),
        default=DEFAULT_EXPORTS,
        metavar="FORMAT",
        help=f"write the shapes as any of {', '.join(EXPORTS)}, or none (default: {' '.join(DEFAULT_EXPORTS)})",
    )
    add("--seed", type=whole_number, default=0, metavar="N", help="for the shuffles (default: %(default)s)")
    add("--overwrite", action="store_true", help="replace files in DIR that you made or edited")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..model.starters import model_path
    from ..workflows.analysis import REPORT, analyze
    from ..workflows.statistics.members import UNSEGMENTED

    model, cases = (arguments.model, arguments.cases) if arguments.cases else (None, arguments.model)
    if model is None and model_path(cases).suffix.lower() == ".fssm":
        raise InputError(f"{cases}: is a model; name the cases after it")
    findings = analyze(
        model,
        cases,
        arguments.output,
        arguments.by,
        progress,
        adjust=arguments.adjust,
        structures=structures_of(arguments),
        anatomy=arguments.anatomy,
        include_review=arguments.include_review,
        export=set(arguments.export) - {"none"},
        seed=arguments.seed,
        overwrite=arguments.overwrite,
    )
    print(*findings.summary, f"Report: {arguments.output / REPORT}", sep="\n")
    lost = False
    for member in findings.everyone:
        if member.error:
            expected = member.error == UNSEGMENTED or member.flagged
            print(f"{'warning' if expected else 'error'}: {member.case.id}: {member.error}", file=sys.stderr)
            lost |= not expected
    return int(lost)
