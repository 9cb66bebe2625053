"""Describe a model: its structures, training set, settings and landmarks."""

import argparse
from pathlib import Path

from ..core.progress import Progress
from .terminal import print_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    from ..model.model import load

    print_fields(load(arguments.model).describe())
    return 0
