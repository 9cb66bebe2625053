"""Restore the likeliest whole shape, with its uncertainty, from a partial surface or label map in any pose."""

import argparse
from pathlib import Path

from ..core.progress import Progress, counted
from .terminal import print_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("partial", type=Path, metavar="PARTIAL", help="a surface, open or closed, or a label map")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="SURFACE",
        help="such as whole.vtp; STL holds no uncertainty",
    )
    add("--side", choices=("left", "right"), help="default: whichever fits better")
    add("--structure", metavar="NAME", help="the structure that a surface is part of (default: the model's first)")
    add("--overwrite", action="store_true", help="also replace a file that you made or edited (never an input)")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..files.inputs import SURFACE_SUFFIXES
    from ..files.output import refuse_overwriting, scratch_folder, writable_suffix
    from ..files.provenance import publish, refuse_replacing
    from ..files.writable import check_writable
    from ..model.model import load
    from ..model.starters import model_path
    from ..workflows.completion import complete

    writable_suffix(arguments.output, SURFACE_SUFFIXES)
    check_writable(arguments.output)
    refuse_overwriting([arguments.output], [model_path(arguments.model), arguments.partial])
    if not arguments.overwrite:
        refuse_replacing(arguments.output)
    model = load(arguments.model)
    for partial in counted([arguments.partial], "Completing", 1, progress):
        whole = complete(model, partial, arguments.side, arguments.structure)
    with scratch_folder(arguments.output.parent) as staged:
        whole.save(staged / arguments.output.name)
        publish(staged, arguments.output, arguments.overwrite)
    uncertainty, pose = whole.uncertainty[whole.restored], whole.shape.pose
    print_fields(
        {
            "Status": whole.status,
            "Reason": "; ".join(whole.doubts),
            "Side": pose.side if model.sided else "the mirror image of the training shapes" * pose.mirrored,
            "Restored": f"{whole.restored_share:.0%} of the surface",
            "Uncertainty there": f"{uncertainty.mean():.1f} mm, at most {uncertainty.max():.1f}"
            if uncertainty.size
            else "",
            "Saved as": arguments.output,
        }
    )
    return 0
