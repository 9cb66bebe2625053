"""The options that several commands share."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..anatomy import ANATOMIES
from ..core.errors import InputError
from ..core.settings import SEARCHES, Settings

MODES_HELP = "a count, a share of the variance such as 0.98, or knee for the corner of the variance curve"


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def millimetres(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a length above 0")
    return float(text)


def modes(text: str) -> int | float | str:
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text)
    return text


def structure(text: str) -> tuple[str, tuple[int | str, ...]]:
    """`femur=1+7`, `femur=Femur+Osteophytes`, or a segment's name alone."""
    name, equals, sources = (part.strip() for part in text.partition("="))
    parts = [part.strip() for part in sources.split("+")] if equals else [name]
    if not name or not all(parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not like femur=2, femur=1+7 or femur=SegmentName")
    return name, tuple(int(part) if part.isdecimal() else part for part in parts)


def add_structure_option(add: Callable[..., object], meaning: str) -> None:
    add("--structure", type=structure, action="append", default=[], metavar="NAME=LABELS", help=meaning)


def structures_of(arguments: argparse.Namespace) -> dict[str, tuple[int | str, ...]] | None:
    structures = dict(arguments.structure)
    if len(structures) < len(arguments.structure):
        raise InputError("--structure: a name is given twice; to merge labels, write femur=1+7")
    return structures or None


def add_build_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("building the model").add_argument
    add(
        "--anatomy",
        choices=ANATOMIES,
        help="sets the landmarks, frame and measures (default: by the landmarks' names, else generic)",
    )
    add_structure_option(
        add,
        "a structure and its label values or segment names, as in femur=1+7; repeat for more "
        "(default: each that at least half of the cases have)",
    )
    add(
        "--correspondence",
        choices=("fourier", "registration"),
        help="a stack of Fourier contours or a registered mesh (default: fourier where the shapes can be sliced)",
    )
    add("--enlarge", metavar="METHOD", help="how to widen the shape space of a small training set, or none")
    add("--descriptors", type=count, metavar="N", help="Fourier descriptors per contour")
    add("--slices", type=count, metavar="N", help="contours in the stack")
    add("--slice-spacing", type=millimetres, metavar="MM", help="distance between a long bone's contours")
    add("--modes", type=modes, metavar="N", help=f"modes to keep: {MODES_HELP}")
    add(
        "--effort",
        type=float,
        default=Settings.effort,
        metavar="FACTOR",
        help="scales the time spent training the search, such as 0.2 for a quick look (default: %(default)g)",
    )
    add("--seed", type=whole_number, default=Settings.seed, metavar="N", help="random seed (default: %(default)s)")


def build_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `build`."""
    return {name: getattr(arguments, name) for name in vars(Settings())} | {"structures": structures_of(arguments)}


def add_segment_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fitting the model").add_argument
    add("--search", choices=SEARCHES, help="how to find the boundary (default: learned)")
    add("--no-final-pass", dest="final_pass", action="store_false", help="keep the result within the shape model")


def segment_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `Model.segment`."""
    return {"search": arguments.search, "final_pass": arguments.final_pass}
