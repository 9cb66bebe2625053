"""Learn a shape model, and how its boundaries look, from labelled cases and any unlabelled scans."""

import argparse
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress
from .options import add_build_options, build_options
from .terminal import print_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, metavar="CASES", help="a case table, or a folder of images and labels")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="such as femur.fssm")
    parser.add_argument("--overwrite", action="store_true", help="also replace a file that is not an unedited model")
    start = parser.add_mutually_exclusive_group().add_argument
    start(
        "--earlier", type=Path, metavar="MODEL", help="go on from this model, if the cases add to its own (default: -o)"
    )
    start("--afresh", action="store_true", help="do not go on from the model that is already at -o")
    add_build_options(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..files.cases import read_cases
    from ..files.output import refuse_overwriting
    from ..files.writable import check_writable
    from ..model.building import build
    from ..model.model import load
    from ..model.schema import MODEL_FILE

    options = build_options(arguments)
    check_writable(arguments.output)
    cases = read_cases(arguments.cases)
    refuse_overwriting([arguments.output], [arguments.cases, *(file for case in cases for file in case.files)])
    if not arguments.overwrite:
        MODEL_FILE.refuse_replacing(arguments.output)
    earlier = load(arguments.earlier) if arguments.earlier else None
    if not (earlier or arguments.afresh) and arguments.output.is_file():
        with suppress(InputError):
            earlier = load(arguments.output)
    model = build(cases, **options, earlier=earlier, progress=progress)
    MODEL_FILE.write(arguments.output, model)
    print_fields(model.describe() | {"Saved as": arguments.output})
    return 0
