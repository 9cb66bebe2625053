"""Measure segmented cases, score them in the shape model, compare groups, and write a report."""

import argparse
import sys
from pathlib import Path

from ..core.progress import Progress
from ..core.settings import DEFAULT_EXPORTS, EXPORTS
from .options import whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("cases", type=Path, metavar="CASES", help="a case table with segmentations, or a folder that segment wrote")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--by", metavar="COLUMN", help="compare this column's groups, or test the trend with its numbers")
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
    from ..workflows.analysis import REPORT, analyze
    from ..workflows.statistics.members import UNSEGMENTED

    options = {"export": set(arguments.export) - {"none"}, "seed": arguments.seed, "overwrite": arguments.overwrite}
    findings = analyze(arguments.model, arguments.cases, arguments.output, arguments.by, progress, **options)
    print(*findings.summary, f"Report: {arguments.output / REPORT}", sep="\n")
    for row in findings.failed:
        print(
            f"{'warning' if row['reason'] == UNSEGMENTED else 'error'}: {row['id']}: {row['reason']}", file=sys.stderr
        )
    return int(any(row["reason"] != UNSEGMENTED for row in findings.failed))
