"""Segment one scan into a label map, surfaces and measures, or a whole table of scans into a folder."""

import argparse
import logging
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.progress import Progress
from ..core.settings import SURFACE_FORMATS
from .options import MODES_HELP, add_segment_options, count, modes, segment_options
from .terminal import print_fields

MOST_REASONS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("source", type=Path, metavar="SCAN|CASES", help="a scan, cine or DICOM folder; a case table or folder of scans")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="for one scan OUT.seg.nrrd, or a surface such as OUT.stl; else a folder",
    )
    add(
        "--export",
        nargs="+",
        action="extend",
        default=[],
        type=str.lower,
        choices=SURFACE_FORMATS,
        metavar="FORMAT",
        help=f"also write each structure's labels as a closed surface, in any of {', '.join(SURFACE_FORMATS)}",
    )
    add("--overwrite", action="store_true", help="also replace files that you made or edited (never an input)")
    add("--side", type=str.lower, choices=("left", "right"), help="default: from the table, else from the scan")
    add("--series", help="which series of a DICOM folder that holds several (default: a study's one cine stack)")
    add("--modes", type=modes, metavar="N", help=f"fit with fewer modes: {MODES_HELP}")
    add_segment_options(parser)
    add = parser.add_argument_group("one scan").add_argument
    add("--landmarks", type=Path, metavar="FILE", help="your clicks, .mrk.json or .fcsv (default: find them)")
    add(
        "--corrections",
        type=_corrections,
        action="append",
        default=[],
        metavar="FILE[@FRAME]",
        help="markups points that the boundary must pass through; in a cine, on that frame (default: the first)",
    )
    add(
        "--end",
        type=_end,
        action="append",
        default=[],
        metavar="NAME=SLICE[@FRAME]",
        help="this structure ends on this slice, numbered as in the result's picture",
    )
    add("--also", type=Path, action="append", default=[], metavar="SCAN", help="a further view of the same moment")
    add = parser.add_argument_group("many scans").add_argument
    add("--workers", type=count, metavar="N", help="scans to segment at once (default: one per core)")


def _corrections(text: str) -> tuple[int, Path]:
    file, _, frame = text.rpartition("@")
    return (int(frame), Path(file)) if file and frame.isdecimal() and not Path(text).exists() else (1, Path(text))


def _end(text: str) -> tuple[str, int, int]:
    if not (parts := re.fullmatch(r"(.+)=(\d+)(?:@(\d+))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like right_ventricle=3, or right_ventricle=3@12 for a frame")
    return parts[1], int(parts[2]), int(parts[3] or 1)


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..files.inputs import SURFACE_SUFFIXES, VOLUME_SUFFIXES, suffix_among
    from ..files.tables import TABLE_SUFFIXES

    options = segment_options(arguments) | {
        name: getattr(arguments, name) for name in ("series", "modes", "overwrite", "export")
    }
    source, output = arguments.source, arguments.output
    is_table, into_file = suffix_among(source, TABLE_SUFFIXES), suffix_among(output, VOLUME_SUFFIXES + SURFACE_SUFFIXES)
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if is_table and into_file:
        advice = "; for surfaces, add --export" if suffix_among(output, SURFACE_SUFFIXES) else ""
        raise InputError(f"{output}: {source} is a table of cases, so the output must be a folder{advice}")
    is_many = is_table or (source.is_dir() and not into_file)
    return (_many if is_many else _one)(arguments, options, progress)


def _one(arguments: argparse.Namespace, options: dict[str, Any], progress: Progress) -> int:
    from ..core.cases import Case
    from ..model.model import load
    from ..model.moving import End
    from ..workflows.batch.outputs import PAGE, frames_folder, label_map_for, picture_file
    from ..workflows.batch.rows import FRAME_COUNT_COLUMN
    from ..workflows.batch.scan import segment_file

    model, corrections = load(arguments.model), dict(arguments.corrections)
    if len(corrections) < len(arguments.corrections):
        raise InputError("--corrections: give one file for each frame")
    if arguments.also and not model.reads_other_scans(arguments.search):
        logging.getLogger(__name__).warning(
            "with this model only --search nmi uses further scans, so --also has no effect"
        )
    case = Case("", (arguments.source, *arguments.also), landmarks=arguments.landmarks, side=arguments.side)
    options |= {"corrections": corrections, "ends": [End(*end) for end in arguments.end], "progress": progress}
    row = segment_file(model, case, arguments.output, **options)
    output = label_map_for(arguments.output)
    look = {"page": frames_folder(output) / PAGE} if row.get(FRAME_COUNT_COLUMN) else {"picture": picture_file(output)}
    print_fields(row | look | {"labels": None if output == arguments.output else output, "saved": arguments.output})
    return 0


def _many(arguments: argparse.Namespace, options: dict[str, Any], progress: Progress) -> int:
    from ..workflows.batch.cohort import RESULTS_TABLE, segment_cases
    from ..workflows.batch.outputs import PAGE

    for name, advice in (
        ("landmarks", "use a landmarks column"),
        ("also", "use the columns image_2, image_3"),
        ("corrections", "segment that scan by itself"),
        ("end", "segment that scan by itself"),
    ):
        if getattr(arguments, name):
            raise InputError(f"--{name} needs one scan and an output such as OUT.seg.nrrd; in a batch, {advice}")
    options |= {"side": arguments.side, "workers": arguments.workers, "progress": progress}
    rows = segment_cases(arguments.model, arguments.source, arguments.output, **options)
    for status, label, stream in (("review", "review", sys.stdout), ("failed", "error", sys.stderr)):
        for row in [row for row in rows if row["status"] == status][:MOST_REASONS_SHOWN]:
            print(f"{label}: {row['id']}: {row['reason']}", file=stream)
    print(f"To check the results, open {arguments.output / PAGE}")
    tally = Counter(row["status"] for row in rows)
    print(
        f"{tally['ok']} ok, {tally['review']} to review, {tally['failed']} failed: {arguments.output / RESULTS_TABLE}"
    )
    return int(tally["failed"] > 0)
