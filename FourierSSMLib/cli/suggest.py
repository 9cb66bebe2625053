"""Name the unlabelled scans whose labels would help a model most, and write a draft of each to correct."""

import argparse
from pathlib import Path

from ..core.progress import Progress
from .options import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("cases", type=Path, metavar="CASES", help="a case table or folder, as for build")
    add("-n", "--count", type=count, default=3, metavar="N", help="how many (default: %(default)s)")
    add("-o", "--output", type=Path, metavar="DIR", help="for the drafts (default: a new folder, suggested)")
    add("--overwrite", action="store_true", help="also replace files in DIR that you made or edited")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..files.drafts import TRAINING_TABLE
    from ..workflows.suggestion import suggest

    found = suggest(
        arguments.model,
        arguments.cases,
        arguments.output,
        arguments.count,
        overwrite=arguments.overwrite,
        progress=progress,
    )
    for one in found:
        print(f"{one.id}: expected Dice {one.expected_dice:.2f}; the draft is {one.draft}")
    if found:
        print(f"Correct each draft in place, or accept it. Then build from {found[0].draft.with_name(TRAINING_TABLE)}")
    return 0 if found else 1
