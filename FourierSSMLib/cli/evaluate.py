"""Cross-validate on labelled cases: is the model good enough, and would labelling more help?"""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress
from .options import add_build_options, add_segment_options, build_options, count, segment_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", type=Path, metavar="CASES", help="a case table or folder, as for build")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results, tables and plots")
    add("--shapes", action="store_true", help="test the shape model alone, with each enlargement; needs no images")
    add("--section", action="store_true", help="with --shapes: use the 2D contours of a long section")
    add("--folds", type=count, metavar="N", help="groups of subjects to leave out (default: 5, or 30 with --shapes)")
    add("--no-learning-curve", dest="learning_curve", action="store_false", help="skip the smaller training sets")
    add("--overwrite", action="store_true", help="also replace files in DIR that you made or edited")
    add_build_options(parser)
    add_segment_options(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    options = build_options(arguments) | {
        name: getattr(arguments, name) for name in ("folds", "learning_curve", "overwrite")
    }
    if arguments.shapes:
        if arguments.search or not arguments.final_pass:
            option = "--search" if arguments.search else "--no-final-pass"
            raise InputError(f"{option}: does not apply with --shapes, which segments no scan")
        from ..workflows.evaluation.shapes import evaluate_shapes as evaluate

        options["section"] = arguments.section
    elif arguments.section:
        raise InputError("--section: applies only with --shapes")
    else:
        from ..workflows.evaluation.segmentation import evaluate

        options |= segment_options(arguments)
    print(evaluate(arguments.cases, arguments.output, progress=progress, **options))
    print(f"Tables and plots are in {arguments.output}")
    return 0
