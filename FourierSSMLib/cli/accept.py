"""Record that you have looked at these results and that they are right, so that `analyze` tests them."""

import argparse
from pathlib import Path

from ..core.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a folder that `segment` wrote into, or one scan's label map")
    add("ids", nargs="*", metavar="ID", help="the cases that you have checked; none for a label map")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..workflows.batch.accepting import accept
    from ..workflows.batch.rows import measures_in

    for row in accept(arguments.results, arguments.ids):
        advice = "" if any(measures_in(row).values()) else "; it has no measures until `segment` or `analyze` is run"
        print(f"accepted: {row['id']}{advice}")
    return 0
